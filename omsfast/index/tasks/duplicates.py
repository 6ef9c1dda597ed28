"""Group an index's rows that are copies of each other, by reading their pixels again."""

import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

import cachetools
import numpy as np
import xxhash

from omsfast.copies.fingerprint import Fingerprint, fingerprint
from omsfast.copies.grouping import Candidate, leaders
from omsfast.copies.planes import Planes
from omsfast.copies.proof import Verdict, compare
from omsfast.errors import ImageError, InputError
from omsfast.images.pages import Decoding, Page
from omsfast.images.picture import Box, Picture
from omsfast.images.reading import any_indexable, open_pages, read_page, read_part
from omsfast.images.shrinking import shrunk
from omsfast.index.storage.rows import NOT_A_FILE, Item, items_of
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.sorting import SortedOnDisk
from omsfast.runtime.thread_pool import ThreadPool

_MAX_SIDE = 2048  # at which small print on a scanned page can still be read
_CACHE_BYTES = 1 << 27
_NAMED_FILES = 100
_LOSSLESS = ".png", ".tif", ".tiff", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".ras"


@dataclass(frozen=True)
class Copy(Item):
    """A row, with its size in pixels and its file's `size` in bytes."""

    width: int
    height: int
    size: int


@dataclass
class Duplicates:
    """
    Attributes:
        groups: Each has its best copy first, and no file twice.
        unchecked: How many rows have no pixels to read. They are in no group.
        skipped: The first 100 of their files, each with the cause.
    """

    groups: "list[list[Copy]] | SortedOnDisk[list[Copy]]" = field(default_factory=list)
    unchecked: int = 0
    skipped: list[ImageError] = field(default_factory=list)


class _Row(NamedTuple):
    copy: Copy
    rank: tuple[float, ...]
    digest: int  # of the pixels
    fingerprint: Fingerprint


def find_duplicates(
    snapshot: Snapshot,
    within: float,
    n_jobs: int | None,
    progress: Callable[[int], object] = lambda _: None,
) -> Duplicates:
    """The groups stay on disk. `progress` counts each row when read, and again when settled."""
    if not (isinstance(within, Real) and within >= 0):
        raise InputError(f"within must be at least 0, not {within!r}")
    threads, found = thread_count(n_jobs), Duplicates()
    reader = _Reader(tiled=snapshot.manifest.settings.recipe.tile is not None)

    def readable_rows() -> Iterator[_Row]:
        with ThreadPool(threads) as pool:
            for batch in pool.stream(reader.rows, _files(snapshot, found)):
                progress(len(batch))
                for row in batch:
                    if isinstance(row, _Row):
                        yield row
                        continue
                    found.unchecked += 1
                    is_new = not found.skipped or found.skipped[-1].name != row.name
                    if is_new and len(found.skipped) < _NAMED_FILES:
                        found.skipped.append(row)

    def groups(rows: Iterable[_Row]) -> Iterator[list[Copy]]:
        for leader in leaders(_distinct(rows), reader.judge, within, threads):
            progress(sum(len(each.source) for each in [leader, *leader.copies]))
            if len(group := _group_of(leader)) > 1:
                yield group

    rows = SortedOnDisk(readable_rows(), lambda row: (row.fingerprint.brightness, row.digest))
    found.groups = SortedOnDisk(groups(rows), lambda group: (min(copy.id for copy in group), 0))
    return found


def _files(snapshot: Snapshot, found: Duplicates) -> Iterator[list[Item]]:
    """The rows of each file. Those that were added under a name have none."""
    for rows in snapshot.scan(features=False):
        items = items_of(rows[rows.size != NOT_A_FILE])
        found.unchecked += len(rows) - len(items)
        for _, own in itertools.groupby(items, lambda item: item.path):
            yield list(own)


def _distinct(rows: Iterable[_Row]) -> Iterator[Candidate]:
    """Rows with the very same pixels need no proof, so a million blank tiles cost little."""
    for _, same in itertools.groupby(rows, lambda row: row.digest):
        by_file: dict[str, _Row] = {}
        for row in same:
            by_file.setdefault(row.copy.path, row)
        twins = sorted(by_file.values(), key=lambda row: row.rank)
        yield Candidate(twins, twins[0].copy.path, twins[0].rank, twins[0].fingerprint)


def _group_of(leader: Candidate) -> list[Copy]:
    """One row for each file, however many names it has."""
    best, *twins = leader.source
    others = twins + [row for copy in leader.copies for row in copy.source]
    files: dict[object, Copy] = {}
    for row in [best, *sorted(others, key=lambda row: row.rank)] if others else []:
        try:
            status = os.stat(row.copy.path)
        except OSError:
            if row is best:
                return []
            continue
        # Some drives give every file the inode 0.
        inode = status.st_ino or os.path.realpath(row.copy.path)
        files.setdefault((status.st_dev, inode), row.copy)
    return list(files.values())


class _Reader:
    """Reads rows' pixels, and keeps the last few pages."""

    def __init__(self, tiled: bool) -> None:
        self._tiled = tiled
        self._side = None if tiled else _MAX_SIDE  # at which pages are read
        # Two pages always fit, or each pair of their tiles would decode both again.
        cache = cachetools.LRUCache[object, Picture](
            _CACHE_BYTES, lambda page: min(page.samples.nbytes, _CACHE_BYTES // 2)
        )
        self._page = cachetools.cached(cache, lock=threading.Lock())(read_page)

    def rows(self, files: list[list[Item]]) -> list[_Row | ImageError]:
        """For each item, its row or what stands in the way."""
        rows: list[_Row | ImageError] = []
        for items in files:
            total = len(rows) + len(items)
            try:
                with open_pages(items[0].path, Decoding(any_indexable)) as pages:
                    for number, own in itertools.groupby(items, lambda item: item.page):
                        rows += self._rows_of_page(pages.at(number), list(own))
            except (InputError, OSError) as error:
                rows += [ImageError(items[0].path, str(error))] * (total - len(rows))
        return rows

    def judge(self, better: list[_Row], worse: list[_Row], zooms: list[float]) -> Verdict:
        try:
            first, second = (
                _planes(self._part(self._page(copy.path, copy.page, None, self._side), copy), copy)
                for copy in (better[0].copy, worse[0].copy)
            )
        except InputError:  # the file has gone since it was first read
            return Verdict.DIFFERENT
        return compare(first, second, zooms)

    def _rows_of_page(self, page: Page, items: list[Item]) -> list[_Row]:
        path = items[0].path
        whole = read_part(page, None, self._side)
        size, is_link = os.path.getsize(path), os.path.islink(path)
        prints: dict[int, Fingerprint] = {}
        rows = []
        for item in items:
            picture = self._part(whole, item)
            height, width = Box(*item.box or ()).shape if self._tiled else page.shape
            copy = Copy(**vars(item), width=width, height=height, size=size)
            if (digest := _digest(picture)) not in prints:
                prints[digest] = fingerprint(_planes(picture, copy), any_angle=not self._tiled)
            quality = width * height, picture.samples.itemsize, _is_lossless(path), size
            rank = *(-measure for measure in quality), is_link, item.id
            rows.append(_Row(copy, rank, digest, prints[digest]))
        return rows

    def _part(self, page: Picture, item: Item) -> Picture:
        """A tile; or else all of the page, even if it has grown since it was indexed."""
        if not self._tiled:
            return page
        box = Box(*item.box or ())
        box.require_within(*page.shape)
        return shrunk(page.crop(box), _MAX_SIDE, colour=True)


def _planes(picture: Picture, copy: Copy) -> Planes:
    shrinkage = max(copy.width, copy.height) / max(picture.shape)
    return Planes.of(picture, shrinkage, lossy=not _is_lossless(copy.path))


def _is_lossless(path: str) -> bool:
    return path.lower().endswith(_LOSSLESS)


def _digest(picture: Picture) -> int:
    digest = xxhash.xxh3_64(
        f"{picture.samples.shape} {picture.samples.dtype} {picture.white}".encode()
    )
    for plane in picture.samples, picture.inside, picture.alpha:
        if plane is not None:
            digest.update(np.ascontiguousarray(plane).data)
    return int.from_bytes(digest.digest(), signed=True)
