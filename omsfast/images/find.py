"""Find the image files that paths, folders and patterns name."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from omsfast.errors import ImageError

SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".dib"),
    *(".gif", ".webp", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm"),
)
# Pictures that people expect to be indexed, and so should hear about.
_UNSUPPORTED = (
    *(".heic", ".heif", ".avif", ".jxl", ".jp2", ".psd", ".exr", ".tga", ".dcm"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"),
)
_LITTER = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found"}


class File(NamedTuple):
    path: str  # absolute
    size: int
    time: int  # of the last change to its content, in nanoseconds
    inode: int  # 0 on drives that have none
    change_time: int  # also moves with a rename, and cannot be set back


def absolute(path: str | os.PathLike[str]) -> str:
    """One spelling for each path: links are resolved, except a link that is the file itself."""
    folder, name = os.path.split(path)
    if os.path.isdir(path):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)


def find_images(sources: Iterable[str]) -> Iterator[File | ImageError]:
    """Each file once, folders in name order. What cannot be reached is named, not raised."""
    seen: set[str | tuple[int, int]] = set()
    for source in sources:
        named = os.path.lexists(source) or not glob.has_magic(source)
        paths = [source] if named else sorted(glob.glob(source, recursive=True))
        if not paths:
            yield ImageError(source, "no file matches this pattern")
        for path in paths:
            yield from _visit(absolute(path), named, seen)


def _visit(top: str, named: bool, seen: set[str | tuple[int, int]]) -> Iterator[File | ImageError]:
    """A file that the user named is tried whatever its suffix."""
    waiting = [top]
    links: list[str] = []
    while waiting or links:
        path = waiting.pop() if waiting else links.pop(0)  # so a real path wins over a link to it
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                if (status.st_dev, status.st_ino) not in seen:
                    seen.add((status.st_dev, status.st_ino))
                    entries = _entries(path)
                    links += [entry.path for entry in entries if _is_linked_folder(entry)]
                    waiting += [e.path for e in reversed(entries) if not _is_linked_folder(e)]
                continue
        except OSError as error:
            yield ImageError(path, str(error.strerror).lower())
            continue
        wanted = (named and path == top) or _is_picture(path)
        if path in seen or not wanted or os.path.basename(path).startswith("._"):
            continue
        seen.add(path)
        if path.lower().endswith(_UNSUPPORTED):
            yield ImageError(path, "this format is not supported; convert it to PNG or TIFF")
        elif stat.S_ISREG(status.st_mode):
            yield File(path, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)
        else:
            yield ImageError(path, "not a regular file")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = [e for e in entries if not e.name.startswith(".") and e.name not in _LITTER]
    wanted = [entry for entry in visible if _is_picture(entry.name) or os.path.isdir(entry)]
    return sorted(wanted, key=lambda entry: entry.name)


def _is_linked_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and entry.is_dir()


def _is_picture(name: str) -> bool:
    return name.lower().endswith(SUFFIXES + _UNSUPPORTED)
