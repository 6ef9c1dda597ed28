"""Filters laid out for one image size: which bins each takes, how strongly, and where they go.

A filter is a list of *moves* of eight bins each, ordered by the strip of the folded grid that
they land in. A move that is shorter than eight has zero gains for the rest.
"""

import math
import threading
from dataclasses import dataclass
from typing import NamedTuple

import cachetools
import numpy as np

from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.fft import STRIP, TRANSFORM, Plan, plan_for
from omsfast.features.gabor.gains import bands_of, row_gains, support, window
from omsfast.features.gabor.lattice import choose_lattices
from omsfast.runtime.forks import held_across_forks
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array, aligned
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.complex_lanes import WIDTH
from omsfast.runtime.simd.lanes import absolute, bits_not_above, load, splat, store
from omsfast.runtime.simd.vector import LANES

CACHE_BYTES = 128 << 20  # the default bank takes about 20 bytes a pixel

# Pixels times filters in one call: about 2 ms, and 6 MB of tables.
_PART_WORK = 24 << 18

# Smaller gains are left out. The finest filters peak at 1, and coarser ones higher.
_CUT, _EXACT_CUT = 2e-3, 1e-6

# A vector loaded from place 8 - n keeps the first n lanes of another.
_FIRST_LANES = np.repeat(np.array([1, 0, 0], np.float32), WIDTH)
_ALL_LANES = (1 << LANES) - 1


class SampleGrid(NamedTuple):
    """Evenly spaced points, the same for every filter. They need not fall on pixels."""

    down: int
    across: int
    # The first point is the centre of the first pixel, or else its outer corner. Only the second
    # kind of grid is the same after a mirror or a quarter turn.
    from_corner: bool = False


class Tables(NamedTuple):
    first_pass: Array  # each filter's transform along its grid's rows
    second_pass: Array  # and along its columns
    strips: Array  # (filters, strips + 1): the first move into each strip
    moves: Array  # (moves, 2): from this flat bin, or if negative its mirror image, to this cell
    gains: Array  # (moves + 1, 8)


@dataclass(frozen=True)
class Filters:
    tables: Tables
    plans: list[Plan]  # keeps the transforms alive
    strip: int  # the complex numbers that the largest strip,
    grid: int  # the largest grid
    scratch: int  # and the transforms need

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self.tables)


def parts_of(bank: GaborBank, pixels: int) -> list[range]:
    """The bank's filters, in groups that are each enough work for one call."""
    count = bank.scales * bank.orientations
    size = max(1, _PART_WORK // pixels)
    return [range(first, min(first + size, count)) for first in range(0, count, size)]


@cachetools.cached(
    cachetools.LRUCache(CACHE_BYTES, getsizeof=lambda filters: filters.nbytes),
    lock=held_across_forks(threading.Lock()),
    info=True,
)
def filters_for(
    bank: GaborBank,
    height: int,
    width: int,
    exact: bool,
    which: range,
    grid: SampleGrid | None = None,
) -> Filters:
    """Some of the bank's filters, numbered scale by scale. Without a grid, each gets a lattice."""
    bands = bands_of(bank)[which.start : which.stop]
    if grid is None:
        lattices = choose_lattices(bands, height, width, exact)
    else:
        lattices = np.full((len(bands), 3), (grid.across, grid.down, 0))
    first = [plan_for(columns) for columns in lattices[:, 1].tolist()]
    second = [plan_for(rows) for rows in lattices[:, 0].tolist()]
    supports = np.empty((len(bands), width, 2), np.intp)
    cut = _EXACT_CUT if exact else _CUT
    count = _find_supports(bands, lattices, height, cut, supports)
    tables = Tables(
        _records(first),
        _records(second),
        np.empty((len(bands), lattices[:, 0].max() // STRIP + 2), np.intp),
        np.empty((count, 2), np.int32),
        aligned((count + 1, WIDTH), np.float32),
    )
    row = aligned((height + 2 * LANES,), np.float32)
    from_corner = grid is not None and grid.from_corner
    pitch = plan_for(height).pitch
    _lay_out(_Layout(bands, lattices, supports, height, pitch, cut, from_corner, row), tables)
    plans = list({id(plan): plan for plan in first + second}.values())
    cells = max(a.pitch * b.pitch for a, b in zip(first, second, strict=True))
    strip = STRIP * max(p.pitch for p in plans)
    scratch = max(p.scratch for p in plans)
    return Filters(tables, plans, strip, cells, scratch)


def _records(plans: list[Plan]) -> Array:
    return np.frombuffer(b"".join(plan.record.tobytes() for plan in plans), TRANSFORM)


@kernel
def _find_supports(bands: Array, lattices: Array, height: int, cut: float, supports: Array) -> int:
    """Each band's bins, row by row of its window. Returns a bound on the count of moves."""
    width = supports.shape[1]
    count = 0
    for number in range(len(bands)):
        start = window(bands[number].wave_x, width)
        for row in range(width):
            first, stop = support(bands[number], (start + row) / width, height, math.log(cut))
            supports[number, row, 0], supports[number, row, 1] = first, stop
            if stop > first:  # a move is cut short wherever the spectrum or the grid wraps round
                count += (stop - first) // WIDTH + (stop - first) // lattices[number, 1] + 3
    return count


class _Layout(NamedTuple):
    bands: Array
    lattices: Array
    supports: Array
    height: int
    pitch: int  # of the spectrum
    cut: float
    from_corner: bool
    gains: Array  # room for one row's


@kernel
def _lay_out(layout: _Layout, tables: Tables) -> None:
    width = layout.supports.shape[1]
    move = 0
    for number in range(len(layout.bands)):
        rows = layout.lattices[number, 0]
        start = window(layout.bands[number].wave_x, width)
        for row in range(rows):
            if row % STRIP == 0:
                tables.strips[number, row // STRIP] = move
            row_start = row % STRIP * tables.first_pass[number].pitch
            for place in range((row - start) % rows, width, rows):
                move = _add_moves(layout, number, place, row_start, tables, move)
        tables.strips[number, ceil_div(rows, STRIP)] = move


@step
def _add_moves(
    layout: _Layout, number: int, place: int, row_start: int, tables: Tables, move: int
) -> int:
    """Append the moves for one row of a band's window, and return the new count."""
    first, stop = layout.supports[number, place, 0], layout.supports[number, place, 1]
    if stop <= first:
        return move
    band = layout.bands[number]
    width = layout.supports.shape[1]
    height = layout.height
    columns, shear = layout.lattices[number, 1], layout.lattices[number, 2]
    kx = window(band.wave_x, width) + place
    row_gains(band, kx / width, height, first, stop, math.log(layout.cut), layout.gains)
    # Gaps between lobes need no moves, except near zero frequency, where small gains count.
    cut = splat(np.float32(layout.cut if abs(kx) > 0.1 * width else 0))
    stored = kx % width <= width // 2
    ky = first
    while ky < stop:  # a piece ends where the spectrum or the grid wraps round
        column = (ky + shear * kx) % columns
        if stored:
            room = height - ky % height
            source = kx % width * layout.pitch + ky % height
            cycles = kx // width + ky // height
        else:
            room = -ky % height + 1
            source = WIDTH - 1 - (-kx % width * layout.pitch + -ky % height)
            cycles = -kx // width + -ky // height
        # A spectrum that is moved by half a pixel changes its sign from one cycle to the next.
        sign = -1 if layout.from_corner and cycles % 2 else 1
        normalise = splat(np.float32(sign / (height * width)))
        size = min(stop - ky, columns - column, room)
        for at in range(0, size, WIDTH):
            within_piece = load(_FIRST_LANES, max(WIDTH - size + at, 0))
            gains = load(layout.gains, ky - first + at) * within_piece
            store(tables.gains, move * WIDTH, gains * normalise)
            tables.moves[np.uint64(move), 0] = source + at
            tables.moves[np.uint64(move), 1] = row_start + column + at
            move += bits_not_above(absolute(gains), cut) != _ALL_LANES
        ky += size
    return move
