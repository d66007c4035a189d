"""One agent's training under the contract.

At each boundary, which by default is a tenth of the budget, it freezes a candidate policy for selection, and saves the
state from which the run can resume. The manual calls all three a checkpoint.
"""

import contextlib
import copy
import functools
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from f3_agents.agents.interface import SHARE_DONE, BudgetExhausted, NotAgentError, Policy, Tree, blame
from f3_agents.evaluation.player import Player
from f3_agents.storage import wrappers
from f3_agents.storage.exposure import Exposure
from f3_agents.storage.folder import RunFolder
from f3_agents.storage.migrations.weights import current_arrays
from f3_agents.storage.policyfile import exported_arrays, rebuild
from f3_agents.storage.records import Candidate, Recipe
from f3_agents.training.metered import Meter, MeteredEnv
from f3_agents.training.oversight import may_remember, note_unmetered, unaccounted, watched_by
from f3_agents.training.preparation import Prepared
from f3_agents.training.run import Run, RunState
from f3_agents.training.selection import Selector
from f3_agents.training.wrapperwatch import WrapperWatch, stepping_through
from f3_envs import randomness
from f3_envs.errors import F3Error, unknown
from f3_envs.seeds import derive_seed

ACCESS = ("observations", "informed")


class _Stopped(BaseException):
    """The callback asked to stop. No `except Exception` in an agent can swallow it."""


@contextlib.contextmanager
def _not_the_agents_fault() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise NotAgentError(error) from None


class Trainer:
    def __init__(
        self,
        prepared: Prepared,
        folder: RunFolder | None,
        callback: Callable[[Candidate], object],
        progress: Callable[[float], object],
    ) -> None:
        ready, identity, game, plan = prepared.ready, prepared.identity, prepared.game, prepared.plan
        self._prepared, parent = prepared, prepared.parent
        self._agent, self._name, self._folder = ready.agent, ready.name, folder
        self._callback, self._progress = callback, progress
        self._seed, self._boundary_count = identity.seed, identity.boundaries
        access = getattr(ready.agent, "access", ACCESS[0])
        if access not in ACCESS:
            raise unknown("access", access, ACCESS)
        exposure = copy.deepcopy(parent.exposure) if parent else Exposure(complete=True)
        self.remembers = may_remember(ready.agent)
        if self.remembers:
            logging.getLogger(__name__).warning(
                "%s keeps state from an earlier run in %s. So no world can be called unseen. Keep all state on "
                "self, and train a new agent each time.",
                ready.name,
                self.remembers,
            )
        exposure.complete &= game.follows_seed and not self.remembers
        self.meter = Meter(identity.budget, plan, exposure, self._before_step, identity.seed)
        worlds, env_args = plan.worlds(game, "train"), identity.env_args
        self.state = RunState(worlds, env_args, self.meter, access, self._safe_point, self._resume)
        self.selector = Selector(game, plan, identity)
        self._statistics, self._may_wrap = parent.weights if parent else {}, not ready.built_in
        self._stepped: set[MeteredEnv] = set()
        self._watch: WrapperWatch | None = None
        initial = wrappers.without_statistics(parent.weights) if parent else None
        initial = initial and current_arrays(type(ready.agent), initial)
        self._run = Run(self.state, identity.env, self._seed, identity.device, initial)
        self._saved = folder.load_checkpoint() if folder else None
        self._cpu_origin = time.process_time()
        self._share_done = 0.0  # the most that the agent has said is done
        self._reached = 0  # the boundaries that lie at or before the last candidate
        self.stopped_early = False

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self._cpu_origin

    def train(self) -> None:
        if self._folder and self._saved is None:
            self._folder.save_checkpoint(None)
        try:
            with randomness.isolated(self._seed), watched_by(functools.partial(note_unmetered, self.state)):
                with contextlib.suppress(BudgetExhausted), blame(f"The agent {self._name}"):
                    self._agent.train(self._run)
                self._candidate()
        except _Stopped:
            self.stopped_early = self.meter.steps < self.meter.budget
        except NotAgentError as carried:
            raise carried.error from carried.error.__cause__
        finally:
            for env in self.state.envs:
                env.close()
        self._show_progress()
        exposure = self.meter.exposure
        for world in self.state.dataset or ():
            exposure.trained.add(world)
        if not self._prepared.ready.built_in and (reason := unaccounted(self.state)):
            exposure.complete = False
            logging.getLogger(__name__).warning(
                "%s %s, so it may have learned from any world, and no world can be called unseen. Name the worlds of "
                "its dataset or teacher with run.declare(trained_on=WORLDS), or pass trained_on=[] if there are none.",
                self._name,
                reason,
            )

    def _before_step(self, env: MeteredEnv) -> None:
        layers = stepping_through(env, self._agent) if self._may_wrap else []
        if self._may_wrap and (layers or env not in self._stepped):
            with _not_the_agents_fault():
                self._step_through(env, wrappers.carried(layers))
        if not self.selector.boundaries:
            self._candidate()
        if self._watch and layers:
            self._watch.follow(env, layers)
        self._show_progress()

    def _show_progress(self) -> None:
        with _not_the_agents_fault():
            self._progress(max(self.meter.steps / self.meter.budget, self._share_done))

    def _passed(self) -> int:
        """How many boundaries training has reached, by its steps or by the agent's own progress."""
        count = self._boundary_count
        return max(self.meter.steps * count // self.meter.budget, int(self._share_done * count))

    def _safe_point(self, progress: float) -> None:
        seen = self.selector.boundaries
        if progress and not seen:
            raise F3Error("Call run.safe_point() once before any learning, for the untrained checkpoint.")
        self._share_done = max(self._share_done, progress)
        self._show_progress()
        passed = self._passed()
        # The last boundary waits for train() to return, so that the agent's last update counts.
        if not seen or self._reached < passed < self._boundary_count:
            self._reached = passed
            self._candidate()
            self._checkpoint()

    def _find_wrappers(self) -> None:
        """Until the first step settles them."""
        if self._may_wrap and self.state.envs and not self._stepped:
            self._carry(wrappers.find_wrappers(self.state.envs))

    def _carry(self, layers: list[Any]) -> None:
        """A checkpoint, or a policy to continue from, brings its statistics."""
        if layers != self.state.wrapped_in:
            self.state.wrapped_in = layers
            wrappers.restore_statistics(layers, self._statistics)

    def _step_through(self, env: MeteredEnv, layers: list[Any]) -> None:
        saved = self.state.wrapped_in
        # An agent may step the env itself, and hand the observations to its wrappers.
        if not self._stepped:
            self._carry(layers or wrappers.find_wrappers([env]))
        elif layers != saved and (layers or env not in self._stepped):
            wrappers.require_alike(saved, layers or wrappers.find_wrappers([env]))
        self._stepped.add(env)

    @property
    def recipe(self) -> Recipe:
        ready, state = self._prepared.ready, self.state
        return Recipe(
            agent=ready.name,
            built_in=ready.built_in,
            settings=ready.settings,
            env=self._prepared.identity.env,
            env_args=state.play_options,
            access=state.access,
            spaces=state.spaces,
            wrappers=list(map(wrappers.described, state.wrapped_in)),
        )

    def player(self, policy: Policy, options: Mapping[str, Any] = {}) -> Player:
        options = {**self.state.play_options, **options}
        return Player(policy, self._prepared.game, options, informed=self.state.access == "informed")

    def _candidate(self) -> None:
        state = self.state
        with _not_the_agents_fault(), randomness.isolated(derive_seed(self._seed, "freeze")):
            with blame(f"{self._name}.freeze()"):
                policy = self._agent.freeze()
            # Only now can it be told which of SB3's wrappers the policy carries.
            self._watch = self._watch or WrapperWatch()
            self._find_wrappers()
            if state.spaces and state.wrapped_in:
                space, kept = state.spaces.observation_space, wrappers.statistics(state.wrapped_in)
                policy = wrappers.Wrapping(self.recipe.wrappers, space, kept).around(policy)
            with watched_by(None):
                selector, player = self.selector, self.player(policy, state.workers)
                logs = state.take_logs() | ({SHARE_DONE: self._share_done} if self._share_done else {})
                report = {"steps": self.meter.steps, "training": self.meter.take_summary(), "logs": logs}
                boundary = selector.consider(player, exported_arrays(policy), **report)
                if boundary is selector.selected:
                    selector.best_played = state.played()
                for world in selector.validator.met:
                    self.meter.exposure.validated.add(world)
                if self._folder:
                    self._folder.save_curve(self.selector.curve)
                answer = self._callback(boundary)
            if isinstance(answer, bool | np.bool_) and answer:
                raise _Stopped

    def _checkpoint(self) -> None:
        if self._folder and hasattr(self._agent, "checkpoint") and (self.meter.steps or self._reached):
            tree = {
                "ledger": self.state.to_tree(),
                "selector": self.selector.to_tree(),
                "cpu_seconds": self.cpu_seconds,
                "share_done": self._share_done,
            }
            with _not_the_agents_fault(), randomness.isolated(0):
                with blame(f"{self._name}.checkpoint()"):
                    tree["agent"] = self._agent.checkpoint()
                self._folder.save_checkpoint(tree)

    def _require_same_game(self) -> None:
        with _not_the_agents_fault(), randomness.isolated(0), watched_by(None):
            best = rebuild(self._agent, self.selector.best_weights, self.recipe)
            marks = set(map(self.meter.exposure.of_world, self.selector.validator.worlds))
            if marks - {"train", "validation"} or not self.selector.plays_like_the_best(self.player(best)):
                raise F3Error(
                    f"{self._prepared.game.name} has been edited since this run began, and its validation episodes "
                    "now play differently. Undo the edit, or use another folder."
                )

    def _resume(self) -> Tree | None:
        saved, self._saved = self._saved, None
        if saved is None:
            return None
        self._statistics = saved["ledger"]["wrappers"]
        self._find_wrappers()
        self.state.restore(saved["ledger"])
        self.selector.restore(saved["selector"])
        self._share_done = saved.get("share_done", 0.0)
        self._reached = self._passed()
        if self._prepared.game_is_edited:
            self._require_same_game()
        self._cpu_origin -= saved["cpu_seconds"]
        own: Tree = saved["agent"]
        return own
