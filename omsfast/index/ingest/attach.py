"""Give rows that are already indexed a descriptor of the user's own."""

import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.index.arguments import checked_ids, checked_vectors
from omsfast.index.normaliser import settled
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.writer import Writer
from omsfast.index.tasks.export import names_of
from omsfast.matching.rings import as_numbers
from omsfast.runtime.memory import Array
from omsfast.tables.names import Directory


def attach(
    writer: Writer,
    name: str,
    vectors: ArrayLike,
    targets: Sequence[Any],
    metric: str | None,
    weight: float | None,
) -> None:
    """The segments that change are written anew, and committed together."""
    values = as_numbers(vectors, name)
    if values.ndim != 2 or not values.size or len(values) != len(targets):
        raise InputError(
            f"{name} must hold a vector for each of the {len(targets):,} rows, not {values.shape}"
        )
    settings = writer.manifest.settings.with_attached(name, values.shape[1], metric, weight)
    checked_vectors(values, name, settings.descriptors[name])
    ids = _ids_of(writer.snapshot, targets)
    order, segments = np.argsort(ids), []
    widened = Snapshot(writer.folder, replace(writer.manifest, settings=settings))
    for entry in writer.manifest.segments:
        own = order[slice(*np.searchsorted(ids, [entry.first_id, entry.stop_id], sorter=order))]
        if len(own):
            rows = widened.located(entry, widened.read(entry))
            rows.features[name][np.searchsorted(rows.id, ids[own])] = values[own]
            entry = writer.store(rows)
        segments.append(entry)
    manifest = replace(widened.manifest, segments=tuple(segments))
    if (old := manifest.normaliser) is not None:
        fitted = settings.scheme.with_vectors(old, name, values)
        manifest = replace(manifest, normaliser=fitted | {"version": old["version"] + 1})
    normaliser = settled(Snapshot(writer.folder, manifest))
    writer.commit(settings=settings, segments=manifest.segments, normaliser=normaliser)


def _ids_of(snapshot: Snapshot, targets: Sequence[Any]) -> Array:
    """One live row for each id, path, or ending of a path."""
    names: list[str] = []
    live: list[int] = []
    for rows in snapshot.scan():
        names += names_of(rows, snapshot.manifest.settings)
        live += rows.id.tolist()
    directory, known = Directory(names), set(live)

    def id_of(target: Any) -> int:
        if isinstance(target, Integral):
            found = int(target) if target in known else None
        else:
            position = directory.find(os.fsdecode(target))
            found = None if position is None else live[position]
        if found is None:
            raise InputError(f"the index has no row {target}; nothing was attached")
        return found

    ids = checked_ids(map(id_of, targets))
    distinct, counts = np.unique(ids, return_counts=True)
    if counts.max() > 1:
        raise InputError(f"{names[live.index(distinct[counts.argmax()])]} has more than one vector")
    return ids
