"""The generator's vocabulary. Each pattern begins and ends at the edge of a roof."""

BASE = 3  # tiles of building under the lowest roof
HIGH = 4  # above this height, roofs stop climbing by chance


class Street:
    """A world under construction, from left to right, with its own random stream."""

    def __init__(self, seed: int) -> None:
        self._stream = seed
        self.height = 0  # of the roof that is being laid
        self.roofs: list[int | None] = []  # each column's height; None in a gap
        self.signs: list[tuple[int, int, str]] = []  # column, height and text

    def roll(self, low: int, high: int) -> int:
        """A number from `low` to `high` inclusive, from a 64-bit linear congruential stream."""
        self._stream = (self._stream * 6364136223846793005 + 1442695040888963407) % (1 << 64)
        return low + (self._stream >> 33) % (high - low + 1)

    def roof(self, length: int, rise: int = 0) -> None:
        self.height += rise
        self.roofs += [self.height] * length

    def gap(self, length: int) -> None:
        self.roofs += [None] * length

    def drift(self, down: int, up: int) -> None:
        """Move the next roof, keeping near street level."""
        self.height += self.roll(-down if self.height > -HIGH else 0, up if self.height < HIGH else 0)

    def put(self, ahead: int, above: int, text: str, rows: int = 1) -> None:
        """Write text `ahead` of the roof's end, on `rows` rows from `above` up. The runner's row is 1."""
        for row in range(rows):
            self.signs.append((len(self.roofs) + ahead, self.height + above + row, text))

    def board(self) -> list[str]:
        heights = [height for height in self.roofs if height is not None]
        bottom = min(heights) - BASE + 1
        top = max(*heights, *(height for _, height, _ in self.signs))
        profile = bytes(0 if height is None else height - bottom + 1 for height in self.roofs)
        rows = [
            profile.translate((b"." * k).ljust(256, b"#")).decode() for k in range(top - bottom + 1, 0, -1)
        ]
        for column, height, text in self.signs:
            row = rows[top - height]
            rows[top - height] = row[:column] + text + row[column + len(text) :]
        return rows


def _track(s: Street, length: int, width: int) -> str:
    before = s.roll(0, length - width)
    return "~" * before + "M" * width + "~" * (length - width - before)


def _beam(s: Street, ahead: int, phase: int, floor: int = 1) -> None:
    s.put(ahead, floor, "!:"[phase], rows=6 - floor)
    s.put(ahead, 6, "#")


def _sign(s: Street, ahead: int, above: int, length: int) -> None:
    """A billboard with spikes under it, too tall to climb."""
    s.put(ahead, above, "v" * length)
    s.put(ahead, above + 1, "#" * length, rows=4)


def gap(s: Street) -> None:
    s.gap(s.roll(2, 3))
    s.drift(2, 1)


def step(s: Street) -> None:
    s.roof(1, s.roll(1, 2) if s.height < HIGH else -s.roll(1, 2))


def chimney(s: Street) -> None:
    rise = s.roll(1, 2)
    s.roof(s.roll(1, 2), rise)
    s.roof(1, -rise)


def spikes(s: Street) -> None:
    length = s.roll(1, 2)
    s.put(0, 1, "^" * length)
    s.roof(length)


def billboard(s: Street) -> None:
    """Any jump under it is fatal."""
    length = s.roll(4, 7)
    _sign(s, 1, 3, length)
    s.roof(length + 1)


def patrol(s: Street) -> None:
    s.put(3, 1, "e")
    s.roof(s.roll(5, 6))


def catwalk(s: Street) -> None:
    length = s.roll(4, 5)
    s.put(2, s.roll(0, 1), "-" * length)
    s.gap(length + 4)


def wide_gap(s: Street) -> None:
    s.gap(4)
    s.drift(2, 0)


def spike_bed(s: Street) -> None:
    s.put(0, 1, "^^^")
    s.roof(3)


def low_ceiling(s: Street) -> None:
    """A gap under a ceiling that cuts the jump short."""
    s.put(0, 4, "######", rows=2)
    s.roof(2)
    s.gap(2)
    s.roof(2)


def slab_bridge(s: Street) -> None:
    length = s.roll(6, 8)
    s.put(0, 0, "%" * length)
    s.gap(length)


def spring_wall(s: Street) -> None:
    s.put(0, 0, "**")
    s.roof(2)
    s.roof(2, s.roll(4, 5))


def gate(s: Street) -> None:
    _beam(s, 1, s.roll(0, 1))
    s.roof(2)


def pillar(s: Street) -> None:
    s.gap(s.roll(2, 3))
    s.drift(1, 1)
    s.roof(s.roll(3, 4))
    s.gap(s.roll(2, 3))
    s.drift(1, 1)


def narrow_pillars(s: Street) -> None:
    for _ in range(2):
        s.gap(s.roll(2, 3))
        s.drift(1, 1)
        s.roof(2)
    s.gap(3)


def slab_hops(s: Street) -> None:
    for _ in range(2):
        s.gap(2)
        s.put(0, 0, "%%%")
        s.gap(3)
    s.gap(s.roll(2, 3))


def low_hop(s: Street) -> None:
    """Spikes below and above: only a short jump passes."""
    _sign(s, 0, 4, 5)
    s.put(2, 1, "^")
    s.roof(5)


def double_gate(s: Street) -> None:
    phase, apart = s.roll(0, 1), s.roll(4, 5)
    _beam(s, 1, phase)
    _beam(s, 1 + apart, 1 - phase)
    s.roof(apart + 2)


def ferry(s: Street) -> None:
    length = s.roll(10, 12)
    s.put(0, 0, _track(s, length, 3))
    s.gap(length)


def lift(s: Street) -> None:
    rise = s.roll(5, 6)
    s.put(0, 0, "|", rows=rise + 1)
    s.put(0, s.roll(0, rise), "LLL")
    s.gap(3)
    s.roof(1, rise)


def fire_escape(s: Street) -> None:
    """Ledges up the face of a wall."""
    flights, width = s.roll(2, 3), s.roll(3, 4)
    for flight in range(1, flights + 1):
        s.put(0, 2 * flight, "-" * width)
    s.roof(width)
    s.roof(1, 2 * flights + 2)


def switchback(s: Street) -> None:
    """The way up a wall starts at its foot and leads back to the left."""
    width = s.roll(3, 4)
    s.put(2 * width + 2, 2, "---")
    s.put(width + 1, 4, "-" * width)
    s.put(0, 6, "-" * width)
    s.put(width + 1, 8, "-" * (width + 4))
    s.roof(2 * width + 5)
    s.roof(1, 8)


def spring_chain(s: Street) -> None:
    for _ in range(s.roll(2, 3)):
        s.gap(s.roll(3, 4))
        s.put(0, 0, "***")
        s.roof(3)
    s.gap(4)
    s.roof(2)


def slab_stairs(s: Street) -> None:
    for _ in range(s.roll(2, 3)):
        s.height += 2
        s.put(1, 0, "%%%")
        s.gap(4)
    s.gap(1)


def gated_gap(s: Street) -> None:
    _beam(s, 1, s.roll(0, 1), floor=-1)
    s.gap(3)


def guarded_ledge(s: Street) -> None:
    length = s.roll(6, 7)
    s.put(2, 1, "-" * length)
    s.put(2 + s.roll(3, length - 1), 2, "e")
    s.gap(length + 4)


def ferry_hurdle(s: Street) -> None:
    """The ferry passes under a wall that its rider must climb."""
    s.put(0, 0, _track(s, 11, 4))
    s.put(5, 1, "#")
    s.gap(11)


def spiked_bridge(s: Street) -> None:
    """Slabs that allow no stopping, under spikes that allow no jumping."""
    length = s.roll(7, 9)
    s.put(0, 0, "%" * length)
    _sign(s, 1, 3, length - 2)
    s.gap(length)


def underpass(s: Street) -> None:
    """A wall whose only opening lies below the roof."""
    s.put(3, 0, "##", rows=7)
    length = s.roll(6, 7)
    s.roof(length, -3)
    s.roof(2, 2)
