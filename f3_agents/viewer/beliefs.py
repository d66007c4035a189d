"""`f3 arc --gif`: a play, with the objects, rules and goal that F3 believes in."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from f3_agents.storage.outputs import write_output
from f3_agents.viewer.panel import INK, NEWS, QUIET, Colour, Line, with_footer, with_sidebar
from f3_agents.zoo.f3.grid.actions import CLICK, NAMES
from f3_agents.zoo.f3.grid.decision import Glimpse
from f3_agents.zoo.f3.grid.perception.pixels import Box
from f3_envs.grid.screen import FRAME_SIDE, PALETTE
from f3_envs.pictures import PAPER, enlarged, gif

SCALE, PER_SECOND = 6, 5
GOAL: Colour = (90, 255, 170)
MOST_PICTURES = 400  # of a longer play, the steps that follow no goal are thinned out


def _outline(draw: ImageDraw.ImageDraw, box: Box, colour: Colour, gap: int) -> None:
    top, left, height, width = (SCALE * number for number in box)
    # The dark line beside it shows on any colour.
    for reach, ink in ((gap + 1, PAPER), (gap, colour)):
        draw.rectangle(
            (left - reach, top - reach, left + width + reach - 1, top + height + reach - 1),
            outline=ink,
            width=2,
        )


def picture(game: str, glimpse: Glimpse, known: Sequence[str]) -> Image.Image:
    """Rules that are not among those `known` come first, highlighted."""
    image = enlarged(PALETTE[glimpse.frame], SCALE * FRAME_SIDE)
    draw, belief, action = ImageDraw.Draw(image), glimpse.belief, glimpse.action
    for box in belief.targets:
        _outline(draw, box, GOAL, 4)
    for box in belief.objects:
        _outline(draw, box, INK, 1)
    if action.kind == CLICK:
        x, y = SCALE * action.x, SCALE * action.y
        draw.ellipse((x - 2, y - 2, x + SCALE + 1, y + SCALE + 1), NEWS, PAPER)
    footer = [
        Line(f"{game}, level {glimpse.level + 1}, action {glimpse.number + 1}"),
        Line(f"Next: {NAMES[action.kind]} ({glimpse.reason})", QUIET),
    ]
    rules = sorted(belief.rules, key=lambda rule: rule in known)
    sidebar = [
        Line(f"Playing by {belief.model}; its objects are outlined in white", QUIET),
        Line(f"Goal: {belief.goal}", GOAL) if belief.goal else Line("No goal yet", QUIET),
        *(Line(rule.capitalize(), INK if rule in known else NEWS) for rule in rules),
    ]
    return with_sidebar(with_footer(image, footer), sidebar)


def save_gif(path: Path, game: str, glimpses: Sequence[Glimpse]) -> None:
    every = -(-len(glimpses) // MOST_PICTURES)
    shown = [each for each in glimpses if each.reason == "goal" or each.number % every == 0]
    known = [[], *(glimpse.belief.rules for glimpse in shown)]
    write_output(path, gif((picture(game, *pair) for pair in zip(shown, known, strict=False)), PER_SECOND))
