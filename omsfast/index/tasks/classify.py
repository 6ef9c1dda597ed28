"""Label images by their neighbours or a trained model, or call them unknown."""

import zlib
from dataclasses import dataclass
from numbers import Real

import numpy as np

from omsfast.embedding.base import SearchOptions
from omsfast.embedding.ridge import evenly
from omsfast.errors import InputError
from omsfast.index.restriction import Restriction
from omsfast.index.searcher import Hit, Searcher
from omsfast.index.storage.rows import to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.tasks.thresholds import Examples, Thresholds, calibrate
from omsfast.index.tasks.train import read_model
from omsfast.runtime.memory import Array
from omsfast.search.voting import vote_shares

_SAMPLE_ROWS = 16_384
_VOTE_POWER = 8  # near neighbours count far more, so that a class with one example can still win


@dataclass(frozen=True)
class Verdict:
    """`label` is None if even the nearest labelled image lies past `threshold`."""

    label: str | None
    threshold: float
    neighbours: list[Hit]


def classify(
    searcher: Searcher, records: Array, k: int, coverage: float | None, options: SearchOptions
) -> list[Verdict]:
    if coverage is not None and not (isinstance(coverage, Real) and 0 < float(coverage) <= 1):
        raise InputError(f"coverage must be above 0 and at most 1, not {coverage!r}")
    options = options | {"rerank": False}  # thresholds are on plain distances
    if searcher.snapshot.manifest.model:
        return _by_model(searcher, records, k, coverage, options)
    ids, labelled = _sample(searcher.snapshot)
    rows = searcher.snapshot.rows_with(ids)
    if len(np.unique(rows.label)) < 2:
        raise InputError(
            "classifying needs an index with at least two labels, from folder names or a table"
        )
    embedding = searcher.embedding(options)
    labels = np.array([*map(to_text, rows.label.tolist())])
    images = np.unique(rows.path, return_inverse=True)[1]
    examples = Examples(embedding.place(rows.features), labels, images)
    thresholds = calibrate(embedding.matrix, examples, coverage)
    restriction = Restriction(labelled=labelled < searcher.snapshot.manifest.count)
    return [_vote(hits, thresholds) for hits in searcher.search(records, k, options, restriction)]


def _by_model(
    searcher: Searcher, records: Array, k: int, coverage: float | None, options: SearchOptions
) -> list[Verdict]:
    if changed := [name for name, value in options.items() if value and name != "n_jobs"]:
        raise InputError(f"a trained index classifies as it was trained, so not with {changed[0]}")
    model, images = read_model(searcher, options.get("n_jobs"))
    examples = Examples(model.points, model.labels, images)
    thresholds = calibrate(model.fusion.matrix, examples, coverage)
    labels, distances = model.predict(records)
    answers = zip(labels.tolist(), distances, searcher.search(records, k, options), strict=True)
    return [
        Verdict(label if nearest <= thresholds.of(label) else None, thresholds.of(label), hits)
        for label, nearest, hits in answers
    ]


def _sample(snapshot: Snapshot) -> tuple[Array, int]:
    """The ids of labelled rows, drawn evenly from the classes; and how many there are in all."""
    generator = np.random.default_rng(0)
    labelled = 0
    kept = np.empty((3, 0), np.int64)  # ids, classes and lots
    for entry in snapshot.manifest.segments:
        ids, labels = (snapshot.column(entry, name) for name in ("id", "label"))
        names, classes = np.unique(labels, return_inverse=True)
        hashes = np.array([*map(zlib.crc32, names.tolist())], np.int64)
        new = np.array([ids, hashes[classes], generator.integers(1 << 62, size=len(ids))])
        kept = np.hstack([kept, new[:, labels != b""]])
        labelled += int(np.count_nonzero(labels != b""))
        # Of very many classes, some whole ones are of more use than one row of each.
        kept = kept[:, evenly(kept[1], kept[2], at_once=8)[:_SAMPLE_ROWS]]
    return np.sort(kept[0]), labelled


def _vote(hits: list[Hit], thresholds: Thresholds) -> Verdict:
    threshold = thresholds.of(hits[0].label)
    voters = [hit for hit in hits if hit.distance <= threshold]
    if not voters:
        return Verdict(None, threshold, hits)
    labels = [hit.label for hit in voters]
    distances = np.array([[hit.distance for hit in voters]])
    classes = np.array([[*map(labels.index, labels)]])
    shares = vote_shares(distances, classes, len(labels), _VOTE_POWER)
    return Verdict(labels[shares.argmax()], threshold, hits)
