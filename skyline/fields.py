"""Where everything lies in a level's bytes and in a runner's state row."""

from f3_envs.runtime.episode import HEADER
from skyline.layout import COLUMNS, PLAYER_COLUMN, TILE_CODES

# Lengths are in units: sixteenths of a pixel. x runs right and y runs down.
PIXEL = 16
TILE_SHIFT = 8
TILE = 1 << TILE_SHIFT
TILE_PIXELS = TILE // PIXEL

MAX_WIDTH = 250
MAX_HEIGHT = 40
MAX_CHECKPOINTS = 15
MAX_THINGS = 100
MAX_ENEMIES = 60  # one bit each in STOMPED
MAX_SLABS = 24

EMPTY = TILE_CODES["empty"]
SOLID = TILE_CODES["solid"]
LEDGE = TILE_CODES["ledge"]
SPRING = TILE_CODES["spring"]
GOAL = TILE_CODES["goal"]
CHECKPOINT = TILE_CODES["checkpoint"]
VOID = TILE_CODES["void"]
SPIKES = TILE_CODES["spikes"]
HANGING_SPIKES = TILE_CODES["hanging_spikes"]

# A thing is whatever changes with time. These are the bytes of its record.
KIND = 0
LEFT = 1  # the first column and top row of all the ground that it covers
TOP = 2
LENGTH = 3  # tiles: a platform's width, or a beam's height
SPAN = 4  # tiles that it travels
PHASE = 5  # tiles along its track at tick 0; for a beam, half periods
SLOT = 6  # which enemy or slab of the level it is
THING_SIZE = 7

FERRY, LIFT, SLAB, ENEMY, BEAM = range(5)

# A level's bytes.
WIDTH = 0
HEIGHT = 1
GOAL_COLUMN = 2
GOAL_ROW = 3
START_COUNT = 4
THING_COUNT = 5
STARTS = 6  # column and row of the spawn, then of each checkpoint from left to right
FIRST_THING = STARTS + 2 * (1 + MAX_CHECKPOINTS)  # by column: things before this one end too far left
LAST_THING = FIRST_THING + MAX_WIDTH  # by column: things from this one on begin too far right
THINGS = LAST_THING + MAX_WIDTH
# Signed tile codes, row by row, inside a border: a row of sky, a row of void, and walls a window wide.
GRID = THINGS + MAX_THINGS * THING_SIZE
BORDER_LEFT = PLAYER_COLUMN
BORDER_WIDTH = COLUMNS - 1
LEVEL_SIZE = GRID + (MAX_HEIGHT + 2) * (MAX_WIDTH + BORDER_WIDTH)

# A runner's state row.
X = HEADER  # the middle of its feet
Y = HEADER + 1
SPEED_X = HEADER + 2  # units a tick
SPEED_Y = HEADER + 3
ON_GROUND = HEADER + 4
GRACE = HEADER + 5
JUMP_HELD = HEADER + 6
LAUNCHED = HEADER + 7
CARRY_X = HEADER + 8  # the next move of the platform underfoot
CARRY_Y = HEADER + 9
TICK = HEADER + 10
DEATHS = HEADER + 11
START_X = HEADER + 12  # where progress counts from
RESPAWN_X = HEADER + 13
RESPAWN_Y = HEADER + 14
REACHED = HEADER + 15  # a bit for each start
CHECKPOINTS = HEADER + 16  # how many this episode has newly reached
STOMPED = HEADER + 17  # a bit for each enemy
PENDING = HEADER + 18  # actions on their way to a slow player's fingers, three bits each
SLAB_BACK = HEADER + 19  # for each slab, the tick from which it is whole again
GRAVITY = SLAB_BACK + MAX_SLABS  # these three are the `physics` option, in percent over the plain value
PACE = GRAVITY + 1
GRIP = GRAVITY + 2
STATE_SIZE = GRIP + 1
