"""What an agent is handed while it trains."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, SupportsFloat, get_args

import numpy as np
from gymnasium.vector import AutoresetMode

from f3_agents.agents.interface import Arrays, HoldOutError, Tree
from f3_agents.agents.registry import TrainedTrack
from f3_agents.agents.simulator import Simulator
from f3_agents.agents.tracks import DATASET, MASKS, MEANINGS, SIMULATOR, SOLVER, highest, shaping_of, track_of
from f3_agents.evaluation.options import judging_options, merged_env_args, variations
from f3_agents.storage import wrappers
from f3_agents.storage.conditions import Conditions
from f3_agents.storage.spaces import Spaces
from f3_agents.training.expert import Advice, Expert
from f3_agents.training.metered import Meter, MeteredEnv, TrainingSlots
from f3_envs import randomness
from f3_envs.arguments import probability
from f3_envs.arrays import Ints
from f3_envs.errors import F3Error, unknown
from f3_envs.runtime.vector import read_mode
from f3_envs.seeds import derive_seed
from f3_envs.worlds.names import WorldNames
from f3_envs.worlds.sets import WorldSet
from f3_envs.worlds.twins import MAX_COMPARED

MAX_LOGGED = 200  # names
_SAVED_COUNTS = ("steps", "unmetered_steps", "ended", "chose_worlds")  # the meter's plain fields


@dataclass
class RunState:
    """The contract's side of a run: what the agent has made, used and been told."""

    worlds: WorldSet
    env_args: dict[str, Any]
    meter: Meter
    access: str
    on_safe_point: Callable[[float], None]
    on_resume: Callable[[], Tree | None]
    envs: list[MeteredEnv] = field(default_factory=list)
    simulators: list[Simulator] = field(default_factory=list)
    interface: dict[str, Any] = field(default_factory=dict)  # the agent's choice of the game's `interface`
    trained_under: dict[str, Any] = field(default_factory=dict)  # in any of its envs
    declared: dict[str, str] = field(default_factory=dict)
    declared_track: TrainedTrack = "raw"
    declared_aids: set[str] = field(default_factory=set)
    dataset: WorldSet | None = None  # the worlds that it says it learned from outside the run
    wrapped_in: list[Any] = field(default_factory=list)  # the wrappers that change what the agent sees
    logged: dict[str, list[float]] = field(default_factory=dict)  # sums and counts, since the last candidate

    @property
    def play_options(self) -> dict[str, Any]:
        """The env that the agent's policies are judged in."""
        return judging_options(self.worlds.game, self.env_args) | self.interface

    @property
    def workers(self) -> dict[str, int]:
        """An outside env's candidates are judged in as many processes as they were trained in."""
        counts = [env._slots.asked_threads for env in self.envs if not self.worlds.game.compiled]
        return {"threads": max(counts, default=1)}

    def conditions(
        self, built_in: str | None, departures: list[str], taken: set[str], settings: Mapping[str, Any]
    ) -> Conditions:
        """`taken` are the aids that its candidates took as they played. `settings` are the zoo's, if it has those."""
        game, meter, varied = self.worlds.game, self.meter, self.trained_under
        given = {SIMULATOR: self.access == "informed", DATASET: self.dataset}
        aids = sorted(taken | meter.aids | self.declared_aids | {aid for aid, was in given.items() if was})
        view = self.declared.get("view") or self.play_options.get("obs_mode", "plain")
        return Conditions(
            track=highest([track_of(built_in, view, game.view != "plain"), self.declared_track], aids),
            aids=aids,
            steps=meter.budget + meter.unmetered_steps,
            trained_under=varied,
            departures=departures,
            access=self.access,
            view=view + f" (relies on {MEANINGS})" * (MEANINGS in aids) + f", with {MASKS}" * (MASKS in aids),
            curriculum=self.declared.get("curriculum", "the agent's own" if meter.chose_worlds else "none"),
            starts=", ".join(f"{key}={varied[key]}" for key in game.start_options if key in varied)
            or "spawn",
            training_sticky=varied.get("sticky", 0.0),
            tuned=bool(settings) and game.view != "plain",
            shaping=self.declared.get("shaping", shaping_of(settings)),
        )

    @property
    def spaces(self) -> Spaces | None:
        engine = self.envs[0]._slots.engine if self.envs else None
        return Spaces.of(engine.observation_space, engine.action_space) if engine else None

    @property
    def level_texts(self) -> dict[str, str]:
        """Of the worlds that it learned from, and that its plan lacks."""
        added = {name: text for env in self.envs for name, text in env._added.items()}
        return added | (self.dataset.file_texts() if self.dataset else {})

    def add_dataset(self, worlds: WorldSet) -> None:
        earlier = self.dataset or worlds
        names = list(dict.fromkeys(earlier.names + worlds.names))
        every = WorldSet(worlds.game, names, earlier.file_texts() | worlds.file_texts())
        if len(every) > MAX_COMPARED:
            raise F3Error(f"trained_on takes up to {MAX_COMPARED:,} worlds, not {len(every):,}.")
        self.dataset = every

    def take_logs(self) -> dict[str, float | None]:
        means, self.logged = {name: total / count for name, (total, count) in self.logged.items()}, {}
        return {name: mean if math.isfinite(mean) else None for name, mean in means.items()}

    def played(self) -> Ints:
        """The indices of the training worlds that have been stepped in."""
        for env in self.envs:
            env._training.note_played(env._training.all)
        return np.array(sorted(self.meter.played), np.int64)

    def to_tree(self) -> Tree:
        meter, dataset = self.meter, self.dataset
        return {name: getattr(meter, name) for name in _SAVED_COUNTS} | {
            "played": self.played(),
            "wrappers": wrappers.statistics(self.wrapped_in),
            "aids": sorted(meter.aids),
            "declared_aids": sorted(self.declared_aids),
            "dataset": None if dataset is None else [list(dataset.names), dataset.file_texts()],
            "exposure": meter.exposure.to_tree(),
            "envs": [env._to_tree() for env in self.envs],
            "simulated_steps": [simulator.steps for simulator in self.simulators],
            "generators": randomness.capture(),
        }

    def restore(self, tree: Tree) -> None:
        if len(tree["envs"]) != len(self.envs) or any(env._started for env in self.envs):
            raise F3Error("Call run.resume() after making all your envs, and before resetting any.")
        meter = self.meter
        meter.exposure = meter.exposure.from_tree(tree["exposure"])
        for env, saved in zip(self.envs, tree["envs"], strict=True):
            env._restore(saved)
        for simulator, steps in zip(self.simulators, tree["simulated_steps"], strict=False):
            simulator.steps = steps
        vars(meter).update({name: tree[name] for name in _SAVED_COUNTS}, played=set(tree["played"].tolist()))
        meter.aids |= set(tree.get("aids", ()))
        self.declared_aids |= set(tree.get("declared_aids", ()))
        if tree.get("dataset"):
            self.add_dataset(WorldSet(self.worlds.game, *tree["dataset"]))
        wrappers.restore_statistics(self.wrapped_in, tree["wrappers"])
        randomness.restore(tree["generators"])


class Run:
    """One training run, as its agent sees it."""

    def __init__(self, state: RunState, env_id: str, seed: int, device: str, initial: Arrays | None) -> None:
        self._state, game = state, state.worlds.game
        self._experts: dict[MeteredEnv, Expert] = {}
        self.env_id = env_id
        self.family = game.family  # "grid", "skyline" or "other"
        self.view = game.view  # what the zoo takes its observations for
        self.training_options = ("sticky", "time_limit", "threads", *game.training_options)  # for `make_envs`
        self.seed = seed
        self.budget = state.meter.budget
        self.device = device  # for torch
        self.initial = initial  # the arrays of the policy to continue from, or None

    @property
    def steps_used(self) -> int:
        return self._state.meter.steps

    @property
    def steps_left(self) -> int:
        return self._state.meter.budget - self.steps_used

    def make_envs(
        self, num_envs: int, *, autoreset_mode: AutoresetMode | str = "same_step", **options: Any
    ) -> MeteredEnv:
        """A metered vector env over the training worlds.

        `obs_mode`, `full_action_space` and `flatten` also apply when the agent's policies are scored (a game
        without them ignores them). With `flatten=False`, a Gymnasium env's observations come as it gives them.
        The options in `training_options` are for training only, and there they replace the run's env arguments.
        """
        state, game = self._state, self._state.worlds.game
        known = dict.fromkeys([*game.interface, *game.ignored_options, *self.training_options])
        for key in options:
            if key in ("worlds", "plan", "split"):
                raise HoldOutError(
                    f"The agent passed {key}={options[key]!r} to make_envs(), which gives only the plan's training "
                    "worlds. Validation and test worlds are held out. Choose among the training worlds with "
                    "set_world_sampler() or reset_slots()."
                )
            if key not in known:
                raise unknown("make_envs() option", key, known)
        defaults = {**game.interface, **state.env_args}
        chosen = {key: options[key] for key in game.interface if key in options}
        for key, value in chosen.items():
            if state.env_args.get(key, value) != value:
                raise F3Error(f"The agent needs {key}={value!r}. Leave {key} out of the env arguments.")
        if state.envs and defaults | state.interface != defaults | chosen:
            raise F3Error(f"All of an agent's envs must have the same {' and '.join(game.interface)}.")
        training = {key: options[key] for key in self.training_options if key in options}
        used = merged_env_args(game, state.env_args | chosen, training)
        for key in sorted(state.env_args.keys() - state.play_options.keys() - {"threads"}):
            if used[key] != state.env_args[key]:
                logging.getLogger(__name__).warning(
                    "The agent trains with its own %s=%r, so the env argument %s=%r has no effect. If the agent has "
                    "a setting for it, use --set.",
                    *(key, used[key], key, state.env_args[key]),
                )
        slots = TrainingSlots(state.meter, state.worlds, num_envs, **used)
        state.interface |= chosen
        state.trained_under |= variations(game, used)
        seed = derive_seed(self.seed, "envs", len(state.envs))
        state.envs.append(MeteredEnv(slots, state.meter, seed, read_mode(autoreset_mode)))
        return state.envs[-1]

    def safe_point(self, progress: float = 0.0) -> None:
        """Say that `freeze()` and `checkpoint()` may be called now. Call it often: it is cheap.

        An agent that takes few or no steps gives `progress`, the share of its training that is done.
        """
        self._state.on_safe_point(probability("progress", progress))

    def log(self, name: str, value: SupportsFloat) -> None:
        """Record a number, such as a loss. Its mean between checkpoints goes into the curve and to TensorBoard."""
        logged = self._state.logged
        if name not in logged and len(logged) >= MAX_LOGGED:
            raise F3Error(f"run.log() takes up to {MAX_LOGGED} names. Do not put a step number in {name!r}.")
        try:
            total, count = logged.get(name, (0.0, 0))
            logged[name] = [total + float(value.item() if hasattr(value, "item") else value), count + 1]
        except (TypeError, ValueError, RuntimeError):
            raise F3Error(f"run.log({name!r}, ...) takes one number, not {value!r:.60}.") from None

    def resume(self) -> Tree | None:
        """What the agent's `checkpoint()` last returned, or None in a new run.

        Call it after making the envs and networks. It puts the envs, the step count and the global random
        generators back as they were at that safe point; `envs.observe()` then gives the observations.
        """
        return self._state.on_resume()

    def declare(
        self,
        *,
        view: str | None = None,
        curriculum: str | None = None,
        track: TrainedTrack | None = None,
        aids: Sequence[str] = (),
        shaping: str | None = None,
        trained_on: WorldNames | None = None,
    ) -> None:
        """Describe the agent's view, curriculum or reward shaping, for the tables that show its conditions.

        A view of its own puts an agent in the track `features`. `track` can only move it to one that is given more.
        `aids` are what else it was told about the game, in a few words each.

        `trained_on` names the worlds of a dataset or a teacher, which then count as trained on. Without it, no world
        is unseen to an agent that declares an aid or takes no step. An empty list says that there were none.
        """
        if trained_on is not None:
            self._state.add_dataset(WorldSet(self._state.worlds.game, trained_on))
        self._state.declared_aids |= set(map(str, [aids] if isinstance(aids, str) else aids))
        if track is not None:
            if track not in get_args(TrainedTrack):
                raise unknown("track", track, get_args(TrainedTrack))
            self._state.declared_track = track
        given = {"view": view, "curriculum": curriculum, "shaping": shaping}
        self._state.declared |= {key: str(text) for key, text in given.items() if text is not None}

    def colour_meanings(self, envs: MeteredEnv) -> dict[int, str]:
        """Each colour's role in a grid game, for building a view. Results will say that it was used."""
        meanings = envs._slots.engine.colour_meanings()
        if self.view == "grid" and not meanings:
            raise F3Error(
                "In this env the colours change in each episode, so they have no meanings. Use an agent that needs "
                "no colour meanings, such as ppo-raw, or the setting view=plain."
            )
        if meanings:
            self._state.meter.aids.add(MEANINGS)
        return meanings

    def expert(self, envs: MeteredEnv, *, all_best: bool = False) -> Advice:
        """The solver's best action and the distance to a win, from each sub-environment's present state.

        With `all_best`, the actions are a mask of all that are equally good. A distance is NaN where the solver gave
        up. The agent is then in the track `taught`.
        """
        if (own := getattr(envs, "unwrapped", None)) not in self._state.envs:
            raise F3Error("run.expert() takes an env from run.make_envs(), or a Gymnasium wrapper of one.")
        if own not in self._experts:
            self._experts[own] = Expert(own._slots)
        self._state.meter.aids.add(SOLVER)
        return self._experts[own].advise(all_best)

    def simulator(self, envs: MeteredEnv) -> Simulator:
        """Colour meanings and a metered simulator, for an agent whose `access` attribute is "informed"."""
        if self._state.access != "informed":
            raise F3Error("Only an agent whose `access` attribute is 'informed' may use the simulator.")
        self._state.simulators.append(Simulator(envs._slots))
        return self._state.simulators[-1]
