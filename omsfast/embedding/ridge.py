"""Classify by kernel ridge regression on the fused distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from omsfast.embedding.fusion import Fusion
from omsfast.runtime.memory import Array

MOST_EXAMPLES = 5000  # fitting takes their square in memory, and their cube in time

# Chosen on 40 Corel CDs.
_DECAY = 1.0  # of the kernel, per unit of the paper's normalised distance
_RIDGE = 0.03
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Ridge:
    fusion: Fusion
    points: Array  # the examples, placed
    labels: Array
    coefficients: Array  # (examples, classes), with the classes in sorted order

    @classmethod
    def fit(cls, fusion: Fusion, records: Array, labels: Array) -> Self:
        points = fusion.place(records)
        members = labels[:, None] == np.unique(labels)
        kernel = _compare(fusion, points, points)[0]
        # Least squares, because neither OMS nor missing descriptors promise a positive definite
        # kernel, and a ridge added to a negative eigenvalue could cancel it.
        normal = kernel @ kernel.T
        normal.flat[:: len(normal) + 1] += _RIDGE**2
        targets = kernel @ (members - members.mean(0))
        return cls(fusion, points, labels, np.linalg.solve(normal, targets))

    def predict(self, records: Array) -> tuple[Array, Array]:
        """Each record's label, and its distance to the nearest example."""
        winners, nearest = np.empty(len(records), np.intp), np.empty(len(records), np.float32)
        for top in range(0, len(records), _BLOCK_ROWS):
            band = slice(top, top + _BLOCK_ROWS)
            kernel, distances = _compare(self.fusion, self.fusion.place(records[band]), self.points)
            winners[band] = (kernel @ self.coefficients).argmax(1)
            nearest[band] = distances.min(1)
        return np.unique(self.labels)[winners], nearest


def balanced_examples(labels: Array) -> Array:
    """The positions of those to learn from; of too many, a seeded sample that evens out classes."""
    positions = np.random.default_rng(0).permutation(len(labels))
    classes = np.unique(labels[positions], return_inverse=True)[1]
    return np.sort(positions[evenly(classes, np.arange(len(classes)))[:MOST_EXAMPLES]])


def evenly(classes: Array, lots: Array, at_once: int = 1) -> Array:
    """An order that takes so many of each class in turn, and within a class goes by lot."""
    order = np.lexsort((lots, classes))
    turns = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return order[np.argsort(turns // at_once, kind="stable")]


def _compare(fusion: Fusion, first: Array, second: Array) -> tuple[Array, Array]:
    """The kernel, and the fused distances.

    In the kernel a missing descriptor is at the mean distance. Leaving it out, as a ranking does,
    would put each pair on a scale of its own, and regression would fit that noise.
    """
    distances = fusion.matrix(first, second)
    filled = 1 + (distances / fusion.mean_distance - 1) * fusion.coverage(first, second)
    return np.exp(-_DECAY * fusion.normalised_mean * filled, dtype=float), distances
