"""Colour, texture and shape descriptors of a photo.

Each writes to an array that holds NaN, and leaves it so if there is nothing to describe. One kernel
runs them all, so that threads do not queue for the interpreter in between.
"""

from typing import NamedTuple

import numpy as np

from omsfast.features.photo import colours, shapes, textures
from omsfast.features.photo.planes import planes_of
from omsfast.images.picture import Picture
from omsfast.runtime.jit import allocating_kernel
from omsfast.runtime.memory import Array, frozen

_NO_COLOUR, _NO_MASK = frozen(np.empty((0, 0)), np.uint8), frozen(np.empty((0, 0)), bool)
_UNWANTED = np.empty(0, np.float32)


class Outputs(NamedTuple):
    """Named as in the catalogue. One that is not wanted is empty."""

    colour: Array = _UNWANTED
    correlogram: Array = _UNWANTED
    colour_edges: Array = _UNWANTED
    layout: Array = _UNWANTED
    lbp: Array = _UNWANTED
    cooccurrence: Array = _UNWANTED
    tamura: Array = _UNWANTED
    edges: Array = _UNWANTED
    moments: Array = _UNWANTED
    outline: Array = _UNWANTED


def describe_photo(picture: Picture, outputs: Outputs) -> None:
    """Of a picture in bytes."""
    rgb = _NO_COLOUR
    if picture.samples.ndim == 3:
        rgb = frozen(picture.filled().samples, np.uint8).reshape(picture.shape[0], -1)
    mask = _NO_MASK if picture.inside is None else frozen(picture.inside, bool)
    grey = picture.luma(np.empty(picture.shape, np.float32))
    if picture.inside is not None:  # the fill outside may pass black or white
        grey.clip(0, 255, out=grey)
    _describe(grey, rgb, mask, outputs)


@allocating_kernel
def _describe(grey: Array, rgb: Array, mask: Array, out: Outputs) -> None:
    for values in out:
        for at in range(len(values)):
            values[at] = np.nan
    planes = planes_of(grey, rgb, mask)
    if planes.has_colour and len(out.colour):
        colours.colour(planes, out.colour)
    if planes.has_colour and len(out.correlogram):
        colours.correlogram(planes, out.correlogram)
    if planes.has_colour and len(out.colour_edges):
        colours.colour_edges(planes, out.colour_edges)
    if planes.has_colour and len(out.layout):
        colours.layout(planes, out.layout)
    if len(out.lbp):
        textures.lbp(planes, out.lbp)
    if len(out.cooccurrence):
        textures.cooccurrence(planes, out.cooccurrence)
    if len(out.tamura):
        textures.tamura(planes, out.tamura)
    if len(out.edges):
        shapes.edges(planes, out.edges)
    if len(out.moments) or len(out.outline):
        region, area = shapes.main_region(planes)
        if area >= shapes.LEAST_AREA and len(out.moments):
            shapes.moments(region, out.moments)
        if area >= shapes.LEAST_AREA and len(out.outline):
            shapes.outline(region, out.outline)
