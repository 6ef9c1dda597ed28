"""Learn from an index's labelled photos, and keep the result with it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omsfast.embedding.fusion import Fusion
from omsfast.embedding.ridge import MOST_EXAMPLES, Ridge
from omsfast.embedding.scaling import Scaling
from omsfast.embedding.selection import emphasised
from omsfast.errors import InputError
from omsfast.images.find import absolute
from omsfast.index.normaliser import next_version, sample_of, scalings_of, stored, turns_of
from omsfast.index.searcher import Searcher
from omsfast.index.storage import hdf5
from omsfast.index.storage.rows import Rows, to_bytes, to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.writer import Writer
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array


@dataclass(frozen=True)
class Training:
    """`attributes` gives each descriptor's count of those kept, and of all."""

    examples: int
    classes: int
    attributes: dict[str, tuple[int, int]]


def train(writer: Writer, labels: Mapping[Any, Any] | None, keep: float | None) -> Training:
    settings = writer.manifest.settings
    if not settings.fused:
        raise InputError(
            "training is for the photo preset; textures learn by `omsfast refit --use-labels`"
        )
    rows = _examples(writer.snapshot, labels)
    sample, turns = sample_of(writer.snapshot).features, turns_of(settings)
    untrained = {
        name: s.fitted(sample[name], turns) for name, s in scalings_of(None, settings).items()
    }
    fusion = Fusion(untrained, settings.weighed({}), turns, thread_count(writer.n_jobs))
    if not fusion.scalings:
        raise InputError("no image of the index has any of the descriptors that it weighs")
    names = np.array([*map(to_text, rows.label.tolist())])
    fusion = emphasised(fusion, rows.features, names, sample, keep)
    model = Ridge.fit(fusion, rows.features, names)
    normaliser = next_version(writer.snapshot, len(sample), True) | stored(fusion.all_scalings)
    arrays = {"points": model.points, "coefficients": model.coefficients}
    arrays |= {"label": rows.label, "image": np.unique(rows.path, return_inverse=True)[1]}
    scalings = {name: scaling.as_dict() for name, scaling in fusion.scalings.items()}
    fused = json.dumps({"scalings": [*scalings.items()], "weights": fusion.weights})
    entry = writer.store_file(hdf5.to_hdf5(arrays, fusion=fused), rows.id)
    writer.commit(normaliser=normaliser, model=entry)
    kept = {
        name: (int(np.count_nonzero(scaling.emphasis)), len(scaling.emphasis))
        for name, scaling in fusion.all_scalings.items()
        if settings.weighed({})[name]
    }
    return Training(len(rows), len(np.unique(names)), kept)


def read_model(searcher: Searcher, n_jobs: int | None) -> tuple[Ridge, Array]:
    """The stored model, and a number for the file of each of its examples."""
    snapshot, entry = searcher.snapshot, searcher.snapshot.manifest.model
    assert entry is not None
    arrays, texts = searcher.cache.get(
        entry, "model", lambda: hdf5.from_hdf5(snapshot.read_file(entry))
    )
    state = json.loads(texts["fusion"])
    scalings = {name: Scaling.from_dict(each) for name, each in state["scalings"]}
    fusion = Fusion(scalings, state["weights"], turns_of(searcher.settings), thread_count(n_jobs))
    labels = np.array([*map(to_text, arrays["label"].tolist())])
    return Ridge(fusion, arrays["points"], labels, arrays["coefficients"]), arrays["image"]


def _examples(snapshot: Snapshot, labels: Mapping[Any, Any] | None) -> Rows:
    """The labelled rows; of too many, a seeded sample that evens out the classes."""
    given = {os.fsdecode(path): to_bytes(str(label)) for path, label in (labels or {}).items()}
    # Features that were added under a name have no absolute path.
    spellings = {to_bytes(each): path for path in given for each in (path, absolute(path))}
    by_path = {spelling: given[path] for spelling, path in spellings.items()}
    unseen = set(given)
    found: list[bytes] = []
    for rows in snapshot.scan():
        paths = rows.path.tolist()
        found += rows.label.tolist() if labels is None else [by_path.get(p, b"") for p in paths]
        unseen.difference_update(map(spellings.get, paths))
    if unseen:
        raise InputError(f"the index does not hold {min(unseen)}")
    column = np.array(found, np.bytes_)
    positions = np.random.default_rng(0).permutation(np.flatnonzero(column != b""))
    names, classes = np.unique(column[positions], return_inverse=True)
    if not 2 <= len(names) <= MOST_EXAMPLES // 2:
        raise InputError(
            f"training needs from 2 to {MOST_EXAMPLES // 2:,} labels, from folder names or a "
            f"table, not {len(names):,}"
        )
    order = np.argsort(classes, kind="stable")
    turn_in_class = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    chosen = np.sort(positions[order[np.argsort(turn_in_class, kind="stable")[:MOST_EXAMPLES]]])
    return replace(snapshot.rows_at(chosen), label=column[chosen])
