"""Give rows that are already indexed a descriptor of the user's own."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.features.records import as_records, record_type
from omsfast.index.arguments import checked_ids, checked_vectors
from omsfast.index.normaliser import settled
from omsfast.index.storage.lookup import selected_rows
from omsfast.index.storage.paths import Selection
from omsfast.index.storage.rows import Rows
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.writer import Writer
from omsfast.index.tasks.export import names_of
from omsfast.matching.rings import as_numbers
from omsfast.runtime.memory import Array
from omsfast.tables.names import Directory, image_of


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
    order = np.argsort(ids)
    records = as_records({name: values[order]}, len(ids), record_type({name: values.shape[1:]}))
    writer.stage_fields(settings=settings)
    done = 0
    for _, own in list(writer.snapshot.segments_of(ids[order])):
        rows = writer.snapshot.rows_with(own, features=False)
        writer.stage(replace(rows, features=records[done : done + len(own)]))
        done += len(own)
    if (old := writer.manifest.normaliser) is not None:
        fitted = settings.scheme.with_vectors(old, name, values)
        writer.stage_fields(normaliser=fitted | {"version": old["version"] + 1})
    writer.commit(normaliser=settled(writer.snapshot))
    writer.update_lookups()
    writer.lay_out()


def _ids_of(snapshot: Snapshot, targets: Sequence[Any]) -> Array:
    """One live row for each id, path, or ending of a path."""
    numbers = [int(target) for target in targets if isinstance(target, Integral)]
    live = set(snapshot.live_ids(numbers).tolist())
    texts = [os.fsdecode(target) for target in targets if not isinstance(target, Integral)]
    names: list[str] = []
    named_ids: list[int] = []
    for rows in _candidates(snapshot, texts):
        names += names_of(rows, snapshot.manifest.settings)
        named_ids += rows.id.tolist()
    directory = Directory(names)

    def id_of(target: Any) -> int:
        if isinstance(target, Integral):
            found = int(target) if target in live else None
        else:
            position = directory.find(os.fsdecode(target))
            found = None if position is None else named_ids[position]
        if found is None:
            raise InputError(f"the index has no row {target}; nothing was attached")
        return found

    ids = checked_ids(map(id_of, targets))
    distinct, counts = np.unique(ids, return_counts=True)
    if counts.max() > 1:
        repeated = snapshot.rows_with(distinct[[counts.argmax()]], features=False)
        (name,) = names_of(repeated, snapshot.manifest.settings)
        raise InputError(f"{name} has more than one vector")
    return ids


def _candidates(snapshot: Snapshot, texts: Sequence[str]) -> Iterable[Rows]:
    """Whole paths are looked up. An ending of a path could be any row's."""
    if all(map(os.path.isabs, texts)):
        files = {*map(image_of, texts)}
        selection = Selection(files)
        found = list(selected_rows(snapshot, selection))
        if files <= {file for rows in found for each in selection.targets(rows) for file in each}:
            return found
    return snapshot.scan(features=False)
