"""The folder of an index: making it, locking it, and deleting what no commit needs."""

import contextlib
import os
import re
import secrets
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from omsfast.errors import StorageError
from omsfast.index.settings import Settings
from omsfast.index.storage.entries import StoredFile
from omsfast.index.storage.manifest import NAME, NETWORK, Manifest, write_manifest
from omsfast.runtime.files import PARTIAL, write_whole

_LOCK = "omsfast.lock"


def create(folder: Path, settings: Settings, **fields: Any) -> None:
    """With any further fields of the manifest."""
    if (folder / NAME).exists():
        raise StorageError(f"{folder} already holds an index")
    # What an interrupted creation leaves behind is no obstacle.
    if folder.exists() and (
        not folder.is_dir()
        or any(not path.name.endswith((_LOCK, NETWORK, PARTIAL)) for path in folder.iterdir())
    ):
        raise StorageError(f"{folder} exists and is not an index; choose a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if (folder / NAME).exists():
            raise StorageError(f"{folder} already holds an index")
        if (network := settings.recipe.network) is not None:
            weights = network.to_bytes()
            write_whole(folder / NETWORK, weights)
            fields["network"] = StoredFile(NETWORK, len(weights), zlib.crc32(weights))
        write_manifest(folder, Manifest(secrets.token_hex(4), settings, **fields))


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops the lock if the process dies."""
    lock = filelock.FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise StorageError(
            f"another process or thread is writing to {folder}; wait for it to finish"
        ) from None
    except OSError as error:
        raise StorageError(
            f"cannot lock {folder} for writing: {error.strerror}. Keep the index on a writable "
            "disk that has locks, such as a local one; a copy of it can be searched anywhere"
        ) from None
    try:
        yield
    finally:
        lock.release()


def new_name(manifest: Manifest) -> str:
    return f"{manifest.name}-{secrets.token_hex(6)}.h5"


def delete_unneeded(folder: Path, manifest: Manifest) -> None:
    """Only files that this index made, as their names show."""
    is_own = re.compile(rf"{manifest.name}-[0-9a-f]{{12}}\.h5|\..*{re.escape(PARTIAL)}")
    for name in {*os.listdir(folder)} - manifest.files:
        if is_own.fullmatch(name):
            with contextlib.suppress(PermissionError):  # Windows, while a reader has it open
                (folder / name).unlink()
