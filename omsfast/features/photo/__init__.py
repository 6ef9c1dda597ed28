"""Colour, texture and shape descriptors of a photo.

`planes.py` prepares what they share; `colours.py`, `textures.py` and `shapes.py` hold the
descriptors. Each is a kernel of its own, so only those that are wanted are compiled.
"""

from collections.abc import Mapping

import numpy as np

from omsfast.features.photo import colours, shapes, textures
from omsfast.features.photo.planes import Planes, planes_of
from omsfast.images.picture import Picture
from omsfast.runtime.memory import Array, frozen

# Named as in the catalogue. Each takes (planes, out), and leaves `out` alone if it finds nothing.
KERNELS = {
    "colour": colours.colour,
    "correlogram": colours.correlogram,
    "colour_edges": colours.colour_edges,
    "layout": colours.layout,
    "lbp": textures.lbp,
    "cooccurrence": textures.cooccurrence,
    "tamura": textures.tamura,
    "edges": shapes.edges,
    "moments": shapes.moments,
    "outline": shapes.outline,
}
_NEED_COLOUR = {"colour", "correlogram", "colour_edges", "layout"}

_NO_COLOUR = frozen(np.empty((0, 0)), np.uint8)
_NO_MASK = frozen(np.empty((0, 0)), bool)


def describe_photo(picture: Picture, outputs: Mapping[str, Array]) -> None:
    """Write the named descriptors of a picture in bytes. Those that it lacks become NaN."""
    planes = _planes(picture)
    for name, values in outputs.items():
        values.fill(np.nan)
        if planes.has_colour or name not in _NEED_COLOUR:
            KERNELS[name](planes, values)


def _planes(picture: Picture) -> Planes:
    rgb = _NO_COLOUR
    if picture.samples.ndim == 3:
        rgb = frozen(picture.filled().samples, np.uint8).reshape(picture.shape[0], -1)
    mask = _NO_MASK if picture.inside is None else frozen(picture.inside, bool)
    grey = picture.luma(np.empty(picture.shape, np.float32))
    if picture.inside is not None:  # the fill outside may pass black or white
        grey.clip(0, 255, out=grey)
    return planes_of(grey, rgb, mask)
