"""Training: rounds of play on training worlds, after each of which the rules are drawn afresh."""

from collections.abc import Mapping

import numpy as np

from f3_agents.agents.interface import Tree
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.f3.platformer import learning
from f3_agents.zoo.f3.platformer.memory import ACTIONS, blank_memory, read_memory
from f3_agents.zoo.f3.platformer.policy import PlatformerPolicy
from f3_agents.zoo.f3.platformer.rules import draw_rules, faded, gist
from f3_agents.zoo.f3.platformer.scene import kind_seen
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Array, Ints
from f3_envs.errors import F3Error
from f3_envs.runtime.vector import Info
from f3_envs.seeds import derive_seed
from skyline.layout import PLAYER_COLUMN, PLAYER_ROW

SLOTS = 128
ROUND = 128  # decisions in each slot
FEWEST_ROUNDS = 12  # rounds shrink so that a small budget still holds this many
SETTLED = 8  # rounds without a change in the rules, after which training stops
MOST_ROUNDS = 48  # in case a borderline rule never settles
# The chance, from the first slot to the last, that a burst of one random action begins.
EPSILONS = 0.02, 0.4
BURST = 6  # its greatest length


class PlatformerAgent:
    Settings = F3Settings

    def __init__(self, settings: F3Settings | None = None) -> None:
        self.settings = settings or F3Settings()
        if self.settings.access != "observations":
            raise F3Error(
                "On Skyline Run, F3 learns from observations alone: there are no colour meanings to give it, "
                "and it never calls the engine. Leave out access=informed."
            )
        self._memory = blank_memory()
        self._rounds = self._quiet_rounds = 0

    def train(self, run: Run) -> None:
        if run.initial is not None:
            self._memory = read_memory(run.initial)
        envs = run.make_envs(SLOTS, checkpoint_starts=0.7, start_shift=16)
        if saved := run.resume():
            self._memory = read_memory(saved)
            self._rounds = saved["rounds"]
            self._quiet_rounds = saved["quiet"]
        length = min(max(run.budget // (SLOTS * FEWEST_ROUNDS), 1), ROUND)
        while run.steps_left and not self._finished:
            player = PlatformerPolicy(self._memory, self.settings, training=True)
            self._play_round(run, envs, player, length)
            self._memory.deadly[...] *= faded(SLOTS * length)
            unchanged = length == ROUND and gist(draw_rules(self._memory)) == gist(player.rules)
            self._rounds, self._quiet_rounds = self._rounds + 1, (self._quiet_rounds + 1) * unchanged
            if not self._finished:  # the contract takes a last candidate in any case
                run.safe_point()

    @property
    def _finished(self) -> bool:
        return self._quiet_rounds >= SETTLED or self._rounds >= MOST_ROUNDS

    def _play_round(self, run: Run, envs: MeteredEnv, player: PlatformerPolicy, length: int) -> None:
        """Each round starts new episodes from its own seed, so a checkpoint need hold only the memory."""
        rng, slots = np.random.default_rng(derive_seed(run.seed, "round", self._rounds)), np.arange(SLOTS)
        obs, info = envs.reset(seed=int(rng.integers(2**62)))
        player.reset(slots, rng.integers(2**62, size=SLOTS))
        player.perceive(slots, obs)
        actions = np.zeros(SLOTS, np.int64)
        bursts = np.zeros(SLOTS, np.int64)
        epsilons = np.geomspace(*EPSILONS, SLOTS)
        for _ in range(length):
            if not run.steps_left:
                return
            fresh = (bursts <= 0) & (rng.random(SLOTS) < epsilons)
            actions[fresh] = rng.integers(ACTIONS, size=fresh.sum())
            bursts[fresh] = rng.integers(1, BURST + 1, size=fresh.sum())
            planned = np.flatnonzero(bursts <= 0)
            actions[planned] = player.choose(planned)
            bursts -= 1
            deaths = info["deaths"].copy()
            obs, _, _, _, info = envs.step(actions)
            stepped, outcomes = np.flatnonzero(info["stepped"]), self._outcomes(deaths, info)
            learning.witness_all(
                self._memory, player.rules, player.scenes, player.work.things, stepped, actions, obs, outcomes
            )

    def _outcomes(self, deaths: Array, info: Info) -> Ints:
        """How each slot's step went. Wins are counted here, since only `info` has their last window."""
        outcomes: Ints = np.where(info["deaths"] > deaths, learning.DIED, learning.ALIVE)
        for slot in np.flatnonzero(info.get("_final_obs", ())):
            final = info["final_info"]
            outcomes[slot] = (
                learning.DIED_AND_ENDED if final["deaths"][slot] > deaths[slot] else learning.ENDED
            )
            if final["completed"][slot]:
                self._memory.wins[kind_seen(info["final_obs"][slot], PLAYER_ROW, PLAYER_COLUMN)] += 1
        return outcomes

    def freeze(self) -> PlatformerPolicy:
        return self.load(self._memory.arrays())

    def load(self, arrays: Mapping[str, Array]) -> PlatformerPolicy:
        return PlatformerPolicy(read_memory(arrays), self.settings)

    def checkpoint(self) -> Tree:
        return {**self._memory.arrays(), "rounds": self._rounds, "quiet": self._quiet_rounds}
