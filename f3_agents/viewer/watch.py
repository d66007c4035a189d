"""`f3 watch`: one episode of a policy, as pictures."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from f3_agents.agents.loading import agent_class, make_agent
from f3_agents.evaluation.loop import Loop
from f3_agents.evaluation.player import Player
from f3_agents.storage.migrations.settings import current_settings
from f3_agents.storage.outputs import write_output
from f3_agents.storage.policyfile import rebuild
from f3_agents.viewer.panel import INK, NEWS, QUIET, Line, with_footer, with_sidebar
from f3_envs.arrays import Ints
from f3_envs.errors import F3Error
from f3_envs.pictures import enlarged, gif
from f3_envs.runtime.episode import PROGRESS, PROGRESS_FULL, RUNNING, STATUS, STEPS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.runtime.window import Window
from f3_envs.worlds.sets import World, WorldSet

_FRESH_FOR = 4  # frames for which a new rule is highlighted


def forgetful(player: Player) -> Player:
    """The same f3 policy, starting each episode with nothing in its memory."""
    trained = player.trained
    if trained is None or not hasattr(player.policy, "controller"):
        raise F3Error("Only an f3 policy for a grid game can start from a blank memory. Leave out --blank.")
    settings = current_settings(agent_class("f3"), trained.recipe.settings)
    agent = make_agent("f3", None, settings | {"transfer": False}).agent
    return replace(player, policy=rebuild(agent, trained.weights, trained.recipe))


class Episode:
    """Iterating plays it. Afterwards `outcomes` says how each of its levels went."""

    def __init__(self, player: Player, worlds: WorldSet, seed: int, sticky: float, sight: bool) -> None:
        if len(worlds) != 1:
            raise F3Error(f"--world names {len(worlds):,} worlds, and an episode has one. Name only one.")
        self._player, self._sight, self._seed = player, sight, seed
        options: dict[str, Any] = player.env_args | {"sticky": sticky}
        self._slots = Slots(worlds, 1, **options)
        if sight:  # refused before any window opens
            self._slots.start(self._slots.all)
            self._slots.engine.render_sight(self._slots.levels[0], self._slots.states[0])
        self._slots.seed(0, seed)
        self._first_seen: dict[str, int] = {}
        self._earned = 0.0
        self.outcomes: list[str] = []

    def _summary(self, world: World, state: Ints) -> str:
        engine = self._slots.engine
        status = {RUNNING: "playing", WON: "completed"}.get(state.item(STATUS), "not completed")
        parts = [status, f"{state[STEPS]} actions"]
        if "deaths" in engine.info_fields:
            progress, deaths = state[PROGRESS] / state[PROGRESS_FULL], state[engine.info_fields["deaths"]]
            parts += [f"progress {progress:.0%}", f"deaths {deaths}"]
        elif reference := engine.reference(world.level):
            parts.append(f"fewest possible {reference}")
        elif self._slots.game.detail == "return":
            parts.append(f"return {self._earned:,.2f}")
        return ", ".join(parts)

    def _note_end(self, world: World, state: Ints) -> None:
        self.outcomes.append(f"{world.name}: {self._summary(world, state)}")

    def _rules(self) -> list[Line] | None:
        """For an f3 policy: what it believes now, newest first."""
        policy, step = self._player.policy, int(self._slots.states[0, STEPS])
        if not hasattr(policy, "describe"):
            return None
        controller = policy.controller(0) if hasattr(policy, "controller") else None
        rules = controller.rules() if controller else policy.describe()
        # A rule's evidence, in brackets after it, changes without making it a new rule.
        ages = {rule: self._first_seen.setdefault(rule.partition(" (")[0], step) for rule in rules}
        newest_first = sorted(rules, key=lambda rule: -ages[rule])
        lines = [Line(rule, NEWS if step - _FRESH_FOR < ages[rule] > 0 else INK) for rule in newest_first]
        return [Line("Rules" if rules else "No rules yet", QUIET), *lines]

    def _picture(self) -> Image.Image:
        slots, world = self._slots, self._slots.world(0)
        draw = slots.engine.render_sight if self._sight else slots.engine.render
        frame = draw(slots.levels[0], slots.states[0])
        agent = self._player.trained.recipe.agent if self._player.trained else "policy"
        title = f"{agent} on {world.name[-30:]} ({self._player.exposure.of_world(world)})"
        lines = [Line(title), Line(self._summary(world, slots.states[0]), QUIET)]
        image = with_footer(enlarged(frame, 384), lines)
        rules = self._rules()
        return image if rules is None else with_sidebar(image, rules)

    def __iter__(self) -> Iterator[Image.Image]:
        slots, policy = self._slots, self._player.policy
        slots.start(slots.all, [slots.lookup(0)])
        loop = Loop(policy, slots, [self._seed], informed=self._player.informed)
        while len(loop.playing):
            actions = loop.act()
            yield self._picture()  # after the policy has looked, so that its rules cover this frame
            rewards, ended = loop.step(actions)
            self._earned += rewards.item()
            if ended:
                self._note_end(ended.worlds[0], ended.states[0])
        self._note_end(slots.world(0), slots.states[0])
        yield self._picture()


def present(pictures: Iterable[Image.Image], per_second: float, title: str, gif_path: Path | None) -> None:
    """Write a GIF, or without a path show a window until the pictures end or it is closed."""
    if gif_path is not None:
        return write_output(gif_path, gif(pictures, per_second))
    with contextlib.closing(Window(title)) as window:
        for picture in pictures:
            scale = 2 if picture.width <= 512 else 1
            shown = picture.resize((picture.width * scale, picture.height * scale), Image.Resampling.NEAREST)
            window.show(shown, per_second)
            if window.events() is None:
                return
        window.show(shown, 0.7)  # rest on the outcome
