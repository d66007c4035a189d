"""The parts of a picture that never move: the dusk sky, the far city and a level's fixed tiles."""

import functools
import zlib

import numpy as np
from PIL import Image, ImageDraw

from skyline import fields as f
from skyline.board import things_of, tiles_of

Colour = tuple[int, int, int]
Pen = ImageDraw.ImageDraw

T = f.TILE_PIXELS
SKY_ROWS = 4  # drawn above a level
STREET_ROWS = 2  # drawn below it
CITY_WIDTH = 640  # pixels before the far city repeats

SKY = ((24, 22, 66), (74, 48, 116), (182, 92, 128), (250, 164, 112))  # from the top down
FAR_CITY, NEAR_CITY = (150, 86, 130), (104, 64, 114)
WALLS = ((44, 42, 74), (58, 42, 66), (38, 50, 76), (52, 46, 62))
WINDOW_LIT, WINDOW_DARK = (255, 208, 120), (26, 24, 48)
ROOF, ROOF_SHADE = (214, 220, 236), (120, 126, 160)
STEEL, DARK_STEEL = (168, 178, 200), (70, 76, 104)
LEDGE = (240, 176, 96)
DANGER, DANGER_LIGHT = (255, 70, 84), (255, 214, 214)
SPRING = (110, 240, 130)
NEON = ((255, 110, 200), (90, 224, 255), (255, 224, 96))
STREET = (12, 10, 28)


def _noise(*parts: int) -> int:
    return zlib.crc32(repr(parts).encode()) >> 4


@functools.lru_cache(maxsize=8)
def sky(width: int, height: int) -> Image.Image:
    heights, stops = np.linspace(0, 1, height), np.linspace(0, 1, len(SKY))
    shades = np.stack([np.interp(heights, stops, channel) for channel in zip(*SKY, strict=True)], axis=-1)
    image = Image.fromarray(np.repeat(shades[:, None], width, axis=1).astype(np.uint8))
    pen = ImageDraw.Draw(image)
    for star in range(width // 8):
        pen.point((_noise(star, 1) % width, _noise(star, 2) % (height // 3 + 1)), (214, 204, 240))
    pen.ellipse((width - 76, 22, width - 54, 44), (255, 240, 214))
    return image


@functools.lru_cache(maxsize=8)
def city(colour: Colour, height: int) -> Image.Image:
    """A strip of distant towers that tiles sideways."""
    image = Image.new("RGBA", (CITY_WIDTH, height))
    pen = ImageDraw.Draw(image)
    glow = (colour[0] + 34, colour[1] + 28, colour[2] + 8)
    left = 0
    while left < CITY_WIDTH:
        width, top = 18 + _noise(left, *colour) % 26, 10 + _noise(*colour, left) % (height // 2)
        pen.rectangle((left, top, left + width - 1, height), colour)
        if width % 3 == 0:
            pen.line((left + width // 2, top - 9, left + width // 2, top), colour)
        for x in range(left + 3, left + width - 4, 6):
            for y in range(top + 5, height, 9):
                if _noise(x, y) % 4 == 0:
                    pen.rectangle((x, y, x + 1, y + 2), glow)
        left += width
    return image


def _wall(pen: Pen, x: int, y: int, colour: Colour, is_roof: bool) -> None:
    pen.rectangle((x, y, x + T - 1, y + T - 1), colour)
    if is_roof:
        pen.rectangle((x, y, x + T - 1, y + 1), ROOF)
        pen.rectangle((x, y + 2, x + T - 1, y + 4), ROOF_SHADE)
    else:
        pen.rectangle((x + 5, y + 3, x + 10, y + 11), WINDOW_LIT if _noise(x, y) % 5 == 0 else WINDOW_DARK)
        pen.line((x + 5, y + 7, x + 10, y + 7), colour)


def _panel(pen: Pen, x: int, y: int, open_sides: list[bool], neon: Colour) -> None:
    """A solid tile with nothing under it: part of a sign, outlined in neon."""
    right, bottom = x + T - 1, y + T - 1
    pen.rectangle((x, y, right, bottom), WINDOW_DARK)
    across = (x, y, right, y + 1), (x, bottom - 1, right, bottom)
    down = (x, y, x + 1, bottom), (right - 1, y, right, bottom)
    for is_open, edge in zip(open_sides, (*across, *down), strict=True):
        if is_open:
            pen.rectangle(edge, neon)
    if not any(open_sides):
        strokes = _noise(x, y) | 1
        glyph = (3, 3, 12, 4), (3, 7, 12, 8), (3, 11, 12, 12), (3, 3, 4, 12), (7, 3, 8, 12), (11, 3, 12, 12)
        for bit, (a, b, c, d) in enumerate(glyph):
            if strokes >> bit & 1:
                pen.rectangle((x + a, y + b, x + c, y + d), neon)


def _spikes(pen: Pen, x: int, base: int, tip: int) -> None:
    for left in (x, x + T // 2):
        pen.polygon(((left - 1, base), (left + 4, tip), (left + 9, base)), DANGER, STREET)
        pen.line((left + 4, (base + 3 * tip) // 4, left + 4, (3 * base + tip) // 4), DANGER_LIGHT)


def _fixture(pen: Pen, x: int, y: int, tile: int) -> None:
    if tile == f.LEDGE:
        pen.line((x, y + 2, x + 4, y + 6, x + 8, y + 2, x + 12, y + 6, x + T - 1, y + 3), DARK_STEEL)
        pen.rectangle((x, y, x + T - 1, y + 2), LEDGE)
    elif tile == f.SPRING:
        pen.rectangle((x, y, x + T - 1, y + T - 1), WINDOW_DARK)
        pen.line((x + 4, y + 4, x + 11, y + 6, x + 4, y + 9, x + 11, y + 11, x + 4, y + 14), ROOF)
        pen.rectangle((x, y, x + T - 1, y + 3), SPRING)
    elif tile == f.SPIKES:
        _spikes(pen, x, y + T - 1, y + 5)
    elif tile == f.HANGING_SPIKES:
        _spikes(pen, x, y, y + 11)


def _track(pen: Pen, left: int, top: int, right: int, bottom: int) -> None:
    for x in range(left, right + 1, 4):
        for y in range(top, bottom + 1, 4):
            pen.point((x, y), ROOF)


@functools.lru_cache(maxsize=16)
def rooftops(level: bytes) -> Image.Image:
    """A level's fixed tiles on a clear ground, with SKY_ROWS above and STREET_ROWS below."""
    data = np.frombuffer(level, np.uint8)
    tiles = tiles_of(data)
    footing = np.isin(tiles[-1], (f.SOLID, f.SPRING)) * f.SOLID
    tiles = np.vstack([np.zeros((SKY_ROWS, len(footing)), int), tiles, *[footing] * STREET_ROWS])
    solid = np.pad(tiles == f.SOLID, 1)
    grounded = np.logical_and.accumulate(tiles[::-1] == f.SOLID)[::-1]
    building = np.cumsum(np.diff(grounded.sum(axis=0), prepend=0) != 0)
    sign = np.cumsum(~((tiles == f.SOLID) & ~grounded).any(axis=0))
    image = Image.new("RGBA", (tiles.shape[1] * T, tiles.shape[0] * T))
    pen = ImageDraw.Draw(image)
    for row, column in np.argwhere(tiles).tolist():
        x, y = column * T, row * T
        sides = (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)
        open_sides = [not solid[r + 1, c + 1] for r, c in sides]
        if grounded[row, column]:
            is_roof = open_sides[0] and tiles[row - 1, column] != f.SPRING
            _wall(pen, x, y, WALLS[building[column] % len(WALLS)], is_roof)
        elif tiles[row, column] == f.SOLID:
            _panel(pen, x, y, open_sides, NEON[sign[column] % len(NEON)])
        else:
            _fixture(pen, x, y, tiles[row, column])
    for thing in things_of(data):
        x, y, width = thing.left * T, (thing.top + SKY_ROWS) * T + 3, thing.length * T
        if thing.kind == f.FERRY:
            _track(pen, x, y, x + width + thing.span * T, y)
        elif thing.kind == f.LIFT:
            _track(pen, x + width // 2, y, x + width // 2, y + thing.span * T)
    haze = np.zeros(((STREET_ROWS + 1) * T, image.width, 4), np.uint8)
    haze[..., :3] = STREET
    haze[..., 3] = np.linspace(0, 255, len(haze))[:, None]
    image.alpha_composite(Image.fromarray(haze), (0, image.height - len(haze)))
    return image
