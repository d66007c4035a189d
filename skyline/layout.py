"""What each of the 443 floats of an observation means. Views may import this; it holds no rules."""

ROWS = 18
COLUMNS = 24
TILES = ROWS * COLUMNS  # the window comes first, row by row from the top
PLAYER_ROW = 9  # the window cell that holds the runner's centre
PLAYER_COLUMN = 8

TILE_SCALE = 16  # a tile's float is exactly its code / TILE_SCALE
TILE_CODES: dict[str, int] = {
    "empty": 0,
    "solid": 16,
    "ledge": 14,
    "spring": 12,
    "slab": 11,
    "slab_cracking": 5,
    "mover_resting": 10,
    "mover_right": 9,
    "mover_left": 8,
    "mover_up": 7,
    "mover_down": 6,
    "goal": 3,
    "checkpoint": 2,
    "slab_gone": -1,
    "beam_off": -2,
    "beam_charging": -5,
    "void": -7,
    "enemy_right": -9,
    "enemy_left": -10,
    "beam_fading": -12,
    "beam_on": -13,
    "hanging_spikes": -15,
    "spikes": -16,
}

# All lie in [-1, 1]. Right and down are positive.
SCALARS: tuple[str, ...] = (
    "speed_x",
    "speed_y",
    "on_ground",
    "offset_x",  # of the runner's centre within its tile
    "offset_y",
    "jump_held",  # the button that began a jump is still down; release it to jump again
    "grace",  # how much is left of the time in which a jump still works after leaving a ledge
    "launched",  # rising from a spring or a stomp, which the button does not cut short
    "carried",  # sideways speed of the platform underfoot
    "enemy_distance",  # sideways, to the nearest one, in units of four tiles; 1 if none is that near
    "mover_distance",
)
SIZE = TILES + len(SCALARS)
