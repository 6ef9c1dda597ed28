"""Every response of decoded pictures, at the points of a grid."""

from collections.abc import Callable

import numpy as np

from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.filters import SampleGrid, filters_for, parts_of
from omsfast.features.gabor.response import sample
from omsfast.features.gabor.spectrum import move_to_corners, periodic_spectra
from omsfast.images.picture import Picture
from omsfast.runtime.memory import Array, workspace
from omsfast.runtime.simd.complex_lanes import WIDTH
from omsfast.runtime.thread_pool import ThreadPool


def sampled_responses(
    pictures: list[Picture], bank: GaborBank, grid: SampleGrid, pool: ThreadPool
) -> Array:
    """(pictures, filters, points and then padding), conjugated, for pictures of one shape.

    The points go row by row. The result lasts until this thread's next call.
    """
    height, width = pictures[0].shape
    spectra = _spectra_for(pictures, grid, pool)
    responses = _room_for(len(pictures), bank.scales * bank.orientations, grid)

    def part(which: range) -> None:
        filters = filters_for(bank, height, width, False, which, grid)
        sample(spectra, filters, responses, which.start)

    pool.share(part, parts_of(bank, height * width))
    return responses


def for_each_response(
    use: Callable[[int, Array], None],
    picture: Picture,
    bank: GaborBank,
    grid: SampleGrid,
    pool: ThreadPool,
    exact: bool = False,
) -> None:
    """Call `use` with each filter's number and its conjugated response, on the pool's threads.

    Each thread holds one response at a time, so the grid may be as fine as the pixels.
    """
    spectra = _spectra_for([picture], grid, pool)

    def respond(number: int) -> None:
        filters = filters_for(bank, *picture.shape, exact, range(number, number + 1), grid)
        room = _room_for(1, 1, grid)
        sample(spectra, filters, room)
        use(number, room[0, 0, :-WIDTH].reshape(grid.down, grid.across))

    pool.share(respond, range(bank.scales * bank.orientations))


def _spectra_for(pictures: list[Picture], grid: SampleGrid, pool: ThreadPool) -> Array:
    spectra = periodic_spectra(pictures, pool)
    if grid.from_corner:
        move_to_corners(spectra, *pictures[0].shape)
    return spectra


def _room_for(pictures: int, filters: int, grid: SampleGrid) -> Array:
    return workspace(
        "responses", (pictures, filters, grid.down * grid.across + WIDTH), np.complex64
    )
