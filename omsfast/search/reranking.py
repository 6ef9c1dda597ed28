"""Refine a query's shortlist: by the user's feedback, or else by the graph of neighbours."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from omsfast.runtime.memory import Array

Matrix = Callable[[Array, Array], Array]

SHORTLIST = 128

# Chosen on 40 Corel CDs, where precision is level around each of them.
_LINKS = 8  # of each item
_SHARPNESS = 8  # a link as long as the shortlist's mean distance weighs e^-8
_PASSED_ON = 0.9  # the share of its activation that an item hands to its neighbours
_ROUNDS = 20
_NOTICEABLE = 0.3  # of the mean activation
_NEAREST_COUNTS = 3  # the power in the mean distance to a set of examples


class Examples(NamedTuple):
    liked: Array  # the query is the first
    unliked: Array


class Ranking(NamedTuple):
    order: Array  # positions among the candidates, best first
    distances: Array  # by position, as are the next
    adjustments: dict[str, Array]  # what each refinement added to the query's own distance


def rank(matrix: Matrix, examples: Examples, candidates: Array, by_neighbours: bool) -> Ranking:
    """Ties keep the candidates' order. Copies of what is unliked are left out."""
    distances = matrix(examples.liked[:1], candidates)[0]
    adjustments = {}
    if len(examples.liked) + len(examples.unliked) > 1:
        adjustments["feedback"] = _by_feedback(matrix, examples, candidates) - distances
    elif by_neighbours:  # after feedback, it only lowers precision
        adjustments["neighbours"] = neighbour_bonus(matrix, examples.liked, candidates, distances)
    distances = sum(adjustments.values(), distances)
    order = np.argsort(distances, kind="stable")
    return Ranking(order[np.isfinite(distances[order])], distances, adjustments)


def neighbour_bonus(matrix: Matrix, query: Array, candidates: Array, distances: Array) -> Array:
    """How far each of the nearest candidates moves towards the query, a batch of one.

    Activation spreads from the query along the links among those candidates. The more of it one
    gets, the larger the share of its distance that it loses, so a copy of the query stays first.
    """
    shortlist = np.argsort(distances, kind="stable")[:SHORTLIST]
    bonus = np.zeros(len(distances), np.float32)
    if len(shortlist) > 2 * _LINKS:  # with fewer, all are each other's neighbours
        nodes = np.concatenate([query, candidates[shortlist]])
        among = matrix(nodes, nodes)
        activation = _spread(_links(among))
        kept = (1 + activation / (_NOTICEABLE * activation.mean() + 1e-30)) ** -0.5
        bonus[shortlist] = np.maximum(distances[shortlist] - among[0, 0], 0) * (kept - 1)
    return bonus


def _links(distances: Array) -> Array:
    """Symmetric weights, divided by the degrees at both ends so that hubs gain nothing."""
    # One floor for all. Each pair's own would draw incomplete rows together, and up the ranking.
    lengths = np.maximum(distances - distances.diagonal().min(), 0, dtype=float)
    weights = np.exp(-_SHARPNESS * lengths / (lengths.mean() + 1e-30))
    np.fill_diagonal(weights, 0)
    weights *= weights >= np.partition(weights, -_LINKS, 1)[:, -_LINKS, None]
    weights = weights + weights.T
    scales = (weights.sum(1) + 1e-300) ** -0.5
    return weights * scales * scales[:, None]


def _spread(links: Array) -> Array:
    """The activation of all but the first node, which is the source."""
    activation = source = np.eye(1, len(links))[0]
    for _ in range(_ROUNDS):
        activation = _PASSED_ON * (links @ activation) + source
    return activation[1:]


def _by_feedback(matrix: Matrix, examples: Examples, candidates: Array) -> Array:
    """The distance to the liked, stretched by how near it comes to that to the unliked."""
    near = _distance_to_set(matrix, examples.liked, candidates)
    if len(examples.unliked):
        far = _distance_to_set(matrix, examples.unliked, candidates)
        near = np.where(far > 0, near * (2 * near / (near + far + 1e-30)), np.inf)
    return (matrix(examples.liked[:1], examples.liked[:1])[0] + near).astype(np.float32)


def _distance_to_set(matrix: Matrix, members: Array, candidates: Array) -> Array:
    """A mean in which the nearest member counts most; 0 for a copy of one."""
    own = np.array([matrix(member[None], member[None])[0] for member in members])
    gaps = np.maximum(matrix(members, candidates) - own, 0, dtype=float)
    with np.errstate(divide="ignore", over="ignore"):
        return (gaps**-_NEAREST_COUNTS).mean(0) ** (-1 / _NEAREST_COUNTS)
