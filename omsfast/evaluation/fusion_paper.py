"""Shi and Shao's Tables I and II, and an ablation of the photo preset.

The paper names neither its images nor its "overall accuracy". Here it is the share of images
classified correctly, after training on n others of each class.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from omsfast.embedding.fusion import Fusion
from omsfast.embedding.selection import emphasised
from omsfast.errors import InputError
from omsfast.evaluation.catalogue import Catalogue
from omsfast.evaluation.classification import Classification
from omsfast.evaluation.collection import Records
from omsfast.evaluation.methods import Classifier, Entry, Method, Space, ridge
from omsfast.evaluation.results import Results
from omsfast.evaluation.retrieval import Gallery, Retrieval
from omsfast.evaluation.scores import Items, Relevance
from omsfast.evaluation.splits import random_split
from omsfast.evaluation.trial import Trial
from omsfast.index.ingest.listing import Track
from omsfast.index.presets import new_settings
from omsfast.runtime.blocks import thread_count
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


class Photos(NamedTuple):
    items: Items
    records: Array


@dataclass(eq=False, kw_only=True)
class Variant(Method):
    """A fusion that was normalised on all of `photos`, as in an index, but never on labels."""

    fusion: Fusion
    photos: Photos
    rough_sets: RoughSets = emphasised

    def space(self, gallery: Records, queries: Array) -> Space:
        return Space(self.fusion.place, self.fusion.matrix, reranker=PHOTO_RERANKER)

    def facts(self) -> dict[str, Any]:
        return self.fusion.as_dict()

    def classifier(self, records: Array, labels: Array) -> Classifier:
        fusion = self.fusion
        if self.rough_sets and fusion.scalings:
            fusion = self.rough_sets(fusion, records, labels, self.photos.records)
        return ridge(fusion, records, labels)

    @property
    def entry(self) -> Entry:
        return Entry(self, self.photos.records, self.photos.records)


class Experiment:
    def __init__(self, data: Any, trials: int, seed: int, n_jobs: int | None, track: Track) -> None:
        self.trials = trials
        self.seed = seed
        self.threads = thread_count(n_jobs)
        trial = Trial.of_images(data)
        trial.count_classes()
        index = trial.index(refitted=True)
        self.settings = index.settings if index else new_settings("photo")
        catalogue = Catalogue(index, None if index else "photo", options={"n_jobs": n_jobs})
        (entry,) = trial.describe(catalogue.choose("default"), track)
        self.photos = Photos(trial.gallery.items, entry.queries)
        self.skipped = trial.skipped
        counts = np.unique(self.photos.items.labels, return_counts=True)[1]
        self.training = [n for n in TRAINING if n < counts.min()]
        if not self.training:
            raise InputError(f"this needs two folders or more, of over {TRAINING[0]} images each")
        self.sizes = [size for size in PUBLISHED if size <= counts.sum()] or [int(counts.sum())]

    def table(self, size: int) -> dict[int, Accuracy]:
        """By training images a class. Each trial draws classes until it has `size` images."""
        trials = [
            self._accuracies(self.default(self._drawn(size, trial)), self.training, [trial])
            for trial in range(self.trials)
        ]
        scores = {n: [trial[n] for trial in trials] for n in self.training}
        return {n: Accuracy(float(np.mean(s)), float(np.std(s))) for n, s in scores.items()}

    def ablation(self) -> Iterator[tuple[str, Ablation]]:
        """On the first trial's smallest set of images."""
        sizes = [n for n in _ABLATED_TRAINING if n in self.training]
        for variant in self._variants():
            results = Results()
            items = variant.photos.items
            retrieval = Retrieval(Relevance(items, items), [DEPTH], n_jobs=self.threads)
            retrieval.run(variant.entry, [], results)
            plain, reranked = (100 * record[f"precision_at_{DEPTH}"] for record in results)
            accuracies = self._accuracies(variant, sizes, [*range(self.trials)])
            yield variant.name, Ablation(plain, reranked, accuracies)

    def sample_hits(self, count: int) -> Iterator[list[tuple[str, str]]]:
        """For so many classes, the name and class of the first image, and then of its hits."""
        items, records = photos = self._drawn(self.sizes[0], 0)
        gallery = Gallery(self.default(photos).space(records, records), records)
        relevance = Relevance(items, items)
        for query in np.unique(items.labels, return_index=True)[1][:count]:
            point = gallery.space.place(records[[query]])
            ranking = relevance.ranked(query, gallery.distances(point)[0], PHOTO_RERANKER.shortlist)
            hits = gallery.reranked([ranking])[0][:DEPTH]
            yield [(items.names[at], items.labels[at]) for at in (query, *hits)]

    def default(self, photos: Photos, name: str = "default") -> Variant:
        scheme = self.settings.scheme
        fusion = scheme.fusion(scheme.fitted(photos.records), self.threads)
        return Variant(name=name, fusion=fusion, photos=photos)

    def _variants(self) -> Iterator[Variant]:
        default = self.default(self._drawn(self.sizes[0], 0))
        scalings, weights = default.fusion.all_scalings, default.fusion.weights
        fused = partial(Fusion, turns=self.settings.turns, threads=self.threads)
        yield default
        yield replace(
            default, name="half of the attributes", rough_sets=partial(emphasised, keep=0.5)
        )
        smooth = replace(default, name="no rough sets", rough_sets=None)
        yield smooth
        plain = {
            name: replace(s, rows=1) for name, s in self.settings.scheme.scalings(None).items()
        }
        # Rough sets would normalise.
        yield replace(smooth, name="no normalisation", fusion=fused(plain, weights))
        for share in _MISSING:
            yield self.default(self._with_missing(default.photos, share), f"{share:.0%} missing")
        yield replace(
            default, name="all, equally", fusion=fused(scalings, dict.fromkeys(scalings, 1))
        )
        for name in scalings:
            yield replace(smooth, name=f"{name} alone", fusion=fused(scalings, {name: 1}))

    def _drawn(self, size: int, trial: int) -> Photos:
        generator = np.random.default_rng([self.seed, trial])
        items, records = self.photos
        names, counts = np.unique(items.labels, return_counts=True)
        order = generator.permutation(len(names))
        taken = max(2, np.searchsorted(np.cumsum(counts[order]), size) + 1)
        rows = np.flatnonzero(np.isin(items.labels, names[order[:taken]])).tolist()
        chosen = Items([items.names[at] for at in rows], [items.labels[at] for at in rows])
        return Photos(chosen, records[rows])

    def _accuracies(
        self, variant: Variant, sizes: list[int], trials: list[int]
    ) -> dict[int, float]:
        results = Results()
        items = variant.photos.items
        splits = [random_split(items, n, self.seed, trial) for n in sizes for trial in trials]
        Classification(np.array(items.labels), splits).run(variant.entry, [], results)
        return {record["per_class"]: 100 * record["classifier"] for record in results}

    def _with_missing(self, photos: Photos, share: float) -> Photos:
        generator, records = np.random.default_rng(self.seed), photos.records.copy()
        for name in self.settings.descriptors:
            records[name][generator.random(len(records)) < share] = np.nan
        return photos._replace(records=records)
