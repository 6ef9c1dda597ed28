"""The fused distance: a weighted mean of normalised ones, over the descriptors a pair shares."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from omsfast.embedding.scaling import KERNELS, Scaling
from omsfast.embedding.whitening import Whitening, whitened
from omsfast.matching.kernels.divergence import span_distances
from omsfast.matching.turns import Turns
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array, aligned, require_memory
from omsfast.runtime.rounding import round_up
from omsfast.runtime.simd.vector import LANES

_BLOCK_PAIRS = 1 << 20
_BLOCK_ROWS = 1024  # whose values stay in the cache while they are scaled


class Fusion:
    """Compares *points*: each holds an image's scaled descriptors, end to end.

    Equal points are 0 apart. Random ones are about `mean_distance` apart, whichever descriptors
    they share, so that a row gains nothing by lacking one. Descriptors with no weight, or that no
    row was there to normalise, take no part. The first may be of rings, and `whitening` is for it.
    Those that are `attached` do not change the distance of a pair that lacks them.
    """

    def __init__(
        self,
        scalings: Mapping[str, Scaling],
        weights: Mapping[str, float],
        turns: Turns,
        threads: int,
        whitening: Whitening | None = None,
        attached: Sequence[str] = (),
    ) -> None:
        self.all_scalings = dict(scalings)
        self.scalings = {
            name: scaling
            for name, scaling in scalings.items()
            if weights.get(name) and scaling.rows and scaling.emphasis.any()
        }
        self.weights = {name: float(weights[name]) for name in self.scalings}
        self.turns = turns
        self.threads = threads
        self.whitening = whitening
        self.attached = attached

        self.columns: dict[str, slice] = {}
        self.width = 0
        spans = []
        for name, scaling in self.scalings.items():
            size = int(np.count_nonzero(scaling.emphasis))
            size *= turns.orientations if scaling.has_rings else 1
            spans.append((KERNELS[scaling.metric], self.width, self.width + size))
            self.columns[name] = slice(self.width, self.width + size)
            self.width += round_up(size, LANES)
        self.spans = np.array(spans, np.intp).reshape(-1, 3)

        gains = np.array([self.weights[name] * s.slope for name, s in self.scalings.items()])
        means = np.array([scaling.typical for scaling in self.scalings.values()])
        # Each descriptor's term in the distance of a random pair, by the paper's equation 11.
        self._shares = gains * means / sum(self.weights.values())
        self.normalised_mean = float(self._shares.sum()) or 0.5
        self.mean_distance = self._own_mean() or self.normalised_mean
        self._gains = self.mean_distance * self._shares / means

    @classmethod
    def from_dict(cls, stored: dict[str, Any], turns: Turns, threads: int) -> Self:
        scalings = {name: Scaling.from_dict(each) for name, each in stored["scalings"]}
        rest = stored.get("whitening"), stored.get("attached", ())
        return cls(scalings, stored["weights"], turns, threads, *rest)

    def as_dict(self) -> dict[str, Any]:
        scalings = [(name, scaling.as_dict()) for name, scaling in self.scalings.items()]
        return {
            "scalings": scalings,
            "weights": self.weights,
            "whitening": self.whitening,
            "attached": self.attached,
        }

    @property
    def is_ring_scaled(self) -> bool:
        """Whether a pair that shares only its rings keeps its plain OMS distance."""
        return any(scaling.metric == "rings" for scaling in self.scalings.values())

    def place(self, records: Array) -> Array:
        rows = aligned((len(records), self.width), np.float32)
        for top in range(0, len(records), _BLOCK_ROWS):
            block = rows[top : top + _BLOCK_ROWS]
            block[...] = 0
            for name, scaling in self.scalings.items():
                values = records[name][top : top + _BLOCK_ROWS]
                if scaling.metric == "rings":
                    values = self._whitened(values)
                block[:, self.columns[name]] = scaling(values)
        return rows

    def matrix(self, first: Array, second: Array, out: Array | None = None) -> Array:
        """(len(first), len(second)) fused distances."""
        if out is None:
            require_memory(4 * len(first) * len(second), "the matrix", "take fewer rows at once")
            out = np.empty((len(first), len(second)), np.float32)
        height = max(1, _BLOCK_PAIRS // max(len(second), 1))
        for top in range(0, len(first), height):
            out[top : top + height] = self.fused(self._distances(first[top : top + height], second))
        return out

    def among(self, points: Array) -> Array:
        """Their square matrix, for half the work."""
        return self.fused(self._distances(points, None))

    def parts(self, first: Array, second: Array) -> dict[str, Array]:
        """Each descriptor's term in `matrix`; 0 where either row lacks it."""
        return self._terms(self._distances(first, second))

    def fused(self, distances: Array) -> Array:
        """From each descriptor's matrix of distances, which are overwritten."""
        return sum(self._terms(distances).values(), np.zeros(distances.shape[1:], np.float32))

    def _distances(self, first: Array, second: Array | None) -> Array:
        return span_distances(first, second, self.spans, self.turns, self.threads)

    def _terms(self, distances: Array) -> dict[str, Array]:
        shared = np.zeros(distances.shape[1:], np.float32)
        _weigh(
            distances.reshape(len(distances), shared.size),
            self._shares.astype(np.float32),
            self._gains.astype(np.float32),
            shared.ravel(),
        )
        parts = dict(zip(self.scalings, distances, strict=True))
        if not shared.all():
            parts["unknown"] = np.float32(self.mean_distance) * (shared == 0)
        return parts

    def coverage(self, first: Array, second: Array) -> Array:
        """The share of a random pair's distance that each pair's shared descriptors stand for."""
        starts = [span.start for span in self.columns.values()]
        rows, columns = (~np.isnan(side[:, starts]) for side in (first, second))
        return (rows * (self._shares / self.normalised_mean).astype(np.float32)) @ columns.T

    def as_euclidean(self, rows: Array) -> Array:
        """Vectors whose Euclidean distances rank much as fused ones do, unturned, for K-means."""
        points = np.zeros_like(rows)
        for name, scaling in self.scalings.items():
            span = self.columns[name]
            if scaling.metric == "jeffrey":  # within a factor of 1.5 of the roots' squared distance
                values = np.sqrt(rows[:, span])
                slope = 1.0
            else:  # near its mean, a distance grows as its square over twice that mean
                values = rows[:, span]
                slope = 1 / (2 * scaling.mean or 1)
            present = ~np.isnan(values[:, 0])
            if present.any():
                gain = math.sqrt(self.weights[name] * slope / scaling.deviation)
                points[present, span] = (values[present] - values[present].mean(0)) * gain
        return points

    def _own_mean(self) -> float:
        """The distance of a random pair without attached vectors; 0 if only those count."""
        own = {name: s for name, s in self.scalings.items() if name not in self.attached}
        means = [s.typical if s.metric == "rings" else s.typical * s.slope for s in own.values()]
        return float(np.average(means, weights=[self.weights[name] for name in own])) if own else 0

    def _whitened(self, rings: Array) -> Array:
        """Missing rings stay missing."""
        zero_or_nan = 0 * rings
        return whitened(np.nan_to_num(rings), self.whitening, self.threads) + zero_or_nan


@kernel
def _weigh(distances: Array, shares: Array, gains: Array, shared: Array) -> None:
    """Turn each descriptor's distances into its terms, and add up the shares that pairs have."""
    zero = np.float32(0)
    for descriptor in range(len(shares)):
        own = distances[descriptor]
        for at in range(len(own)):
            shared[at] += zero if math.isnan(own[at]) else shares[descriptor]
    for descriptor in range(len(shares)):
        own = distances[descriptor]
        for at in range(len(own)):
            own[at] = zero if math.isnan(own[at]) else own[at] * gains[descriptor] / shared[at]
