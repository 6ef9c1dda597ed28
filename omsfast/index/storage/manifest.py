"""The manifest: everything about one commit, as checksummed JSON."""

import functools
import json
import re
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from omsfast.errors import StorageError
from omsfast.features.surface.network import Network
from omsfast.index.settings import Settings
from omsfast.index.storage.entries import FileEntry, LookupEntry, StoredFile, packed
from omsfast.runtime.files import write_whole

FORMAT = 2
NAME = "manifest.json"
NETWORK = "omsfast-network.npz"  # the weights that make the index's surface rings


@dataclass(frozen=True)
class Manifest:
    name: str  # random, and the start of the name of every file that this index makes
    settings: Settings
    commit: int = 0
    next_id: int = 0
    segments: tuple[FileEntry, ...] = ()  # in order of id
    # Likewise: search trees, or sketches of photos. They cover every row up to the last one's.
    layouts: tuple[FileEntry, ...] = ()
    lookups: tuple[LookupEntry, ...] = ()
    normaliser: dict[str, Any] | None = None  # None while it is provisional
    model: FileEntry | None = None
    network: StoredFile | None = None
    origin: str | None = None  # the index and commit that it was converted from
    format: int = FORMAT  # as it was read; every commit writes the present one

    @functools.cached_property
    def count(self) -> int:
        return sum(entry.count for entry in self.segments)

    @property
    def entries(self) -> tuple[StoredFile, ...]:
        single = filter(None, (self.model, self.network))
        return *self.segments, *self.layouts, *self.lookups, *single

    @functools.cached_property
    def files(self) -> set[str]:
        return {entry.file for entry in self.entries}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    content = {each.name: getattr(manifest, each.name) for each in fields(manifest)}
    content |= {"format": FORMAT, "settings": manifest.settings.as_dict()}
    text = _canonical(content)
    write_whole(folder / NAME, b'%s, "crc32": %d}' % (text[:-1], zlib.crc32(text)))


def is_index(folder: str | Path) -> bool:
    try:
        read_manifest(Path(folder))
    except StorageError, OSError:
        return False
    return True


def read_manifest(folder: Path) -> Manifest:
    try:
        return _parsed(folder, (folder / NAME).read_bytes())
    except FileNotFoundError, NotADirectoryError:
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
        checksum = content.pop("crc32")
        # Format 2 is written in its canonical form, which then need not be made again.
        written = data.rpartition(b', "crc32"')[0] + b"}"
        if checksum != zlib.crc32(written) and checksum != zlib.crc32(_canonical(content)):
            raise ValueError("its checksum does not match")
    except (ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{folder / NAME} is damaged, or not omsfast's: {error}") from None
    if content.get("network"):
        content["network"] = StoredFile(NETWORK, *map(content["network"].get, ("size", "crc32")))
        content["settings"]["network"] = _read_network(folder, content["network"])
    content["settings"] = Settings.from_dict(content["settings"])
    for kind in "segments", "layouts":
        content[kind] = tuple(map(_entry, content[kind]))
    content["lookups"] = tuple(map(_lookup_entry, content.get("lookups", ())))
    if content.get("model"):
        content["model"] = _entry(content["model"])
    manifest = Manifest(**content)
    if re.search(r"[/\\:]", "".join(manifest.files)):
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


@functools.lru_cache(8)  # it outlasts every commit
def _read_network(folder: Path, entry: StoredFile) -> Network:
    path = folder / entry.file
    if not path.exists() or zlib.crc32(data := path.read_bytes()) != entry.crc32:
        raise StorageError(
            f"{path} is missing or damaged; copy it from an index of the same release of omsfast"
        )
    return Network.from_bytes(data)


def _entry(stored: dict[str, Any]) -> FileEntry:
    if isinstance(runs := stored["removed"], list):  # format 1 gave runs of ids, as [first, stop)
        ids = np.concatenate([np.arange(*run) for run in [(0, 0), *runs]])
        stored |= {"removed": packed(ids), "removed_count": len(ids)}
    stored["footer"] = tuple(stored.get("footer", ()))
    return FileEntry(**stored)


def _lookup_entry(stored: dict[str, Any]) -> LookupEntry:
    stored |= {name: tuple(stored[name]) for name in ("footer", "segments")}
    return LookupEntry(**stored)


def _canonical(content: dict[str, Any]) -> bytes:
    return json.dumps(content, sort_keys=True, default=vars).encode()
