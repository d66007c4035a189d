"""The view of a game that the zoo knows nothing about: its observation's numbers."""

import numpy as np

from f3_agents.agents.interface import Arrays
from f3_agents.zoo.common.views.base import Tokens, View, ViewSettings
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.errors import F3Error
from f3_envs.runtime.jit import kernel

MAX_NUMBERS = 16_384  # a replay of 150,000 such observations is 2.5 GB as bytes
CODES = 16  # with `one_hot`, the whole numbers below this get an input each
CROWD = 256  # more numbers than this are scaled down, so that their sum stays in range


@kernel
def _tokens(numbers: Floats, codes: int, scale: float) -> tuple[Ints, Array, Floats]:
    starts = np.zeros(len(numbers) + 1, np.int64)
    index, value = np.empty(numbers.size, np.int32), np.empty(numbers.size, np.float32)
    used = 0
    for row in range(len(numbers)):
        for place, number in enumerate(numbers[row]):
            if number != 0:
                is_code = 0 < number < codes and number == np.floor(number)
                index[used] = place * codes + (int(number) if is_code else 0)
                value[used] = scale * (1.0 if is_code else np.sign(number) * np.log1p(abs(number)))
                used += 1
        starts[row + 1] = used
    return starts, index[:used], value[:used]


class PlainView(View):
    """Each number x is the input `sign(x) * log(1 + |x|)`, which needs no bounds and no running statistics."""

    def __init__(self, settings: ViewSettings, action_count: int, sample: Array) -> None:
        """`sample` has the size of an observation, and is of bytes if observations are."""
        super().__init__(settings, action_count)
        if sample.size > MAX_NUMBERS:
            raise F3Error(
                f"An observation is {sample.size:,} numbers, and the plain view takes up to {MAX_NUMBERS:,}. "
                "Shrink it with a wrapper, such as ResizeObservation."
            )
        self._sample = np.zeros(sample.size, np.uint8 if sample.dtype == np.uint8 else np.float32)
        self._codes, self.numbers = CODES if self.one_hot else 1, sample.size
        self.size, self.width = sample.size * self._codes, self._sample.nbytes

    def pack(self, obs: Array, before: Bytes | None = None, actions: Ints | None = None) -> Bytes:
        return np.array(obs, self._sample.dtype, order="C").reshape(len(obs), self.numbers).view(np.uint8)

    def tokens(self, packed: Bytes) -> Tokens:
        numbers = np.ascontiguousarray(packed).view(self._sample.dtype).astype(np.float32)
        rows, scale = np.arange(len(packed)), min(1.0, CROWD / self._sample.size) ** 0.5
        return Tokens(*_tokens(numbers, self._codes, scale), rows, rows[:0], len(packed))

    def arrays(self) -> Arrays:
        return super().arrays() | {"view.sample": self._sample}
