"""Learn from an index's labelled rows, and keep the result with it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omsfast.embedding.fusion import Fusion
from omsfast.embedding.ridge import MOST_EXAMPLES, Ridge, balanced_examples
from omsfast.errors import InputError
from omsfast.index.normaliser import as_next_version, replace_normaliser, sample_of
from omsfast.index.searcher import Searcher
from omsfast.index.storage import hdf5
from omsfast.index.storage.rows import Rows, to_bytes, to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.writer import Writer
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array
from omsfast.tables.names import Directory


@dataclass(frozen=True)
class Training:
    """`attributes` gives each descriptor's count of those kept, and of all."""

    examples: int
    classes: int
    attributes: dict[str, tuple[int, int]]


def train(writer: Writer, labels: Mapping[Any, Any] | None, keep: float | None) -> Training:
    scheme = writer.manifest.settings.scheme
    rows = _examples(writer.snapshot, labels)
    names = np.array([*map(to_text, rows.label.tolist())])
    sample = sample_of(writer.snapshot).features
    learnt = scheme.learnt(sample, rows.features, names, keep)
    fusion = scheme.fusion(learnt, writer.n_jobs)
    model = Ridge.fit(fusion, rows.features, names)
    arrays = {
        "points": model.points,
        "coefficients": model.coefficients,
        "label": rows.label,
        "image": np.unique(rows.path, return_inverse=True)[1],
    }
    entry = writer.store_file(hdf5.to_hdf5(arrays, fusion=json.dumps(fusion.as_dict())), rows.id)
    normaliser = as_next_version(writer.snapshot, learnt, len(sample), True)
    replace_normaliser(writer, normaliser, model=entry)
    kept = {
        name: (int(np.count_nonzero(scaling.emphasis)), len(scaling.emphasis))
        for name, scaling in fusion.all_scalings.items()
        if scheme.weights[name]
    }
    return Training(len(rows), len(np.unique(names)), kept)


def read_model(searcher: Searcher, n_jobs: int | None) -> tuple[Ridge, Array]:
    """The stored model, and a number for the file of each of its examples."""
    snapshot, entry = searcher.snapshot, searcher.snapshot.manifest.model
    assert entry is not None
    arrays, texts = searcher.cache.get(
        entry, "model", lambda: hdf5.from_hdf5(snapshot.read_file(entry))
    )
    stored = json.loads(texts["fusion"])
    fusion = Fusion.from_dict(stored, searcher.settings.turns, thread_count(n_jobs))
    labels = np.array([*map(to_text, arrays["label"].tolist())])
    return Ridge(fusion, arrays["points"], labels, arrays["coefficients"]), arrays["image"]


def _examples(snapshot: Snapshot, labels: Mapping[Any, Any] | None) -> Rows:
    """The labelled rows; of too many, a seeded sample that evens out the classes."""
    if labels is None:
        found = [label for rows in snapshot.scan() for label in rows.label.tolist()]
    else:
        paths = [to_text(path) for rows in snapshot.scan() for path in rows.path.tolist()]
        directory = Directory([*dict.fromkeys(paths)])
        given = {}
        for path, label in labels.items():
            if (position := directory.find(os.fsdecode(path))) is None:
                raise InputError(f"the index does not hold {os.fsdecode(path)}")
            given[directory.names[position]] = to_bytes(str(label))
        found = [given.get(path, b"") for path in paths]
    column = np.array(found, np.bytes_)
    positions = np.flatnonzero(column != b"")
    names = np.unique(column[positions])
    if not 2 <= len(names) <= MOST_EXAMPLES // 2:
        raise InputError(
            f"training needs from 2 to {MOST_EXAMPLES // 2:,} labels, from folder names or a "
            f"table, not {len(names):,}"
        )
    chosen = positions[balanced_examples(column[positions])]
    return replace(snapshot.rows_at(chosen), label=column[chosen])
