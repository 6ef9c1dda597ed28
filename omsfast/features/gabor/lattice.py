"""Choose the points at which a response is sampled.

Adding the bin (kx, ky) into the cell (kx mod rows, (ky + shear kx) mod columns) of a small grid,
and inverting that, samples the response on a sheared lattice. The mean of its magnitude there is
wrong by the magnitude's spectrum at the *aliases*: the frequencies that fall into cell (0, 0).
That spectrum has the shape of the filter's band, so aliases must keep their distance, measured
in the band's deviations. Shear packs them closely, and fits any image to FFTW's fast lengths.
"""

import math

import numpy as np

from omsfast.features.gabor.fft import FAST_LENGTHS, STRIP, relative_cost
from omsfast.features.gabor.gains import Band
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array
from omsfast.runtime.rounding import ceil_div

# The constants below keep the worst error on natural images to about half of the tolerance.
_LEAST_CLEARANCE = 4.5
_WIDE_BAND = 0.01  # the area, as a product of deviations, of the default bank's finest bands
_STRIPE_PENALTY, _GRID_PENALTY = 1.7, 1.15
_MOST_SHEARS = 24


def choose_lattices(bands: Array, height: int, width: int, exact: bool) -> Array:
    """(rows, columns, shear) for each band. With `exact`, that of the pixels themselves."""
    lattices = np.full((len(bands), 3), (width, height, 0))
    if not exact:
        area = 1 / np.sqrt(bands["xx"] * bands["yy"])
        # A narrow band has large values and costs little. One with few bins averages few errors.
        narrow = _LEAST_CLEARANCE * np.maximum(1, _WIDE_BAND / area) ** 0.3
        clearances = np.maximum(narrow, 3.5 + 16 / np.sqrt(area * height * width))
        _search(bands, clearances, _grids(height, width), height, width, lattices)
    return lattices


def _grids(height: int, width: int) -> Array:
    """Every (rows, columns) that is cheaper than the pixels' own, the cheapest first."""
    (rows, row_costs), (columns, column_costs) = _lengths(width), _lengths(height)
    # Each pass takes whole strips.
    first_pass = np.outer(ceil_div(rows, STRIP), columns * column_costs)
    second_pass = np.outer(rows * row_costs, ceil_div(columns, STRIP))
    order = np.argsort(first_pass + second_pass, axis=None, kind="stable")
    across, down = np.divmod(order[: order.argmin()], len(columns))
    return np.column_stack([rows[across], columns[down]])


def _lengths(own: int) -> tuple[Array, Array]:
    """The choices for one axis, the image's own first, and their costs per point."""
    fast = FAST_LENGTHS[2 * own > FAST_LENGTHS]
    return np.append(own, fast), np.append(relative_cost(own), np.ones_like(fast))


@kernel
def _search(
    bands: Array, clearances: Array, grids: Array, height: int, width: int, lattices: Array
) -> None:
    """For each band the first grid that keeps its aliases clear, with the shear that does best."""
    for number in range(len(bands)):
        band = bands[number]
        wanted = clearances[number] ** 2
        best = lattices[number]
        # No lattice is denser than the hexagonal one.
        least_points = 0.866 * wanted * height * width / math.sqrt(band.xx * band.yy)
        found = False
        for grid in range(len(grids)):
            rows, columns = grids[grid, 0], grids[grid, 1]
            if rows * columns < least_points and rows != width and columns != height:
                continue
            for shear in range(min(columns // math.gcd(rows, columns), _MOST_SHEARS)):
                clearance = _clearance(band, width, height, rows, columns, shear, wanted)
                if clearance >= wanted:
                    wanted = clearance
                    found = True
                    best[0], best[1], best[2] = rows, columns, shear
            if found:
                break


@step
def _clearance(
    band: Band, width: int, height: int, rows: int, columns: int, shear: int, wanted: float
) -> float:
    """The squared distance to the nearest alias, or just any that is under `wanted`."""
    for x, y in (1, 0), (0, 1), (1, 1), (1, -1):
        shared = x * width % rows == 0 and (y * height + shear * x * width) % columns == 0
        if not shared and _feels_pixels(band, x, y):
            return 0.0
    least = 4 * wanted
    kx = 0
    while band.xx * (kx / width) ** 2 < least * _STRIPE_PENALTY**2 and least >= wanted:
        nearest = math.floor((band.slope * kx / width * height + shear * kx) / columns + 0.5)
        for repeat in range(nearest - 1, nearest + 2):
            ky = repeat * columns - shear * kx
            if kx % width or ky % height:
                distance = _squared_distance(band, kx / width, ky / height)
                if distance < least * _STRIPE_PENALTY**2:
                    least = min(least, distance / _penalty(band, kx, ky, width, height) ** 2)
        kx += rows
    return least


@step
def _feels_pixels(band: Band, x: int, y: int) -> bool:
    """Whether the pixel grid's own alias (x, y) shows in the statistics, and so must be shared."""
    distance = _squared_distance(band, x, y)
    if x and y:
        return distance < 64
    variance = 1 / band.xx if x else 1 / band.yy + band.slope**2 / band.xx
    # A band may wrap round, or pass two tones half a cycle apart, as scan lines make them.
    return distance < 64 or variance > 0.17**2 or _miss(band, x, y) + distance / 16 < 6.5


@step
def _penalty(band: Band, kx: int, ky: int, width: int, height: int) -> float:
    """How much more room an alias needs, because drawn patterns put all their errors on it."""
    x, y = kx * height, ky * width
    if _miss(band, x, y) < 4 and max(x, abs(y)) <= 3 * math.gcd(x, y):
        return _STRIPE_PENALTY  # level, upright or evenly stepped lines
    periods = width // math.gcd(kx, width), height // math.gcd(ky, height)
    return _GRID_PENALTY if max(periods) <= 12 else 1.0  # anything that repeats every few pixels


@step
def _miss(band: Band, x: int, y: int) -> float:
    """The squared distance by which the line through zero and (x, y) misses the band's centre."""
    product = band.xx * x * band.wave_x
    product += band.yy * (y - band.slope * x) * (band.wave_y - band.slope * band.wave_x)
    centre = _squared_distance(band, band.wave_x, band.wave_y)
    return centre - product**2 / _squared_distance(band, x, y)


@step
def _squared_distance(band: Band, x: float, y: float) -> float:
    return band.xx * x * x + band.yy * (y - band.slope * x) ** 2
