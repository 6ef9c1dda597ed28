"""Label images by their neighbours or a trained model, or call them unknown."""

import collections
from dataclasses import dataclass

import numpy as np

from omsfast.embedding.base import SearchOptions
from omsfast.errors import InputError
from omsfast.index.restriction import Restriction
from omsfast.index.searcher import Hit, Searcher
from omsfast.index.tasks.train import read_model
from omsfast.runtime.memory import Array
from omsfast.search.feedback import Matrix

_CALIBRATION_ROWS = 1000
_BLOCK_DISTANCES = 1 << 24


@dataclass(frozen=True)
class Verdict:
    """`label` is None if even the nearest labelled image lies past `threshold`."""

    label: str | None
    threshold: float
    neighbours: list[Hit]


def classify(
    searcher: Searcher, records: Array, k: int, coverage: float, options: SearchOptions
) -> list[Verdict]:
    if not 0 < coverage <= 1:
        raise InputError(f"coverage must be above 0 and at most 1, not {coverage!r}")
    options = options | {"rerank": False}  # the threshold is on plain distances
    if searcher.snapshot.manifest.model:
        return _by_model(searcher, records, k, coverage, options)
    rows = searcher.rows[searcher.rows.label != b""]
    if len(np.unique(rows.label)) < 2:
        raise InputError(
            "classifying needs an index with at least two labels, from folder names or a table"
        )
    embedding = searcher.embedding(options)
    points = embedding.place(rows.features)
    threshold = _calibrate(embedding.matrix, points, rows.label, rows.path, coverage)
    least = float(embedding.matrix(points[:1], points[:1])[0, 0])
    labelled = Restriction(labelled=len(rows) < len(searcher.rows))
    return [
        Verdict(_vote(hits, least, threshold), threshold, hits)
        for hits in searcher.search(records, k, options, labelled)
    ]


def _by_model(
    searcher: Searcher, records: Array, k: int, coverage: float, options: SearchOptions
) -> list[Verdict]:
    if changed := [name for name, value in options.items() if value and name != "n_jobs"]:
        raise InputError(f"a trained index classifies as it was trained, so not with {changed[0]}")
    model, images = read_model(searcher, options.get("n_jobs"))
    threshold = _calibrate(model.fusion.matrix, model.points, model.labels, images, coverage)
    labels, distances = model.predict(records)
    answers = zip(labels.tolist(), distances, searcher.search(records, k, options), strict=True)
    return [
        Verdict(label if nearest <= threshold else None, threshold, hits)
        for label, nearest, hits in answers
    ]


def _calibrate(matrix: Matrix, points: Array, labels: Array, paths: Array, share: float) -> float:
    """The distance within which that share of rows has another image of its own class.

    If every class is a single image, the usual distance to the nearest other class stands in.
    """
    classes, images = (np.unique(column, return_inverse=True)[1] for column in (labels, paths))
    sample = np.random.default_rng(0).permutation(len(points))[:_CALIBRATION_ROWS]
    blocks = min(len(sample), len(sample) * len(points) // _BLOCK_DISTANCES + 1)
    own, other = [], []
    for part in np.array_split(sample, blocks):
        distances, alike = matrix(points[part], points), classes[part, None] == classes
        own.append(distances.min(1, where=alike & (images[part, None] != images), initial=np.inf))
        other.append(distances.min(1, where=~alike, initial=np.inf))
    nearest = np.concatenate(own)
    if np.isinf(nearest).all():
        return float(np.median(np.concatenate(other)))
    return float(np.quantile(nearest[np.isfinite(nearest)], share, method="higher"))


def _vote(hits: list[Hit], least: float, threshold: float) -> str | None:
    """Near neighbours count far more, so a class with one example can still win."""
    votes: dict[str | None, float] = collections.defaultdict(float)
    for hit in hits:
        if hit.distance <= threshold:
            votes[hit.label] += max(hit.distance - least, 1e-30) ** -8
    return max(votes, key=votes.__getitem__, default=None)
