"""The two normalisations of one descriptor: of its values, and of its distances."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from omsfast.features.descriptors import Metric
from omsfast.features.gabor.logs import FIXED_FLOOR
from omsfast.features.records import is_present
from omsfast.matching.kernels.divergence import EUCLIDEAN, JEFFREY, OMS, span_distances
from omsfast.matching.turns import Turns
from omsfast.runtime.memory import Array
from omsfast.runtime.simd.vector import LANES

PAIRED_ROWS = 256  # every pair of so many rows goes into a distance's mean and deviation
KERNELS = {
    "rings": OMS,
    "oms": OMS,
    "jeffrey": JEFFREY,
    "euclidean": EUCLIDEAN,
    "cosine": EUCLIDEAN,
}


@dataclass(frozen=True, eq=False)
class Scaling:
    """An *attribute* is one value of a descriptor, or one whole ring.

    Attributes:
        centre, spread: (attributes,), for the z-scores of the paper's equation 9.
        emphasis: (attributes,): what each one's term in the distance is multiplied by.
        mean, deviation: Of the distance between two rows, for equation 10.
        rows: How many rows these come from.
    """

    metric: Metric
    centre: Array
    spread: Array
    emphasis: Array
    mean: float = 0
    deviation: float = 1
    rows: int = 0

    @classmethod
    def plain(cls, metric: Metric, shape: tuple[int, ...]) -> Self:
        """One that changes neither values of this shape nor the order of their distances."""
        ones = np.ones(_attributes(metric, np.empty((0, *shape))).shape[1], np.float32)
        return cls(metric, 0 * ones, ones, ones)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        arrays: dict[str, Any] = {
            name: np.array(stored[name], np.float32) for name in ("centre", "spread", "emphasis")
        }
        return cls(**stored | arrays)

    def as_dict(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    def fitted(self, values: Array, turns: Turns) -> Self:
        """With the statistics of the rows that are not missing. The emphasis stays."""
        values = values[is_present(values)]
        if len(values) == 0 or not self.emphasis.any():
            return self
        scaling = replace(self, rows=len(values))
        if len(values) > 1 and self.metric in ("oms", "euclidean"):
            attributes = _attributes(self.metric, values)
            spread = attributes.std((0, 2), float)
            # What hardly varies in a small sample must not become all that counts.
            spread = np.maximum(spread, 1e-3 * spread.mean()) if spread.any() else spread + 1
            centre = attributes.mean((0, 2), float)
            scaling = replace(scaling, centre=centre.astype("f4"), spread=spread.astype("f4"))
        rows = scaling(np.random.default_rng(0).permutation(values)[:PAIRED_ROWS])
        spans = np.array([[KERNELS[self.metric], 0, rows.shape[1]]])
        padded = np.pad(rows, [(0, 0), (0, -rows.shape[1] % LANES)])
        pairs = span_distances(padded, padded, spans, turns, 1)[0][np.triu_indices(len(rows), 1)]
        mean = float(pairs.mean(dtype=float)) if len(pairs) else 0.0
        deviation = float(pairs.std(dtype=float)) if len(pairs) else 0.0
        return replace(scaling, mean=mean, deviation=max(deviation, 0.05 * mean) or 1.0)

    def __call__(self, values: Array) -> Array:
        """(rows, values) as the kernels compare them, without the attributes of no emphasis."""
        attributes = _attributes(self.metric, values)
        kept = self.emphasis > 0
        # The Jeffrey divergence grows as its inputs do; a squared distance as their square.
        gain = (self.emphasis if self.metric == "jeffrey" else np.sqrt(self.emphasis)) / self.spread
        if not kept.all():
            attributes = attributes[:, kept]
        scaled = (attributes - self.centre[kept, None]) * gain[kept, None]
        return scaled.reshape(len(values), scaled.shape[1] * scaled.shape[2])

    @property
    def has_rings(self) -> bool:
        return KERNELS[self.metric] == OMS

    @property
    def slope(self) -> float:
        """Of equation 10: three deviations of the distance add 0.5."""
        return 1 / (6 * self.deviation)

    @property
    def typical(self) -> float:
        """The distance of a random pair. Until two rows differ, 1 stands in for it."""
        return self.mean or 1.0

    def invariants(self, values: Array) -> Array:
        """(rows, attributes, 1 or 2): a value, or a ring's mean and deviation."""
        attributes = _attributes(self.metric, values)
        if not self.has_rings:
            return attributes
        return np.stack([attributes.mean(2), attributes.std(2)], 2)


def _attributes(metric: Metric, values: Array) -> Array:
    """(rows, attributes, values of each)"""
    if KERNELS[metric] == OMS:
        shape = len(values), math.prod(values.shape[1:-1]), values.shape[-1]
        return (np.log(values + FIXED_FLOOR) if metric == "oms" else values).reshape(shape)
    if metric == "cosine":
        lengths = np.linalg.norm(values.astype(float), axis=1, keepdims=True)
        values = (values / np.maximum(lengths, 1e-300)).astype(np.float32)
    return values[:, :, None]
