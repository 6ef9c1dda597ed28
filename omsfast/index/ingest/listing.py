"""The image files under a run's sources, listed once.

Their paths wait in a temporary file, so a file takes 48 bytes of memory, whatever it is called.
"""

import array
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import xxhash

from omsfast.errors import ImageError
from omsfast.images.find import File, find_images
from omsfast.index.storage.manifest import is_index
from omsfast.index.storage.paths import Resolver
from omsfast.index.storage.rows import to_bytes, to_text
from omsfast.runtime.memory import Array

# Shows the progress of a stage. It is given its files, its name, and their count if that is known.
Track = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

UNLISTED = -1

_KEY = np.dtype("S16")
_HELD_BYTES = 1 << 20  # a shorter list never reaches the disk
_TIME_BYTES = 8


def untracked(items: Iterable[Any], _stage: str, _count: int | None) -> Iterable[Any]:
    return items


class Listed(NamedTuple):
    path: str
    size: int
    time: int
    stamp: int

    @classmethod
    def of(cls, file: File) -> Self:
        return cls(file.path, file.size, file.time, stamp_of(file))


def stamp_of(file: File) -> int:
    """While this is as it was, so is the file's content. It is never 0."""
    return xxhash.xxh3_64_intdigest(b"%d %d %d %d" % file[1:]) >> 1 or 1


def keys_of(resolved_paths: Iterable[bytes]) -> Array:
    """A hash of each path, long enough to stand for it."""
    return np.frombuffer(b"".join(map(xxhash.xxh3_128_digest, resolved_paths)), _KEY)


class Listing:
    """Files by their position, from 0. Use it in a `with` block.

    Attributes:
        skipped: What could not be listed.
        sizes, stamps: Of each file.
    """

    def __init__(self, sources: Sequence[str], track: Track = untracked) -> None:
        self.sources = sources
        self.skipped = [error for source in sources for error in _refuse_index(source)]
        self._spool = tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
        try:
            self._list(track(find_images(sources), "Listing", None))
        except BaseException:
            self._spool.close()
            raise
        self._order = np.argsort(self._keys, kind="stable")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, position: int) -> Listed:
        start = self._offsets[position]
        self._spool.seek(start)
        record = self._spool.read(self._offsets[position + 1] - start)
        time = int.from_bytes(record[:_TIME_BYTES], signed=True)
        path = to_text(record[_TIME_BYTES:])
        return Listed(path, self.sizes.item(position), time, self.stamps.item(position))

    def __iter__(self) -> Iterator[Listed]:
        return map(self.__getitem__, range(len(self)))

    def positions_of(self, keys: Array) -> Array:
        """Where each of these files is first listed, or UNLISTED."""
        if len(self) == 0:
            return np.full(len(keys), UNLISTED)
        places = np.searchsorted(self._keys, keys, sorter=self._order).clip(max=len(self) - 1)
        positions = self._order[places]
        return np.where(self._keys[positions] == keys, positions, UNLISTED)

    def repeats(self) -> Iterator[Array]:
        """The positions of the files that were already listed by another path."""
        step = 1 << 14
        for start in range(0, len(self), step):
            positions = self._order[start : start + step + 1]
            keys = self._keys[positions]
            yield positions[1:][keys[1:] == keys[:-1]]

    def _list(self, found: Iterable[File | ImageError]) -> None:
        resolve = Resolver()
        keys = bytearray()
        sizes = array.array("q")
        stamps = array.array("q")
        self._offsets = array.array("q", [0])
        for file in found:
            if isinstance(file, ImageError):
                self.skipped.append(file)
                continue
            path = to_bytes(file.path)
            keys += xxhash.xxh3_128_digest(resolve(path))
            sizes.append(file.size)
            stamps.append(stamp_of(file))
            written = self._spool.write(file.time.to_bytes(_TIME_BYTES, signed=True) + path)
            self._offsets.append(self._offsets[-1] + written)
        self._keys = np.frombuffer(keys, _KEY)
        self.sizes = np.frombuffer(sizes, np.int64)
        self.stamps = np.frombuffer(stamps, np.int64)


def _refuse_index(source: str) -> Iterator[ImageError]:
    if os.path.isdir(source) and is_index(source) and not any(find_images([source])):
        yield ImageError(source, "it is an index, not images; `omsfast merge` joins indexes")
