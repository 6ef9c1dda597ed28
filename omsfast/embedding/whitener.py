"""Rescale features so that distances weigh them well, treating all orientations alike."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.features.gabor.logs import fitted_floor
from omsfast.matching.model import Model
from omsfast.matching.pairs import match
from omsfast.matching.rings import as_rings
from omsfast.runtime.blocks import BlockKernel, thread_count
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.rounding import ceil_div

_CHUNK = 4096
_BLOCK_ROWS = 256
_RIDGE = 1e-4

# With labels:
_POWER_WITHIN = 0.42
_PARTNERS = 7  # each item is paired with up to this many others of its class
_MOST_PAIRS = 100_000
_ROUNDS = 3
_SUBSTEPS = 8


@dataclass(kw_only=True, eq=False, repr=False)
class Whitener(Model):
    """The algorithm of `omsfast.Whitener`, whose docstring gives the arguments and attributes."""

    log: bool = True
    power: float | None = None
    use_labels: bool = True
    orientations: int | None = None
    n_jobs: int | None = None

    _LEARNT = "level_matrix_"

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn from features of shape (items, ..., orientations), and their labels if any."""
        rings = self._checked(self._to_fit(X))
        if len(rings) == 0:
            raise InputError("a Whitener needs at least one item to fit")
        if self.power is not None and not (isinstance(self.power, Real) and 0 <= self.power <= 1):
            raise InputError(f"power must be from 0 to 1, not {self.power!r}")
        labelled = y is not None and self.use_labels
        pairs = _pairs_within_classes(np.asarray(y), len(rings)) if labelled else None
        self.floor_ = fitted_floor(rings)
        self.centre_: Array = np.sum([p.mean(2).sum(0) for p in self._parts(rings)], 0) / len(rings)
        scatter = np.sum([_scatter(part - self.centre_[:, None]) for part in self._parts(rings)], 0)
        # Logs have a natural unit, in which a small sample's scatter is uncertain by 1 / items.
        unit = 1.0 if self.log else float(np.trace(scatter.sum(0))) / rings.size or 1.0
        self._adopt(scatter / len(rings), 0.25, unit / len(rings))
        if pairs is not None:
            for _ in range(_ROUNDS):  # a better metric aligns the pairs better
                within = self._scatter_within(rings[pairs[0]], rings[pairs[1]])
                self._adopt(within, _POWER_WITHIN, 0.1 * unit / len(rings))
        return self

    def transform(self, X: ArrayLike) -> Array:
        """float32, in the shape of `X`. A row's result depends on no other row."""
        X = self._to_use(X)
        rings = self._checked(X)
        if rings.shape[1] != len(self.centre_):
            raise InputError(
                f"X has {rings.shape[1]} rings an item, but the fit had {len(self.centre_)}"
            )
        return self._whiten(rings).reshape(np.shape(X))

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Array:
        return self.fit(X, y).transform(X)

    def _checked(self, X: ArrayLike) -> Array:
        rings = as_rings(X, "X", self.orientations)
        if self.log and rings.min(initial=0) < 0:
            row = (rings < 0).any((1, 2)).argmax()
            raise InputError(f"Negative values in data: row {row} of X has no log; pass log=False")
        return rings

    def _logs(self, rings: Array) -> Array:
        return np.log(np.add(rings, self.floor_, dtype=float)) if self.log else rings.astype(float)

    def _parts(self, rings: Array) -> Iterator[Array]:
        return (self._logs(rings[at : at + _CHUNK]) for at in range(0, len(rings), _CHUNK))

    def _adopt(self, scatter: Array, power: float, uncertainty: float) -> None:
        values, vectors = np.linalg.eigh(scatter)
        power = power if self.power is None else self.power
        weights = (np.maximum(values, 0) + _RIDGE * values[0, -1] + uncertainty) ** -power
        self.level_matrix_, self.shape_matrix_ = vectors * weights[:, None] @ vectors.swapaxes(1, 2)

    def _scatter_within(self, first: Array, second: Array) -> Array:
        size = first.shape[2]
        turns = match(
            self._whiten(first),
            self._whiten(second),
            substeps=_SUBSTEPS,
            orientations=size,
            n_jobs=self.n_jobs,
        )
        phases = np.exp(-2j * np.pi * turns.angle[:, None, None] / 180 * np.arange(size // 2 + 1))
        gaps = np.fft.irfft(np.fft.rfft(self._logs(first)) * phases, size) - self._logs(second)
        # Near pairs say what varies within a texture; far ones, that a class is not one texture.
        weights = (turns.distance + 0.1 * np.median(turns.distance) + 1e-12).astype(float) ** -1.5
        return _scatter(gaps * weights[:, None, None]) / (2 * (weights**2).sum())

    def _whiten(self, rings: Array) -> Array:
        job = _Whitening(
            frozen(rings),
            bool(self.log),
            float(self.floor_),
            frozen(self.centre_, float),
            frozen(self.level_matrix_, float),
            frozen(self.shape_matrix_, float),
            np.empty(rings.shape, np.float32),
        )
        blocks = ceil_div(len(rings), _BLOCK_ROWS)
        _whiten_block(job, blocks, 500 * rings.size, thread_count(self.n_jobs))
        return job.out


def _scatter(rings: Array) -> Array:
    """(2, channels, channels): the summed products of the rings' levels, and of their shapes."""
    level = rings.mean(2)
    shape = (rings - level[..., None]).swapaxes(0, 1).reshape(rings.shape[1], -1)
    return np.array([rings.shape[2] * level.T @ level, shape @ shape.T])


def _pairs_within_classes(labels: Array, count: int) -> Array:
    """(2, pairs) of row numbers: a seeded sample, of a size that does not grow past a bound."""
    if labels.shape != (count,):
        raise InputError(f"y must hold one label for each of the {count} items, not {labels.shape}")
    generator = np.random.default_rng(0)
    classes = np.unique(labels, return_inverse=True)[1]
    order = np.lexsort((generator.random(count), classes))
    pairs = np.hstack([[order[:-gap], order[gap:]] for gap in range(1, _PARTNERS + 1)])
    pairs = pairs[:, classes[pairs[0]] == classes[pairs[1]]]
    if pairs.size == 0:
        raise InputError(
            f"no two items share a label (n_samples={count}), so the labels say nothing; "
            "pass use_labels=False"
        )
    return generator.permutation(pairs, axis=1)[:, :_MOST_PAIRS]


class _Whitening(NamedTuple):
    rings: Array
    log: bool
    floor: float
    centre: Array
    level_matrix: Array
    shape_matrix: Array
    out: Array


@BlockKernel
def _whiten_block(job: _Whitening, block: int) -> None:
    count, channels, size = job.rings.shape
    levels = np.empty(channels)
    shapes = np.empty((size, channels))
    for row in range(block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, count)):
        for channel in range(channels):
            level = 0.0
            for at in range(size):
                value = np.float64(job.rings[row, channel, at])
                shapes[at, channel] = math.log(value + job.floor) if job.log else value
                level += shapes[at, channel] / size
            for at in range(size):
                shapes[at, channel] -= level
            levels[channel] = level - job.centre[channel]
        for channel in range(channels):
            level = _dot(job.level_matrix[channel], levels)
            for at in range(size):
                job.out[row, channel, at] = level + _dot(job.shape_matrix[channel], shapes[at])


@step
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for at in range(len(first)):
        total += first[at] * second[at]
    return total
