"""The arguments that every distance function takes, checked once."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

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


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `cdist`, `pdist`, `match` and `knn`, with their defaults; see `cdist`.

    To add options, as an index's searches do, derive a frozen dataclass with more fields.
    `keywords` still gives only these, so `cdist(X, Y, **options.keywords)` takes any of them.
    """

    substeps: int = 1
    mirror: bool = False
    max_angle: float | None = None
    period: float = 180
    scale_shifts: int = 0
    bank: GaborBank | None = None
    orientations: int | None = None
    squared: bool = False
    n_jobs: int | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        return keywords_of(self)

    def turns(self, orientations: int) -> Turns:
        return Turns(orientations, self.substeps, self.mirror, self.max_angle, self.period)


def keywords_of(holder: object) -> dict[str, Any]:
    """The comparison options among an object's attributes."""
    names = (field.name for field in fields(Options))
    return {name: getattr(holder, name) for name in names if hasattr(holder, name)}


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


def compare(X: ArrayLike, Y: ArrayLike, names: tuple[str, str], /, **keywords: Any) -> Comparison:
    """Check two sets of features, which messages call by these names, and their `Options`."""
    options = Options(**keywords)
    first, second = as_ring_pair(X, Y, names, options.orientations)
    turns = options.turns(first.shape[2])
    measure = Measure(turns, bool(options.squared), thread_count(options.n_jobs))
    shape = np.shape(X)[1:] if options.scale_shifts else ()
    zooms = slides(first, second, shape, options.scale_shifts, options.bank)
    return Comparison(first, second, measure, zooms)
