"""Link items to their nearest neighbours, and spread activation along the links.

The links go by rank alone, so they are the same for any distance that ranks alike. The constants
were chosen on every other class of the texture sets, and on the 40 classes of Corel-4k.
"""

import numpy as np

from omsfast.runtime.jit import allocating_kernel, step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import empty_aligned
from omsfast.runtime.simd.lanes import if_less, load, splat, store
from omsfast.runtime.simd.vector import LANES

LINKS = 10  # from each node
LEAST_NODES = 2 * LINKS + 1  # with fewer, nearly all are each other's neighbours

_RANK_WEIGHTS = np.arange(1, LINKS + 1) ** -1.5
_ONE_WAY = 0.125  # what a link counts for if the neighbour does not link back
_ROUNDS = 48  # enough to cross a class of 80, and too few to fill the whole graph evenly


@allocating_kernel
def diffuse(distances: Array) -> tuple[Array, Array]:
    """Each node's activation from node 0, and the weight of all its links.

    `distances` is a symmetric float32 matrix of at least `LEAST_NODES`, with an infinite diagonal.
    In each round a node takes the mean of its neighbours' levels. Its activation is their sum.
    """
    count = len(distances)
    neighbours = np.empty((count, LINKS), np.uint32)
    nearest = empty_aligned(LINKS, LANES, np.float32)
    nodes = empty_aligned(LINKS, LANES, np.float32)
    for first in range(0, count, LANES):
        _find_neighbours(distances, min(first, count - LANES), nearest, nodes, neighbours)

    weights = np.empty((count, LINKS))
    degrees, levels, inflow = np.empty(count), np.empty(count), np.empty(count)
    activation = np.empty(count)
    for node in range(count):
        degrees[node] = inflow[node] = activation[node] = 0
        levels[node] = node == 0
    _weigh_links(neighbours, weights, degrees)
    for _ in range(_ROUNDS):
        _pass_on(neighbours, weights, levels, inflow)
        for node in range(count):
            levels[node] = inflow[node] / degrees[node]
            activation[node] += levels[node]
            inflow[node] = 0
    return activation, degrees


@step
def _find_neighbours(
    distances: Array, first: int, nearest: Array, nodes: Array, neighbours: Array
) -> None:
    """An insertion sort without branches, for 16 nodes at once. Ties go to the earlier node."""
    for place in range(0, LINKS * LANES, LANES):
        store(nearest, place, splat(np.float32(np.inf)))
        store(nodes, place, splat(np.float32(len(distances) - 1)))
    for other in range(len(distances)):
        new = moving = load(distances, other * len(distances) + first)
        moving_node = splat(np.float32(other))
        for place in range(0, LINKS * LANES, LANES):
            held, held_node = load(nearest, place), load(nodes, place)
            store(nearest, place, if_less(new, held, moving, held))
            store(nodes, place, if_less(new, held, moving_node, held_node))
            moving = if_less(new, held, held, moving)
            moving_node = if_less(new, held, held_node, moving_node)
    for lane in range(LANES):
        for rank in range(LINKS):
            neighbours[first + lane, rank] = nodes[rank, lane]


@step
def _weigh_links(neighbours: Array, weights: Array, degrees: Array) -> None:
    for node in range(len(neighbours)):
        for rank in range(LINKS):
            other = neighbours[node, rank]
            is_mutual = False
            for back in range(LINKS):
                is_mutual |= neighbours[other, back] == node
            weights[node, rank] = _RANK_WEIGHTS[rank] * (1 if is_mutual else _ONE_WAY)
            degrees[node] += weights[node, rank]
            degrees[other] += weights[node, rank]


@step
def _pass_on(neighbours: Array, weights: Array, levels: Array, inflow: Array) -> None:
    """Every link carries activation both ways."""
    for node in range(len(neighbours)):
        level = levels[node]
        total = 0.0
        for rank in range(LINKS):
            other, weight = neighbours[node, rank], weights[node, rank]
            total += weight * levels[other]
            inflow[other] += weight * level
        inflow[node] += total
