"""Which rows of a table a scan has picked: a stretch, a list, or a bit for each row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Ints

_BLOCK = 2**20


@dataclass(frozen=True)
class RowBits:
    """What a condition selects. A list of 100 million rows would take 800 MB, and this takes 12."""

    packed: NDArray[np.uint8]

    @classmethod
    def below(cls, stop: int) -> Self:
        """No row yet."""
        return cls(np.zeros(stop // 8 + 1, np.uint8))

    def add(self, rows: Ints) -> None:
        """Only before it is first read."""
        if len(rows):
            first = int(rows[0]) // 8
            bits = np.zeros(int(rows[-1]) + 1 - 8 * first, bool)
            bits[rows - 8 * first] = True
            self.packed[first : int(rows[-1]) // 8 + 1] |= np.packbits(bits)

    def __len__(self) -> int:
        return int(self._before[-1])

    def within(self, start: int, stop: int) -> Ints:
        bits = np.unpackbits(self.packed[start // 8 : stop // 8 + 1]).view(bool)
        return np.flatnonzero(bits[start % 8 :][: stop - start])

    def at(self, places: Ints) -> Ints:
        """The rows at these rising places among them."""
        found = [np.empty(0, np.int64)]
        for block, some in enumerate(np.split(places, places.searchsorted(self._before[1:-1]))):
            if len(some):
                start = block * _BLOCK
                found.append(start + self.within(start, start + _BLOCK)[some - self._before[block]])
        return np.concatenate(found)

    def between(self, first: int, last: int) -> Self:
        start, stop = first // 8, last // 8 + 1
        packed = np.r_[np.zeros(start, np.uint8), self.packed[start:stop]]
        packed[start] &= 0xFF >> first % 8
        packed[-1] &= 0xFF << (7 - last % 8) & 0xFF
        return type(self)(packed)

    @cached_property
    def _before(self) -> Ints:
        """How many rows come before each block, and in all."""
        blocks = np.split(self.packed, range(_BLOCK // 8, len(self.packed), _BLOCK // 8))
        return np.cumsum([0, *(int(np.bitwise_count(block).sum()) for block in blocks)])


Picked: TypeAlias = "range | Ints | RowBits"


def at(picked: Picked, places: Ints) -> Ints:
    if isinstance(picked, RowBits):
        return picked.at(places)
    return picked.start + places if isinstance(picked, range) else picked[places]


def stretch(picked: Picked, places: slice) -> Picked:
    if not isinstance(picked, RowBits):
        return picked[places]
    if not (wanted := range(len(picked))[places]):
        return range(0)
    return picked.between(*picked.at(np.array([wanted[0], wanted[-1]])).tolist())


def within(picked: Picked, start: int, stop: int) -> Ints:
    """Those that lie in a stretch of the table, counted from its start."""
    if isinstance(picked, RowBits):
        return picked.within(start, stop)
    if isinstance(picked, range):
        return np.arange(max(picked.start, start) - start, min(picked.stop, stop) - start)
    return picked[picked.searchsorted(start) : picked.searchsorted(stop)] - start
