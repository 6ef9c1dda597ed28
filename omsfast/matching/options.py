"""The arguments that every distance function takes, checked once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from omsfast.features.gabor.bank import GaborBank
from omsfast.matching.kernels.exact import ExactKernel, exact_kernel_for
from omsfast.matching.kernels.microkernel import Microkernel, microkernel_for
from omsfast.matching.rings import as_ring_pair
from omsfast.matching.turns import Turns
from omsfast.matching.zoom import Slide, slides
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array


class Options(TypedDict, total=False):
    """The keywords of `cdist`, `pdist`, `match` and `knn`; see `cdist`."""

    substeps: int
    mirror: bool
    max_angle: float | None
    period: float
    scale_shifts: int
    bank: GaborBank | None
    orientations: int | None
    squared: bool
    n_jobs: int | None


@dataclass(frozen=True)
class Measure:
    """How two sets of checked rings are compared."""

    turns: Turns
    squared: bool
    threads: int

    def kernels(self, rings: Array) -> tuple[Microkernel, ExactKernel]:
        return microkernel_for(self.turns, rings.shape[1]), exact_kernel_for(self.turns)

    def work(self, first: Array, items: int) -> float:
        """The cost of estimating every row of `first` against so many items."""
        return first.size * items * self.turns.substeps


@dataclass(frozen=True)
class Comparison:
    first: Array
    second: Array
    measure: Measure
    slides: Iterator[Slide]


def compare(
    X: ArrayLike,
    Y: ArrayLike,
    names: tuple[str, str],
    /,
    *,
    substeps: int = 1,
    mirror: bool = False,
    max_angle: float | None = None,
    period: float = 180,
    scale_shifts: int = 0,
    bank: GaborBank | None = None,
    orientations: int | None = None,
    squared: bool = False,
    n_jobs: int | None = None,
) -> Comparison:
    first, second = as_ring_pair(X, Y, names, orientations)
    turns = Turns(first.shape[2], substeps, mirror, max_angle, period)
    shape = np.shape(X)[1:] if scale_shifts else ()
    measure = Measure(turns, bool(squared), thread_count(n_jobs))
    return Comparison(first, second, measure, slides(first, second, shape, scale_shifts, bank))
