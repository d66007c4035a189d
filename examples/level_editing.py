"""ppo-raw on a curriculum of edited levels, after ACCEL (Parker-Holder et al., 2022).

f3 train examples/level_editing.py:EditingAgent --env Sokoban --plan scarce

It replays the worlds of the highest regret, and tries small edits of them. Regret is estimated by the positive value
loss. Unlike ACCEL, it learns from every episode, and the plan's training worlds take the place of a level generator.
"""

import contextlib
import random

import numpy as np

from f3_agents import RawPPOAgent
from f3_envs import F3Error


def edited(text):
    """A grid level in which two squares inside the board have changed places."""
    rows = [list(line) for line in text.splitlines()]
    board = [y for y, line in enumerate(text.splitlines()) if ":" not in line]  # not `Tier: easy`
    inside = [(y, x) for y in board[1:-1] for x in range(1, len(rows[y]) - 1)]
    y, x = random.choice(inside)
    v, u = random.choice([(v, u) for v, u in inside if rows[v][u] != rows[y][x]] or inside)
    rows[y][x], rows[v][u] = rows[v][u], rows[y][x]
    return "\n".join(map("".join, rows))


class EditingAgent(RawPPOAgent):
    class Settings(RawPPOAgent.Settings):
        kept: int = 1000  # worlds in the buffer
        replay: float = 0.7  # the share of episodes that come from it
        edits: int = 16  # that are tried after each rollout

    def make_envs(self, run):
        self.envs = super().make_envs(run)
        self.planned = len(self.envs.worlds)
        self.regret, self.ranked, self.untried = {}, [], []
        self.envs.set_world_sampler(self.next_world)
        run.declare(curriculum="replay and edits by regret")
        return self.envs

    def from_buffer(self):
        return self.ranked[int(len(self.ranked) * random.random() ** 2)]  # mostly near the top

    def next_world(self, slot):
        if self.untried:
            return self.untried.pop()
        if self.ranked and random.random() < self.settings.replay:
            return self.from_buffer()
        return random.randrange(self.planned)

    def advantages(self, rollout):
        advantages = super().advantages(rollout)
        worlds = np.array([info.get("final_info", info)["world_index"] for info in rollout.infos])
        surprise = advantages.clamp(min=0).cpu().numpy()
        for world in np.unique(worlds).tolist():
            self.regret[world] = float(surprise[worlds == world].mean())
        self.ranked = sorted(self.regret, key=self.regret.get, reverse=True)[: self.settings.kept]
        self.regret = {world: self.regret[world] for world in self.ranked}
        for _ in range(self.settings.edits - len(self.untried)):
            text = edited(self.envs.world_text(self.from_buffer()))
            with contextlib.suppress(F3Error):  # the edit is malformed, cannot be won, or is held out
                self.untried += self.envs.add_worlds([text])
        self.run.log("added_worlds", len(self.envs.worlds) - self.planned)
        return advantages

    def checkpoint(self):
        return super().checkpoint() | {"regret": [*map(list, self.regret.items())], "untried": self.untried}

    def restore(self, saved):
        super().restore(saved)
        self.regret, self.untried = dict(saved["regret"]), saved["untried"]
        self.ranked = list(self.regret)
