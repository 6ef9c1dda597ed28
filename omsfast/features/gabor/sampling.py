"""Every response of decoded pictures, at the points of a grid."""

import numpy as np

from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.filters import Grid, filters_for, parts_of
from omsfast.features.gabor.response import sample
from omsfast.features.gabor.spectrum import move_to_corners, periodic_spectra
from omsfast.images.picture import Picture
from omsfast.runtime.memory import Array, workspace
from omsfast.runtime.simd.complex_lanes import WIDTH
from omsfast.runtime.thread_pool import ThreadPool


def sampled_responses(
    pictures: list[Picture], bank: GaborBank, grid: Grid, pool: ThreadPool, exact: bool = False
) -> Array:
    """(pictures, filters, points and then padding), conjugated, for pictures of one shape.

    The points go row by row. The result lasts until this thread's next call.
    """
    height, width = pictures[0].shape
    spectra = periodic_spectra(pictures, pool)
    if grid.from_corner:
        move_to_corners(spectra, height, width)
    shape = len(pictures), bank.scales * bank.orientations, grid.down * grid.across + WIDTH
    responses = workspace("responses", shape, np.complex64)

    def part(which: range) -> None:
        filters = filters_for(bank, height, width, exact, which, grid)
        sample(spectra, filters, responses, which.start)

    pool.share(part, parts_of(bank, height * width))
    return responses
