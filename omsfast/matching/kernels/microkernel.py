"""The microkernel: float32 estimates for a band of queries against one leaf of a collection.

A shift multiplies each DFT bin by a phase, so the correlations at all turns follow from one
product per bin and channel, and a tiny inverse transform. The code is generated for each ring
shape and set of turns. Kernels call it by address, and so are compiled once for all of them.
"""

import functools
import hashlib
import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from omsfast.matching.kernels.microkernel_code import ARGUMENTS, MicrokernelCode
from omsfast.matching.kernels.packing import LEAF, PANELS_PER_LEAF
from omsfast.matching.turns import Turns
from omsfast.runtime.jit import allocating_step, compile_callback, step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, call, empty_aligned, lowest_bit
from omsfast.runtime.simd.vector import LANES, vector_registers

BAND = 64  # the most queries that the microkernel takes at once
RELATIVE_ERROR = 5e-5  # of an estimate, on top of `Microkernel.error`

WORD = 64  # flags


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
    # Above the worst error seen, which grows like a random walk over the channels.
    error = 1e-6 * math.sqrt(max(1, channels / 6))
    allowed = tuple(map(tuple, turns.allowed.tolist()))
    return Microkernel(_compile(turns.orientations, channels, allowed).address, error)


@allocating_step
def new_band(queries: Array, top: int) -> Band:
    """The band of the queries from number `top` on, with limits of 0."""
    query_rows, starts = np.empty(BAND, np.intp), np.empty(BAND, np.intp)
    limits, estimates = np.empty(BAND, np.float32), empty_aligned(BAND, LEAF, np.float32)
    for i in range(BAND):
        query_rows[i], starts[i], limits[i] = min(top + i, len(queries) - 1), i * LEAF, 0
    flags = np.empty(BAND * LEAF // WORD, np.int64)
    return Band(queries, query_rows, limits, estimates, starts, flags, np.zeros(2, np.intp))


@allocating_step
def leaf_at(panels: Array, item: int) -> Array:
    return panels[item // LANES : item // LANES + PANELS_PER_LEAF]


@step
def read_ahead(band: Band, panels: Array, item: int) -> None:
    """Have the next estimate fetch the leaf from this item on, which the one after it will need."""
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


@functools.cache  # unbounded, because a running kernel may hold any address
def _compile(size: int, channels: int, allowed: tuple[tuple[bool, ...], ...]) -> Any:
    @intrinsic
    def body(_: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            named = zip(ARGUMENTS, cgutils.unpack_tuple(builder, values[0]), strict=True)
            shape, registers = (channels, size), vector_registers(context)
            MicrokernelCode(builder, dict(named), shape, np.array(allowed), registers).emit()

        return types.void(arguments), emit

    # Numba needs each of the callback's arguments by name.
    names, scope = ", ".join(ARGUMENTS), {"body": body, "__name__": __name__}
    microkernel = eval(compile(f"lambda {names}: body(({names}))", __file__, "eval"), scope)
    turns = hashlib.sha256(repr(allowed).encode()).hexdigest()[:16]
    microkernel.__qualname__ = f"microkernel_{channels}x{size}_{turns}"
    return compile_callback(microkernel, *ARGUMENTS.values())
