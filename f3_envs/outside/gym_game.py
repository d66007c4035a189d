"""Any Gymnasium env as a game. A world is a reset seed or a set of options, known by its fingerprint."""

import collections
import contextlib
import difflib
import functools
import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium import spaces

from f3_envs.arguments import amount, whole_number
from f3_envs.errors import F3Error, blame, unknown
from f3_envs.game import NO_TIERS, SIBLING, STICKY, Doubt, Game, Level, Metric, Preset, Shift, shifts_along
from f3_envs.outside import trials
from f3_envs.outside.fingerprints import Fingerprint, Fingerprints, Seeded
from f3_envs.outside.gym_engine import TIME_LIMIT, GymEngine, LastStep
from f3_envs.outside.hosted import ENV_ARGS, Hosted, Start
from f3_envs.outside.making import Env, Maker, own_time_limit
from f3_envs.outside.observations import NUMERIC, Noise, Observations
from f3_envs.outside.trials import MainMetric
from f3_envs.outside.whole_games import LIVES, named_layers
from f3_envs.registry import GYM_PREFIX, GameSource, load_game, portable
from f3_envs.sources import import_location
from f3_envs.worlds.generation import SEEDS_A_SPLIT
from f3_envs.worlds.names import SPLITS

MAX_ACTIONS = 4096
STARTS = 32  # that its fingerprints are checked on
NOISE, DELAY = Shift({"observation_noise": 0.1}), Shift({"action_delay": 1})
KEPT_VARIANTS = 4  # of games under other arguments, which keep their envs. A search plays hundreds
_WITH_ENVS: collections.deque["GymGame"] = collections.deque()  # those variants, the oldest first
INFO = "info."  # begins a main metric that is a number from `info`
WRAPPER = "shift_wrapper"  # the option that names one of a game's own wrappers
_NOT_THE_ENVS = ("sticky", "time_limit", "threads", "flatten", *NOISE.env_args, *DELAY.env_args)
_TAKEN_NAMES = ("trained", "unseen", "tuning", "extra", "novel", "sticky")  # of the suite's own tests
_USAGE = "levels= is a dict of train, validation and test, each a list of dicts of reset options or env_args."

_notice = logging.getLogger(__name__).warning


def _registered(env_id: str) -> Callable[..., Env]:
    if env_id not in gymnasium.registry:
        near = difflib.get_close_matches(env_id, gymnasium.registry, n=1, cutoff=0.8)
        fix = f"Name the module that registers it: {GYM_PREFIX}MODULE:{env_id}."
        raise F3Error(f"Gymnasium knows no env {env_id!r}. {f'Did you mean {near[0]!r}?' if near else fix}")
    return functools.partial(gymnasium.make, env_id, disable_env_checker=True)


def _checked_levels(levels: Any) -> dict[str, list[Mapping[str, Any]]]:
    if not isinstance(levels, Mapping) or not levels.get("train"):
        raise F3Error(f"{_USAGE} It needs at least one level under train.")
    for split in sorted(levels.keys() - set(SPLITS)):
        raise unknown("split of levels", split, SPLITS)
    listed = {split: list(levels.get(split, ())) for split in SPLITS}
    for options in itertools.chain(*listed.values()):
        if not isinstance(options, Mapping) or not isinstance(options := options.get(ENV_ARGS, {}), Mapping):
            raise F3Error(f"{_USAGE} {options!r:.60} is not a dict.")
    return listed


def _given_metric(headline: object, completed: object) -> tuple[MainMetric | None, str | None]:
    """The main metric, if the user's arguments settle it, and the key of `info` that holds a score."""
    if isinstance(headline, str) and headline.startswith(INFO) and (key := headline.removeprefix(INFO)):
        why = f"the GymGame scores an episode by its last info[{key!r}]"
        return MainMetric("return", why), key
    if headline in ("return", "completion"):
        return MainMetric("return" if headline == "return" else "completion", "the GymGame sets it"), None
    if headline is not None:
        raise unknown("headline", headline, ["return", "completion", f"{INFO}KEY"])
    return MainMetric("completion", "the GymGame has a rule in completed=") if completed else None, None


class GymGame(Game):
    """`make(**env_args)` returns a new env.

    `completed(last)` says whether an episode was completed, from its last step's `reward`, `terminated`, `info`
    and `total_reward`. Or it is a key of `info` that must be true at any step. `fingerprint(env, obs)` gives, just
    after a reset, what tells one level from another. `headline` is "return", "completion" or "info.KEY". Each of
    `shifts` is, by name, a dict of arguments for `make`, a function that wraps an env, or another env as "gym:ID".
    `levels` lists the reset options of each split's worlds. Those under the key "env_args" go to `make`.

    Without `completed`, an episode is completed if `info["is_success"]` is true at its last step. An env without
    that key needs a true `info["success"]` at any step, and an env with neither must terminate with a positive
    reward. Without `fingerprint`, a level is its options in `levels`, or else its first observation and frame.
    """

    compiled = False
    tiers = (NO_TIERS,)
    level_size = 8  # the seed
    detail = "return"
    interface: Mapping[str, Any] = {"flatten": True}
    training_options = (*NOISE.env_args, *DELAY.env_args)
    presets: Mapping[str, Preset] = {
        "single": Preset((1,)),
        "generalization": Preset((10,), (5,)),
        "procedural": Preset((10_000,), (36,)),
        "scarce": Preset((200,), (36,)),
    }

    def __init__(
        self,
        make: Callable[..., Env],
        name: str,
        *,
        completed: Callable[[LastStep], bool] | str | None = None,
        fingerprint: Fingerprint | None = None,
        headline: str | None = None,
        shifts: Mapping[str, Mapping[str, Any] | Callable[[Env], Env] | str] | None = None,
        levels: Mapping[str, Sequence[Mapping[str, Any]]] | None = None,
    ) -> None:
        if not callable(make):
            raise F3Error(f"GymGame takes a function that returns a new env, not a {type(make).__name__}.")
        if not (completed is None or callable(completed) or isinstance(completed, str)):
            raise F3Error(
                f"completed= is a function of the last step or a key of info, not {completed!r:.60}."
            )
        if not isinstance(shifts or {}, Mapping):
            raise F3Error(f"shifts= is a dict of shifts by their names, not a {type(shifts).__name__}.")
        self._make, self._completed, self._fingerprint = make, completed, fingerprint
        self._given_metric, self._score_key = _given_metric(headline, completed)
        self._own_shifts, self._levels = shifts or {}, {} if levels is None else _checked_levels(levels)
        self.name, self._base, self._variants = name, self, dict[str, GymGame]()

    def under(self, env_args: Mapping[str, Any]) -> "GymGame":
        changes = {**self.changes, **{k: v for k, v in env_args.items() if k not in _NOT_THE_ENVS}}
        if changes == self.changes:
            return self
        if (key := repr(sorted(changes.items()))) not in self._variants:
            # It has what the user gave, and none of the cached properties, which hold what trials found.
            kind, given = type(self), vars(self._base).items()
            kept = {k: v for k, v in given if k in ("files", "source_sha256") or not hasattr(kind, k)}
            self._variants[key] = object.__new__(kind)
            vars(self._variants[key]).update(kept, name=self.name, changes=changes)
        return self._variants[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return (_under, (portable(self._base), self.changes)) if self.changes else super().__reduce__()

    def world_count(self, split: str) -> int | None:
        return len(self._levels[split]) if self._levels else None

    def _start_of(self, level: int, episode: int = 0) -> Start:
        """A level that is chosen by options leaves the seed to each episode."""
        if not self._levels:
            return Start(level)
        options = self._levels[SPLITS[level // SEEDS_A_SPLIT]][level % SEEDS_A_SPLIT]
        return Start(episode, options, level if ENV_ARGS in options else None)

    def _starts(self, count: int) -> list[Start]:
        """Of the first training worlds."""
        return list(map(self._start_of, range(min(count, self.world_count("train") or count))))

    def _blamed(self) -> contextlib.AbstractContextManager[None]:
        return blame(f"The env {self.name}")

    @functools.cached_property
    def _untried(self) -> Maker:
        arguments = dict(self.changes)
        sibling, wrapper = arguments.pop(SIBLING, None), arguments.pop(WRAPPER, None)
        wrappers = {name: shift for name, shift in self._own_shifts.items() if callable(shift)}
        if wrapper is not None and wrapper not in wrappers:
            raise unknown(WRAPPER, wrapper, wrappers)
        # A sibling is only an id, so that a saved shift never imports code.
        make = _registered(str(sibling).removeprefix(GYM_PREFIX)) if sibling else self._make
        for level in itertools.chain(*self._levels.values()):
            for key in sorted(arguments.keys() & level.get(ENV_ARGS, {}).keys()):
                raise F3Error(
                    f"The levels of {self.name} choose {key}, so no env option or shift can set it."
                )
        return Maker(self.name, make, arguments, wrappers.get(wrapper))

    @functools.cached_property
    def _first_envs(self) -> tuple[Env, bool]:
        """An env, closed by now, and whether a second could be made only once the first was closed."""
        maker = self._untried
        maker = replace(maker, arguments={**maker.arguments, **self._start_of(0).env_args})
        Hosted.make_way()
        with contextlib.closing(maker()) as env:
            try:
                second = maker()
            except F3Error:
                second = None
        with contextlib.closing(second or maker()) as other:
            if other.unwrapped is env.unwrapped:
                raise F3Error(
                    f"{self.name} makes the same env each time. Episodes run in parallel, so return a new env."
                )
        if self.changes:
            _WITH_ENVS.append(self)
            if len(_WITH_ENVS) > KEPT_VARIANTS:
                _WITH_ENVS.popleft()._drop_envs()
        return env, second is None

    def _drop_envs(self) -> None:
        """It makes others if it is played again."""
        for name in ("_first_envs", "_env", "_fingerprints"):
            if isinstance(held := vars(self).pop(name, None), Fingerprints):
                held.close()

    @property
    def exclusive(self) -> bool:  # type: ignore[override]
        return self._first_envs[1]

    @functools.cached_property
    def _env(self) -> Env:
        """A closed env, from which to read the spaces, the spec and the metadata."""
        env = self._first_envs[0]
        actions = env.action_space
        if not isinstance(actions, NUMERIC) or spaces.flatdim(actions) > MAX_ACTIONS:
            raise F3Error(
                f"{self.name} has the action space {actions}. The suite plays Discrete, Box, MultiDiscrete and "
                f"MultiBinary actions, of up to {MAX_ACTIONS:,} choices or numbers. Convert them with a wrapper."
            )
        return env

    @functools.cached_property
    def _observations(self) -> Observations:
        found = Observations(self.name, self._env.observation_space)
        if found.left_out and found.space.shape != (0,) and not {SIBLING, WRAPPER} & self.changes.keys():
            left_out = ", ".join(found.left_out)
            _notice("%s: agents are not shown the text in its observations (%s).", self.name, left_out)
        return found

    @functools.cached_property
    def _tried(self) -> tuple[Maker, Noise]:
        """Faults that a little play shows are refused here, before any training."""
        observations, maker = self._observations, replace(self._untried, exclusive=self.exclusive)
        with self._blamed():
            maker, seen = trials.first_trial(maker, self._starts(trials.EPISODES))
        for obs in seen:
            observations(obs)
        if maker.remembers:
            _notice("An episode of %s affects the next one, so each episode gets a new env.", self.name)
        return maker, Noise(observations.given, seen)

    @functools.cached_property
    def _fingerprints(self) -> Fingerprints:
        return Fingerprints(self._tried[0], self._fingerprint, self._starts(STARTS))

    @functools.cached_property
    def _main_metric(self) -> MainMetric:
        if self._given_metric:
            return self._given_metric
        is_minigrid = any(kind.__name__ == "MiniGridEnv" for kind in type(self._env.unwrapped).__mro__)
        count = self.world_count("train") or SEEDS_A_SPLIT
        starts = (self._start_of(seed % count, seed) for seed in range(trials.MAX_EPISODES))
        with self._blamed(), contextlib.closing(Hosted(self._tried[0])) as env:
            return trials.main_metric_from(env, starts, self.time_limit, is_minigrid)

    @property
    def headline(self) -> Metric:  # type: ignore[override]
        return self._main_metric.metric

    @property
    def headline_reason(self) -> str:  # type: ignore[override]
        return self._main_metric.reason

    @property
    def return_name(self) -> str:  # type: ignore[override]
        return self._score_key or "return"

    @property
    def defines_completion(self) -> bool:
        return self._completed is not None

    @property
    def selects_by(self) -> tuple[Metric, ...]:  # type: ignore[override]
        by_return = self.headline == "return" or self._main_metric.paid_for_wins
        return ("return", "completed") if by_return else ("completed", "return")

    @property
    def reward_threshold(self) -> float | None:  # type: ignore[override]
        threshold = getattr(self._env.unwrapped.spec, "reward_threshold", None)
        return None if threshold is None or self._score_key else float(threshold)

    @property
    def discrete_actions(self) -> bool:  # type: ignore[override]
        return isinstance(self._env.action_space, spaces.Discrete)

    @functools.cached_property
    def time_limit(self) -> int:  # type: ignore[override]
        return own_time_limit(self._env) or TIME_LIMIT

    @functools.cached_property
    def render_fps(self) -> int:  # type: ignore[override]
        return int(self._env.metadata.get("render_fps") or Game.render_fps)

    @functools.cached_property
    def shifts(self) -> dict[str, Shift]:  # type: ignore[override]
        """There is no `noise` where it would change no observation, as with symbols."""
        found = {"sticky": STICKY, "noise": NOISE, "delay": DELAY}
        if not self._tried[1].shows(NOISE.env_args["observation_noise"]):
            del found["noise"]
        for name, shift in self._own_shifts.items():
            if not isinstance(name, str) or name in _TAKEN_NAMES:
                raise F3Error(f"{self.name} cannot have a shift called {name!r}. Give it another name.")
            if isinstance(shift, str) and shift.startswith(GYM_PREFIX):
                found[name] = Shift({SIBLING: load_game(shift).own_id})
            elif callable(shift) or (isinstance(shift, Mapping) and shift):
                found |= {name: Shift({WRAPPER: name})} if callable(shift) else shifts_along(name, shift)
            else:
                raise F3Error(
                    f"The shift {name} must be a dict of arguments, a function that wraps an env, or 'gym:ID', "
                    f"not {shift!r:.60}."
                )
        return found

    @functools.cached_property
    def follows_seed(self) -> bool:  # type: ignore[override]
        with self._blamed():
            if self._fingerprints.follow_the_seed():
                return True
        _notice(
            "%s does not follow its seed: two resets with one seed gave different levels, so no world can be called "
            "unseen. In reset(), call super().reset(seed=seed) and draw from self.np_random only.",
            self.name,
        )
        return False

    @functools.cached_property
    def doubt(self) -> Doubt | None:  # type: ignore[override]
        with self._blamed():
            return self._fingerprints.doubt(self._observations) if self.follows_seed else None

    def engine(self, **options: Any) -> GymEngine:
        game = self.under(options)
        return GymEngine(
            game._tried[0],
            game._start_of,
            game._saw,
            game._observations,
            game._env.action_space,
            self._completed,
            self._score_key,
            own_time_limit(game._env),
            bool(options.get("flatten", True)),
            game._tried[1],
            amount("observation_noise", options.get("observation_noise", 0)),
            whole_number("action_delay", options.get("action_delay", 0), 0, 1000),
        )

    @functools.cached_property
    def _has_lives(self) -> bool:
        return bool(named_layers(self._env, LIVES))

    def _saw(self, start: Start, obs: Any) -> None:
        # A shift's env is never asked for a fingerprint. In training, an episode with lives may begin in mid-game.
        if "_fingerprints" in vars(self) and not self._has_lives:
            self._fingerprints.saw(start, obs)

    def draw(self, tier: str, seed: int) -> Level:
        def take(kind: str) -> Any:
            with self._blamed():
                return getattr(self._fingerprints, kind)(self._start_of(seed))

        return Seeded(seed, tier, take)

    def prove(self, level: Level) -> None:
        return None

    def authored(self, name: str) -> Level:
        raise unknown(f"{self.name} world", name, ())

    def parse(self, text: str, source: str) -> list[Level | F3Error]:
        raise F3Error(f"{self.name} reads no level files. Its worlds are seeds, named as in train/0..9.")

    def format(self, level: Level) -> str:
        raise F3Error(f"{self.name} has no level text. Its worlds are seeds; export one as a .png to see it.")


def _under(game: GameSource, changes: Mapping[str, Any]) -> Game:
    return load_game(game).under(changes)


class RegisteredGame(GymGame):
    """The env that Gymnasium knows as `ID`, or as `MODULE:ID` once that module is imported."""

    def __init__(self, name: str) -> None:
        location, _, env_id = name.rpartition(":")
        with blame(f"Importing {location}"):
            self._modules = [import_location(location).__name__] if location else []
        super().__init__(_registered(env_id), env_id)

    @property
    def own_id(self) -> str:
        return GYM_PREFIX + self.name

    def modules(self) -> list[str]:
        return [*self._modules, type(self._env.unwrapped).__module__]
