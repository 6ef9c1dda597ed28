"""Write a file so that its name never shows a part of it."""

import contextlib
import errno
import os
import secrets
import sys
import time
from collections.abc import Iterator
from pathlib import Path

PARTIAL = ".omsfast-partial"
# Written near the start of pages, pictures and JSON, so that a later run may replace them.
MARK = "made by omsfast"
_READER_SECONDS = 5
# How drives answer a kind of synchronisation that they do not offer.
_NOT_OFFERED = {errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.ENOTTY, errno.EBADF, errno.EACCES}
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
        _rename(partial, path)
        _sync_folder(path.parent)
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


def _rename(partial: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has the file open, as a rule briefly."""
    deadline = time.monotonic() + (_READER_SECONDS if sys.platform == "win32" else 0)
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            return os.replace(partial, path)
        time.sleep(0.01)
    return os.replace(partial, path)


def _sync_folder(folder: Path) -> None:
    """Make a new name last. Windows and some network drives offer no way to."""
    if hasattr(os, "O_DIRECTORY"):
        with _if_offered():
            _sync(folder, os.O_DIRECTORY)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # there, fsync leaves the data in the drive's own cache
            import fcntl

            with _if_offered():
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _if_offered() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_OFFERED:
            raise
