"""Shi and Shao's Tables I and II, and an ablation of the photo preset.

The paper names neither its images nor its "overall accuracy". Here it is the share of images
classified correctly, after training on n others of each class.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from omsfast.embedding.fusion import Fusion
from omsfast.embedding.ridge import Ridge
from omsfast.embedding.scaling import Scaling
from omsfast.embedding.selection import emphasised
from omsfast.errors import InputError
from omsfast.index.settings import Settings
from omsfast.runtime.memory import Array
from omsfast.search.reranking import PHOTO_RERANKER

TRAINING = 5, 15, 25, 35, 45, 55, 65, 75
PUBLISHED = {
    1000: (35.5, 53.9, 68.2, 73.9, 86.2, 88.3, 90.8, 92.7),
    2000: (33.2, 51.2, 65.8, 73.5, 84.1, 87.0, 89.2, 90.7),
    3000: (31.5, 49.3, 62.8, 71.5, 83.5, 86.7, 88.5, 89.8),
    4000: (30.2, 47.5, 59.2, 70.3, 81.2, 83.7, 85.0, 87.9),
}
DEPTH = 20

RoughSets = Callable[[Fusion, Array, Array, Array], Fusion] | None

_ABLATED_TRAINING = 5, 25, 75
_MISSING = 0.1, 0.3


class Accuracy(NamedTuple):
    """In per cent, over the trials."""

    mean: float
    deviation: float


@dataclass(frozen=True)
class Ablation:
    """In per cent. Precision is of the top `DEPTH`, without labels and without the query."""

    precision: float
    reranked_precision: float
    accuracy: dict[int, float]  # by training images a class


@dataclass(frozen=True)
class Photos:
    records: Array
    labels: Array
    rows: Array  # each one's place in the whole collection

    def __getitem__(self, which: Array) -> "Photos":
        return Photos(self.records[which], self.labels[which], self.rows[which])


class Experiment:
    """Normalisation is fitted on all the images at hand, as in an index, but never on labels."""

    def __init__(
        self,
        records: Array,
        labels: Array,
        settings: Settings,
        trials: int,
        seed: int,
        threads: int,
    ) -> None:
        self.photos = Photos(records, labels, np.arange(len(records)))
        self.settings, self.trials, self.seed, self.threads = settings, trials, seed, threads
        counts = np.unique(labels, return_counts=True)[1]
        self.training = [n for n in TRAINING if n < counts.min()]
        if len(counts) < 2 or not self.training:
            raise InputError(f"this needs two folders or more, of over {TRAINING[0]} images each")
        self.sizes = [size for size in PUBLISHED if size <= len(records)] or [len(records)]

    def table(self, size: int) -> dict[int, Accuracy]:
        """By training images a class. Each trial draws classes until it has `size` images."""
        scores: dict[int, list[float]] = {n: [] for n in self.training}
        for trial in range(self.trials):
            photos = self.drawn(size, trial)
            fusion = self.fusion(photos)
            for n, found in scores.items():
                found.append(self._accuracy(fusion, photos, n, trial, emphasised))
        return {n: Accuracy(float(np.mean(s)), float(np.std(s))) for n, s in scores.items()}

    def ablation(self) -> Iterator[tuple[str, Ablation]]:
        """On the first trial's smallest set of images."""
        photos = self.drawn(self.sizes[0], 0)
        default = self.fusion(photos)
        yield "default", self._scores(default, photos)
        yield "half of the attributes", self._scores(default, photos, partial(emphasised, keep=0.5))
        yield "no rough sets", self._scores(default, photos, None)
        plain = {
            name: replace(s, rows=1) for name, s in self.settings.scheme.scalings(None).items()
        }
        unscaled = self._fused(plain, default.weights)
        yield (
            "no normalisation",
            self._scores(unscaled, photos, None),
        )  # they would normalise
        for share in _MISSING:
            damaged = self._with_missing(photos, share)
            yield f"{share:.0%} missing", self._scores(self.fusion(damaged), damaged)
        scalings = default.all_scalings
        yield (
            "all, equally",
            self._scores(self._fused(scalings, dict.fromkeys(scalings, 1)), photos),
        )
        for name in scalings:
            alone = self._fused(scalings, {name: 1})
            yield f"{name} alone", self._scores(alone, photos, None)

    def drawn(self, size: int, trial: int) -> Photos:
        generator = np.random.default_rng([self.seed, trial])
        names, counts = np.unique(self.photos.labels, return_counts=True)
        order = generator.permutation(len(names))
        taken = max(2, np.searchsorted(np.cumsum(counts[order]), size) + 1)
        return self.photos[np.isin(self.photos.labels, names[order[:taken]])]

    def fusion(self, photos: Photos) -> Fusion:
        scheme = self.settings.scheme
        return scheme.fusion(scheme.fitted(photos.records), self.threads)

    def _fused(self, scalings: dict[str, Scaling], weights: dict[str, float]) -> Fusion:
        return Fusion(scalings, weights, self.settings.turns, self.threads)

    def _scores(self, fusion: Fusion, photos: Photos, rough: RoughSets = emphasised) -> Ablation:
        accuracy = {
            n: np.mean([self._accuracy(fusion, photos, n, t, rough) for t in range(self.trials)])
            for n in _ABLATED_TRAINING
            if n in self.training
        }
        plain, reranked = (
            100 * float((photos.labels[best_hits(distances)] == photos.labels[:, None]).mean())
            for distances in fused_and_reranked(fusion, photos)
        )
        return Ablation(plain, reranked, {n: float(mean) for n, mean in accuracy.items()})

    def _accuracy(
        self, fusion: Fusion, photos: Photos, n: int, trial: int, rough: RoughSets
    ) -> float:
        generator = np.random.default_rng([self.seed, trial, n])
        is_example = np.zeros(len(photos.labels), bool)
        for name in np.unique(photos.labels):
            is_example[generator.choice(np.flatnonzero(photos.labels == name), n, False)] = True
        examples, rest = photos[is_example], photos[~is_example]
        if rough and fusion.scalings:
            fusion = rough(fusion, examples.records, examples.labels, photos.records)
        found = Ridge.fit(fusion, examples.records, examples.labels).predict(rest.records)[0]
        return 100 * float((found == rest.labels).mean())

    def _with_missing(self, photos: Photos, share: float) -> Photos:
        generator, records = np.random.default_rng(self.seed), photos.records.copy()
        for name in self.settings.descriptors:
            records[name][generator.random(len(records)) < share] = np.nan
        return replace(photos, records=records)


def fused_and_reranked(fusion: Fusion, photos: Photos) -> tuple[Array, Array]:
    """Two square matrices: without the graph of neighbours, and with it, as searches have them."""
    points = fusion.place(photos.records)
    fused = fusion.matrix(points, points)
    others = np.where(np.eye(len(fused), dtype=bool), np.inf, fused)
    pulled = [PHOTO_RERANKER.pulled(row, lambda near: fused[np.ix_(near, near)]) for row in others]
    return fused, np.array(pulled)


def best_hits(distances: Array) -> Array:
    others = np.where(np.eye(len(distances), dtype=bool), np.inf, distances)
    return np.argsort(others, 1, kind="stable")[:, : min(DEPTH, len(others) - 1)]
