"""Colour, texture and shape descriptors of a photo.

Each is a function of the photo's `Planes`. It returns None where it has nothing to describe.
"""

from omsfast.features.photo.colours import colour, colour_edges, correlogram, layout
from omsfast.features.photo.planes import Planes as Planes
from omsfast.features.photo.shapes import edges, moments, outline
from omsfast.features.photo.textures import cooccurrence, lbp, tamura

DESCRIBERS = {
    describer.__name__: describer
    for describer in (
        *(colour, correlogram, colour_edges, layout),
        *(lbp, cooccurrence, tamura),
        *(edges, moments, outline),
    )
}
