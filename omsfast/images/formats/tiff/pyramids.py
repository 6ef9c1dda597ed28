"""Which images in a TIFF file are coarser copies of which."""

import collections
from collections.abc import Iterator
from typing import Any

from omsfast.images.formats.tiff.tags import Directory, is_mask


def pyramids(series: list[Any], directories: list[Directory]) -> dict[int, list[Directory]]:
    """Each full image's levels, finest first, by the offset of its directory."""
    levels: dict[int, list[Directory]] = collections.defaultdict(list)
    placed = set()
    for full, level in (*_in_series(series), *_marked(directories)):
        if level.offset not in placed and full.offset not in placed:
            placed.add(level.offset)
            levels[full.offset].append(level)
    return {
        offset: sorted(pyramid, key=lambda level: -level.keyframe.imagewidth)
        for offset, pyramid in levels.items()
    }


def _in_series(series: list[Any]) -> Iterator[tuple[Directory, Directory]]:
    """tifffile knows the slide scanners' dialects."""
    for full in series:
        for level in full.levels[1:]:
            header = level.keyframe
            # In a file of no dialect, it takes any image of half the size for a level.
            is_declared = header.is_reduced or header.is_subifd or level.kind != "generic"
            is_plausible = is_declared or (header.is_tiled and full.keyframe.is_tiled)
            if is_plausible and len(level) == len(full) and not is_mask(header):
                yield from zip(full, level, strict=True)


def _marked(directories: list[Directory]) -> Iterator[tuple[Directory, Directory]]:
    """Tiled images that say they are reduced. tifffile expects even steps of 2, 3 or 4."""
    full = None
    for directory in directories:
        header = directory.keyframe
        if is_mask(header):
            continue
        if not header.is_reduced and not header.is_subifd:
            full = directory
        elif full is not None and header.is_tiled and _is_smaller_copy(header, full.keyframe):
            yield full, directory


def _is_smaller_copy(header: Any, full: Any) -> bool:
    if (header.dtype, header.samplesperpixel) != (full.dtype, full.samplesperpixel):
        return False
    # Either side may have been rounded by a pixel.
    misfit = abs(header.imagewidth * full.imagelength - header.imagelength * full.imagewidth)
    return header.imagewidth < full.imagewidth and misfit <= full.imagelength + full.imagewidth
