"""The grid controller under the contract: training fills a memory, and each episode or campaign starts from a copy."""

import random
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from f3_agents.agents.interface import Arrays, Policy, Tree
from f3_agents.agents.simulator import Simulator
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.f3.grid.actions import grid_kinds, to_grid_action
from f3_agents.zoo.f3.grid.controller import Controller
from f3_agents.zoo.f3.grid.memory import Memory
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Array, Doubles, Ints
from f3_envs.errors import F3Error
from f3_envs.seeds import derive_seed

SETTLED_AFTER = 60  # episodes in a row that change no belief
MAX_EPISODES = 600  # for games whose chance events never let the beliefs settle


def _end_level(controller: Controller, info: Mapping[str, Array], row: int) -> None:
    completed, game_over = bool(info["completed"][row]), bool(info["game_over"][row])
    controller.observe(info["last_frame"][row], completed=completed, game_over=game_over)


class F3Policy(Policy):
    def __init__(self, settings: F3Settings, arrays: Arrays) -> None:
        self._settings, self._arrays = settings, arrays
        self._memory, self._kinds = Memory.from_arrays(arrays), grid_kinds(int(arrays["actions"][0]))
        self._controllers: dict[int, Controller] = {}
        self._begun: set[int] = set()
        self._simulator: Simulator | None = None

    def inform(self, simulator: Simulator) -> None:
        self._simulator = simulator

    def reset(self, slots: Ints, seeds: Ints) -> None:
        for slot, seed in zip(slots.tolist(), seeds.tolist(), strict=True):
            memory = self._memory if self._settings.transfer else None
            controller = self._controllers[slot] = Controller(self._settings, memory, seed)
            controller.detailed = False
            self._begun.discard(slot)
            if self._simulator:
                controller.inform(self._simulator, slot)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    def act_on(self, slots: Ints, obs: Array) -> Array:
        actions = []
        for slot, frame in zip(slots.tolist(), obs, strict=True):
            controller = self._controller(slot)
            if slot in self._begun:
                controller.observe(frame)
            else:
                controller.begin_level(frame, self._kinds)
                self._begun.add(slot)
            actions.append(to_grid_action(controller.act()))
        return np.array(actions, np.int64)

    def feedback(self, slots: Ints, rewards: Doubles, info: Mapping[str, Array]) -> None:
        for row in np.flatnonzero(info["level_up"]).tolist():
            _end_level(self._controller(slots.item(row)), info, row)
            self._begun.discard(slots.item(row))

    def _controller(self, slot: int) -> Controller:
        if slot not in self._controllers:
            raise F3Error(f"Slot {slot} has no episode. Call the policy's reset() first.")
        return self._controllers[slot]

    def controller(self, slot: int) -> Controller:
        """The controller that is playing in a slot. From now on it records its decisions in detail."""
        self._controller(slot).detailed = True
        return self._controller(slot)

    def describe(self) -> list[str]:
        return self._memory.describe()

    def arrays(self) -> Arrays:
        return self._arrays


class GridAgent:
    """Learns a grid game's rules from frames, completion and game over. It never reads the reward."""

    def __init__(self, settings: F3Settings) -> None:
        self.settings = settings
        self._memory, self._action_count = Memory(), 0
        self._episodes = self._unchanged = 0

    def train(self, run: Run) -> None:
        envs = run.make_envs(1, obs_mode="frame")
        simulator = run.simulator(envs) if self.settings.access == "informed" else None
        run.declare(curriculum="the tiers in turn")
        self._action_count = envs.action_count
        if run.initial:
            self._memory = Memory.from_arrays(run.initial)
        if saved := run.resume():
            self._memory = Memory.from_arrays(saved)
            self._episodes, self._unchanged = saved["episodes"], saved["unchanged"]
        tiers = list(envs.worlds.by_tier().values())
        while run.steps_left and self._unchanged < SETTLED_AFTER and self._episodes < MAX_EPISODES:
            chance = random.Random(derive_seed(run.seed, "episode", self._episodes))
            ranges = tiers[self._episodes % len(tiers)]
            world = chance.choice(chance.choices(ranges, [len(indices) for indices in ranges])[0])
            before = self._beliefs()
            self._play_episode(envs, simulator, world, chance.getrandbits(48))
            self._unchanged = self._unchanged + 1 if self._beliefs() == before else 0
            self._episodes += 1
            run.safe_point()

    def _beliefs(self) -> object:
        """Rules that change from episode to episode are no beliefs about the game."""
        theory = self._memory.theory
        return theory.is_steady and (set(theory.rules), set(theory.goals))

    def _play_episode(self, envs: MeteredEnv, simulator: Simulator | None, world: int, seed: int) -> None:
        controller = Controller(self.settings, self._memory, seed, curious=self._episodes % 2 == 1)
        controller.detailed = ended = False
        obs, _ = envs.reset_slots([0], [world], [seed])
        if simulator:
            controller.inform(simulator)
        controller.begin_level(obs[0], grid_kinds(envs.action_count))
        while not ended:
            obs, _, terminated, truncated, info = envs.step(np.array([to_grid_action(controller.act())]))
            if ended := bool(terminated[0] or truncated[0]):
                completed = bool(info["final_info"]["completed"][0])
                controller.observe(info["final_obs"][0], completed=completed, game_over=bool(terminated[0]))
            elif envs.campaign and info["level_up"][0]:
                _end_level(controller, info, 0)
                controller.begin_level(obs[0], grid_kinds(envs.action_count))
            else:
                controller.observe(obs[0])
        self._memory = controller.memory

    def freeze(self) -> Policy:
        memory = replace(self._memory, theory=replace(self._memory.theory, examples=()))
        return self.load({**memory.to_arrays(), "actions": np.array([self._action_count])})

    def load(self, arrays: Arrays) -> Policy:
        return F3Policy(self.settings, arrays)

    def checkpoint(self) -> Tree:
        return {**self._memory.to_arrays(), "episodes": self._episodes, "unchanged": self._unchanged}
