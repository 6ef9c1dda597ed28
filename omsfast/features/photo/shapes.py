"""Shape descriptors: of the edges, and of the photo's main region."""

import numpy as np
from scipy import ndimage

from omsfast.features.photo.planes import Planes, direction_shares
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array
from omsfast.segmentation.grey import THRESHOLD, fuzzy_cmeans, prewitt

_LEAST_PIXELS = 16  # of a region that has a shape
_HU_DEGREES = np.array([1, 2, 2, 2, 4, 3, 4])
_OUTLINE_POINTS = 128
_STAIR_STEPS = 4
_HARMONICS = [*range(-8, 0), *range(2, 9)]


def edges(planes: Planes) -> Array:
    """The histogram of 16 directions across Prewitt edges, and the share of other pixels."""
    return direction_shares(prewitt(planes.grey), planes.inside, THRESHOLD)


def moments(planes: Planes) -> Array | None:
    """Hu's seven invariants of the main region, each under the root of its degree, unsigned."""
    region = main_region(planes)
    if np.count_nonzero(region) < _LEAST_PIXELS:
        return None
    return np.abs(hu_moments(region)) ** (1 / _HU_DEGREES)


def outline(planes: Planes) -> Array | None:
    """Fourier descriptors of the main region's outline: 15 harmonics, relative to the first."""
    region = main_region(planes)
    if np.count_nonzero(region) < _LEAST_PIXELS:
        return None
    corners = np.empty(2 * region.size + 3, complex)
    corners = corners[: _trace(np.pad(region, 1), corners)]
    # Pixel stairs are longer than the slope that they draw, by more at some angles than others.
    path = ndimage.uniform_filter1d(corners, _STAIR_STEPS, mode="wrap")
    path = np.append(path, path[0])
    walked = np.append(0, np.cumsum(np.abs(np.diff(path))))
    points = np.interp(np.linspace(0, walked[-1], _OUTLINE_POINTS, endpoint=False), walked, path)
    magnitudes = np.abs(np.fft.fft(points))
    return magnitudes[_HARMONICS] / magnitudes[1]


def main_region(planes: Planes) -> Array:
    """At half size, the largest connected part of the mask, or else of the figure.

    The figure is that of two fuzzy c-means clusters which has less of the picture's border.
    """
    if planes.region is None:
        figure = planes.half_inside if planes.masked else fuzzy_cmeans(planes.half_grey)
        border = np.concatenate([figure[0], figure[-1], figure[:, 0], figure[:, -1]])
        parts = ndimage.label(figure if planes.masked or border.mean() <= 0.5 else 1 - figure)[0]
        planes.region = parts == 1 + np.bincount(parts.ravel(), minlength=2)[1:].argmax()
    return planes.region


def hu_moments(region: Array) -> Array:
    rows, columns = region.sum(1), region.sum(0)
    area, down, across = rows.sum(), np.arange(len(rows)), np.arange(len(columns))
    # In units that give the region an area of 1, about its centre.
    y, x = (down - rows @ down / area) / area**0.5, (across - columns @ across / area) / area**0.5
    m = np.vander(y, 4, True).T @ region @ np.vander(x, 4, True) / area
    # The complex moments that a turn only multiplies by a phase.
    c20 = complex(m[2, 0] - m[0, 2], 2 * m[1, 1])
    c30 = complex(m[3, 0] - 3 * m[1, 2], 3 * m[2, 1] - m[0, 3])
    c12 = complex(m[3, 0] + m[1, 2], -m[2, 1] - m[0, 3])
    powers, skew = np.abs([c20, c30, c12]) ** 2, c30 * c12**3
    return np.array([m[2, 0] + m[0, 2], *powers, skew.real, (c20 * c12**2).real, skew.imag])


@kernel
def _trace(region: Array, corners: Array) -> int:
    """Walk clockwise between pixels around a padded region. Returns how many corners it passed."""
    first = 0
    while not region.flat[first]:
        first += 1
    top, left = divmod(first, region.shape[1])
    y, x, down, across, count = top, left, 0, 1, 0
    while count == 0 or (y, x) != (top, left):
        corners[count] = complex(x, y)
        y, x, count = y + down, x + across, count + 1
        if not region[y + (down + across - 1) // 2, x + (across - down - 1) // 2]:
            down, across = across, -down  # nothing ahead on the right: turn right
        elif region[y + (down - across - 1) // 2, x + (across + down - 1) // 2]:
            down, across = -across, down
    return count
