"""Matching across scales: slide one descriptor along the other's scale axis.

Each slide is an ordinary OMS comparison of the scales that overlap, so this module only
prepares the rings; the callers take the least distance over the slides.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from omsfast.errors import InputError, whole_number
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.logs import FIXED_FLOOR
from omsfast.runtime.memory import Array, frozen

_LEAST_SCALES = 4
_COARSEST_RATIO = 2.01  # an octave


class Slide(NamedTuple):
    zoom: float  # how much larger the second's texture is than the first's
    first: Array
    second: Array


def require_fine_scales(bank: GaborBank) -> None:
    """Refuse a bank on which zooms would lose an index more hits than they find.

    With few scales, a slide leaves too little to compare. With distant ones, it skips most zooms.
    """
    if bank.scales < _LEAST_SCALES or bank.ratio > _COARSEST_RATIO:
        raise InputError(
            f"scale_shifts needs {_LEAST_SCALES} or more scales at most an octave apart, and this "
            f"index has {bank.scales}, {bank.ratio:.1f} times apart; make one with "
            "--preset texture --scales 7, or with GaborBank(scales=7)"
        )


def slides(
    first: Array, second: Array, shape: tuple[int, ...], scale_shifts: int, bank: GaborBank | None
) -> Iterator[Slide]:
    """The rings to compare, least zoom first. `shape` is that of one item as the user gave it."""
    if whole_number("scale_shifts", scale_shifts, 0) == 0:
        return iter([Slide(1.0, first, second)])
    if bank is None and (len(shape) != 3 or shape[1] not in (2, 3)):
        raise InputError(
            "scale_shifts needs Gabor features (items, scales, 2, orientations), or bank="
        )
    bank = bank or GaborBank(shape[0], shape[2], polarity=shape[1] == 3)
    if first.shape[1:] != (bank.scales * bank.shape[1], bank.orientations):
        raise InputError(f"the features do not have the bank's shape {bank.shape}")
    most = whole_number(
        f"with {bank.scales} scales, scale_shifts", scale_shifts, 0, bank.scales - 1
    )
    if min(first.min(initial=0), second.min(initial=0)) < 0:
        raise InputError(
            "scale_shifts takes the logs of raw Gabor features; "
            "these are negative, as whitened ones are"
        )
    logs = _logs(first, bank), _logs(second, bank)
    return (_slide(*logs, shift, bank) for shift in sorted(range(-most, most + 1), key=abs))


def _logs(rings: Array, bank: GaborBank) -> Array:
    gains = np.ones((*bank.shape[:2], 1), np.float32)
    gains[:, :2, 0] = bank.ratio ** np.arange(bank.scales)[:, None]  # polarity has no gain
    return np.log(rings.reshape(len(rings), *bank.shape) / gains + FIXED_FLOOR)


def _slide(first: Array, second: Array, shift: int, bank: GaborBank) -> Slide:
    """Scale m of the first against scale m + shift of the second, averaged over the overlap."""
    overlap = bank.scales - abs(shift)

    def part(logs: Array, start: int) -> Array:
        values = logs[:, start : start + overlap] * np.float32(overlap**-0.5)
        return frozen(values.reshape(len(logs), overlap * bank.shape[1], bank.orientations))

    return Slide(bank.ratio**shift, part(first, max(0, -shift)), part(second, max(0, shift)))
