"""Drawing where on a world a policy dies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from f3_agents.contract.agents.simulator import colour_meanings
from f3_agents.contract.evaluation.episodes import Episode
from f3_agents.contract.evaluation.evaluate import Subject
from f3_agents.contract.training.selection import PASSES
from f3_envs.grid.screen import SIDE
from f3_envs.runtime.episode import STATUS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.sets import WorldSet
from skyline.drawing import runner_position
from skyline.fields import DEATHS

EPISODES = 10  # in each pass
MARK, _PAPER = (214, 30, 46), (20, 24, 31)
_CLUSTER, _HEADING = 16, 26  # pixels


def _places(
    subject: Subject, world: WorldSet, episode: Episode, sticky: float, cell: int
) -> Iterator[tuple[int, int]]:
    """Replay an episode. On a grid, whose cells are `cell` pixels, give where a failed episode's player last stood."""
    is_grid = subject.game.family == "grid"
    options: dict[str, Any] = {"sticky": sticky, **({"obs_mode": "cells"} if is_grid else {})}
    slots = Slots(world, 1, **subject.env_args | options)
    slots.seed(0, episode.seed)
    slots.start(slots.all, [slots.lookup(0)])
    for action in episode.actions or ():
        before, cells = slots.states[0].copy(), slots.observe()[0]
        slots.step(slots.all, np.array([action]))
        if not is_grid and slots.states[0, DEATHS] > before[DEATHS]:
            x, y = runner_position(before)
            yield round(x / _CLUSTER) * _CLUSTER, round(y / _CLUSTER) * _CLUSTER
    if is_grid and slots.states[0, STATUS] != WON:
        player = [colour for colour, role in colour_meanings(slots).items() if role.startswith("player")]
        for row, column in np.argwhere(np.isin(cells, player))[:1].tolist():
            yield column * cell + cell // 2, row * cell + cell // 2


def _map(subject: Subject, world: WorldSet, role: str, seed: int) -> Image.Image:
    board = Image.fromarray(Slots(world, 1, **subject.env_args).engine.overview(world[0].level))
    places: Counter[tuple[int, int]] = Counter()
    completed = 0
    for name, sticky in PASSES.items():
        for episode in subject.play(world, EPISODES, seed, f"deaths/{name}", record=True, sticky=sticky):
            completed += episode.completed
            places.update(_places(subject, world, episode, sticky, board.width // SIDE))
    image = Image.new("RGB", (max(board.width, 660), board.height + _HEADING), _PAPER)
    image.paste(board, (0, _HEADING))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(13)
    for (x, y), count in sorted(places.items(), key=lambda item: item[1]):
        y, radius = min(y + _HEADING, image.height - 10), 7 + count**0.5
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), MARK, "white", 2)
        pen.text((x, y), str(count), "white", font, anchor="mm")
    marks = "where failed episodes ended" if subject.game.family == "grid" else "deaths"
    outcome = f"{completed} of {EPISODES * len(PASSES)} completed, clean and sticky"
    pen.text((8, 6), f"{world[0].name} ({role}): {outcome}. Circles: {marks}.", "white", font)
    return image


def death_map(subject: Subject, worlds: Sequence[tuple[WorldSet, str]], seed: int) -> Image.Image:
    """One strip for each (world, its role)."""
    strips = [_map(subject, world, role, seed) for world, role in worlds]
    image = Image.new("RGB", (max(s.width for s in strips), sum(s.height for s in strips)), _PAPER)
    for number, strip in enumerate(strips):
        image.paste(strip, (0, sum(s.height for s in strips[:number])))
    return image
