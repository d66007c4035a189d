"""Independent records of what the learners' envs did, to compare with what the learners kept."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from f3_agents.training.metered import MeteredEnv, TrainingSlots
from f3_agents.zoo.common.replay import OPEN
from f3_envs.runtime.episode import OUT_OF_TIME, RUNNING, STATUS
from f3_envs.worlds.plans import WorldPlan

ICE, SKYLINE, CLICKS = "F3/IceSlide-v0", "F3/SkylineRun-v0", "F3/ColorToggle-v0"
MANY = WorldPlan("easy/train/0..39", "easy/validation/0")


class Step(NamedTuple):
    slots: np.ndarray
    before: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    after: np.ndarray  # before any reset
    terminated: np.ndarray
    truncated: np.ndarray


def watch_steps(monkeypatch):
    """A list that gains each training step of a grid game, with flat observations."""
    steps, step = [], TrainingSlots.step

    def spy(self, slots, actions):
        before = self.observe()[slots].reshape(len(slots), -1)
        rewards = step(self, slots, actions)
        after, status = self.observe()[slots].reshape(len(slots), -1), self.states[slots, STATUS]
        late = status == OUT_OF_TIME
        ended = status != RUNNING
        steps.append(Step(slots.copy(), before, actions[slots], rewards[slots], after, ended & ~late, late))
        return rewards

    monkeypatch.setattr(TrainingSlots, "step", spy)
    return steps


def watch_starts(monkeypatch):
    """A list that gains each generation's worlds and first states, by member and episode."""
    starts, start = [], MeteredEnv.start_batch

    def spy(self, worlds, seeds, members):
        obs, slots = start(self, worlds, seeds, members), self._slots
        table = np.column_stack([slots.world_index, slots.states])[: len(obs)]
        starts.append(table.reshape(members, len(worlds), -1))
        return obs

    monkeypatch.setattr(MeteredEnv, "start_batch", spy)
    return starts


def _tally(*columns):
    return Counter(
        (seen.tobytes(), action, np.float32(reward), None if over else after.tobytes())
        for seen, action, reward, after, over in zip(*columns, strict=True)
    )


def played(steps):
    """How often each transition happened."""
    tallies = (_tally(s.before, s.actions, s.rewards, s.after, s.terminated) for s in steps)
    return sum(tallies, Counter())


def stored(replay):
    """How often each transition is in the replay."""
    batch = replay.transitions(np.flatnonzero(replay.to_tree()["links"] != OPEN), 1, 1.0)
    return _tally(batch.packed, batch.actions, batch.returns, batch.reached, batch.discounts == 0)
