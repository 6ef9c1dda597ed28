"""Join cells into a few more regions than there are textures, each of one texture at one angle.

Turns are not matched here: a change of direction is the best sign of a border that there is.
Values are rows for the cells in use, in the order of `grid[used]`.
"""

import math

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.ndimage import gaussian_filter

from omsfast.runtime.memory import Array

# Lengths are in cells, and costs in squared deviations of a feature within a region.
_LAG = 3  # cells this far apart share few pixels' responses, but mostly a texture
_MOST_BLOCKS = 1024  # Ward's method is quadratic
_SPAN = 8  # The image's two ends count as this many deviations apart.
_ROUNDS = 4
_NEIGHBOURHOOD = 2
_STRAY_COST = 3  # times the log of a region's share of the neighbourhood
_LEAST_SHARE = 1e-3
_MOST_COST = 10  # so that an odd cell cannot outvote its neighbours
_VOTING_REACH = 1
_RIDGE = 0.01  # of the mean variance
_LEAST_VARIANCE = 1e-4


def find_regions(features: Array, used: Array, count: int) -> Array:
    """(down, across, regions): the cost of giving each cell, used or not, to each region.

    There are at most `count` regions, and each is the cheapest for some cell in use.
    """
    labels = _merge_blocks(features, used, count)
    for _ in range(_ROUNDS):
        costs = _costs(features, used, labels)
        survivors, labels = np.unique(costs[used].argmin(1), return_inverse=True)
    return costs[..., survivors]


def group_means(values: Array, labels: Array) -> Array:
    """(labels, width). Every label from 0 up must occur."""
    members = np.eye(labels.max() + 1, dtype=values.dtype)[labels]
    return members.T @ values / members.sum(0)[:, None]


def smoothed(values: Array, used: Array, reach: float) -> Array:
    """(down, across, width): Gaussian means over the cells in use; 0 where none is near."""
    weighted = _on_grid(np.column_stack([values, np.ones(len(values), values.dtype)]), used, 0)
    sums = gaussian_filter(weighted, reach, truncate=3, axes=(0, 1))
    return sums[..., :-1] / np.maximum(sums[..., -1:], 1e-9)


def _merge_blocks(features: Array, used: Array, count: int) -> Array:
    """Ward's method on square blocks of cells, by their features and their places."""
    grid = _on_grid(features, used, np.nan)
    steps = grid[_LAG:] - grid[:-_LAG], grid[:, _LAG:] - grid[:, :-_LAG]
    changes = np.concatenate([step[~np.isnan(step[..., 0])] for step in steps])
    # The large changes cross borders, and would hide the very features that mark those.
    smaller = np.argsort((changes**2).sum(1), kind="stable")[: len(changes) // 2]
    places = np.argwhere(used)
    points = np.hstack([features @ _whitening(changes[smaller]), places * _SPAN / max(used.shape)])

    corners = places // math.ceil(math.sqrt(len(places) / _MOST_BLOCKS))
    blocks = np.unique(corners[:, 0] * used.shape[1] + corners[:, 1], return_inverse=True)[1]
    merged = fcluster(ward(group_means(points, blocks)), count, "maxclust")
    return merged[blocks] - 1


def _costs(features: Array, used: Array, labels: Array) -> Array:
    """A cell pays for being unlike a region, and for having few of its cells nearby."""
    centres = group_means(features, labels)
    whitening = _whitening(features - centres[labels])
    points = features @ whitening
    centres = centres @ whitening
    unlikeness = (centres**2).sum(1) - 2 * points @ centres.T  # less the cell's own norm
    shares = smoothed(np.eye(len(centres), dtype=np.float32)[labels], used, _NEIGHBOURHOOD)[used]
    costs = unlikeness - _STRAY_COST * np.log(shares + _LEAST_SHARE)
    excess = np.minimum(costs - costs.min(1, keepdims=True), _MOST_COST)
    return smoothed(excess, used, _VOTING_REACH)


def _whitening(deviations: Array) -> Array:
    """The matrix that gives these rows a variance of about 1 in every direction."""
    scatter = deviations.T.astype(float) @ deviations / max(len(deviations), 1)
    variances, axes = np.linalg.eigh(scatter)
    floor = _RIDGE * variances.mean() + _LEAST_VARIANCE
    return (axes / np.sqrt(np.maximum(variances, 0) + floor)).astype(np.float32)


def _on_grid(values: Array, used: Array, elsewhere: float) -> Array:
    grid = np.full((*used.shape, values.shape[1]), elsewhere, values.dtype)
    grid[used] = values
    return grid
