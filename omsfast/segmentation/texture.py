"""The texture map: describe cells, join them into regions, and group those however they are turned.

K-means straight on the cells would spend clusters on borders and on the light and dark parts of one
coarse texture. Regions average those out, and show which differences occur within a texture.
"""

import numpy as np
from scipy.ndimage import distance_transform_edt

from omsfast.clustering.kmeans import KMeans
from omsfast.embedding.whitener import Whitener
from omsfast.errors import InputError
from omsfast.features.gabor.logs import CELL_FLOOR
from omsfast.images.picture import Picture
from omsfast.images.shrinking import shrunk
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array, frozen
from omsfast.segmentation.cells import BANK, Cells, describe_cells
from omsfast.segmentation.regions import find_regions, group_means, smoothed

# Values with no reason beside them were chosen on the `tuning` mosaics of the benchmark.
_OUTLIERS = 0.001  # the share of pixels at each end that the grey range leaves out
_RANGE_SAMPLE = 1 << 18
_LEAST_REGIONS = 15
_REGIONS_PER_TEXTURE = 3
_LEAST_CELLS = 16
_SHARE_FLOOR = 0.01  # under one pixel of a small cell
_HISTOGRAM_WEIGHT = 2
_WINDOW = 2  # cells: the deviation of a window that shows how a texture varies
_WHITENING_POWER = 0.4
_COMMON_LENGTH = 0.7  # of the longest
_SUBSTEPS = 4
_ITEMS = 512  # for K-means, in which a region occurs in proportion to its area


def texture_map(
    picture: Picture,
    clusters: int,
    max_side: int | None,
    random_state: int | np.random.Generator | None,
    threads: int,
) -> Array:
    """uint8 labels in the picture's shape, from 0 for the texture with most cells."""
    small = shrunk(picture, max_side) if max_side else picture
    height, width = small.shape
    if min(height, width) < BANK.least_side:
        note = "" if small is picture else f" (after max_side={max_side})"
        raise InputError(
            f"{width}x{height}{note} is too small for a texture map, "
            f"which needs {BANK.least_side} pixels a side"
        )
    cells = describe_cells(_stretched(small), small.inside, threads)
    count = len(cells.magnitudes)
    needed = max(clusters, _LEAST_CELLS)
    if count < needed:
        raise InputError(
            f"the image is too small or too transparent for {clusters} textures: it fills {count} "
            f"cells of {cells.side}x{cells.side} pixels, not {needed}"
        )
    features = np.hstack(_compressed(cells.magnitudes, cells.histograms))
    costs = find_regions(features, cells.used, max(_LEAST_REGIONS, _REGIONS_PER_TEXTURE * clusters))
    textures = _group(cells, costs[cells.used].argmin(1), clusters, random_state, threads)

    by_texture = np.dstack([costs[..., textures == n].min(2) for n in range(textures.max() + 1)])
    nearest_used = distance_transform_edt(~cells.used, return_distances=False, return_indices=True)
    labels = np.empty(picture.shape, np.uint8)
    down, across = np.divide(small.shape, picture.shape) / cells.side
    _paint(frozen(by_texture[tuple(nearest_used)]), down, across, labels)
    return labels


def _stretched(picture: Picture) -> Array:
    """Grey from 0 to 1, so that exposure and unused bits change nothing."""
    grey = picture.samples
    counted = grey.ravel() if picture.inside is None else grey[picture.inside]
    if len(counted) > _RANGE_SAMPLE:
        counted = np.random.default_rng(0).choice(counted, _RANGE_SAMPLE)
    ends = [_OUTLIERS, 1 - _OUTLIERS]
    low, high = np.quantile(counted, ends, method="nearest") if len(counted) else (0, 0)
    if low == high:
        low, high = grey.min(), grey.max()
    stretched = np.clip(grey, low, high, dtype=np.float32)
    stretched -= low
    stretched /= high - low or 1
    return stretched


def _compressed(magnitudes: Array, histograms: Array) -> tuple[Array, Array]:
    """Logs and square roots, in which strong and weak values vary about equally."""
    levels = _HISTOGRAM_WEIGHT * np.sqrt(histograms + _SHARE_FLOOR)
    return np.log(magnitudes + CELL_FLOOR), levels


def _rings(magnitudes: Array, histograms: Array) -> Array:
    """(items, scales + bins, orientations). A bin has no direction, so its ring is constant."""
    logs, levels = _compressed(magnitudes, histograms)
    size = BANK.orientations
    constant = np.repeat(levels[..., None] / size**0.5, size, axis=2)
    return np.hstack([logs.reshape(len(logs), -1, size), constant])


def _group(
    cells: Cells,
    regions: Array,
    clusters: int,
    random_state: int | np.random.Generator | None,
    threads: int,
) -> Array:
    """Each region's texture, numbered by falling area."""
    parts = cells.magnitudes, cells.histograms
    wholes = _rings(*(group_means(part, regions) for part in parts))
    windows = _rings(*(smoothed(part, cells.used, _WINDOW)[cells.used] for part in parts))
    whitener = Whitener(log=False, power=_WHITENING_POWER, n_jobs=threads)
    rings = whitener.fit(windows - wholes[regions]).transform(wholes)
    # Seen from the image's mean, the parts of an uneven texture differ more in how far away they
    # lie than in which direction, so the far ones are drawn in to one length.
    rings -= rings[regions].mean((0, 2))[:, None]
    lengths = np.linalg.norm(rings, axis=(1, 2), keepdims=True)
    rings /= np.maximum(lengths, _COMMON_LENGTH * lengths.max() or 1)

    items = rings[np.sort(regions)[:: max(1, len(regions) // _ITEMS)]]
    means = KMeans(clusters, substeps=_SUBSTEPS, random_state=random_state, n_jobs=threads)
    textures = means.fit(items).predict(rings)
    by_area = np.argsort(-np.bincount(textures[regions]), kind="stable")
    return np.argsort(by_area)[textures]


@kernel
def _paint(costs: Array, down: float, across: float, labels: Array) -> None:
    """Give each pixel its cheapest label, bilinearly. `down` and `across` are cells per pixel."""
    for y in range(labels.shape[0]):
        above, below, lower = _between(y, down, costs.shape[0])
        for x in range(labels.shape[1]):
            left, right, further = _between(x, across, costs.shape[1])
            best = 0
            least = np.inf
            for label in range(costs.shape[2]):
                top = _mix(costs[above, left, label], costs[above, right, label], further)
                bottom = _mix(costs[below, left, label], costs[below, right, label], further)
                cost = _mix(top, bottom, lower)
                if cost < least:
                    best = label
                    least = cost
            labels[y, x] = best


@step
def _between(pixel: int, scale: float, cells: int) -> tuple[int, int, float]:
    """The cells whose centres lie on either side of a pixel, and the second one's weight."""
    place = max((pixel + 0.5) * scale - 0.5, 0.0)
    first = min(int(place), cells - 1)
    return first, min(first + 1, cells - 1), place - first


@step
def _mix(first: float, second: float, weight: float) -> float:
    return first + weight * (second - first)
