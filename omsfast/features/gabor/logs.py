"""The floors under the log of a Gabor response, which a blank image would otherwise lack.

Stored indexes and published results depend on each of them, so none can give way to another.
"""

from collections.abc import Iterator

import numpy as np

from omsfast.runtime.memory import Array

# For zooms and fused distances. The rounding of 8-bit pixels alone gives responses ten times this.
FIXED_FLOOR = np.float32(1e-5)
# For segmentation, whose small cells are noisy: half a grey level of 255.
CELL_FLOOR = 0.002

_SHARE_OF_MEDIAN = 1e-3
_CHUNK = 4096


def fitted_floor(rings: Array) -> float:
    """For a whitener, whose float32 features may be in any unit: a share of their median."""
    return _SHARE_OF_MEDIAN * (_median_of_positive(rings) or 1)


def _median_of_positive(rings: Array) -> float | None:
    """Without a copy of the rings. Positive floats order as their bits do, so count those first."""

    def positive() -> Iterator[tuple[Array, Array]]:
        for start in range(0, len(rings), _CHUNK):
            chunk = rings[start : start + _CHUNK]
            values = chunk[chunk > 0]
            yield values, values.view(np.int32) >> 16

    ends = np.cumsum(sum(np.bincount(bins, minlength=1 << 15) for _, bins in positive()))
    if ends[-1] == 0:
        return None
    ranks = np.array([ends[-1] - 1, ends[-1]]) // 2
    low, high = np.searchsorted(ends, ranks, "right").tolist()
    middle = np.concatenate([values[(bins >= low) & (bins <= high)] for values, bins in positive()])
    return float(np.sort(middle)[ranks - ends[high] + len(middle)].mean())
