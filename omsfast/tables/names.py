"""Join rows by name, as people write names: any ending of a path, with or without its suffix."""

import collections
import functools
import logging
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from omsfast.errors import InputError
from omsfast.images.find import absolute
from omsfast.tables.cells import write_csv

_PART = re.compile(r"#\d+(:\d+,\d+,\d+,\d+)?$")


def row_name(path: str, page: int, box: Sequence[int] | None) -> str:
    """The path, and for one row of several also `#page` or `#page:x,y,width,height`."""
    return f"{path}#{page}:{','.join(map(str, box))}" if box else f"{path}#{page}" if page else path


def image_of(name: str) -> str:
    """The file that a row belongs to."""
    return _PART.sub("", name)


def sidecar(path: Path, kind: str = "names") -> Path:
    """Where the names of a .npy file's rows are, or of its "columns"."""
    return path.with_suffix(f".{kind}.csv")


def sidecars(path: Path) -> list[Path]:
    """The files that belong to an output: for .npy those two, and otherwise none."""
    return [sidecar(path), sidecar(path, "columns")] if path.suffix.lower() == ".npy" else []


def write_sidecars(path: Path, rows: Iterable[str], columns: Iterable[str] | None = None) -> None:
    """An earlier matrix's list of columns is deleted, or it would be taken for this one's."""
    for target, names in zip(sidecars(path), (rows, columns), strict=False):
        target.unlink(True) if names is None else write_csv(target, ([name] for name in names))


def report_unmatched(path: Path, unmatched: Sequence[str]) -> None:
    """A table may name other files too, but a misspelt name should not pass unnoticed."""
    if unmatched:
        rows = f"{len(unmatched):,} row{'s' * (len(unmatched) > 1)}"
        logging.getLogger(__name__).warning(f"{rows} of {path} matched nothing: {unmatched[:3]}")


class Directory:
    """Finds the one of many names that another spelling stands for."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._plain = [*map(_plain, names)]
        self._exact = {name: at for each in (self._plain, names) for at, name in enumerate(each)}
        self._suffixes = tuple(
            {name[name.rfind(".") :].lower() for name in names if "." in name[-6:]}
        )
        self._by_ending: dict[int, dict[str, list[int]]] = {}
        self.matches = functools.cache(self._matches)  # a table's cells repeat

    def has_suffix(self, name: str) -> bool:
        """Whether it looks like a file of the kind that these names are."""
        return name.lower().endswith(self._suffixes)

    def find(self, name: str) -> int | None:
        """Its position, or None. A name that could stand for two is an error."""
        found = self.matches(name)
        if len(found) > 1:
            first, second = (self.names[position] for position in found[:2])
            raise InputError(f"{name} could be {first} or {second}; give more of its path")
        return found[0] if found else None

    def _matches(self, name: str) -> list[int]:
        """Where the text alone does not settle it, a file of that name on the disk may."""
        found = self._written(name)
        if len(found) != 1 and (found or "/" in name) and os.path.isfile(name):
            return self._written(absolute(name)) or found
        return found

    def _written(self, name: str) -> list[int]:
        """One of the two names may be an ending of the other."""
        if name in self._exact or (name := _plain(name)) in self._exact:
            return [self._exact[name]]
        longer = self._endings(name.count("/") + 1).get(name)
        return longer or [self._exact[end] for end in _endings_of(name) if end in self._exact][:1]

    def _endings(self, parts: int) -> dict[str, list[int]]:
        if parts not in self._by_ending:
            table = self._by_ending[parts] = collections.defaultdict(list)
            for position, name in enumerate(self._plain):
                ending = "/".join(name.split("/")[-parts:])
                for spelling in {ending, _stem(ending)}:
                    table[spelling].append(position)
        return self._by_ending[parts]


def _plain(name: str) -> str:
    """Bytes that are not UTF-8 are spelt as in the tables that omsfast writes."""
    name = unicodedata.normalize("NFC", name).encode(errors="backslashreplace").decode()
    return posixpath.normpath(name.replace("\\", "/"))


def _stem(name: str) -> str:
    return name if _PART.search(name) else posixpath.splitext(name)[0]


def _endings_of(name: str) -> Iterator[str]:
    parts = name.split("/")
    for start in range(len(parts)):
        ending = "/".join(parts[start:])
        yield from (ending, _stem(ending))
