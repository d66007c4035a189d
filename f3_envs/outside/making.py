"""Making a user's env as it is, and refusing one that cannot be judged."""

import contextlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import gymnasium
from gymnasium import wrappers

from f3_envs.errors import F3Error, UnknownOption, blame
from f3_envs.outside.parameters import ATTRIBUTES, FACTORS, follow_body, scale, set_attributes

Env: TypeAlias = gymnasium.Env[Any, Any]
PICTURES = "rgb_array"


def layers(env: Env) -> Iterator[Env]:
    """From the outermost wrapper to the env itself."""
    yield env
    while isinstance(env, gymnasium.Wrapper):
        yield (env := env.env)


def own_time_limit(env: Env) -> int | None:
    """A `TimeLimit` that was made by hand is in no spec."""
    limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, wrappers.TimeLimit)]
    return min(limits, default=getattr(env.spec, "max_episode_steps", None))


@dataclass(frozen=True)
class Maker:
    """All that it takes to make one more env, in any process."""

    name: str
    make: Callable[..., Env]
    arguments: Mapping[str, Any]
    wrap: Callable[[Env], Env] | None = None
    time_limit: int | None = None  # where it is raised above the env's own
    uses_global_generators: bool = False
    remembers: bool = False  # whether one episode changes how the next plays
    exclusive: bool = False  # whether a process can hold only one of its envs
    training: bool = False  # if not, an episode is a whole game

    def __call__(self, drawing: bool = False) -> Env:
        """Only an env that is to draw gets a render mode, since that slows some."""
        if drawing and sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or pygame complains that there is no screen
        if drawing:
            os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or pygame swallows SIGTERM
        with blame(f"Making {self.name}"):
            env = self._drawing() if drawing else self._called()
            follow_body(env)
            set_attributes(env, self.arguments.get(ATTRIBUTES, {}))
            env = self._checked(self.wrap(env)) if self.wrap else env
        if env.render_mode == "human":
            env.unwrapped.render_mode = None
        own = own_time_limit(env)
        for layer in layers(env) if self.time_limit else ():
            if isinstance(layer, wrappers.TimeLimit) and layer._max_episode_steps == own:
                layer._max_episode_steps = self.time_limit or 0
        return env

    def _called(self, *factors: str, **more: Any) -> Env:
        """`mass` and the other factors are ours only if the env's own function does not take them."""
        arguments = {key: value for key, value in self.arguments.items() if key not in (ATTRIBUTES, *factors)}
        try:
            env = self._checked(self.make(**arguments, **more))
        except TypeError as error:
            found = re.search(r"unexpected keyword argument '(\w+)'", str(error))
            if not found or found[1] not in arguments:
                raise
            if found[1] in FACTORS:
                return self._called(*factors, found[1], **more)
            raise UnknownOption(
                f"{self.name} has no option {found[1]!r}. Except for sticky, time_limit, threads, flatten, "
                f"observation_noise, action_delay and attr.NAME, options go to the env's constructor ({found[0]})."
            ) from None
        for name in factors:
            scale(env, name, self.arguments[name])
        return env

    def _drawing(self) -> Env:
        """Envs prepare their drawing as they are made. Setting the mode afterwards is the last resort."""
        with contextlib.suppress(TypeError):
            inspect.signature(self.make).bind_partial(render_mode=PICTURES)
            return self._called(render_mode=PICTURES)
        env = self._called()
        env.unwrapped.render_mode = PICTURES
        return env

    def _checked(self, env: object) -> Env:
        if not isinstance(env, gymnasium.Env):
            is_old = any(kind.__module__.startswith("gym.") for kind in type(env).__mro__)
            fix = " It is of the old `gym`: subclass gymnasium.Env, or wrap it with shimmy." * is_old
            raise F3Error(f"{self.name} must make one gymnasium.Env, not a {type(env).__name__}.{fix}")
        for layer in layers(env):
            if isinstance(layer, wrappers.NormalizeReward | wrappers.NormalizeObservation):
                raise F3Error(
                    f"{self.name} is wrapped in {type(layer).__name__}, whose running statistics would make each "
                    "score depend on the episodes before it. Leave it out, and normalise in the agent: for "
                    "Stable-Baselines3, --set normalize=true."
                )
        return env
