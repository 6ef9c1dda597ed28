"""Tell a file that was deleted from one that is only out of reach."""

import contextlib
import functools
import os
from collections.abc import Sequence

from omsfast.images.find import SUFFIXES
from omsfast.index.storage.paths import Selection, split
from omsfast.index.storage.rows import to_text


class SourceFolders:
    """The folders that a run's sources name, or in which its patterns start."""

    def __init__(self, sources: Sequence[str]) -> None:
        folders = {_fixed_part(source) for source in sources if not os.path.isfile(source)}
        self.selection = Selection(folders)
        self._is_alive = functools.cache(self._look_at)
        self._names_in = functools.lru_cache(16)(_names_in)

    def hold(self, path: bytes) -> bool:
        return self.selection.holds_folder(split(path)[0])

    def is_respelt(self, path: bytes) -> bool:
        """Whether a path exists only because the drive ignores case, as on macOS and Windows."""
        while self.hold(path):
            folder, name = split(path)
            with contextlib.suppress(OSError):
                if name not in self._names_in(folder):
                    return True
            path = folder[:-1]
        return False

    def is_deleted(self, path: bytes) -> bool:
        """For an absent file under the sources.

        An unmounted drive looks like a missing source, or a folder with nothing in it. So a file
        counts as deleted only if the nearest folder above it that exists is within a source, and
        still holds a picture or another folder.
        """
        return self._is_alive(split(path)[0])

    def _look_at(self, folder: bytes) -> bool:
        try:
            with os.scandir(to_text(folder)) as entries:
                return any(e.is_dir() or e.name.lower().endswith(SUFFIXES) for e in entries)
        except FileNotFoundError, NotADirectoryError:
            itself = folder[:-1]
            return self.hold(itself) and not os.path.islink(itself) and self.is_deleted(itself)
        except OSError:
            return False


def is_absent(path: bytes) -> bool:
    """Known not to exist, rather than out of reach."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _names_in(folder: bytes) -> set[bytes]:
    return set(os.listdir(folder))


def _fixed_part(source: str) -> str:
    while not os.path.lexists(source) and any(sign in source for sign in "*?["):
        source = os.path.dirname(source)
    return source or os.curdir
