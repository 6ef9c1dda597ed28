"""Which samples stand for black and white, and whether a picture's values suit them."""

import math

from omsfast.errors import InputError
from omsfast.images.picture import Picture

_ADVICE = "give value_range=(black, white)"


def black_and_white(
    picture: Picture, value_range: tuple[float, float] | None
) -> tuple[float, float]:
    """The `value_range` if it applies, or else the picture's declared depth."""
    if given := range_that_applies(picture, value_range):
        return given
    if picture.white is None:
        raise InputError(f"{picture.samples.dtype} pixels have no fixed scale; {_ADVICE}")
    return 0, picture.white


def range_that_applies(
    picture: Picture, value_range: tuple[float, float] | None
) -> tuple[float, float] | None:
    """A range beyond a picture's depth is meant for others: 0 to 4095 is for no 8-bit export."""
    depth = picture.white
    if value_range is None or depth is None or (depth == 1 and picture.samples.dtype.kind == "f"):
        return value_range
    black, white = value_range
    return value_range if black >= 0 and white <= depth + 1 else None  # people write 4096 for 4095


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


def require_mostly_near(picture: Picture, black: float, white: float) -> None:
    """As `require_near`, but a few pixels may stray. Refuses 8 bits under a range of 0 to 1."""
    sample = picture.samples[::4, ::4]
    if picture.inside is not None:
        sample = sample[picture.inside[::4, ::4]]
    if sample.size and abs(sample.mean() - (black + white) / 2) > 1.5 * (white - black):
        require_near(*extremes(picture), black, white)
