"""The files that an index already holds, and which of them are gone."""

import functools
import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.images.find import SUFFIXES, absolute
from omsfast.index.storage.lookup import segments_with_paths, selected_rows
from omsfast.index.storage.paths import Selection
from omsfast.index.storage.rows import NOT_A_FILE, to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.memory import Array


class Stamp(NamedTuple):
    """If these are as they were, so are the file's rows."""

    size: int
    time: int
    mask: int
    label: bytes


class Known(NamedTuple):
    stamp: Stamp
    ids: Sequence[int]


def known_files(snapshot: Snapshot) -> dict[bytes, Known]:
    known: dict[bytes, Known] = {}
    for rows in snapshot.scan():
        rows = rows[rows.size != NOT_A_FILE]
        starts = np.flatnonzero(np.r_[True, rows.path[1:] != rows.path[:-1]][: len(rows)])
        firsts, ids, bounds = rows[starts], rows.id.tolist(), [*starts.tolist(), len(rows)]
        stamps = zip(*(getattr(firsts, name).tolist() for name in Stamp._fields), strict=True)
        for n, (path, stamp) in enumerate(zip(firsts.path.tolist(), stamps, strict=True)):
            earlier = known[path].ids if path in known else ()  # a file can span segments
            known[path] = Known(Stamp(*stamp), (*earlier, *ids[bounds[n] : bounds[n + 1]]))
    return known


def vanished(unseen: dict[bytes, Known], sources: Sequence[str]) -> tuple[list[Known], int]:
    """The files under the sources that were deleted, and a count of those that only might be.

    An unmounted drive looks like a missing source, or a folder with nothing in it. So a file
    counts as deleted only if the nearest folder above it that exists is within a source, and
    still holds a picture or another folder.
    """
    folders = tuple(os.path.join(_fixed_part(source), "") for source in sources)
    gone, doubtful = [], 0

    @functools.cache
    def is_alive(folder: str) -> bool:
        try:
            with os.scandir(folder) as entries:
                return any(e.is_dir() or e.name.lower().endswith(SUFFIXES) for e in entries)
        except FileNotFoundError:
            parent = os.path.dirname(folder)
            within = os.path.join(parent, "").startswith(folders)
            return within and not os.path.islink(folder) and is_alive(parent)
        except OSError:
            return False

    for data, old in unseen.items():
        path = to_text(data)
        if path.startswith(folders) and _is_absent(path):
            if is_alive(os.path.dirname(path)):
                gone.append(old)
            else:
                doubtful += 1
    return gone, doubtful


def ids_of(snapshot: Snapshot, targets: Sequence[Any]) -> Array:
    """The live ids that ids, files, folders and names stand for. Each must stand for some."""
    numbers = {int(target) for target in targets if isinstance(target, Integral)}
    texts = {os.fsdecode(target) for target in targets if not isinstance(target, Integral)}
    ids = [snapshot.live_ids(numbers)]
    unmatched = texts | numbers.difference(ids[0].tolist())
    selection = Selection(texts)
    for rows in selected_rows(snapshot, selection):
        ids.append(rows.id)
        unmatched.difference_update(*selection.targets(rows))
    if unmatched:
        raise InputError(f"the index does not hold {min(map(str, unmatched))}; nothing was removed")
    return np.unique(np.concatenate(ids))


def ids_named(snapshot: Snapshot, names: Array) -> list[int]:
    """The live ids of the rows whose path is exactly one of these."""
    taken = set(names.tolist())
    ids = []
    for entry in segments_with_paths(snapshot, taken):
        rows = snapshot.located(entry, snapshot.read(entry, features=False))
        ids += rows.id[[path in taken for path in rows.path.tolist()]].tolist()
    return ids


def _is_absent(path: str) -> bool:
    """Known not to exist, rather than out of reach."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _fixed_part(source: str) -> str:
    """A folder, or the folder in which a pattern starts."""
    while not os.path.lexists(source) and any(sign in source for sign in "*?["):
        source = os.path.dirname(source)
    return absolute(source or os.curdir)
