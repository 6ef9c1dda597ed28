"""The rule for paths.

A file is listed under the absolute path by which it was found. Two paths name the same file if
they are equal once the links among their folders are resolved. When the index moves, the folders
that moved with it are listed in their new place, whether or not each of their files is still there.
"""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from omsfast.index.storage.rows import NOT_A_FILE, Rows, to_bytes
from omsfast.runtime.memory import Array

_CACHED_FOLDERS = 4096


def split(path: bytes) -> tuple[bytes, bytes]:
    """A stored path's folder and name. The folder keeps its separator, so the two add up."""
    folder, separator, name = path.rpartition(os.sep.encode())
    return folder + separator, name


def as_folder(path: bytes) -> bytes:
    """Ending in a separator, as `split` gives folders."""
    return os.path.join(path, b"")


def folders_above(folder: bytes) -> Iterator[bytes]:
    """A folder, and then each that holds it."""
    while folder:
        yield folder
        folder = split(folder[:-1])[0]


class Resolver:
    """Gives each file's one spelling. It remembers folders, so it serves a single operation."""

    def __init__(self) -> None:
        self.folder = functools.lru_cache(_CACHED_FOLDERS)(_real_folder)

    def __call__(self, path: bytes) -> bytes:
        folder, name = split(path)
        return self.folder(folder) + name

    def all(self, rows: Rows) -> list[bytes]:
        """A name that is no file's stays as it is."""
        pairs = zip(rows.path.tolist(), rows.size.tolist(), strict=True)
        return [path if size == NOT_A_FILE else self(path) for path, size in pairs]


def _real_folder(folder: bytes) -> bytes:
    return as_folder(os.path.realpath(folder))


class Selection:
    """The files, folders and names that a user gives, and the rows that they stand for."""

    def __init__(self, targets: Iterable[str]) -> None:
        self._resolver = Resolver()
        self._names = {to_bytes(target): target for target in targets if target}
        self._paths: dict[bytes, list[str]] = {}
        for name, target in self._names.items():
            for spelling in self._spellings_of(name):
                self._paths.setdefault(spelling, []).append(target)
        self._folders = {as_folder(path): named for path, named in self._paths.items()}
        self._above = functools.lru_cache(_CACHED_FOLDERS)(self._targets_above)

    @property
    def spellings(self) -> list[bytes]:
        """All that the path of a chosen row, or a folder above it, could be."""
        return [*self._names, *self._paths, *self._folders]

    def matches(self, rows: Rows) -> Array:
        return np.array([*map(bool, self.targets(rows))], bool)

    def holds_folder(self, folder: bytes) -> bool:
        return bool(self._above(folder))

    def targets(self, rows: Rows) -> Iterator[list[str]]:
        """For each row, the targets that stand for it, the narrowest first."""
        for path, size in zip(rows.path.tolist(), rows.size.tolist(), strict=True):
            if size == NOT_A_FILE:
                yield [self._names[path]] if path in self._names else []
                continue
            folder, name = split(path)
            own = self._paths.get(self._resolver.folder(folder) + name)
            yield own + self._above(folder) if own else self._above(folder)

    def _spellings_of(self, target: bytes) -> set[bytes]:
        """The ways in which the index could list a file or folder."""
        given = target if os.path.isabs(target) else os.path.join(os.getcwdb(), target)
        folder, name = os.path.split(given)
        if os.path.isdir(given) or not name:
            resolved = os.path.realpath(given)
        else:
            resolved = self._resolver.folder(folder) + name
        # After a link, ".." does not lead where it seems to.
        return {resolved} if b".." in given else {resolved, os.path.normpath(given)}

    def _targets_above(self, folder: bytes) -> list[str]:
        above = {*folders_above(folder), *folders_above(self._resolver.folder(folder))}
        narrowest_first = sorted(above & self._folders.keys(), key=len, reverse=True)
        return [target for each in narrowest_first for target in self._folders[each]]


class Move:
    """Where the files lie that were indexed when the index was in another place.

    Args:
        witnesses: Gives a sample of those files. They show which folders came along.
    """

    def __init__(self, old_home: str, home: str, witnesses: Callable[[], Rows]) -> None:
        old, new = ([*folders_above(as_folder(to_bytes(each)))] for each in (old_home, home))
        self._counterparts = dict(zip(old, new, strict=False))
        self.witnesses = functools.cache(witnesses)
        self._witness_under = functools.cache(self._find_witness)
        self._folder = functools.lru_cache(_CACHED_FOLDERS)(self._locate_folder)

    def located(self, rows: Rows) -> Rows:
        paths = rows.path.tolist()
        for at in np.flatnonzero(rows.size != NOT_A_FILE).tolist():
            folder, name = split(paths[at])
            paths[at] = self._folder(folder) + name
        return replace(rows, path=np.array(paths, bytes))

    def origins(self, path: bytes) -> list[bytes]:
        """The paths that could have moved to this one."""
        pairs = self._counterparts.items()
        return [old + path.removeprefix(new) for old, new in pairs if path.startswith(new)]

    def _locate_folder(self, folder: bytes) -> bytes:
        shared = self._shared_with_index(folder)
        if shared is None or not self._has_followed(folder, shared):
            return folder
        return self._beside(folder, shared)

    def _has_followed(self, folder: bytes, shared: bytes) -> bool:
        def exists(old: bytes) -> tuple[bool, bool]:
            return os.path.isdir(old), os.path.isdir(self._beside(old, shared))

        if folder != shared:
            branch = as_folder(shared + folder.removeprefix(shared).split(os.sep.encode())[0])
            at_old_place, at_new_place = exists(branch)
            if at_old_place != at_new_place:
                return at_new_place
        if (witness := self._witness_under(shared)) is None:
            return False
        # What a move left behind is still where it was. What a copy lacks was deleted from it.
        return exists(folder) != (True, False) or os.path.exists(witness)

    def _find_witness(self, shared: bytes) -> bytes | None:
        """The old path of a file that shared this folder with the index, and still does."""
        rows = self.witnesses()
        for path, size in zip(rows.path.tolist(), rows.size.tolist(), strict=True):
            if self._shared_with_index(split(path)[0]) == shared:
                beside = self._beside(path, shared)
                if os.path.isfile(beside) and os.path.getsize(beside) == size:
                    return bytes(path)
        return None

    def _shared_with_index(self, folder: bytes) -> bytes | None:
        """The nearest folder that held both it and the index. Another drive has none."""
        return next((each for each in folders_above(folder) if each in self._counterparts), None)

    def _beside(self, path: bytes, shared: bytes) -> bytes:
        return self._counterparts[shared] + path.removeprefix(shared)
