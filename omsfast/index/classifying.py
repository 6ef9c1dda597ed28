"""Label images by their neighbours in a labelled index, or call them unknown."""

import collections
from dataclasses import dataclass
from typing import Any

import numpy as np

from omsfast.errors import InputError
from omsfast.index.searching import Hit, Searcher, SearchOptions
from omsfast.matching.matrix import cdist
from omsfast.runtime.memory import Array

_CALIBRATION_ROWS = 1000
_BLOCK_DISTANCES = 1 << 24


@dataclass(frozen=True)
class Verdict:
    """`label` is None if even the nearest neighbour lies past `threshold`."""

    label: str | None
    threshold: float
    neighbours: list[Hit]


def classify(
    searcher: Searcher, features: Array, k: int, coverage: float, options: SearchOptions
) -> list[Verdict]:
    if not 0 < coverage <= 1:
        raise InputError(f"coverage must be above 0 and at most 1, not {coverage!r}")
    labelled = np.flatnonzero(searcher.rows.label != b"")
    if len(np.unique(searcher.rows.label[labelled])) < 2:
        raise InputError(
            "classifying needs an index with at least two labels, from folder names or a table"
        )
    rows = searcher.rows[labelled]
    threshold = _calibrate(
        searcher.space(rows.gabor, options),
        rows.label,
        rows.path,
        coverage,
        searcher.keywords(options),
    )
    return [
        Verdict(_vote(hits, threshold), threshold, hits)
        for hits in searcher.search(features, k, options, labelled=len(rows) < len(searcher.rows))
    ]


def _calibrate(
    features: Array, labels: Array, paths: Array, coverage: float, keywords: dict[str, Any]
) -> float:
    """The distance within which that share of rows has another image of its own class.

    If every class is a single image, the usual distance to the nearest other class stands in.
    """
    classes, images = (np.unique(column, return_inverse=True)[1] for column in (labels, paths))
    sample = np.random.default_rng(0).permutation(len(features))[:_CALIBRATION_ROWS]
    own, other = [], []
    for part in np.array_split(
        sample, min(len(sample), len(sample) * len(features) // _BLOCK_DISTANCES + 1)
    ):
        distances, alike = (
            cdist(features[part], features, **keywords),
            classes[part, None] == classes,
        )
        own.append(distances.min(1, where=alike & (images[part, None] != images), initial=np.inf))
        other.append(distances.min(1, where=~alike, initial=np.inf))
    nearest = np.concatenate(own)
    if np.isinf(nearest).all():
        return float(np.median(np.concatenate(other)))
    return float(np.quantile(nearest[np.isfinite(nearest)], coverage, method="higher"))


def _vote(hits: list[Hit], threshold: float) -> str | None:
    """Near neighbours count far more, so a class with one example can still win."""
    votes: dict[str | None, float] = collections.defaultdict(float)
    for hit in hits:
        if hit.distance <= threshold:
            votes[hit.label] += (hit.distance + 1e-30) ** -8
    return max(votes, key=votes.__getitem__, default=None)
