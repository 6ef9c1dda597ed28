"""The fused distance: a weighted mean of normalised ones, over the descriptors a pair shares."""

import math
from collections.abc import Mapping

import numpy as np

from omsfast.embedding.scaling import KERNELS, Scaling
from omsfast.matching.kernels.divergence import span_distances
from omsfast.matching.turns import Turns
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array, aligned, require_memory
from omsfast.runtime.rounding import round_up
from omsfast.runtime.simd.vector import LANES

MEAN_DISTANCE = 0.5  # it stands in where there is no evidence

_BLOCK_PAIRS = 1 << 20
_BLOCK_ROWS = 1024  # whose values stay in the cache while they are scaled


class Fusion:
    """Compares *points*: each holds an image's scaled descriptors, end to end.

    Descriptors with no weight, or that no row was there to normalise, take no part.
    """

    def __init__(
        self,
        scalings: Mapping[str, Scaling],
        weights: Mapping[str, float],
        turns: Turns,
        threads: int,
    ) -> None:
        self.all_scalings, self.turns, self.threads = dict(scalings), turns, threads
        # Rings come first.
        names = sorted(scalings, key=lambda name: scalings[name].metric != "oms")
        self.scalings = {
            name: scalings[name]
            for name in names
            if weights.get(name) and scalings[name].rows and scalings[name].emphasis.any()
        }
        self.weights = {name: float(weights[name]) for name in self.scalings}
        self.columns: dict[str, slice] = {}
        spans, self.width = [], 0
        for name, scaling in self.scalings.items():
            size = int(np.count_nonzero(scaling.emphasis))
            size *= turns.orientations if scaling.metric == "oms" else 1
            spans.append((KERNELS[scaling.metric], self.width, self.width + size))
            self.columns[name] = slice(self.width, self.width + size)
            self.width += round_up(size, LANES)
        self._spans = np.array(spans, np.intp).reshape(-1, 3)
        lines = [(self.weights[name], s.slope, s.floor) for name, s in self.scalings.items()]
        self._lines = np.array(lines, np.float32).reshape(-1, 3)

    def place(self, records: Array) -> Array:
        rows = aligned((len(records), self.width), np.float32)
        for top in range(0, len(records), _BLOCK_ROWS):
            block, part = rows[top : top + _BLOCK_ROWS], records[top : top + _BLOCK_ROWS]
            block[...] = 0
            for name, scaling in self.scalings.items():
                block[:, self.columns[name]] = scaling(part[name])
        return rows

    def matrix(self, first: Array, second: Array, out: Array | None = None) -> Array:
        """(len(first), len(second)) fused distances."""
        if out is None:
            require_memory(4 * len(first) * len(second), "the matrix", "take fewer rows at once")
            out = np.empty((len(first), len(second)), np.float32)
        height = max(1, _BLOCK_PAIRS // max(len(second), 1))
        for top in range(0, len(first), height):
            parts = self.parts(first[top : top + height], second)
            out[top : top + height] = sum(parts.values(), np.float32(0))
        return out

    def parts(self, first: Array, second: Array) -> dict[str, Array]:
        """Each descriptor's term in `matrix`; 0 where either row lacks it."""
        distances = span_distances(first, second, self._spans, self.turns, self.threads)
        shared = np.zeros((len(first), len(second)), np.float32)
        _weigh(distances.reshape(len(distances), shared.size), self._lines, shared.ravel())
        parts = dict(zip(self.scalings, distances, strict=True))
        if not shared.all():
            parts["unknown"] = np.float32(MEAN_DISTANCE) * (shared == 0)
        return parts

    def coverage(self, first: Array, second: Array) -> Array:
        """The share of all the weight that each pair's shared descriptors have."""
        starts = [span.start for span in self.columns.values()]
        weights = np.array([*self.weights.values()], np.float32)
        rows, columns = (~np.isnan(side[:, starts]) for side in (first, second))
        return (rows * (weights / weights.sum())) @ columns.T

    @property
    def floor(self) -> float:
        """The distance between two copies of a complete row."""
        floors = [scaling.floor for scaling in self.scalings.values()]
        return float(np.average(floors, weights=[*self.weights.values()])) if floors else 0.0

    def embedding(self, rows: Array) -> Array:
        """Vectors whose Euclidean distances rank much as fused ones do, unturned, for K-means."""
        points = np.zeros_like(rows)
        for name, scaling in self.scalings.items():
            span = self.columns[name]
            if scaling.metric == "jeffrey":  # within a factor of 1.5 of the roots' squared distance
                values, slope = np.sqrt(rows[:, span]), 1.0
            else:  # near its mean, a distance grows as its square over twice that mean
                values, slope = rows[:, span], 1 / (2 * scaling.mean or 1)
            present = ~np.isnan(values[:, 0])
            if present.any():
                gain = math.sqrt(self.weights[name] * slope / scaling.deviation)
                points[present, span] = (values[present] - values[present].mean(0)) * gain
        return points


@kernel
def _weigh(distances: Array, lines: Array, shared: Array) -> None:
    """Turn each descriptor's distances into its terms, and add up the weight that pairs share."""
    zero = np.float32(0)
    for descriptor in range(len(lines)):
        own, weight = distances[descriptor], lines[descriptor, 0]
        for at in range(len(own)):
            shared[at] += zero if math.isnan(own[at]) else weight
    for descriptor in range(len(lines)):
        own, (weight, slope, floor) = distances[descriptor], lines[descriptor]
        for at in range(len(own)):
            term = (own[at] * slope + floor) * weight / shared[at]
            own[at] = zero if math.isnan(own[at]) else term
