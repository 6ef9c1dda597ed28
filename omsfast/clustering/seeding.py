"""Where K-means starts."""

import math

import numpy as np

from omsfast.matching.kernels.matrix import fill
from omsfast.matching.kernels.packing import pack_collection
from omsfast.matching.options import Measure
from omsfast.runtime.memory import Array, frozen

# k-means++ looks at a sample of this many items, or of this many for each cluster if that is more.
_SAMPLE = 32768
_SAMPLE_PER_CLUSTER = 16


def random_items(rings: Array, count: int, generator: np.random.Generator, _: Measure) -> Array:
    return rings[np.sort(generator.choice(len(rings), count, replace=False))]


def greedy_plus_plus(
    rings: Array, count: int, generator: np.random.Generator, measure: Measure
) -> Array:
    """Draw a few candidates by squared distance for each centre, and keep the most useful."""
    size = min(len(rings), max(_SAMPLE, _SAMPLE_PER_CLUSTER * count))
    sample = pack_collection(frozen(random_items(rings, size, generator, measure)), measure.threads)
    trials = 2 + int(math.log(count))
    chosen = []
    candidates = generator.integers(size, size=1)
    nearest = np.full(size, np.inf, np.float32)
    for _ in range(count):
        squared = np.empty((len(candidates), size), np.float32)
        fill(frozen(sample.rings[candidates]), sample, measure, squared)
        best = np.minimum(squared, nearest, out=squared).sum(1).argmin()
        chosen.append(candidates[best])
        nearest = squared[best]
        shares = np.cumsum(nearest, dtype=float)
        candidates = np.searchsorted(shares[:-1], generator.random(trials) * shares[-1], "right")
    return sample.rings[chosen]


STARTS = {"k-means++": greedy_plus_plus, "random": random_items}
