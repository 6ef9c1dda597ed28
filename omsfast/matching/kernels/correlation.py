"""From the cross-spectrum of a pair to its best correlation, as straight-line vector code."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from omsfast.runtime.memory import Array
from omsfast.runtime.simd.vector import Vector

Term = tuple[float, Vector]


class Spectrum(NamedTuple):
    """The correlation at the angle t is the sum of cosines[k] cos kt + sines[k] sin kt."""

    cosines: dict[int, Vector]
    sines: dict[int, Vector]


def best_correlation(views: Sequence[Spectrum], allowed: Array) -> Vector:
    """The greatest correlation over the allowed turns of every view."""
    peaks = [_peaks(*view, turns) for view, turns in zip(views, allowed, strict=True)]
    zero = Vector.constant(views[0].cosines[1].builder, 0)
    return _greatest([peak or zero for view in peaks for peak in view])


def _peaks(
    cosines: dict[int, Vector], sines: dict[int, Vector], allowed: Array
) -> list[Vector | None]:
    """Vectors whose maximum is the greatest correlation of one view.

    The angles t divide the circle into len(allowed) turns. Four turns share one set of
    products: -t flips the sign of the sines, and t + pi that of the odd bins.
    """
    count = len(allowed)
    peaks = []
    waiting = {turn for turn in range(count // 2 + 1) if allowed[turn]}
    while waiting:
        turn = min(waiting)
        opposite = count // 2 - turn if count % 2 == 0 else None
        angle = 2 * math.pi * turn / count
        cosine_terms = {k: (math.cos(k * angle), vector) for k, vector in cosines.items()}
        sine_terms = {k: (math.sin(k * angle), vector) for k, vector in sines.items()}
        if opposite in waiting - {turn}:
            even_cos, odd_cos = _by_parity(cosine_terms)
            even_sin, odd_sin = _by_parity(sine_terms)
            if even_sin is None and odd_sin is None:
                peaks.append(_plus_or_minus(even_cos, odd_cos))
            else:
                peaks += [
                    _plus_or_minus(_add(even_cos, odd_cos, sign), _add(odd_sin, even_sin, sign))
                    for sign in (1, -1)
                ]
        else:
            peaks.append(_plus_or_minus(_sum(cosine_terms.values()), _sum(sine_terms.values())))
        waiting -= {turn, opposite}
    return peaks


def _greatest(vectors: Sequence[Vector]) -> Vector:
    """A tree of maxima, so that few of them wait for each other."""
    if len(vectors) == 1:
        return vectors[0]
    middle = len(vectors) // 2
    return _greatest(vectors[:middle]).maximum(_greatest(vectors[middle:]))


def _by_parity(terms: dict[int, Term]) -> list[Vector | None]:
    return [_sum(term for k, term in terms.items() if k % 2 == parity) for parity in (0, 1)]


def _add(first: Vector | None, second: Vector | None, sign: int) -> Vector | None:
    return _sum((weight, vector) for weight, vector in ((1, first), (sign, second)) if vector)


def _plus_or_minus(middle: Vector | None, swing: Vector | None) -> Vector | None:
    """The greater of middle + swing and middle - swing."""
    return _add(middle, abs(swing) if swing else None, 1)


def _sum(terms: Iterable[Term]) -> Vector | None:
    """A weighted sum in which weights of 0 cost nothing, and those of 1 no product. None is 0."""

    def add(total: Vector | None, term: Term) -> Vector:
        weight, vector = term
        if weight == 1:
            return total + vector if total else vector
        if weight == -1:
            return total - vector if total else -vector
        factor = Vector.constant(vector.builder, weight)
        return vector.fma(factor, total) if total else vector * factor

    rounded = [(round(weight, 12), vector) for weight, vector in terms]
    nonzero = [term for term in rounded if term[0]]
    return functools.reduce(add, sorted(nonzero, key=lambda term: abs(term[0]) != 1), None)
