"""Pictures of Skyline Run: a frame that follows a runner, and an overview of a whole world."""

import itertools
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from f3_envs.arrays import Bytes, Ints
from f3_envs.runtime.episode import PROGRESS, PROGRESS_FULL
from skyline import fields as f
from skyline import scenery, terrain
from skyline.board import Thing, starts_of, things_of
from skyline.layout import COLUMNS, PLAYER_COLUMN, PLAYER_ROW, ROWS
from skyline.physics import BODY_HEIGHT, LIVES
from skyline.scenery import DANGER, DANGER_LIGHT, DARK_STEEL, ROOF, SKY_ROWS, STEEL, Colour, Pen, T
from skyline.sight import window_corner

FRAME_SIZE = (COLUMNS * T, ROWS * T)
RUNNER_COLOURS: tuple[Colour, ...] = (
    (64, 232, 255),
    (255, 224, 64),
    (130, 255, 120),
    (255, 130, 220),
    (255, 150, 60),
    (255, 255, 255),
    (170, 150, 255),
    (60, 140, 255),
)
INK = (16, 14, 34)
SKIN = (255, 220, 184)
BRICK = (206, 150, 116)
AMBER = (255, 206, 70)
MOVER = (84, 170, 255)


def runner_position(state: Ints) -> tuple[int, int]:
    """The pixel (x, y) of a runner's centre in `draw_overview`'s picture."""
    return int(state[f.X]) // f.PIXEL, (int(state[f.Y]) - BODY_HEIGHT // 2) // f.PIXEL + SKY_ROWS * T


def _runner(pen: Pen, x: int, y: int, state: Ints, colour: Colour) -> None:
    speed = int(state[f.SPEED_X])
    ahead = -1 if speed < 0 else 1
    stride = (1, 3, 4, 3)[int(state[f.X]) // (5 * f.PIXEL) % 4] if speed else 1
    back, front = (y + 6, y + 6) if state[f.ON_GROUND] else (y + 5, y + 3)
    pen.line((x, y + 2, x - ahead * stride - 1, back), ROOF, 2)
    pen.line((x, y + 2, x + ahead * stride, front), ROOF, 2)
    pen.line((x, y - 2, x - ahead * (4 + abs(speed) // 7), y - 1 - int(state[f.SPEED_Y]) // 24), colour, 2)
    pen.rounded_rectangle((x - 5, y - 8, x + 4, y + 3), 2, colour, INK)
    face = x - 1 if ahead > 0 else x - 4
    pen.rectangle((face, y - 5, face + 4, y - 3), SKIN)
    pen.line((face + 2 + ahead, y - 5, face + 2 + ahead, y - 4), INK)


def _enemy(pen: Pen, x: int, y: int, heading: int) -> None:
    pen.rounded_rectangle((x + 1, y + 4, x + 14, y + 13), 4, DANGER, INK)
    eye = x + 6 + 3 * heading
    pen.rectangle((eye, y + 7, eye + 3, y + 9), DANGER_LIGHT)
    pen.rectangle((eye + 1 + heading, y + 8, eye + 2 + heading, y + 9), INK)
    for wheel in (x + 3, x + 9):
        pen.ellipse((wheel, y + 12, wheel + 3, y + 15), STEEL, INK)


def _mover(pen: Pen, x: int, y: int, thing: Thing, heading: int) -> None:
    pen.rectangle((x, y, x + thing.length * T - 1, y + 7), MOVER, INK)
    pen.line((x, y, x + thing.length * T - 1, y), ROOF)
    along = 2 * heading
    for middle in range(x + T // 2, x + thing.length * T, T):
        if thing.kind == f.LIFT:
            arrow = (middle - 3, y + 4 + heading), (middle, y + 4 - along), (middle + 3, y + 4 + heading)
        else:
            arrow = (middle - along, y + 2), (middle + along, y + 4), (middle - along, y + 6)
        pen.polygon(arrow, ROOF)


def _slab(pen: Pen, x: int, y: int, length: int, phase: int, tick: int) -> None:
    for left in range(x, x + length * T, T):
        if phase == terrain.SLAB_GONE:
            pen.rectangle((left, y, left + T - 2, y + 6), None, (*BRICK, 90))
            continue
        cracking = phase == terrain.SLAB_CRACKING
        top = y + ((tick // 4 + left // T) % 2 if cracking else 0)
        pen.rectangle((left, top, left + T - 1, top + 7), AMBER if cracking else BRICK, INK)
        pen.line((left + 9, top + 1, left + 6, top + 3, left + 9, top + 6), INK)


def _beam(pen: Pen, x: int, y: int, length: int, phase: int) -> None:
    bottom = y + length * T - 1
    lamp = STEEL if phase == terrain.BEAM_OFF else AMBER if phase == terrain.BEAM_CHARGING else DANGER
    if phase in (terrain.BEAM_OFF, terrain.BEAM_CHARGING):
        for dash in range(y, bottom, 6):
            pen.line((x + 7, dash, x + 7, dash + 2), lamp, 1 if phase == terrain.BEAM_OFF else 2)
    else:
        pen.rectangle((x + 5, y, x + 10, bottom), DANGER)
        if phase == terrain.BEAM_ON:
            pen.rectangle((x + 2, y, x + 13, bottom), (*DANGER, 80))
            pen.rectangle((x + 7, y, x + 8, bottom), DANGER_LIGHT)
    for top in (y, bottom - 2):
        pen.rectangle((x + 3, top, x + 12, top + 2), lamp, STEEL)


def _flag(pen: Pen, x: int, y: int, colour: Colour, is_goal: bool) -> None:
    top = y - (2 * T if is_goal else T)
    for rise in range(6):
        pen.rectangle((x + 2, y - rise * T, x + 13, y - rise * T + T - 1), (*colour, 60 - 10 * rise))
    pen.rectangle((x + 7, top, x + 8, y + T - 1), ROOF)
    if is_goal:
        for column, row in itertools.product(range(4), range(3)):
            left, upper = x + 9 + 4 * column, top + 4 * row
            pen.rectangle((left, upper, left + 3, upper + 3), INK if (column + row) % 2 else ROOF)
    else:
        pen.polygon(((x + 9, top), (x + 21, top + 5), (x + 9, top + 10)), colour)


def _things(pen: Pen, level: Bytes, state: Ints, left: int, top: int) -> None:
    """Flags and moving things as one runner finds them. (left, top) is where the level's corner is drawn."""
    for start, (column, row) in enumerate(starts_of(level)):
        if start:
            colour = scenery.SPRING if state[f.REACHED] >> start & 1 else STEEL
            _flag(pen, left + column * T, top + row * T, colour, is_goal=False)
    _flag(pen, left + int(level[f.GOAL_COLUMN]) * T, top + int(level[f.GOAL_ROW]) * T, AMBER, is_goal=True)
    tick = int(state[f.TICK])
    for index, thing in enumerate(things_of(level)):
        record = f.THINGS + index * f.THING_SIZE
        x, y, heading = terrain.place(level, record, tick)
        x, y = left + x // f.PIXEL, top + y // f.PIXEL
        if thing.kind == f.BEAM:
            _beam(pen, x, y, thing.length, terrain.beam_phase(level, record, tick))
        elif thing.kind == f.SLAB:
            _slab(pen, x, y, thing.length, terrain.slab_phase(level, record, state), tick)
        elif thing.kind != f.ENEMY:
            _mover(pen, x, y, thing, heading)
        elif not terrain.is_stomped(level, record, state):
            _enemy(pen, x, y, heading)


def _dashboard(pen: Pen, state: Ints, width: int, colour: Colour) -> None:
    for life in range(LIVES):
        fill = colour if life < LIVES - state[f.DEATHS] else DARK_STEEL
        pen.rounded_rectangle((6 + 10 * life, 6, 13 + 10 * life, 13), 2, fill, INK)
    left, length = width - 106, 100
    pen.rectangle((left - 1, 7, left + length + 1, 12), DARK_STEEL, INK)
    pen.rectangle((left, 8, left + int(length * state[PROGRESS] // state[PROGRESS_FULL]), 11), colour)


def _rooftops(level: Bytes) -> Image.Image:
    size = f.GRID + (int(level[f.HEIGHT]) + 2) * (int(level[f.WIDTH]) + f.BORDER_WIDTH)
    return scenery.rooftops(level[:size].tobytes())


def _scene(
    level: Bytes,
    states: Sequence[Ints],
    colours: Sequence[Colour],
    follow: int,
    sight: bool,
    corner: tuple[int, int],
    size: tuple[int, int],
) -> Image.Image:
    (left, top), (width, height) = corner, size
    image = scenery.sky(width, height).copy()
    for colour, slowness, share in ((scenery.FAR_CITY, 6, 0.6), (scenery.NEAR_CITY, 3, 0.42)):
        strip = scenery.city(colour, max(int(height * share), T))
        for x in range(-(left // slowness % strip.width), width, strip.width):
            image.paste(strip, (x, height - strip.height), strip)
    rooftops = _rooftops(level)
    image.paste(rooftops, (-left, -top), rooftops)
    pen = ImageDraw.Draw(image, "RGBA")
    followed = states[follow] if len(states) else np.zeros(f.STATE_SIZE, np.int64)
    _things(pen, level, followed, -left, SKY_ROWS * T - top)
    for index in sorted(range(len(states)), key=lambda index: index == follow):
        x, y = runner_position(states[index])
        _runner(pen, x - left, y - top, states[index], colours[index % len(colours)])
    if sight and len(states):
        column, row = window_corner(level, followed)
        x, y = column * T - left, (row + SKY_ROWS) * T - top
        pen.rectangle((x, y, x + COLUMNS * T - 1, y + ROWS * T - 1), None, colours[follow % len(colours)], 2)
    return image


def draw_frame(
    level: Bytes,
    states: Sequence[Ints],
    *,
    colours: Sequence[Colour] = RUNNER_COLOURS,
    follow: int = 0,
    sight: bool = False,
    size: tuple[int, int] = FRAME_SIZE,
) -> Bytes:
    """An RGB picture of runners, with the camera, the lives, the enemies and the slabs of runner `follow`.

    `sight` outlines what that runner observes; give it room with a `size` (in pixels) above the default.
    """
    (width, height), (x, y), rooftops = size, runner_position(states[follow]), _rooftops(level)
    left = x - PLAYER_COLUMN * T - (width - FRAME_SIZE[0]) // 2
    top = y - PLAYER_ROW * T - (height - FRAME_SIZE[1]) // 2
    corner = max(min(left, rooftops.width - width), 0), min(top, rooftops.height - height)
    image = _scene(level, states, colours, follow, sight, corner, size)
    _dashboard(ImageDraw.Draw(image), states[follow], width, colours[follow % len(colours)])
    return np.array(image)


def draw_overview(
    level: Bytes,
    states: Sequence[Ints] = (),
    *,
    colours: Sequence[Colour] = RUNNER_COLOURS,
    follow: int = 0,
    sight: bool = False,
) -> Bytes:
    """An RGB picture of a whole world, 16 pixels a tile, at runner `follow`'s tick or else at the start."""
    return np.array(_scene(level, states, colours, follow, sight, (0, 0), _rooftops(level).size))
