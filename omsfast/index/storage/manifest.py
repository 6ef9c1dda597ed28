"""The manifest: everything about one commit, as checksummed JSON."""

import functools
import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from omsfast.errors import StorageError
from omsfast.index.settings import Settings
from omsfast.runtime.files import write_whole
from omsfast.runtime.memory import Array

FORMAT = 2
NAME = "manifest.json"


@dataclass(frozen=True)
class FileEntry:
    """A file of rows, a layout of them, or a model that was trained on them."""

    file: str
    size: int
    crc32: int
    rows: int  # removed ones included
    first_id: int
    stop_id: int
    home: str  # where the index was when the segment's paths were written
    removed: tuple[tuple[int, int], ...] = ()  # runs of ids, [first, stop), that the file holds
    # For a layout, each array's [offset, type, shape].
    arrays: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def count(self) -> int:
        return self.rows - sum(stop - first for first, stop in self.removed)

    @property
    def removed_ids(self) -> Array:
        return np.concatenate([np.arange(*run) for run in ((0, 0), *self.removed)])

    def own(self, ids: Array) -> Array:
        """Those of some sorted ids that lie in this file's range."""
        return ids[slice(*np.searchsorted(ids, [self.first_id, self.stop_id]))]

    def without(self, ids: Array) -> Self:
        """With its own among these sorted, live ids removed too."""
        if len(self.own(ids)) == 0:
            return self
        ids = np.union1d(self.removed_ids, self.own(ids))
        runs = np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1)
        return replace(self, removed=tuple((int(run[0]), int(run[-1]) + 1) for run in runs))


@dataclass(frozen=True)
class Manifest:
    name: str  # random, and the start of the name of every file that this index makes
    settings: Settings
    commit: int = 0
    next_id: int = 0
    segments: tuple[FileEntry, ...] = ()  # in order of id
    layouts: tuple[FileEntry, ...] = ()  # likewise; they cover every row up to the last one's
    normaliser: dict[str, Any] | None = None  # None while it is provisional
    model: FileEntry | None = None
    format: int = FORMAT  # as it was read; every commit writes the present one

    @property
    def count(self) -> int:
        return sum(entry.count for entry in self.segments)

    @property
    def entries(self) -> tuple[FileEntry, ...]:
        return self.segments + self.layouts + ((self.model,) if self.model else ())

    @property
    def files(self) -> set[str]:
        return {entry.file for entry in self.entries}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    content = {**asdict(manifest), "format": FORMAT, "settings": manifest.settings.as_dict()}
    write_whole(folder / NAME, json.dumps({**content, "crc32": _checksum(content)}).encode())


def read_manifest(folder: Path) -> Manifest:
    try:
        return _parsed(folder, (folder / NAME).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        cause = f"it has no {NAME}" if folder.exists() else "it does not exist"
        raise StorageError(f"{folder} is not an index: {cause}") from None


@functools.lru_cache(8)  # every call of an index reads it, and it seldom changes
def _parsed(folder: Path, data: bytes) -> Manifest:
    try:
        content = json.loads(data)
        version = content["format"]
        if version > FORMAT:
            raise StorageError(
                f"{folder} has index format {version}, and this omsfast reads up to {FORMAT}; "
                "upgrade omsfast"
            )
        if content.pop("crc32") != _checksum(content):
            raise ValueError("its checksum does not match")
    except (ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{folder / NAME} is damaged, or not omsfast's: {error}") from None
    content["settings"] = Settings.from_dict(content["settings"])
    for kind in "segments", "layouts":
        content[kind] = tuple(map(_entry, content[kind]))
    if content.get("model"):
        content["model"] = _entry(content["model"])
    manifest = Manifest(**content)
    if any(Path(file).name != file for file in manifest.files):
        raise StorageError(f"{folder / NAME} names a file outside the index")
    return manifest


def summary(folder: Path) -> dict[str, Any]:
    manifest = read_manifest(folder)
    normaliser = {"state": "provisional" if manifest.settings.normalised else "none"}
    if fitted := manifest.normaliser:
        normaliser = {"state": "fixed", "version": fitted["version"], **fitted["fitted_on"]}
    return {
        "path": str(folder),
        "format": manifest.format,
        "count": manifest.count,
        "segments": len(manifest.segments),
        "layouts": len(manifest.layouts),
        "bytes": sum(entry.size for entry in manifest.entries),
        "settings": manifest.settings.as_dict(),
        "normaliser": normaliser,
        **({"trained": {"examples": manifest.model.rows}} if manifest.model else {}),
    }


def _entry(stored: dict[str, Any]) -> FileEntry:
    return replace(FileEntry(**stored), removed=tuple(map(tuple, stored["removed"])))


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())
