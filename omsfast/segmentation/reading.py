"""Read one image as grey from 0 to 255."""

import numpy as np

from omsfast.errors import ImageError, InputError, whole_number
from omsfast.features.recipe import Recipe
from omsfast.images.grey import LEVELS
from omsfast.images.levels import black_and_white, extremes, require_near
from omsfast.images.picture import Picture, size_limit
from omsfast.images.reading import only_page
from omsfast.images.sources import Source, name_of
from omsfast.runtime.memory import require_memory

_WHITE = LEVELS - 1
_BYTES_PER_PIXEL = 30  # at the peak of finding edges
# Pixels may lie this many ranges beyond a given one, and squared gradients still fit in float32.
_FARTHEST = 1e12


def read_grey(image: Source, value_range: tuple[float, float] | None, max_pixels: int) -> Picture:
    """Its samples are float32. Transparent ones continue the light on the others."""
    value_range = Recipe(value_range=value_range).value_range
    check_limit = size_limit(whole_number("max_pixels", max_pixels, 1))

    def admit(height: int, width: int) -> None:
        check_limit(height, width)
        size = height * width * _BYTES_PER_PIXEL
        require_memory(size, f"segmenting {width}x{height} pixels", "shrink or crop the image")

    try:
        return _scaled(only_page(image, admit), value_range)
    except InputError as error:
        raise ImageError(name_of(image, 0), str(error)) from None


def _scaled(picture: Picture, value_range: tuple[float, float] | None) -> Picture:
    if picture.samples.size == 0:
        raise InputError("it has no pixels")
    picture.require_inside()
    black, white = black_and_white(picture, value_range)
    with np.errstate(invalid="ignore"):  # infinities of both signs have no mean
        luma = picture.luma()
    low, high = extremes(Picture(luma, picture.white, picture.inside))
    require_near(low, high, black, white, 1 if value_range is None else _FARTHEST)
    grey = np.subtract(luma, black, dtype=np.result_type(luma, np.float32))
    grey *= _WHITE / (white - black)
    return Picture(grey.astype(np.float32, copy=False), _WHITE, picture.inside)
