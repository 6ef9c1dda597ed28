"""Generates the float32 estimate of one pair's squared distance, for one set of turns.

One pair cannot repay a DFT, so the gaps of every whole-step turn are squared and summed, with
nothing to cancel. The squared distance is a trigonometric polynomial in the angle, so its values
between the steps are blends of those sums.
"""

import functools
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from omsfast.matching.kernels.exact import exact_kernel_for
from omsfast.matching.turns import Turns
from omsfast.runtime.memory import Array
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.vector import FLOATS, LANES, Vector

TOLERANCE = 1e-4  # of a distance, relative
# Between these, float32 squares neither vanish nor overflow.
TINY, HUGE = 1e-30, 1e37


def whole_steps(turns: Turns) -> Array:
    """(steps of every view, orientations): the place in the ring that each value comes from."""
    places = np.arange(turns.orientations)
    turned = places - places[:, None]
    return np.vstack([turned, -turned] if turns.mirror else [turned]) % turns.orientations


def blends(turns: Turns) -> Array:
    """(turns, steps), of every view: each turn's squared distance, from the whole steps'."""
    filters = exact_kernel_for(turns).interpolation.round(12)  # so that a whole step is itself
    one_view = np.vstack([np.roll(filters, shift, 1) for shift in range(turns.orientations)])
    return np.kron(np.eye(len(turns.allowed)), one_view)


class PairCode:
    """A vector holds a few neighbouring places of a ring, a *run*, for each of several steps."""

    def __init__(self, turns: Turns) -> None:
        self.size = turns.orientations
        self.run = math.gcd(self.size, 4)
        weights = blends(turns)[turns.allowed.ravel()]
        needed = weights.any(0)
        self.steps = whole_steps(turns)[needed]
        self.weights = weights[:, needed] if turns.substeps > 1 else None
        # How often a value is rounded, besides once a channel, and how far blending magnifies it.
        self._roundings = 5 + self.size // self.run + (0 if self.weights is None else self.size)
        self._magnification = float(np.abs(weights).sum(1).max())

    def emit(self, builder: Any, first: Any, second: Any, channels: Any) -> tuple[Any, Any]:
        """From pointers to rings: the least squared distance, and the greatest that fed it."""
        turns, greatest = self.by_turn(builder, first, second, channels)
        least = _extreme(turns, Vector.minimum)
        return least, least if self.weights is None else greatest

    def by_turn(
        self, builder: Any, first: Any, second: Any, channels: Any
    ) -> tuple[list[Vector], Any]:
        """The squared distance of each allowed turn, one to a lane; and the greatest of a step."""
        turns = sums = self._sums(builder, first, second, channels)
        if self.weights is not None:
            turns = [_blend(sums, weights) for weights in _in_groups(self.weights, LANES)]
        return turns, _extreme(sums, Vector.maximum)

    def error(self, channels: int) -> float:
        """How far an estimate may be off, as a share of the greatest sum that fed it."""
        return 2.0**-24 * self._magnification * (self._roundings + channels)

    def _sums(self, builder: Any, first: Any, second: Any, channels: Any) -> list[Vector]:
        """The squared distance of each step, one to a lane."""
        groups = _in_groups(self.steps, LANES // self.run)
        totals = [cgutils.alloca_once_value(builder, FLOATS(None)) for _ in groups]
        with cgutils.for_range(builder, channels) as channel:
            start = builder.mul(channel.index, channel.index.type(self.size))
            ring = _load(builder, builder.gep(first, [start]), self.size)
            other = builder.gep(second, [start])
            for steps, total in zip(groups, totals, strict=True):
                squares = self._squared_gaps(ring, other, steps)
                builder.store((Vector(builder, builder.load(total)) + squares).value, total)
        sums = [Vector(builder, builder.load(total)) for total in totals]
        for _ in range(self.run.bit_length() - 1):
            sums = _add_neighbours(sums)
        return sums

    def _squared_gaps(self, ring: Vector, other: Any, steps: Array) -> Vector:
        """Summed over the runs of one ring."""
        builder, gaps = ring.builder, []
        for at in range(0, self.size, self.run):
            run = _load(builder, builder.gep(other, [cgutils.intp_t(at)]), self.run)
            turned = ring.shuffle(steps[:, at : at + self.run].ravel().tolist())
            gaps.append(turned - run.shuffle([*range(self.run)] * len(steps)))
        return functools.reduce(lambda total, gap: gap.fma(gap, total), gaps[1:], gaps[0] * gaps[0])


def _load(builder: Any, pointer: Any, count: int) -> Vector:
    return Vector.load(builder, pointer, ir.VectorType(FLOATS.element, count))


def _in_groups(rows: Array, size: int) -> Array:
    """The last group is filled with repeats, which change neither the least nor the greatest."""
    return np.resize(rows, (ceil_div(len(rows), size), size, rows.shape[1]))


def _add_neighbours(vectors: list[Vector]) -> list[Vector]:
    """Add lanes in pairs, into half as many vectors."""
    even, odd = range(0, 2 * LANES, 2), range(1, 2 * LANES, 2)
    pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
    return [low.shuffle(even, high) + low.shuffle(odd, high) for low, high in pairs]


def _blend(sums: list[Vector], weights: Array) -> Vector:
    """One turn to a lane, from weights of shape (lanes, steps)."""
    builder = sums[0].builder
    total = Vector.constant(builder, -0.0)
    for step in np.flatnonzero(weights.any(0)).tolist():
        value = sums[step // LANES].shuffle([step % LANES] * LANES)
        total = value.fma(Vector(builder, FLOATS(weights[:, step].tolist())), total)
    return total


def _extreme(vectors: list[Vector], choose: Any) -> Any:
    return functools.reduce(choose, vectors).reduce(choose)
