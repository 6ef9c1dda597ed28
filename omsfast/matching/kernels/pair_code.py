"""Generates the float32 estimate of one pair's squared distance, for one set of turns.

One pair cannot repay a DFT, so the gaps of every whole-step turn are squared and summed, with
nothing to cancel. The squared distance is a trigonometric polynomial in the angle, so its values
between the steps are blends of those sums.
"""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from omsfast.matching.kernels.exact import exact_kernel_for
from omsfast.matching.turns import Turns
from omsfast.runtime.codegen import FLOAT, INDEX, advance, loop, variable
from omsfast.runtime.memory import Array
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.vector import FLOATS, LANES, Vector

_FLOATS_AT = FLOAT.as_pointer()
ARGUMENTS = {"first": _FLOATS_AT, "second": _FLOATS_AT, "channels": INDEX, "result": _FLOATS_AT}
TOLERANCE = 1e-4  # of a distance, relative
# Between these, float32 squares neither vanish nor overflow.
_TINY, _HUGE = 1e-30, 1e37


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

    def __init__(self, turns: Turns, builder: Any, arguments: dict[str, Any]) -> None:
        self.turns = turns
        self.builder = builder
        self.arguments = arguments
        self.run = math.gcd(turns.orientations, 4)
        weights = blends(turns)[turns.allowed.ravel()]
        needed = weights.any(0)
        # The squared distance of each allowed turn, one to a lane; and the greatest of a step.
        self.estimates = sums = self._sums(whole_steps(turns)[needed])
        self.greatest = _extreme(sums, Vector.maximum)
        roundings = 5 + turns.orientations // self.run
        if turns.substeps > 1:
            self.estimates = [_blend(sums, rows) for rows in _in_groups(weights[:, needed], LANES)]
            roundings += turns.orientations
        # An estimate is off by at most this share of the greatest sum that fed it. Each channel
        # rounds it once more, and blending magnifies every rounding.
        channels = builder.sitofp(arguments["channels"], FLOAT)
        rounding = FLOAT(2.0**-24 * float(np.abs(weights).sum(1).max()))
        self.error = builder.fmul(builder.fadd(channels, FLOAT(roundings)), rounding)

    @contextlib.contextmanager
    def write_distance(self, root: bool) -> Iterator[None]:
        """Give the least estimate if it is within the tolerance; else do the `with` block."""
        builder = self.builder
        least = _extreme(self.estimates, Vector.minimum)
        fed = self.greatest if self.turns.substeps > 1 else least
        margin = builder.fmul(fed, builder.fmul(self.error, FLOAT(1 / TOLERANCE)))
        is_precise = builder.fcmp_ordered(">", least, builder.fadd(margin, FLOAT(_TINY)))
        is_sure = builder.and_(is_precise, builder.fcmp_ordered("<", fed, FLOAT(_HUGE)))
        with builder.if_else(is_sure, likely=True) as (sure, unsure):
            with sure:
                sqrt = builder.module.declare_intrinsic("llvm.sqrt", [FLOAT])
                distance = builder.call(sqrt, [least]) if root else least
                builder.store(distance, self.arguments["result"])
            with unsure:
                yield

    def write_turn(self) -> None:
        """Give the best turn, then how much worse the next is at least: above 0 if that is sure."""
        builder = self.builder
        allowed = np.flatnonzero(self.turns.allowed).astype(float)
        numbers = np.pad(allowed, (0, -len(allowed) % LANES), constant_values=np.inf)
        lows = runners_up = turns = none = Vector.constant(builder, np.inf)
        for values, row in zip(self.estimates, numbers.reshape(-1, LANES), strict=True):
            number = Vector(builder, FLOATS(row.tolist()))
            values = number.if_less(none, values, none)  # a spare lane repeats a turn
            turns = values.if_less(lows, number, turns)
            lows, runners_up = values.minimum(lows), values.maximum(lows).minimum(runners_up)
        low = lows.reduce(Vector.minimum)
        is_worse = functools.partial(Vector.splat(builder, low).if_less, lows)
        turn = is_worse(none, turns).reduce(Vector.minimum)
        others = is_worse(lows, Vector.splat(builder, turn).if_less(turns, lows, runners_up))
        error = builder.fmul(self.greatest, builder.fadd(self.error, self.error))
        lead = builder.fsub(others.reduce(Vector.minimum), low)
        lead = builder.fsub(lead, builder.fadd(error, FLOAT(_TINY)))
        lead = builder.select(
            builder.fcmp_ordered("<", self.greatest, FLOAT(_HUGE)), lead, FLOAT(0)
        )
        builder.store(turn, self.arguments["result"])
        builder.store(lead, advance(builder, self.arguments["result"], 1))

    def _sums(self, steps: Array) -> list[Vector]:
        """The squared distance of each step, one to a lane."""
        builder = self.builder
        size = self.turns.orientations
        groups = _in_groups(steps, LANES // self.run)
        totals = [variable(builder, FLOATS(None)) for _ in groups]
        with loop(builder, self.arguments["channels"]) as channel:
            first = advance(builder, self.arguments["first"], channel, size)
            second = advance(builder, self.arguments["second"], channel, size)
            ring = Vector.load_some(builder, first, size)
            for group, total in zip(groups, totals, strict=True):
                squares = self._squared_gaps(ring, second, group)
                builder.store((Vector(builder, builder.load(total)) + squares).value, total)
        sums = [Vector(builder, builder.load(total)) for total in totals]
        for _ in range(self.run.bit_length() - 1):
            sums = _add_neighbours(sums)
        return sums

    def _squared_gaps(self, ring: Vector, other: Any, steps: Array) -> Vector:
        """Summed over the runs of one ring."""
        gaps = []
        for at in range(0, self.turns.orientations, self.run):
            run = Vector.load_some(self.builder, advance(self.builder, other, at), self.run)
            turned = ring.shuffle(steps[:, at : at + self.run].ravel().tolist())
            gaps.append(turned - run.shuffle([*range(self.run)] * len(steps)))
        return functools.reduce(lambda total, gap: gap.fma(gap, total), gaps[1:], gaps[0] * gaps[0])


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
