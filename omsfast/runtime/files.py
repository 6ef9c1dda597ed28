"""Write a file so that its name never shows a part of it."""

import contextlib
import errno
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

PARTIAL = ".omsfast-partial"
# Written near the start of pages, pictures and JSON, so that a later run may replace them.
MARK = "made by omsfast"
_REMEDIES = {
    errno.ENOSPC: "free some space",
    errno.EFBIG: "raise the limit on a file's size",
    errno.EACCES: "check the folder's permissions",
    errno.EPERM: "check the folder's permissions",
    errno.EROFS: "mount the drive for writing",
}


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path to write. It takes the name `path` once it is whole and on disk."""
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL}")
    try:
        yield partial
        _sync(partial, os.O_RDWR)
        partial.replace(path)
        if hasattr(os, "O_DIRECTORY"):
            _sync(path.parent, os.O_DIRECTORY)
    except OSError as error:
        if error.filename is not None and Path(error.filename) != partial:
            raise  # it is about another file, which it names
        remedy = _REMEDIES.get(error.errno or errno.ENOSPC, "check the drive and its quota")
        cause = f"{error.strerror or 'the write was cut short'}; {remedy}, or write elsewhere"
        raise OSError(error.errno, cause, str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
