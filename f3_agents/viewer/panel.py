"""Text beside or beneath a frame."""

import functools
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

from f3_envs.pictures import PAPER, joined

Colour = tuple[int, int, int]
INK, QUIET, NEWS = (232, 235, 240), (156, 166, 182), (255, 220, 90)
_MARGIN, _LINE, _LETTER = 8, 18, 6.6  # pixels


class Line(NamedTuple):
    text: str
    colour: Colour = INK


@functools.cache
def _font() -> Any:
    return ImageFont.load_default(13)


@functools.lru_cache(maxsize=8)
def _panel(lines: tuple[Line, ...], size: tuple[int, int]) -> Image.Image:
    image, width = Image.new("RGB", size, PAPER), int((size[0] - 2 * _MARGIN) / _LETTER)
    rows = [
        (row, line.colour)
        for line in lines
        for row in textwrap.wrap(line.text, width, subsequent_indent="   ") or [""]
    ]
    room = (size[1] - _MARGIN) // _LINE
    if len(rows) > room:
        rows[room - 1 :] = [("...", QUIET)]
    for number, (text, colour) in enumerate(rows):
        ImageDraw.Draw(image).text((_MARGIN, _MARGIN + number * _LINE), text, colour, _font())
    return image


def with_footer(image: Image.Image, lines: Sequence[Line]) -> Image.Image:
    size = image.width, 2 * _MARGIN + _LINE * len(lines)
    return joined([image, _panel(tuple(lines), size)])


def with_sidebar(image: Image.Image, lines: Sequence[Line]) -> Image.Image:
    return joined([image, _panel(tuple(lines), (460, image.height))], across=True)
