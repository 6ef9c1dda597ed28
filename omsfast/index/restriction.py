"""What a search may be restricted by, and which rows a restriction leaves."""

import itertools
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self, TypedDict, cast

import cachetools
import numpy as np
from numpy.typing import ArrayLike

from omsfast.embedding.base import SearchOptions
from omsfast.errors import InputError
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.lookup import selected_rows
from omsfast.index.storage.paths import Selection, as_folder
from omsfast.index.storage.rows import NOT_A_FILE, to_bytes, to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.memory import Array
from omsfast.search.subset import Subset

Location = str | os.PathLike[str]


class Restrictions(TypedDict, total=False):
    """They combine, and apply before `k` and before re-ranking. None restricts nothing.

    Attributes:
        labels: Only rows with one of these labels.
        under: Only the files in these folders, at any depth.
        ids: Only these rows. Ids that the index does not hold are passed over.
        within: Only rows at this distance or less.
        per_image: Only the nearest row of each file, among its tiles and pages.
    """

    labels: Any
    under: Location | Iterable[Location] | None
    ids: ArrayLike | Iterable[int] | None
    within: float | None
    per_image: bool


class RestrictedOptions(SearchOptions, Restrictions, total=False):
    """All the keywords of a search."""


@dataclass(frozen=True, eq=False)
class Restriction:
    """`Restrictions`, checked. With `labelled`, a row must have some label."""

    labels: frozenset[str] | None = None
    under: frozenset[str] | None = None
    ids: Array | None = None  # sorted and distinct
    within: float | None = None
    per_image: bool = False
    labelled: bool = False

    @classmethod
    def taken_from(cls, options: RestrictedOptions) -> tuple[SearchOptions, Self]:
        """The other options, and the restriction."""
        others: dict[str, Any] = dict(options)
        labels, under, ids, within, per_image = (
            others.pop(name, None) for name in Restrictions.__annotations__
        )
        if within is not None and not (isinstance(within, Real) and float(within) >= 0):
            raise InputError(f"within must be a distance of at least 0, not {within!r}")
        return cast(SearchOptions, others), cls(
            None if labels is None else frozenset(map(str, _one_or_many(labels))),
            None if under is None else frozenset(map(_folder, _one_or_many(under))),
            None if ids is None else _sorted_ids(ids),
            None if within is None else float(within),
            bool(per_image),
        )

    @property
    def radius(self) -> float:
        return np.inf if self.within is None else self.within


UNRESTRICTED = Restriction()


class Chosen:
    """The sorted ids that a restriction leaves. It keeps their positions in the index's files."""

    def __init__(self, ids: Array) -> None:
        self.ids = ids
        self._subsets: dict[Hashable, Subset] = {}

    def subset(
        self, entry: FileEntry, locate: Callable[[Array], Subset], variant: Hashable = None
    ) -> Subset:
        """`locate` takes the ids that lie in this file's range."""
        key = entry.file, variant
        if key not in self._subsets:
            self._subsets[key] = locate(entry.own(self.ids))
        return self._subsets[key]


class Chooser:
    """For one commit. It remembers the labels and folders that were last asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        # Even an empty choice takes some room, so that only so many are kept.
        least = snapshot.manifest.count // 32 + 1
        kept = cachetools.LRUCache[Any, Chosen](64 * least, lambda each: max(len(each.ids), least))
        self._by_columns = cachetools.cached(kept, _key, threading.Lock())(self._read)

    def chosen(self, restriction: Restriction) -> Chosen | None:
        """None if it leaves every row."""
        ids = restriction.ids
        if restriction.labels is None and restriction.under is None and not restriction.labelled:
            return None if ids is None else Chosen(ids)
        chosen = self._by_columns(restriction)
        return chosen if ids is None else Chosen(_common(ids, chosen.ids))

    def _read(self, restriction: Restriction) -> Chosen:
        choices = []
        if restriction.under is not None:
            choices.append(self._ids_under(restriction.under))
        if restriction.labels is not None or restriction.labelled:
            choices.append(self._ids_labelled(restriction.labels))
        return Chosen(_common(*choices) if len(choices) > 1 else choices[0])

    def _ids_labelled(self, labels: frozenset[str] | None) -> Array:
        """With one of these labels, or with any."""
        wanted = np.array([to_bytes(label) for label in labels or ()], bytes)
        unseen = set(wanted.tolist())
        ids = [np.empty(0, np.int64)]
        for entry in self._snapshot.manifest.segments:
            held = self._snapshot.column(entry, "label")
            chosen = held != b"" if labels is None else np.isin(held, wanted)
            if chosen.any():
                ids.append(self._snapshot.column(entry, "id")[chosen])
            if unseen:
                unseen.difference_update(held[chosen].tolist())
        if unseen:
            raise InputError(f"no row of the index has the label {to_text(min(unseen))!r}")
        return np.concatenate(ids)

    def _ids_under(self, folders: frozenset[str]) -> Array:
        selection = Selection(folders)
        unseen = set(folders)
        ids = [np.empty(0, np.int64)]
        for rows in selected_rows(self._snapshot, selection):
            ids.append(rows.id)
            for targets in itertools.takewhile(lambda _: unseen, selection.targets(rows)):
                unseen.difference_update(targets)
        for folder, named in self._names_under(folders):
            ids.append(named)
            unseen.discard(folder)
        if unseen:
            raise InputError(f"the index holds nothing under {min(unseen)}")
        return _sorted_ids(np.concatenate(ids))

    def _names_under(self, folders: frozenset[str]) -> Iterator[tuple[str, Array]]:
        """Features that were added under names such as "folder/file" have folders too."""
        for entry in self._snapshot.manifest.segments:
            is_name = self._snapshot.column(entry, "size") == NOT_A_FILE
            if is_name.any():
                ids, names = (self._snapshot.column(entry, each) for each in ("id", "path"))
                for folder in folders:
                    inside = is_name & np.char.startswith(names, as_folder(to_bytes(folder)))
                    if inside.any():
                        yield folder, ids[inside]


def _key(restriction: Restriction) -> Hashable:
    """A relative folder is another one after a change of directory."""
    places = frozenset(map(os.path.abspath, restriction.under or ()))
    return restriction.labels, restriction.under, places, restriction.labelled


def _common(first: Array, second: Array) -> Array:
    """Of two sorted arrays of distinct ids."""
    few, many = sorted([first, second], key=len)
    return few[many.take(many.searchsorted(few), mode="clip") == few] if len(few) else few


def _one_or_many(given: Any) -> Iterable[Any]:
    return [given] if isinstance(given, str | bytes) or not isinstance(given, Iterable) else given


def _folder(given: Any) -> str:
    folder = os.fsdecode(given) if isinstance(given, str | bytes | os.PathLike) else ""
    if not folder or "\0" in folder:
        raise InputError(f"under takes folders, not {given!r}")
    return folder


def _sorted_ids(given: Any) -> Array:
    ids = np.asarray(given if hasattr(given, "__array__") else list(_one_or_many(given))).ravel()
    if len(ids) and ids.dtype.kind not in "iu":
        raise InputError(f"ids must be whole numbers, not {ids[:1].tolist()[0]!r}")
    ids = ids.astype(np.int64, copy=False)
    if not (ids[1:] > ids[:-1]).all():
        ids = np.sort(ids)  # many times quicker than `np.unique`
        ids = ids[np.r_[True, ids[1:] != ids[:-1]]]
    return ids
