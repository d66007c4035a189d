"""Skyline Run for 2 to 8 runners in one world, as a PettingZoo environment."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec

from f3_envs.arguments import whole_number
from f3_envs.arrays import Array
from f3_envs.errors import F3Error, unknown
from f3_envs.runtime.episode import LOST, OUT_OF_TIME, PROGRESS, RUNNING, STATUS, WON
from f3_envs.runtime.slots import Slots, choose_worlds
from f3_envs.runtime.window import HumanView
from f3_envs.worlds.names import WorldNames
from f3_envs.worlds.plans import PlanSource
from f3_envs.worlds.sets import WorldSet
from skyline import fields as f
from skyline.crowd import step_crowd
from skyline.drawing import draw_frame
from skyline.game import GAME

__all__ = ["env", "parallel_env"]

Infos = dict[str, dict[str, Any]]


class RaceEnv(ParallelEnv[str, Array, int]):  # type: ignore[misc]
    """Each runner has the single-player observation and reward, and its own enemies, slabs and lives."""

    metadata: ClassVar[dict[str, Any]] = {
        "name": "skyline_race_v0",
        "render_modes": ["rgb_array", "human"],
        "render_fps": GAME.render_fps,
    }

    def __init__(
        self,
        runners: int = 4,
        *,
        ghosts: bool = False,
        worlds: WorldNames | WorldSet | None = None,
        plan: PlanSource | None = None,
        split: str | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render_mode", render_mode, self.metadata["render_modes"])
        count = whole_number("runners", runners, 2, 8)
        self._slots = Slots(choose_worlds(GAME, worlds, plan, split), count, **options)
        self._solid, self._casual = not ghosts, options.get("skill") == "casual"
        self._view = HumanView("Skyline Run race", GAME.render_fps) if render_mode == "human" else None
        self.render_mode = render_mode
        self.possible_agents = [f"runner_{index}" for index in range(count)]
        self.agents: list[str] = []
        engines = {agent: GAME.engine() for agent in self.possible_agents}  # each space is seeded apart
        self.observation_spaces = {agent: engine.observation_space for agent, engine in engines.items()}
        self.action_spaces = {agent: engine.action_space for agent, engine in engines.items()}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], Infos]:
        """Runner i is seeded as a single env with `seed + i` would be. The one option is `world`."""
        slots, world = self._slots, (options or {}).get("world")
        chosen = None if world is None else slots.lookup(world)
        for index in range(slots.count) if seed is not None else ():
            slots.seed(index, whole_number("seed", seed, 0) + index)
        slots.start(slots.all[:1], chosen and [chosen])
        slots.start(slots.all[1:], [(int(slots.world_index[0]), slots.world(0))] * (slots.count - 1))
        self.agents = list(self.possible_agents)
        return self._look(self.agents)

    def step(
        self, actions: dict[str, int]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        slots, racing = self._slots, self.agents
        if not racing:
            raise F3Error("No race is under way. Call reset() before step().")
        if missing := [agent for agent in racing if agent not in actions]:
            raise F3Error(f"There is no action for {', '.join(missing)}. Give one for each of `env.agents`.")
        which = slots.running().nonzero()[0]
        keys = slots.checked_actions([actions[a] if a in racing else 0 for a in self.possible_agents], which)
        if Slots.onlooker:
            Slots.onlooker(slots, which)
        rules = slots.sticky, slots.time_limit, self._casual, self._solid
        rewards = step_crowd(slots.levels[0], slots.states, which, keys, *rules)
        status = dict(zip(racing, slots.states[which, STATUS].tolist(), strict=True))
        self.agents = [agent for agent in racing if status[agent] == RUNNING]
        obs, infos = self._look(racing)
        terminated = {agent: status[agent] in (WON, LOST) for agent in racing}
        truncated = {agent: status[agent] == OUT_OF_TIME for agent in racing}
        return obs, dict(zip(racing, rewards[which].tolist(), strict=True)), terminated, truncated, infos

    def _look(self, agents: list[str]) -> tuple[dict[str, Array], Infos]:
        obs, standings = self._slots.observe(), self.standings()
        if self._view:
            self.render()
        return {a: obs[self.possible_agents.index(a)] for a in agents}, {a: standings[a] for a in agents}

    def standings(self) -> Infos:
        """Every runner's `info`. Finishers are placed by the tick, the others by progress; ties share a place."""
        states, columns = self._slots.states.tolist(), self._slots.report()
        keys = [(0, s[f.TICK]) if s[STATUS] == WON else (1, -s[PROGRESS]) for s in states]
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return {
            agent: dict(
                zip(columns, row, strict=True), place=1 + sum(k < key for k in keys), ticks=state[f.TICK]
            )
            for agent, row, key, state in zip(self.possible_agents, rows, keys, states, strict=True)
        }

    def outcome(self, agent: str) -> dict[str, Array]:
        """A runner's `info` in the form that a policy's `feedback` takes."""
        return self._slots.outcome(np.array([self.possible_agents.index(agent)]), None)

    def render(self) -> Any:
        """The camera follows whoever has come furthest of those still racing."""
        if self.render_mode is None:
            return None
        slots = self._slots
        slots.world(0)
        racing = slots.running() if self.agents else np.ones(slots.count, bool)
        follow = int(np.where(racing, slots.states[:, PROGRESS], -1).argmax())
        frame = draw_frame(slots.levels[0], list(slots.states), follow=follow)
        return self._view.show(frame) if self._view else frame

    def close(self) -> None:
        self._slots.close()
        if self._view:
            self._view.close()


parallel_env = RaceEnv


def env(runners: int = 4, **options: Any) -> Any:
    """The race in PettingZoo's turn-by-turn (AEC) form."""
    return parallel_to_aec(RaceEnv(runners, **options))
