"""Colour, texture and shape descriptors of a photo.

Each writes to an array that holds NaN, and leaves it so if there is nothing to describe. One kernel
runs them all, so that threads do not queue for the interpreter in between. `planes.py` prepares
what they share; `colours.py`, `textures.py` and `shapes.py` hold the descriptors.
"""

from typing import NamedTuple

import numpy as np

from omsfast.features.photo import colours, shapes, textures
from omsfast.features.photo.planes import planes_of
from omsfast.images.picture import Picture
from omsfast.runtime.jit import allocating_kernel
from omsfast.runtime.memory import Array, frozen

_NO_COLOUR = frozen(np.empty((0, 0)), np.uint8)
_NO_MASK = frozen(np.empty((0, 0)), bool)


class Outputs(NamedTuple):
    """Named as in the catalogue. One that is not wanted is None, and is not even compiled."""

    colour: Array | None = None
    correlogram: Array | None = None
    colour_edges: Array | None = None
    layout: Array | None = None
    lbp: Array | None = None
    cooccurrence: Array | None = None
    tamura: Array | None = None
    edges: Array | None = None
    moments: Array | None = None
    outline: Array | None = None


def describe_photo(picture: Picture, outputs: Outputs) -> None:
    """Of a picture in bytes."""
    rgb = _NO_COLOUR
    if picture.samples.ndim == 3:
        rgb = frozen(picture.filled().samples, np.uint8).reshape(picture.shape[0], -1)
    mask = _NO_MASK if picture.inside is None else frozen(picture.inside, bool)
    grey = picture.luma(np.empty(picture.shape, np.float32))
    if picture.inside is not None:  # the fill outside may pass black or white
        grey.clip(0, 255, out=grey)
    for values in outputs:
        if values is not None:
            values.fill(np.nan)
    _describe(grey, rgb, mask, *outputs)


@allocating_kernel
def _describe(
    grey: Array,
    rgb: Array,
    mask: Array,
    colour: Array | None,
    correlogram: Array | None,
    colour_edges: Array | None,
    layout: Array | None,
    lbp: Array | None,
    cooccurrence: Array | None,
    tamura: Array | None,
    edges: Array | None,
    moments: Array | None,
    outline: Array | None,
) -> None:
    """Numba drops a branch on None only if that is an argument of its own."""
    planes = planes_of(grey, rgb, mask)
    if colour is not None and planes.has_colour:
        colours.colour(planes, colour)
    if correlogram is not None and planes.has_colour:
        colours.correlogram(planes, correlogram)
    if colour_edges is not None and planes.has_colour:
        colours.colour_edges(planes, colour_edges)
    if layout is not None and planes.has_colour:
        colours.layout(planes, layout)
    if lbp is not None:
        textures.lbp(planes, lbp)
    if cooccurrence is not None:
        textures.cooccurrence(planes, cooccurrence)
    if tamura is not None:
        textures.tamura(planes, tamura)
    if edges is not None:
        shapes.edges(planes, edges)
    if moments is not None or outline is not None:
        region, area = shapes.main_region(planes)
        if moments is not None and area >= shapes.LEAST_AREA:
            shapes.moments(region, moments)
        if outline is not None and area >= shapes.LEAST_AREA:
            shapes.outline(region, outline)
