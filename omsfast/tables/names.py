"""Join rows by name, as people write names: any ending of a path, with or without its suffix."""

import collections
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from omsfast.errors import InputError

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


class Directory:
    """Finds the one of many names that another spelling stands for."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._plain = [_plain(name) for name in names]
        self._exact = {name: position for position, name in enumerate(self._plain)}
        self._by_ending: dict[int, dict[str, list[int]]] = {}

    def find(self, name: str) -> int | None:
        """Its position, or None. One of the two names may be an ending of the other."""
        wanted = _plain(name)
        if wanted in self._exact:
            return self._exact[wanted]
        found = self._endings(wanted.count("/") + 1).get(wanted, [])
        if len(found) > 1:
            first, second = (self.names[position] for position in found[:2])
            raise InputError(f"{name} could be {first} or {second}; give more of its path")
        shorter = (self._exact.get(ending) for ending in _endings_of(wanted))
        return found[0] if found else next((at for at in shorter if at is not None), None)

    def _endings(self, parts: int) -> dict[str, list[int]]:
        if parts not in self._by_ending:
            table = self._by_ending[parts] = collections.defaultdict(list)
            for position, name in enumerate(self._plain):
                ending = "/".join(name.split("/")[-parts:])
                for spelling in {ending, _stem(ending)}:
                    table[spelling].append(position)
        return self._by_ending[parts]


def _plain(name: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def _stem(name: str) -> str:
    return name if _PART.search(name) else posixpath.splitext(name)[0]


def _endings_of(name: str) -> Iterator[str]:
    parts = name.split("/")
    for start in range(len(parts)):
        ending = "/".join(parts[start:])
        yield from (ending, _stem(ending))
