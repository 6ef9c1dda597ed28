"""The microkernel: float32 estimates for a band of queries against one leaf of a collection.

A shift multiplies each DFT bin by a phase, so the correlations at all turns follow from one
product per bin and channel, and a tiny inverse transform. The code is generated for each ring
shape and set of turns. Kernels call it by address, and so are compiled once for all of them.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from omsfast.matching.kernels.microkernel_code import ARGUMENTS, MicrokernelCode
from omsfast.matching.kernels.packing import LEAF, PANELS_PER_LEAF
from omsfast.matching.turns import Turns
from omsfast.runtime.codegen import Generator
from omsfast.runtime.jit import allocating_step, step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, call, empty_aligned, lowest_bit
from omsfast.runtime.simd.vector import LANES

BAND = 64  # the most queries that the microkernel takes at once
RELATIVE_ERROR = 5e-5  # of an estimate, on top of `Microkernel.error`

WORD = 64  # flags

_microkernels = Generator(__name__, "microkernel", ARGUMENTS)


class Microkernel(NamedTuple):
    address: int
    error: float  # an estimate is off by less than this times the pair's summed scales


class Band(NamedTuple):
    """Up to `BAND` queries, and the buffers in which the microkernel answers for them."""

    queries: Array  # packed
    query_rows: Array  # the query in each row
    limits: Array  # flag the pairs whose squared distance may be this or less
    estimates: Array  # (BAND, LEAF)
    starts: Array  # the flat index at which each row is written
    flags: Array
    ahead: Array  # the address and the cache lines of what the next estimate fetches as it goes


@functools.lru_cache(256)
def microkernel_for(turns: Turns, channels: int) -> Microkernel:
    def emit(builder: Any, arguments: dict[str, Any]) -> None:
        MicrokernelCode(builder, arguments, turns, channels).emit()

    # Above the worst error seen, which grows like a random walk over the channels.
    error = 1e-6 * math.sqrt(max(1, channels / 6))
    return Microkernel(_microkernels.address(f"{channels}x{turns.key}", emit), error)


@allocating_step
def new_band(queries: Array, top: int) -> Band:
    """The band of the queries from number `top` on, with limits of 0."""
    query_rows = np.empty(BAND, np.intp)
    starts = np.empty(BAND, np.intp)
    limits = np.empty(BAND, np.float32)
    estimates = empty_aligned(BAND, LEAF, np.float32)
    for i in range(BAND):
        query_rows[i] = min(top + i, len(queries) - 1)
        starts[i] = i * LEAF
        limits[i] = 0
    flags = np.zeros(BAND * LEAF // WORD, np.int64)
    return Band(queries, query_rows, limits, estimates, starts, flags, np.zeros(2, np.intp))


@allocating_step
def leaf_at(panels: Array, item: int) -> Array:
    return panels[item // LANES : item // LANES + PANELS_PER_LEAF]


@step
def read_ahead(band: Band, panels: Array, item: int) -> None:
    """Have the next estimate fetch, from this item on, as many panels as it reads itself."""
    vectors = panels.shape[1]
    band.ahead[0] = address(panels, item * vectors)
    band.ahead[1] = PANELS_PER_LEAF * vectors if item < len(panels) * LANES else 0


@step
def estimate(
    microkernel: Microkernel, band: Band, rows: int, leaf: Array, slack: float, root: bool, out: int
) -> None:
    """Write squared distances, or their roots, to the address `out`, and flag the near pairs.

    Near means at most the row's limit plus `slack` times the pair's summed scales. Whole panels
    are written, for a multiple of `ROWS_AT_ONCE` rows.
    """
    inputs = (
        address(band.queries, 0),
        address(band.query_rows, 0),
        rows,
        address(leaf, 0),
        len(leaf),
    )
    options = address(band.limits, 0), np.float32(slack), np.intp(root)
    outputs = out, address(band.starts, 0), address(band.flags, 0)
    call(microkernel.address, (*inputs, *options, *outputs, band.ahead[0], band.ahead[1]))
    band.ahead[1] = 0


@step
def next_flag(band: Band, rows: int, after: int) -> int:
    """The next flagged place i * LEAF + j, or -1. Callers ignore a j past their leaf's end."""
    word, place = divmod(after + 1, WORD)
    words = rows * LEAF // WORD
    if word < words and band.flags[word] >> place:
        return after + 1 + lowest_bit(band.flags[word] >> place)
    for later in range(word + 1, words):
        if band.flags[later]:
            return later * WORD + lowest_bit(band.flags[later])
    return -1
