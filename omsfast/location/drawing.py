"""Pictures of where a texture occurs."""

import cmath
import io
import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from omsfast.features.recipe import Recipe
from omsfast.images.picture import Picture
from omsfast.location.locator import Location
from omsfast.report.thumbnails import Thumbnails
from omsfast.runtime.memory import Array

# The colours stand for fixed distances, so that an image without the texture stays dark.
_NEAR = 0.2
_FAR = 0.8
_RAMP = np.array([(255, 240, 120), (245, 130, 40), (170, 45, 105), (60, 20, 110), (8, 6, 30)])
_LIKELY = 0.4  # a nearer window is likely to show the texture, so its angle is drawn
_STROKE_SPACING = 24  # pixels of the drawing
_BOX_COLOUR = 0, 230, 255

KEY = f"Yellow is a distance of {_NEAR} or less, and black {_FAR} or more. Strokes show the angle."


def preview(picture: Picture, side: int) -> Image.Image:
    jpeg = Thumbnails(Recipe(), side).of_picture(picture, None)
    return Image.open(io.BytesIO(jpeg)).convert("RGB")


def with_regions(shown: Image.Image, found: Location, width: int) -> Image.Image:
    """The preview of an image that is `width` pixels wide, with its regions numbered."""
    outlined = shown.copy()
    draw = ImageDraw.Draw(outlined)
    font = ImageFont.load_default(16)
    zoom = shown.width / width
    for number, region in enumerate(found.regions, 1):
        x, y, across, down = region.box.scaled(zoom, zoom)
        draw.rectangle((x, y, x + across, y + down), outline=_BOX_COLOUR, width=2)
        draw.text((x + 5, y + 3), str(number), _BOX_COLOUR, font, stroke_width=2, stroke_fill=0)
    return outlined


def heat_map(found: Location, size: tuple[int, int], width: int) -> Image.Image:
    """A picture of this size, for an image that is `width` pixels wide.

    Each pixel shows the window that is centred on it. A stroke is a level line of the sample, as
    it lies after the turn.
    """
    zoom = size[0] / width
    rows, columns = (
        _nearest_windows(found, length, zoom, count)
        for length, count in zip(size[::-1], found.distance.shape, strict=True)
    )
    distance = np.nan_to_num(found.distance, nan=_FAR)[np.ix_(rows, columns)]
    stops = np.linspace(_NEAR, _FAR, len(_RAMP))
    colours = np.dstack([np.interp(distance, stops, channel) for channel in _RAMP.T])
    heat = Image.fromarray(colours.astype(np.uint8))
    draw = ImageDraw.Draw(heat)
    for y in range(_STROKE_SPACING // 2, size[1], _STROKE_SPACING):
        for x in range(_STROKE_SPACING // 2, size[0], _STROKE_SPACING):
            if distance[y, x] < _LIKELY:
                angle = math.radians(found.angle[rows[y], columns[x]])
                reach = cmath.rect(_STROKE_SPACING / 3, -angle)  # y runs down
                draw.line((x - reach.real, y - reach.imag, x + reach.real, y + reach.imag), 0, 2)
    return heat


def _nearest_windows(found: Location, length: int, zoom: float, count: int) -> Array:
    corners = (np.arange(length) + 0.5) / zoom - found.window / 2
    return np.rint(corners / found.step).astype(int).clip(0, count - 1)
