"""Sets of small numbers, as the bits of 64-bit words."""

import numpy as np

from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.rounding import ceil_div

WORD = 64
NO_BITS = np.uint64(0)
ONE_BIT = np.uint64(1)
ALL_BITS = ~np.uint64(0)


def pack(flags: Array) -> Array:
    """(sets, size) of bool to (sets, words) of uint64. The spare bits are clear."""
    sets, size = flags.shape
    packed = np.zeros((sets, ceil_div(size, WORD) * 8), np.uint8)
    packed[:, : ceil_div(size, 8)] = np.packbits(flags, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack(words: Array, size: int) -> Array:
    """The inverse of `pack`."""
    return np.unpackbits(words.view(np.uint8), axis=1, count=size, bitorder="little").view(bool)


@step
def bit(position: int) -> np.uint64:
    """The bit that stands for `position`, within the word `position // WORD`."""
    return ONE_BIT << np.uint64(position % WORD)


@step
def count_shared(first: Array, second: Array) -> int:
    """The size of two sets' intersection."""
    total = 0
    for at in range(len(first)):
        total += _count_bits(first[at] & second[at])
    return total


@step
def _count_bits(word: np.uint64) -> int:
    """LLVM knows this loop, and makes one instruction of it."""
    count = 0
    while word:
        word &= word - ONE_BIT
        count += 1
    return count
