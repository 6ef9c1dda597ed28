"""Small JPEG copies of images, made by the decoder that describes them."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from omsfast.errors import InputError
from omsfast.features.recipe import Recipe
from omsfast.images.picture import Box, Picture


def thumbnail(picture: Picture, box: Sequence[int] | None, recipe: Recipe, side: int) -> bytes:
    part = picture.crop(Box(*box)) if box else picture
    if part.samples.size == 0:
        raise InputError("its box lies outside the image")
    stride = max(1, max(part.shape) // (3 * side))
    samples = part.samples[::stride, ::stride]
    if samples.dtype != np.uint8 or part.white != 255 or recipe.value_range:
        black, white = recipe.value_range or (0, part.white or 1)
        values = (samples.astype(float) - black) * (255 / (white - black))
        samples = np.nan_to_num(values).clip(0, 255).astype(np.uint8)
    image = Image.fromarray(samples)
    image.thumbnail((side, side))
    data = io.BytesIO()
    image.save(data, "JPEG", quality=85)
    return data.getvalue()
