"""The items to which a search is restricted, and the cheaper of two ways to search only those."""

import functools

import numpy as np

from omsfast.matching.kernels.packing import LEAF
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.rounding import round_up

NO_MASK = frozen(np.empty((0, 2)), np.int64)  # every item may be a hit

# For one item, in the time that the microkernel takes for a pair.
_GATHER_COST = 60  # to copy and pack it
_READ_COST = 6  # to read it where it lies, packed


class Subset:
    """Some of `size` items that lie in leaves, by their distinct positions."""

    def __init__(self, positions: Array, size: int) -> None:
        self.positions = positions
        self.size = size

    @functools.cached_property
    def mask(self) -> Array:
        """(leaves, 2) words, with a bit for each item."""
        flags = np.zeros(round_up(self.size, LEAF), bool)
        flags[self.positions] = True
        words = np.packbits(flags, bitorder="little").view("<i8")
        return frozen(words.reshape(-1, 2), np.int64)

    def is_scattered(self, queries: int, visited: float = 1) -> bool:
        """Whether a scan of a copy of these items is quicker than masking the others out.

        `visited` is the share of the leaves that a search is expected to read.
        """
        gathering = len(self.positions) * (_GATHER_COST + queries)
        return gathering <= visited * self._occupied * LEAF * (_READ_COST + queries)

    @functools.cached_property
    def _occupied(self) -> int:
        return int(np.count_nonzero(self.mask[:, 0] | self.mask[:, 1]))
