"""The filter bank's definition."""

import itertools
import math
from dataclasses import dataclass
from numbers import Real

from omsfast.errors import InputError, whole_number

_HALF_PEAK = 2 * math.log(2)  # a Gaussian's squared half-width at half height, in deviations
_STATISTICS = "mean", "deviation", "polarity"


@dataclass(frozen=True)
class GaborBank:
    """Manjunath and Ma's bank, with the mean taken out of every kernel.

    Attributes:
        scales: Centre frequencies, from `high` (scale 0) down to `low` in equal ratios.
        orientations: Orientation n is n * 180 / orientations degrees, counter-clockwise.
        low, high: Cycles per pixel.
        polarity: Add a third statistic, which tells bright detail on dark from dark on bright:
            the response's energy in phase with the kernel over its energy against it.

    Example:
        >>> bank = omsfast.GaborBank(scales=4, orientations=6)
        >>> bank.shape
        (4, 2, 6)
        >>> bank.frequencies
        [0.4, 0.2, 0.1, 0.05]
        >>> bank.feature_names[5:7]
        ['scale0_mean_5', 'scale0_deviation_0']
    """

    scales: int = 3
    orientations: int = 8
    low: float = 0.05
    high: float = 0.4
    polarity: bool = False

    def __post_init__(self) -> None:
        real = isinstance(self.low, Real) and isinstance(self.high, Real)
        if not (real and 0 < self.low < self.high < 0.5):
            raise InputError(
                f"a bank needs 0 < low < high < 0.5 cycles per pixel, "
                f"not low={self.low!r} and high={self.high!r}"
            )
        plain = {
            "scales": whole_number("scales", self.scales, 2, 64),
            "orientations": whole_number("orientations", self.orientations, 2, 64),
            "low": float(self.low),
            "high": float(self.high),
            "polarity": bool(self.polarity),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    @property
    def shape(self) -> tuple[int, int, int]:
        """A descriptor's shape: (scales, statistics, orientations)."""
        return self.scales, 3 if self.polarity else 2, self.orientations

    @property
    def feature_names(self) -> list[str]:
        """A name for each value of a flattened descriptor, such as `scale0_mean_0`."""
        scales, statistics, orientations = self.shape
        places = itertools.product(range(scales), _STATISTICS[:statistics], range(orientations))
        return [f"scale{scale}_{name}_{orientation}" for scale, name, orientation in places]

    @property
    def frequencies(self) -> list[float]:
        """Each scale's centre, in cycles per pixel."""
        return [self.high / self.ratio**scale for scale in range(self.scales)]

    @property
    def ratio(self) -> float:
        """The frequency of one scale over that of the next."""
        return (self.high / self.low) ** (1 / (self.scales - 1))

    @property
    def bandwidths(self) -> tuple[float, float]:
        """The finest filters' deviations along and across their direction, in cycles per pixel.

        They make neighbouring filters touch at half of their peak gain.
        """
        along = (self.ratio - 1) * self.high / ((self.ratio + 1) * math.sqrt(_HALF_PEAK))
        across = math.tan(math.pi / (2 * self.orientations))
        across *= self.high - _HALF_PEAK * along**2 / self.high
        return along, across / math.sqrt(_HALF_PEAK - (_HALF_PEAK * along / self.high) ** 2)

    @property
    def least_side(self) -> int:
        """Two periods of `low`, in pixels. In less, the coarse filters see no orientation."""
        return math.ceil(2 / self.low - 1e-9)

    def misfit(self, height: int, width: int) -> str | None:
        """Why an image of this size is too small, if it is, and which bank would fit."""
        side = min(height, width)
        if side >= self.least_side:
            return None
        cause = f"{width}x{height} is too small: this bank needs {self.least_side} pixels a side"
        low = math.ceil(2000 / max(side, 1)) / 1000
        if low >= 0.45:
            return f"{cause}, and no bank fits fewer than 5"
        high = self.high if 1.25 * low < self.high else 0.45
        return f"{cause}; a bank with low={low} and high={high} would fit"
