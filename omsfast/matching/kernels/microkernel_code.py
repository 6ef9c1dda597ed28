"""Generates the machine code of the microkernel, for one ring shape and set of turns."""

import itertools
import math
from collections.abc import Callable
from typing import Any

from omsfast.matching.kernels.correlation import Spectrum, best_correlation
from omsfast.matching.kernels.packing import ENERGY, LEAF, PANELS_PER_LEAF, SCALE, basis
from omsfast.matching.turns import Turns
from omsfast.runtime.codegen import FLOAT, INDEX, MASK, advance, loop, variable, vector_registers
from omsfast.runtime.simd.vector import LANES, Vector, align_stack, emit_prefetch, fence

_FLOATS_AT = FLOAT.as_pointer()
ARGUMENTS = {
    "queries": _FLOATS_AT,
    "query_rows": INDEX.as_pointer(),
    "rows": INDEX,
    "leaf": _FLOATS_AT,
    "panels": INDEX,
    "limits": _FLOATS_AT,
    "slack": FLOAT,
    "root": INDEX,
    "out": _FLOATS_AT,
    "starts": INDEX.as_pointer(),
    "flags": MASK.as_pointer(),
    "ahead": _FLOATS_AT,
    "ahead_lines": INDEX,
}
ROWS_AT_ONCE = 4

# (queries, panels) in flight, fastest first.
_SHAPES = (ROWS_AT_ONCE, 2), (ROWS_AT_ONCE, 1), (2, 1), (1, 1)
# Instructions. A longer loop falls out of the processor's cache of decoded ones.
_CODE_BUDGET = 2200

# Each list has one entry for each (query, panel) pair in flight.
Vectors = list[Vector]
Reader = Callable[[int], Vector]
Step = Callable[[Reader, Reader, Vector], Vector]


class MicrokernelCode:
    """Loops over a few queries and panels at a time, so that every load serves several pairs."""

    def __init__(self, builder: Any, arguments: dict[str, Any], turns: Turns, channels: int):
        self.builder = builder
        self.arguments = arguments
        self.size = size = turns.orientations
        self.channels = channels
        self.allowed = turns.allowed
        self.mirror = turns.mirror
        self.query_values = len(basis(size, triples=not self.mirror))
        products = 3 * channels * size
        inverse = size * turns.allowed.sum() // 4
        self.unrolled = 2 * products <= _CODE_BUDGET
        cost = inverse + (products if self.unrolled else 3 * size)
        # The registers hold the sums in flight, and their operands.
        most = min(_CODE_BUDGET // cost, vector_registers() // 2)
        self.rows, self.panels = next((s for s in _SHAPES if math.prod(s) <= most), _SHAPES[-1])
        self.pairs = list(itertools.product(range(self.rows), range(self.panels)))
        self.query_stride = channels * self.query_values + 2
        self.panel_stride = (channels * size + 2) * LANES

    def emit(self) -> None:
        builder = self.builder
        align_stack(builder)
        self.lines_at_once = self._pace()
        self.fetched = variable(builder, INDEX(0))
        with (
            loop(builder, self.arguments["rows"], self.rows) as row,
            loop(builder, self.arguments["panels"], self.panels) as panel,
        ):
            self._read_ahead()
            self.queries = [self._query(row, i) for i in range(self.rows)]
            self.leaf = self._at("leaf", panel, self.panel_stride)
            squared = self._squared_distances()
            self._write_flags(squared, row, panel)
            wants_root = builder.icmp_signed("!=", self.arguments["root"], INDEX(0))
            with builder.if_else(wants_root) as (root, plain):
                with root:
                    self._write([value.sqrt() for value in squared], row, panel)
                with plain:
                    self._write(squared, row, panel)

    def _query(self, row: Any, i: int) -> Any:
        """Where a query's first value lies."""
        number = self.builder.load(self._skip(self._at("query_rows", row), i))
        return self._at("queries", number, self.query_stride)

    def _squared_distances(self) -> Vectors:
        """|a|^2 + |b|^2 - 2 max(correlation). No turn changes bin 0, so it is simply subtracted."""
        spectra = [[Spectrum({}, {}) for _ in self.allowed] for _ in self.pairs]
        if self.size % 2 == 0:
            for views, product in zip(spectra, self._sums(1, 1, _times(0, 0)), strict=True):
                for view in views:
                    view.cosines[self.size // 2] = product
        for frequency in sorted(range(1, (self.size + 1) // 2), key=lambda k: k % 2):
            for n, (cosines, sines) in enumerate(self._cross_spectrum(frequency)):
                for views, cosine, sine in zip(spectra, cosines, sines, strict=True):
                    views[n].cosines[frequency], views[n].sines[frequency] = cosine, sine
        bests = [best_correlation(views, self.allowed) for views in spectra]
        fixed = self._sums(0, 0, _squared_gap, self._both(ENERGY))
        minus_two = Vector.constant(self.builder, -2)
        return [best.fma(minus_two, rest) for best, rest in zip(bests, fixed, strict=True)]

    def _cross_spectrum(self, frequency: int) -> list[list[Vectors]]:
        """For each view, conj(a + ib)(c + id) summed over channels. A flip conjugates the query."""
        first = 2 - self.size % 2
        item_at = first + 2 * (frequency - 1)
        if not self.mirror:
            at = first + 3 * (frequency - 1), item_at
            shared = self._sums(*at, lambda q, x, total: q(0).fma(x(0) + x(1), total))
            return [[self._sums(*at, step, shared) for step in (_times(1, 1), _times(2, 0))]]
        ac, ad, bc, bd = (
            self._sums(item_at, item_at, _times(q, x)) for q in (0, 1) for x in (0, 1)
        )
        plus, minus = Vector.__add__, Vector.__sub__
        return [
            [list(map(plus, ac, bd, strict=True)), list(map(minus, ad, bc, strict=True))],
            [list(map(minus, ac, bd, strict=True)), list(map(plus, ad, bc, strict=True))],
        ]

    def _sums(
        self, query_at: int, item_at: int, step: Step, start: Vectors | None = None
    ) -> Vectors:
        """Run a step over the channels, on the values from these places in each ring."""
        builder = self.builder
        start = start or [Vector.constant(builder, -0.0)] * len(self.pairs)
        cells = [variable(builder, vector.value) for vector in start]

        def add(channel: Any) -> None:
            queries = [
                advance(builder, query, channel, self.query_values) for query in self.queries
            ]
            leaf = advance(builder, self.leaf, channel, self.size * LANES)
            for pair, cell in zip(self.pairs, cells, strict=True):
                readers = self._readers(queries, query_at, leaf, item_at, *pair)
                builder.store(step(*readers, Vector(builder, builder.load(cell))).value, cell)

        if self.unrolled:
            fence(builder)  # loading a value again is cheaper than keeping it in a register
            for channel in range(self.channels):
                add(channel)
        else:
            with loop(builder, INDEX(self.channels)) as channel:
                add(channel)
        return [Vector(builder, builder.load(cell)) for cell in cells]

    def _pace(self) -> Any:
        """The cache lines to fetch in each turn of the loop, so that they last through all rows."""
        builder = self.builder
        rows = self.arguments["rows"]
        lines = builder.mul(self.arguments["ahead_lines"], INDEX(len(self.pairs)))
        vectors = builder.add(builder.mul(rows, INDEX(PANELS_PER_LEAF)), INDEX(1))  # never 0
        return builder.add(builder.udiv(lines, vectors), INDEX(1))

    def _read_ahead(self) -> None:
        """Fetch a little more of the next leaf. All at once, it would stall the processor."""
        builder = self.builder
        first = builder.load(self.fetched)
        stop = builder.add(first, self.lines_at_once)
        left = builder.icmp_signed("<", stop, self.arguments["ahead_lines"])
        stop = builder.select(left, stop, self.arguments["ahead_lines"])
        with loop(builder, stop, start=first) as line:
            emit_prefetch(builder, self._at("ahead", line, LANES))
        builder.store(stop, self.fetched)

    def _both(self, place: int) -> Vectors:
        """The query's and the item's energies, or scales, added."""
        query_at, item_at = self.query_stride + place, self.panel_stride // LANES + place
        readers = [
            self._readers(self.queries, query_at, self.leaf, item_at, *p) for p in self.pairs
        ]
        return [query(0) + item(0) for query, item in readers]

    def _readers(
        self, queries: list[Any], query_at: int, leaf: Any, item_at: int, i: int, j: int
    ) -> tuple[Reader, Reader]:
        return (
            lambda n: self._broadcast(queries[i], query_at + n),
            lambda n: Vector.load(
                self.builder, self._skip(leaf, (item_at + n) * LANES + j * self.panel_stride)
            ),
        )

    def _write_flags(self, squared: Vectors, row: Any, panel: Any) -> None:
        slack = Vector.splat(self.builder, self.arguments["slack"])
        limits = self._at("limits", row)
        words = [
            value.bits_not_above(scale.fma(slack, self._broadcast(limits, i)))
            for (i, _), value, scale in zip(self.pairs, squared, self._both(SCALE), strict=True)
        ]
        flags = self.builder.gep(self._at("flags", row, PANELS_PER_LEAF), [panel])
        for (i, j), word in zip(self.pairs, words, strict=True):
            self.builder.store(word, self._skip(flags, i * PANELS_PER_LEAF + j))

    def _write(self, values: Vectors, row: Any, panel: Any) -> None:
        builder = self.builder
        out = self._at("out", panel, LANES)
        starts = [builder.load(self._skip(self._at("starts", row), i)) for i in range(self.rows)]
        for (i, j), value in zip(self.pairs, values, strict=True):
            place = self._skip(builder.gep(out, [starts[i]]), j * LANES)
            value.store(place)
            # The next leaf's place in a matrix: the processor cannot follow so many rows itself.
            emit_prefetch(builder, self._skip(place, LEAF))

    def _at(self, argument: str, index: Any, stride: int = 1) -> Any:
        return advance(self.builder, self.arguments[argument], index, stride)

    def _skip(self, pointer: Any, count: int) -> Any:
        return advance(self.builder, pointer, count)

    def _broadcast(self, pointer: Any, at: int) -> Vector:
        return Vector.splat(self.builder, self.builder.load(self._skip(pointer, at)))


def _times(query_value: int, item_value: int) -> Step:
    return lambda query, item, total: query(query_value).fma(item(item_value), total)


def _squared_gap(query: Reader, item: Reader, total: Vector) -> Vector:
    gap = query(0) - item(0)
    return gap.fma(gap, total)
