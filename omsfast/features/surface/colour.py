"""A few statistics of colour, each as a level ring, so that no turn changes it.

Colours are measured on two opponent axes, red to green and yellow to blue, over the mean
brightness. So exposure and bit depth cancel, and grey gives zeros.
"""

import numpy as np

from omsfast.features.surface.network import COLOUR_RINGS, ORIENTATIONS
from omsfast.images.picture import Picture, packed
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array

# Beside learned rings of length 1, for the two mean tints, the two spreads, and their correlation.
_WEIGHTS = np.array([0.9, 0.9, 0.6, 0.6, 0.6])
_VIVID = 0.3  # beyond this tint, ratios count rather than differences
_FAINT = 0.01  # a smaller spread is mostly rounding and noise


def colour_rings(pictures: list[Picture]) -> Array:
    """(pictures, COLOUR_RINGS, 8) in float32."""
    rings = np.zeros((len(pictures), COLOUR_RINGS, ORIENTATIONS), np.float32)
    coloured = [number for number, picture in enumerate(pictures) if picture.samples.ndim == 3]
    if coloured:
        moments = np.array([_moments(pictures[number]) for number in coloured])
        rings[coloured] = (_statistics(moments) * _WEIGHTS / np.sqrt(ORIENTATIONS))[..., None]
    return rings


def _statistics(moments: Array) -> Array:
    means, products = moments[:, 0], moments[:, 1:]
    # The second term keeps an image finite whose samples average 0 or less.
    brightness = np.maximum(means[:, :1], 0.1 * np.sqrt(products[:, 0, :1])) + 1e-30
    tints = means[:, 1:] / brightness
    # Shading scales the mean colour. What it leaves unexplained is a change of hue or saturation.
    unshaded = np.concatenate([-tints[..., None], np.tile(np.eye(2), (len(tints), 1, 1))], 2)
    spreads = unshaded @ products @ unshaded.swapaxes(1, 2) / (_FAINT * brightness[..., None]) ** 2
    variances = 1 + np.maximum(spreads.diagonal(0, 1, 2), 0)
    correlations = spreads[:, 0, 1:] / np.sqrt(variances.prod(1, keepdims=True))
    return np.hstack([np.arcsinh(tints / _VIVID), np.log(variances) / 2, correlations])


def _moments(picture: Picture) -> Array:
    """(4, 3): the means of brightness and both axes, and then those of their products."""
    samples = picture.samples if picture.inside is None else picture.samples[picture.inside][None]
    moments = np.empty((4, 3))
    _fill_moments(
        packed(samples, np.uint8 if samples.dtype == np.uint8 else np.float32).ravel(), moments
    )
    return moments * 3 / samples.size


@kernel
def _fill_moments(rgb: Array, out: Array) -> None:
    y = a = b = yy = ya = yb = aa = ab = bb = 0.0
    for at in range(len(rgb) // 3):
        red, green, blue = (
            np.float64(rgb[3 * at]),
            np.float64(rgb[3 * at + 1]),
            np.float64(rgb[3 * at + 2]),
        )
        brightness = (red + green + blue) / 3
        redness = red - green
        yellowness = (red + green) / 2 - blue
        y += brightness
        a += redness
        b += yellowness
        yy += brightness * brightness
        ya += brightness * redness
        yb += brightness * yellowness
        aa += redness * redness
        ab += redness * yellowness
        bb += yellowness * yellowness
    for row, sums in enumerate(((y, a, b), (yy, ya, yb), (ya, aa, ab), (yb, ab, bb))):
        for column in range(3):
            out[row, column] = sums[column]
