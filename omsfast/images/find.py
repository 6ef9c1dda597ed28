"""Find the image files that paths, folders and patterns name."""

import contextlib
import glob
import itertools
import os
import re
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from omsfast.errors import ImageError, InputError
from omsfast.images.signatures import HEAD_BYTES, format_of, is_certain, is_readable

# These are taken at their word, and a fault shows when they are read.
SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".dib", ".gif", ".webp"),
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs", ".ndpi", ".scn", ".bif", ".qptiff", ".lsm"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".ras", ".avif", ".jxl", ".jp2", ".j2k", ".jpx"),
    *(".tga", ".pcx", ".qoi", ".psd", ".sgi", ".dds"),
)
# Most of these start as TIFF does, but all that a TIFF reader finds in them is a preview.
_CAMERA_RAW = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".orf", ".raf"),
    *(".rw2", ".pef", ".srw", ".3fr", ".iiq", ".erf", ".mef", ".mos", ".dcr", ".kdc", ".x3f"),
)
# Pictures that people expect to be indexed, and so should hear about.
_UNSUPPORTED = (
    *(".heic", ".heif", ".hif", ".exr", ".dcm", ".fits", ".jxr", ".xcf", ".psb", ".ico"),
    *(".svg", ".czi", ".nd2", ".lif", ".oib", ".vsi", ".mrxs", ".dm3", ".dm4", ".mrc", ".nii"),
    ".nii.gz",
)
_ARCHIVES = ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz"
_ARCHIVE_SAMPLE = 100  # a tar file has no list of its members, so only the first are looked at
# Not worth opening: the usual companions of pictures, and other files' overviews and thumbnails.
_PASSED_OVER = (
    *(".txt", ".csv", ".tsv", ".json", ".xml", ".yaml", ".md", ".html", ".py", ".npy", ".h5"),
    *(".ovr", ".msk", ".thm"),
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
    sources = list(sources)
    if not all(sources):  # as from a shell variable that was never set
        raise InputError("a source is an empty string; for the current folder, give .")
    seen: set[object] = set()
    for source in sources:
        named = os.path.lexists(source) or not glob.has_magic(source)
        paths = [source] if named else sorted(glob.glob(source, recursive=True))
        if not paths:
            yield ImageError(source, "no file matches this pattern")
        for path in paths:
            yield from _visit(absolute(path), named, seen)


def _visit(top: str, named: bool, seen: set[object]) -> Iterator[File | ImageError]:
    """A file that the user named is tried whatever it looks like."""
    waiting = [iter([top])]  # what is left of each folder on the way down
    links: list[str] = []
    while waiting or links:
        # Links come last, so that a real path wins over a link to it.
        if (path := next(waiting[-1], None) if waiting else links.pop(0)) is None:
            waiting.pop()
            continue
        is_named = named and path == top
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                if (identity := _folder_identity(path, status)) not in seen:
                    seen.update([identity, path])
                    others, linked_folders = _entries(path)
                    waiting.append(others)
                    links += linked_folders
                continue
        except OSError as error:
            is_dangling_link = isinstance(error, FileNotFoundError) and path != top
            if _is_called_a_picture(path) or not is_dangling_link:
                yield ImageError(path, str(error.strerror).lower())
            continue
        if path in seen or os.path.basename(path).startswith("._"):
            continue
        if path == top:  # a folder's own files are too many to remember, so the folder stands in
            folder, name = os.path.split(path)
            if folder in seen and _is_visible(name) and _judged(path, status, False):
                continue
        if found := _judged(path, status, is_named):
            seen.update([path] if path == top else [])
            yield found


def _folder_identity(path: str, status: os.stat_result) -> object:
    """Some drives give everything one inode, and on others two spellings name one folder."""
    real = os.path.realpath(path)
    return (status.st_dev, status.st_ino, real.casefold()) if status.st_ino else (real,)


def _judged(path: str, status: os.stat_result, is_named: bool) -> File | ImageError | None:
    """A file to read, or why a picture cannot be, or None for what is no picture."""
    name = path.lower()
    file = File(path, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)
    if not stat.S_ISREG(status.st_mode):
        is_expected = is_named or _is_called_a_picture(name)
        return ImageError(path, "not a regular file") if is_expected else None
    if name.endswith(SUFFIXES):
        return file
    if name.endswith(_PASSED_OVER):
        return file if is_named else None
    if name.endswith(_ARCHIVES) and _holds_pictures(path):
        return ImageError(path, "it is an archive; unpack it to index its pictures")
    content = None if name.endswith(_CAMERA_RAW) else _format_in(path)
    if is_certain(content) and is_readable(content):
        return file
    if is_certain(content) or _is_called_a_picture(name):
        return ImageError(path, "this format is not supported; convert it to PNG or TIFF")
    return file if is_named else None


def _entries(folder: str) -> tuple[Iterator[str], list[str]]:
    """The paths in a folder, in name order: all but the linked folders, and those."""
    names, linked_folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if not _is_visible(entry.name):
                continue
            if _is_linked_folder(entry):
                linked_folders.append(entry.path)
            elif not entry.name.lower().endswith(_PASSED_OVER) or os.path.isdir(entry):
                names.append(entry.name)
    names.sort()
    # As one string, a million names take a quarter of the memory.
    each_name = re.finditer("[^/]+", "/".join(names))
    prefix = os.path.join(folder, "")
    return (prefix + name[0] for name in each_name), sorted(linked_folders)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _LITTER


def _is_linked_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and os.path.isdir(entry)


def _is_called_a_picture(name: str) -> bool:
    return name.lower().endswith(SUFFIXES + _CAMERA_RAW + _UNSUPPORTED)


def _format_in(path: str) -> str | None:
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return format_of(file.read(HEAD_BYTES))
    return None


def _holds_pictures(archive: str) -> bool:
    import tarfile
    import zipfile

    with contextlib.suppress(OSError, EOFError, tarfile.TarError, zipfile.BadZipFile):
        if archive.lower().endswith(".zip"):
            with zipfile.ZipFile(archive) as zipped:
                return any(map(_is_called_a_picture, zipped.namelist()))
        with tarfile.open(archive) as members:
            sample = itertools.islice(members, _ARCHIVE_SAMPLE)
            return any(_is_called_a_picture(member.name) for member in sample)
    return False
