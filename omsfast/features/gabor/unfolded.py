"""Filters and responses at every bin and pixel, to look at. Extraction never needs them whole."""

import numpy as np

from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.filters import SampleGrid
from omsfast.features.gabor.gains import bands_of, row_gains, window
from omsfast.features.gabor.sampling import for_each_response
from omsfast.images.picture import Picture
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array
from omsfast.runtime.simd.vector import LANES
from omsfast.runtime.thread_pool import ThreadPool


def frequency_response(bank: GaborBank, number: int, height: int, width: int) -> Array:
    """(height, width) in the order of `fft2`: the gains of one filter, counted scale by scale."""
    gains = np.empty((width, height), np.float32)
    _fill_gains(bands_of(bank), number, gains, np.empty(height + 2 * LANES, np.float32))
    return gains.T


def magnitudes(picture: Picture, bank: GaborBank) -> Array:
    """(scales, orientations, height, width), in the samples' own units."""
    sizes = np.empty((bank.scales, bank.orientations, *picture.shape), np.float32)

    def keep(number: int, response: Array) -> None:
        np.abs(response, out=sizes[divmod(number, bank.orientations)])

    with ThreadPool(1) as pool:
        for_each_response(keep, picture, bank, SampleGrid(*picture.shape), pool, exact=True)
    return sizes


@kernel
def _fill_gains(bands: Array, number: int, gains: Array, row: Array) -> None:
    band = bands[number]
    width, height = gains.shape
    left = window(band.wave_x, width)
    top = window(band.wave_y, height)
    for x in range(left, left + width):
        row_gains(band, x / width, height, top, top + height, -np.inf, row)
        for at in range(height):
            gains[x % width, (top + at) % height] = row[at]
