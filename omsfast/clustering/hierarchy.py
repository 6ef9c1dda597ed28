"""Choose a number of clusters: cut Ward's hierarchy where the mean silhouette is greatest."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from omsfast.runtime.memory import Array

MOST_ITEMS = 1500  # it takes their square in memory, and their cube in time

_MOST_CLUSTERS = 200
_LEAST_MEAN_SIZE = 3  # or each picture and its copy would make a perfect cluster
# Numbers that miss a silhouette of 1 by so little more than the best are as good, and their middle
# is taken.
_PLATEAU = 1.02

# The graph of neighbours. These were chosen on every other class of the texture sets.
_FEWEST_LINKS, _MOST_LINKS = 4, 10
_ITEMS_PER_LINK = 20  # a small collection has small clusters, which many links would join
_ONE_WAY = 0.125  # what a link counts for if the neighbour does not link back
_STEPS = 24
_PULL = 0.5


@dataclass(frozen=True)
class Choice:
    """
    Attributes:
        medoids: The position of each cluster's most central item.
        silhouettes: For each number that was tried: near 1 for distinct clusters, near 0 for none.
        items: How many took part.
    """

    medoids: Array
    silhouettes: dict[int, float]
    items: int


def choose_clusters(distances: Array) -> Choice:
    """From the square matrix of distances between at most `MOST_ITEMS` items."""
    count = len(distances)
    distances = (distances + distances.T) / 2
    np.fill_diagonal(distances, 0)
    if count < 3 or not distances.any():
        return Choice(np.zeros(1, np.intp), {1: 0.0}, count)
    pulled = distances * (1 - _PULL * _shared_walks(distances))
    tree = linkage(squareform(pulled, checks=False), "ward")
    # In the order of the leaves, every cluster of every cut is one run of items.
    order = leaves_list(tree)
    running = np.pad(
        ((distances + pulled) / 2)[np.ix_(order, order)].cumsum(1, float), [(0, 0), (1, 0)]
    )
    most = max(2, min(count // _LEAST_MEAN_SIZE, _MOST_CLUSTERS))
    cuts = {}
    for wanted in range(2, most + 1):
        labels = fcluster(tree, wanted, "maxclust")[order]
        borders = np.r_[0, np.flatnonzero(np.diff(labels)) + 1, count]
        cuts[len(borders) - 1] = borders
    silhouettes = {number: _silhouette(running, borders) for number, borders in cuts.items()}
    top = max(silhouettes.values())
    best = [number for number, value in silhouettes.items() if 1 - value <= _PLATEAU * (1 - top)]
    clusters = np.split(order, cuts[best[(len(best) - 1) // 2]][1:-1])
    medoids = [members[distances[np.ix_(members, members)].sum(1).argmin()] for members in clusters]
    return Choice(np.array(medoids), silhouettes, count)


def _shared_walks(distances: Array) -> Array:
    """From 0 to 1: how alike the ends of random walks from two items are.

    Views of one surface form a chain of neighbours, which a walk crosses but seldom leaves.
    """
    count = len(distances)
    others = distances + np.diag(np.full(count, np.inf, distances.dtype))
    wanted = np.clip(count // _ITEMS_PER_LINK, _FEWEST_LINKS, _MOST_LINKS)
    neighbours = np.argsort(others, 1)[:, : min(wanted, count - 1)]
    links = np.zeros_like(distances)
    np.put_along_axis(links, neighbours, np.arange(1, neighbours.shape[1] + 1) ** -0.5, 1)
    links = np.where(links * links.T > 0, links, _ONE_WAY * links)
    links = links + links.T
    step = csr_array(links / links.sum(1, keepdims=True))
    ends = np.eye(count, dtype=distances.dtype)
    for _ in range(_STEPS):
        ends = (ends + step @ ends) / 2
    roots = np.sqrt(ends)
    return np.asarray(np.minimum(roots @ roots.T, 1))


def _silhouette(running: Array, borders: Array) -> float:
    """The mean, from each item's running sums of distances, for clusters between these borders."""
    sizes = np.diff(borders)
    if len(sizes) < 2:
        return 0.0
    own = np.arange(len(running)), np.repeat(np.arange(len(sizes)), sizes)
    sums = np.diff(running[:, borders])
    fellows = sizes[own[1]] - 1
    within = sums[own] / np.maximum(fellows, 1)
    sums[own] = np.inf
    between = (sums / sizes).min(1)
    spans = np.maximum(within, between)
    values = np.divide(between - within, spans, np.zeros(len(spans)), where=spans * fellows > 0)
    return float(values.mean())
