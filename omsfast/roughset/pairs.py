"""Which attributes tell two rows apart."""

from typing import NamedTuple

import numpy as np

from omsfast.roughset.bits import NO_BITS, WORD
from omsfast.roughset.coding import MISSING
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.rounding import ceil_div

NO_RIVAL = -1

_PAIR_WORK = 50  # a cell pair, in the units of `BlockKernel`


def differ(first: Array, second: Array) -> Array:
    """Where codes differ. A missing value could be any, so it differs from none."""
    return (first != second) & (first != MISSING) & (second != MISSING)


cells_differ = step(differ)


def separations(codes: Array, first: Array, second: Array, threads: int = 1) -> Array:
    """(attributes, words): for each attribute, the set of pairs (first[i], second[i]) it parts."""
    out = np.empty((len(codes), ceil_div(len(first), WORD)), np.uint64)
    job = _Pairs(codes, frozen(first, np.uint32), frozen(second, np.uint32), out)
    _separate(job, len(codes), _PAIR_WORK * len(codes) * len(first), threads)
    return out


class _Pairs(NamedTuple):
    codes: Array
    first: Array
    second: Array
    out: Array


@BlockKernel
def _separate(job: _Pairs, attribute: int) -> None:
    column = job.codes[attribute]
    for word in range(job.out.shape[1]):
        first = job.first[word * WORD : (word + 1) * WORD]
        second = job.second[word * WORD : (word + 1) * WORD]
        parted = NO_BITS
        for at in range(len(first)):
            parted |= np.uint64(cells_differ(column[first[at]], column[second[at]])) << np.uint64(
                at
            )
        job.out[attribute, word] = parted
