"""Compiled code on disk. An entry is one file, which is either whole and current, or ignored.

Numba's own cache would miss an edit to a callee in another file, skip a folder that it can only
read, and raise on a damaged file.
"""

import contextlib
import functools
import hashlib
import re
import sys
import tempfile
from pathlib import Path

import llvmlite
import numba
from numba.misc.appdirs import AppDirs

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^ *(?:from|import) (omsfast[\w.]*)", re.MULTILINE)
_VERSIONS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
_CHECKSUM_BYTES = 32
# All of these are read, and the first that can be is written.
_FOLDERS = [
    *([Path(numba.config.CACHE_DIR, "omsfast").absolute()] if numba.config.CACHE_DIR else []),
    _PACKAGE / "__pycache__" / "kernels",
    Path(AppDirs("numba", False).user_cache_dir, "omsfast"),
]


def writable_folder() -> Path | None:
    for folder in _FOLDERS:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


class Entries:
    """The compiled variants of one function, for as long as its module's sources stay the same."""

    def __init__(self, module: str, name: str) -> None:
        self.name = f"{module}.{name}".replace("<locals>.", "")
        # Now, because the files may be upgraded while this process still runs the old code.
        self._stamp = _source_digest(module)

    def load(self, variant: object) -> bytes | None:
        for folder in _FOLDERS:
            with contextlib.suppress(OSError):
                stored = (folder / self._file_name(variant)).read_bytes()
                code = stored[_CHECKSUM_BYTES:]
                if stored[:_CHECKSUM_BYTES] == self._checksum(code):
                    return code
        return None

    def save(self, variant: object, code: bytes) -> None:
        """A full or read-only disk costs the cache, not the result.

        The checksum gives away a file that a kill or a rival process has left half written.
        """
        if folder := writable_folder():
            with contextlib.suppress(OSError):
                (folder / self._file_name(variant)).write_bytes(self._checksum(code) + code)

    def _file_name(self, variant: object) -> str:
        digest = hashlib.sha256(repr((self.name, variant, _VERSIONS)).encode()).hexdigest()
        return f"{self.name.rpartition('.')[2]}-{digest[:24]}.kernel"

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._stamp + code).digest()


@functools.cache
def _source_digest(module: str) -> bytes:
    """A hash of a module of this package, and of all those it imports, however indirectly."""
    digests: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read_module(name)
            waiting += imported
    return hashlib.sha256(b"".join(digests[name] for name in sorted(digests))).digest()


@functools.cache
def _read_module(module: str) -> tuple[bytes, list[str]]:
    """Its hash, and what it imports. A package stands for every module in it."""
    base = _PACKAGE.parent.joinpath(*module.split("."))
    paths = sorted(base.rglob("*.py")) if base.is_dir() else [base.with_suffix(".py")]
    source = b"".join(path.read_bytes() for path in paths)
    return hashlib.sha256(source).digest(), [name.decode() for name in _IMPORT.findall(source)]
