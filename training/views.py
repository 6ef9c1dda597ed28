"""The training data: four photographs of each drawn surface, and what the network reads of them."""

import collections
import itertools
from collections.abc import Iterator

import numpy as np

from omsfast.features.gabor.sampling import sampled_responses
from omsfast.features.surface.network import (
    LEVELS,
    ORIENTATIONS,
    POINT_INPUTS,
    STATISTICS,
    Layers,
)
from omsfast.features.surface.points import sampling_for
from omsfast.features.surface.pooling import BANK, statistics_and_gains
from omsfast.features.surface.rings import pooled_features
from omsfast.images.picture import Picture
from omsfast.runtime.memory import Array
from omsfast.runtime.simd.vector import LANES
from omsfast.runtime.thread_pool import ThreadPool
from training.camera import photograph, strayed, usual_conditions
from training.dice import Dice
from training.point_layers import store_inputs
from training.surfaces import draw_surfaces

CHANGES = 0.03, 0.15, 0.55, 1  # how far each view's conditions stray from its surface's usual ones

_SIDES = [96, 128, 128, 128]
_POINTS = 128  # of each view and level, for training the point layers
_STACK = 4


def draw_views(dice: Dice, surfaces: int) -> list[Array]:
    """The views of a surface are adjacent."""
    views = []
    for surface in itertools.islice(draw_surfaces(dice), surfaces):
        usual = usual_conditions(dice)
        views += [
            photograph(dice, surface, strayed(dice, usual, change), int(dice.choice(_SIDES)))
            for change in CHANGES
        ]
    return views


def stored_inputs(dice: Dice, views: list[Array]) -> tuple[Array, Array]:
    """The point layers' inputs at random points of each view, and its plain statistics."""
    shape = len(views), LEVELS, _POINTS // LANES, POINT_INPUTS, ORIENTATIONS, LANES
    inputs = np.empty(shape, np.uint8)
    statistics = np.empty((len(views), STATISTICS, ORIENTATIONS), np.float32)
    with ThreadPool(1) as pool:
        for rows, pictures in _stacks(views):
            sampling = sampling_for(pictures[0])
            responses = sampled_responses(pictures, BANK, sampling.grid, pool)
            statistics[rows], gains = statistics_and_gains(responses, sampling)
            for (number, row), level in itertools.product(enumerate(rows), range(LEVELS)):
                places = dice.choice(np.flatnonzero(sampling.weights), _POINTS, replace=False)
                window = responses[number, level * ORIENTATIONS :]
                store_inputs(window, gains[number, level], places, inputs[row, level])
    return inputs, statistics


def features_of(views: list[Array], layers: Layers) -> Array:
    """What the image layers read, from all the points, exactly as `embed` computes it."""
    shape = len(views), LEVELS * layers.shapes[-1, 0] + STATISTICS, ORIENTATIONS
    features = np.empty(shape, np.float32)
    with ThreadPool(1) as pool:
        for rows, pictures in _stacks(views):
            features[rows] = pooled_features(pictures, layers, pool)
    return features


def _stacks(views: list[Array]) -> Iterator[tuple[list[int], list[Picture]]]:
    """A few views of one shape at a time, with their row numbers."""
    by_shape = collections.defaultdict(list)
    for row, view in enumerate(views):
        by_shape[view.shape].append(row)
    for alike in by_shape.values():
        for first in range(0, len(alike), _STACK):
            rows = alike[first : first + _STACK]
            yield rows, [Picture(views[row], 255) for row in rows]
