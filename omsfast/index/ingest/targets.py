"""The rows that a user names: by id, file, folder or name."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from omsfast.errors import InputError
from omsfast.index.storage.lookup import segments_with_paths, selected_rows
from omsfast.index.storage.paths import Selection
from omsfast.index.storage.rows import Item, Rows, items_of, to_bytes
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.writer import Writer
from omsfast.runtime.memory import Array

Target = int | str


def as_targets(given: Any) -> list[Target]:
    """From one id or path, or many."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        given = [given]
    return [int(each) if isinstance(each, Integral) else os.fsdecode(each) for each in given]


def find(snapshot: Snapshot, targets: list[Target]) -> list[Item]:
    items = (item for rows, _ in _named_rows(snapshot, targets, "") for item in items_of(rows))
    return sorted(items, key=lambda item: item.id)


def remove(writer: Writer, targets: list[Target]) -> int:
    found = [rows.id for rows, _ in _named_rows(writer.snapshot, targets, "; nothing was removed")]
    ids = np.unique(np.concatenate([np.empty(0, np.int64), *found]))
    with writer.changing():
        writer.stage_removal(ids)
    writer.tidy()
    return len(ids)


def relabel(writer: Writer, given: Mapping[Any, Any]) -> int:
    """A row takes the label of its id, or else of its file, or else of its nearest folder."""
    labels = {
        target: b"" if label is None else to_bytes(str(label))
        for target, label in zip(as_targets(list(given)), given.values(), strict=True)
    }
    count = 0
    with writer.changing():
        for rows, targets in _named_rows(writer.snapshot, list(labels), "; no label was changed"):
            new = np.array([labels[target] for target in targets], bytes)
            differs = new != rows.label
            writer.stage(replace(rows, label=new)[differs])
            count += int(differs.sum())
    writer.tidy()
    return count


def ids_named(snapshot: Snapshot, names: Array) -> list[int]:
    """The live ids of the rows whose path is exactly one of these."""
    taken = set(names.tolist())
    ids = []
    for entry in segments_with_paths(snapshot, taken):
        rows = snapshot.located(entry, snapshot.read(entry, features=False))
        ids += rows.id[[path in taken for path in rows.path.tolist()]].tolist()
    return ids


def _named_rows(
    snapshot: Snapshot, targets: list[Target], outcome: str
) -> Iterator[tuple[Rows, list[Target]]]:
    """Rows without features, each once, with the narrowest target that stands for it.

    Raises:
        InputError: At the end, if a target stands for no row. `outcome` ends its message.
    """
    unmatched = set(targets)
    ids = snapshot.live_ids(target for target in targets if isinstance(target, int))
    for _, own in snapshot.segments_of(ids):
        unmatched.difference_update(own.tolist())
        yield snapshot.rows_with(own, features=False), own.tolist()
    selection = Selection(target for target in targets if isinstance(target, str))
    for rows in selected_rows(snapshot, selection):
        named = list(selection.targets(rows))
        unmatched.difference_update(*named)
        others = np.flatnonzero(~np.isin(rows.id, ids))
        yield rows[others], [named[at][0] for at in others.tolist()]
    if unmatched:
        raise InputError(f"the index does not hold {min(map(str, unmatched))}{outcome}")
