"""Which of a TIFF file's images are its pages.

A file is a chain of directories, each with one image and perhaps subdirectories. Pages keep the
chain's order. tifffile's series say which images are only levels, labels or thumbnails, and which
directories stand for a whole stack.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import tifffile

from omsfast.errors import InputError
from omsfast.images.formats.tiff.pyramids import pyramids
from omsfast.images.formats.tiff.segments import CUT_SHORT
from omsfast.images.formats.tiff.tags import Directory, is_mask, ome_names
from omsfast.images.pages import MOST_PAGES

_SHORT_CHAIN = 16
_MOST_IN_SERIES = 2000  # tifffile's time to group directories grows with their square
_ASIDE = re.compile(r"(label|macro|thumbnail|overview|map)( image)?", re.IGNORECASE)


class Stored(NamedTuple):
    image: Directory
    mask: Directory | None = None


class _Entry(NamedTuple):
    directory: Directory | None  # None if it cannot be parsed
    plane: int = 0  # of a stack that has only this directory


class Contents:
    def __init__(self, tiff: Any, most_headers: int) -> None:
        self._tiff = tiff
        self._entries: list[_Entry] = []
        self._coarser: dict[int, list[Directory]] = {}  # by the offset of the full image
        self._masks: dict[int, Directory] = {}  # by the offset of the image
        self.count = _chain_length(tiff)
        self.lost = CUT_SHORT if _is_broken(tiff) else None
        if _is_plain(tiff, self.count):
            return  # its directories are parsed one by one, as pages are asked for
        if self.count > most_headers:
            raise InputError(f"its {self.count:,} pages are over the limit of {most_headers:,}")
        self._survey()
        self.count = len(self._entries)

    def levels_of(self, number: int) -> list[Stored]:
        """The page in full, and then its pyramid."""
        if not self._entries:
            directory = self._tiff.pages[number]
            if number and _role(directory.keyframe) != _role(self._tiff.pages.first):
                raise InputError("it is a thumbnail or a mask")
            return [Stored(directory)]
        directory, plane = self._entries[number]
        if directory is None:
            raise InputError("damaged: its header cannot be read")
        if plane:
            return [Stored(_later_plane(directory, plane))]
        images = directory, *self._coarser.get(directory.offset, [])
        full, *coarser = (Stored(image, self._masks.get(image.offset)) for image in images)
        return [full, *(level for level in coarser if full.mask is None or level.mask is not None)]

    def _survey(self) -> None:
        families = [_family(self._tiff, index) for index in range(self.count)]
        directories = [directory for family in families for directory in family]
        series = _series(self._tiff) if len(directories) <= _MOST_IN_SERIES else []
        self._pair_masks(directories)
        self._coarser = pyramids(series, directories)
        levels = {level.offset for pyramid in self._coarser.values() for level in pyramid}
        passed_over = levels | _asides(self._tiff, series, directories)
        candidates = [
            directory
            for family in families
            for directory in _largest(family)
            if directory is None or directory.offset not in passed_over
        ]
        # Some writers mark every image as reduced.
        pages = [each for each in candidates if each is None or not each.keyframe.is_reduced]
        stacks = {each.keyframe.offset: each for each in series if each.is_truncated}
        for directory in pages or candidates:
            planes = 1 if directory is None else self._planes(directory, stacks)
            self._entries += [_Entry(directory, plane) for plane in range(planes)]
        if not self._entries:
            raise InputError("it holds a mask, and no picture")

    def _pair_masks(self, directories: list[Directory]) -> None:
        """A mask belongs to the last image of its size."""
        latest: dict[tuple[int, int], Directory] = {}
        for directory in directories:
            size = directory.keyframe.imagelength, directory.keyframe.imagewidth
            if not is_mask(directory.keyframe):
                latest[size] = directory
            elif size in latest:
                self._masks[latest[size].offset] = directory

    def _planes(self, directory: Directory, stacks: dict[int, Any]) -> int:
        """How many planes follow one another from the directory's first."""
        header = directory.keyframe
        if header.is_imagej and self.count == 1:
            # tifffile would take a stack that is cut short for one plane.
            images = re.search(r"^images=(\d+)", header.description, re.MULTILINE)
            declared = int(images[1]) if images else 1
        elif directory.offset in stacks:
            declared = stacks[directory.offset].size // header.size
        else:
            return 1
        if declared <= 1 or not header.is_final:
            return 1
        room = (self._tiff.filehandle.size - header.dataoffsets[0]) / header.nbytes
        # A plane that was saved from a stack often keeps the stack's description.
        if 1.5 < room < declared:
            self.lost = CUT_SHORT
        return max(1, min(declared, int(room), MOST_PAGES))


def _chain_length(tiff: Any) -> int:
    if not tiff.pages:
        raise InputError(CUT_SHORT)
    try:
        tiff.pages[MOST_PAGES]
    except IndexError:
        return len(tiff.pages)
    raise InputError(f"damaged or unsupported: it has over {MOST_PAGES:,} pages")


def _is_broken(tiff: Any) -> bool:
    """Whether the chain points to a directory that is not there. tifffile would only log it."""
    if tiff.is_scanimage:  # its frames were placed without the chain
        return False
    handle = tiff.filehandle
    if tiff.pages.next_page_offset > handle.size:
        return True
    handle.seek(tiff.pages.next_page_offset)
    following = int.from_bytes(
        handle.read(tiff.tiff.offsetsize), "little" if tiff.byteorder == "<" else "big"
    )
    # ScanImage always points to where its next frame would go.
    return following != 0 and not (following == handle.size and tiff.pages.first.is_scanimage)


def _is_plain(tiff: Any, count: int) -> bool:
    """Whether each directory is simply one page: a lone image, or a long stack of like ones."""
    first = tiff.pages.first
    if count == 1:
        has_room_for_planes = tiff.filehandle.size > 1.5 * first.nbytes
        return not (first.subifds or is_mask(first) or (has_room_for_planes and _may_stack(first)))
    with contextlib.suppress(tifffile.TiffFileError):
        is_alike = count > _SHORT_CHAIN and tiff.is_uniform and "truncated" not in first.description
        return is_alike and _role(tiff.pages[1].keyframe) == _role(first)
    return False


def _may_stack(header: Directory) -> bool:
    return header.is_imagej or header.is_stk or header.is_shaped


def _role(header: Directory) -> tuple[bool, bool]:
    return header.is_reduced, is_mask(header)


def _family(tiff: Any, index: int) -> list[Directory]:
    """A directory and its subdirectories, as far as they can be parsed."""
    family = []
    with contextlib.suppress(Exception):
        family.append(tiff.pages[index])
        family.extend((family[0].subifds and family[0].pages) or [])
    return family


def _largest(family: list[Directory]) -> Iterator[Directory | None]:
    """The others are thumbnails or levels, whether they say so or not."""
    if not family:
        yield None
    images = [each for each in family if not is_mask(each.keyframe)]
    most = max(map(_area, images), default=0)
    yield from (each for each in images if _area(each) == most)


def _area(directory: Directory) -> int:
    return directory.keyframe.imagelength * directory.keyframe.imagewidth


def _series(tiff: Any) -> list[Any]:
    with contextlib.suppress(Exception):  # faulty metadata must not cost the pixels
        return list(tiff.series)
    return []


def _asides(tiff: Any, series: list[Any], directories: list[Directory]) -> set[int]:
    """The offsets of a slide's label, its photograph and its thumbnail."""
    by_index = ome_names(tiff.pages.first)
    names = [(by_index.get(each.index, ""), each) for each in directories]
    names += [(each.name, each.keyframe) for each in series]
    most = max(map(_area, directories))
    return {each.offset for name, each in names if _ASIDE.fullmatch(name) and _area(each) < most}


def _later_plane(header: Directory, plane: int) -> Directory:
    return tifffile.TiffFrame(
        header.parent,
        header.index,
        keyframe=header,
        dataoffsets=(header.dataoffsets[0] + plane * header.nbytes,),
        databytecounts=(header.nbytes,),
    )
