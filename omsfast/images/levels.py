"""Which samples stand for black and white, and whether a picture's values suit them."""

import math

from omsfast.errors import InputError
from omsfast.images.picture import Picture

_ADVICE = "give value_range=(black, white)"


def black_and_white(
    picture: Picture, value_range: tuple[float, float] | None
) -> tuple[float, float]:
    if value_range is not None:
        return value_range
    if picture.white is None:
        raise InputError(f"{picture.samples.dtype} pixels have no fixed scale; {_ADVICE}")
    return 0, picture.white


def extremes(picture: Picture) -> tuple[float, float]:
    """The least and the greatest of the samples that count."""
    values = picture.samples if picture.inside is None else picture.samples[picture.inside]
    low, high = float(values.min()), float(values.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        raise InputError("it has a pixel that is NaN or infinite")
    return low, high


def require_near(low: float, high: float, black: float, white: float, ranges: float = 1) -> None:
    """Refuse values that lie more than so many whole ranges outside black to white."""
    slack = ranges * (white - black)
    if low < black - slack or high > white + slack:
        raise InputError(
            f"its pixels run from {low:g} to {high:g}, far outside {black:g} to {white:g}; "
            f"{_ADVICE}"
        )
