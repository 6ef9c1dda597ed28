"""A picture of odd images, tinted where their tiles are odd."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from omsfast.errors import InputError, TooLargeError
from omsfast.features.recipe import Recipe
from omsfast.images.pages import Decoding
from omsfast.images.reading import any_indexable, open_pages
from omsfast.index.tasks.outliers import Outlier
from omsfast.report.sheet import write_sheet
from omsfast.report.thumbnails import Thumbnails
from omsfast.runtime.memory import Array

_SIDE = 320
_COLUMNS = 4
_TINT, _OUTLINE = (255, 40, 0), (255, 230, 0)
_MOST_TINT = 0.55


def write_outliers(
    path: Path, outliers: Sequence[Outlier], names: Sequence[str], recipe: Recipe
) -> None:
    thumbnails = Thumbnails(recipe, _SIDE)
    panels = [
        (_panel(each, thumbnails), f"{each.score:.2f}{', unusual' * each.unusual}: {name}")
        for each, name in zip(outliers, names, strict=True)
    ]
    write_sheet(path, [panels[at : at + _COLUMNS] for at in range(0, len(panels), _COLUMNS)])


def _panel(outlier: Outlier, thumbnails: Thumbnails) -> Array:
    """Plain grey if there are no pixels to show."""
    try:
        jpeg = thumbnails.of_file(outlier.path, outlier.page, None)
        with open_pages(outlier.path, Decoding(any_indexable)) as pages:
            width = pages.at(outlier.page).shape[1]
    except InputError, TooLargeError:
        return np.full((_SIDE // 4, _SIDE // 4), 200, np.uint8)
    image = Image.open(io.BytesIO(jpeg)).convert("RGB")
    if outlier.tiles and outlier.box:
        zoom = image.width / width
        image.paste(_TINT, mask=_heat(outlier, image.size, zoom))
        x, y, across, down = outlier.box.scaled(zoom, zoom)
        if outlier.unusual:
            ImageDraw.Draw(image).rectangle((x, y, x + across, y + down), outline=_OUTLINE, width=2)
    return np.asarray(image)


def _heat(outlier: Outlier, size: tuple[int, int], zoom: float) -> Image.Image:
    """The mean score of each pixel's tiles: clear up to halfway to the threshold, full past it."""
    sums, counts = np.zeros((2, *size[::-1]))
    for tile in outlier.tiles:
        area = tile.box.scaled(zoom, zoom).slices
        sums[area] += tile.score
        counts[area] += 1
    ramp = (1 + outlier.threshold) / 2, max(outlier.threshold, outlier.score)
    heat = np.interp(sums / np.maximum(counts, 1), ramp, (0, 255 * _MOST_TINT))
    return Image.fromarray(heat.astype(np.uint8))
