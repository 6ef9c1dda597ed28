"""Whether two aligned pictures differ only as compression and resampling make them differ.

Those errors are small beside the contrast around them, and are spread over the whole picture.
A changed word is neither, so the worst place is measured against the usual one.
"""

import itertools

import numpy as np
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

from omsfast.runtime.memory import Array

_BLOCK = 8  # JPEG's, whose errors stay within a block

# In pixels, for each plane. JPEG keeps chroma at half the resolution.
_BLURS = 1.1, 2.2, 2.2, 1.1

# A block's error may be _ROUNDING + share * (its contrast + _FLAT_CONTRAST), in levels. The share
# is _LEAST_SHARE + _OUTLIER * the usual share, up to a limit that nearest-neighbour resampling of
# small print keeps to, and a changed digit does not.
_ROUNDING = 2
_FLAT_CONTRAST = 40
_LEAST_SHARE = 0.03
_OUTLIER = 1.5
_MOST_SHARE = {False: 0.1, True: 0.15}  # by whether they were resampled
_BLEEDING = 0.15  # the share of a contrast in chroma that JPEG spills into every plane
# Nearest-neighbour resampling moves edges by up to so many pixels, and raises the usual share.
_MOST_JITTER = 0.4
_JITTER_PER_SHARE = 7

_MOST_DETAIL_LOST = 0.45  # unrelated detail scores 1.4
# Coarser grain gets a say only where the finer differs by no more than JPEG's rounding, in levels.
_DETAIL_BLURS = 1.6, 4
_QUANTISATION = 0.6
_UNRELATED, _MOST_UNRELATED = 0.8, 0.2  # a block's score, and the share of blocks that may pass it
_LEAST_DETAIL = 0.05  # levels; less is the rounding of a plain colour


def agree(one: Array, other: Array, shared: Array, resampled: bool) -> bool:
    """For (planes, height, width) in levels, at the pixels that are `shared`."""
    counted = _blocks(shared).any((2, 3))
    ranges = np.array([_ranges(one), _ranges(other)])[..., counted]
    # The edge of a fill shows in one picture only. It rings in JPEG, but says nothing of the rest.
    contrast = ranges.max(1).min(0)
    busy = contrast >= np.quantile(contrast, 0.98) / 3
    scale = ranges.max((0, 1)) + _FLAT_CONTRAST
    excused = _ROUNDING + _BLEEDING * ranges[:, 1:3].max((0, 1), initial=0)
    for first, second, blur in zip(one, other, _BLURS, strict=False):
        # A tint is spread evenly too. Only ringing that was clipped moves a copy's mean.
        if abs(np.mean((first - second)[shared])) > _ROUNDING + 0.015 * contrast.mean():
            return False
        gaps = gaussian_filter((first - second) * shared, blur, truncate=3)
        errors = _block_maxima(np.abs(gaps))[counted]
        usual = np.quantile((errors / scale)[busy], 0.9)
        allowed = excused + scale * min(_MOST_SHARE[resampled], _LEAST_SHARE + _OUTLIER * usual)
        if resampled and (errors > allowed).any():
            blurred = gaussian_filter(first, blur, truncate=3)
            slopes = np.minimum(_squared_slopes(blurred), _squared_slopes(blurred - gaps))
            jitter = min(_MOST_JITTER, _JITTER_PER_SHARE * usual)
            errors = _block_maxima(np.abs(gaps) - jitter * np.sqrt(slopes))[counted]
        if (errors > allowed).any():
            return False
    return _share_detail(one, other, shared)


def _squared_slopes(plane: Array) -> Array:
    down, across = np.gradient(plane)
    squares: Array = down * down + across * across
    return squares


def was_compressed(values: Array) -> bool:
    """Whether pixels show that they were once a JPEG file, whatever holds them now.

    JPEG sets many cosine terms of its blocks to 0, but not those of blocks that straddle them.
    Its grid starts at one of the four corners, since the picture may have been turned.
    """

    def zeros(top: int, left: int) -> float:
        terms = dctn(_blocks(values[0, top:, left:]), axes=(2, 3), norm="ortho")
        return float(np.mean(np.abs(terms) < 0.6))

    grids = itertools.product(*({0, side % _BLOCK} for side in values.shape[1:]))
    return any(1 - zeros(top, left) < 0.9 * (1 - zeros(top + 4, left + 4)) for top, left in grids)


def _share_detail(one: Array, other: Array, shared: Array) -> bool:
    """Faint surfaces differ by little anywhere, so their grain itself must be the same."""
    inner = minimum_filter(_blocks(shared)[:, :, ::4, ::4].all((2, 3)), 3)
    if not inner.any():
        return False
    for blur in _DETAIL_BLURS:
        first, second = (
            np.array([_detail(plane, shared, blur)[inner] for plane in values])
            for values in (one, other)
        )
        # Compression spares the luma, so chroma counts only where it holds most of the detail.
        strengths = np.maximum(_rms(first), _rms(second))
        plane = (strengths * [1, 0.3, 0.3, 1][: len(strengths)]).argmax()
        strength, lost = strengths[plane], _rms(first - second)[plane]
        if strength > _LEAST_DETAIL and lost <= _MOST_DETAIL_LOST * strength:
            return _is_shared_widely(first[plane], second[plane])
        if lost > _QUANTISATION:
            break
    return False


def _is_shared_widely(first: Array, second: Array) -> bool:
    """Each block's detail has one vote, or a bold frame or caption would speak for them all."""
    strengths = np.maximum(_rms(first), _rms(second))
    unrelated = _rms(first - second) > np.hypot(_UNRELATED * strengths, _QUANTISATION)
    return bool(unrelated.sum() <= _MOST_UNRELATED * np.sum(strengths > _QUANTISATION))


def _detail(plane: Array, shared: Array, blur: float) -> Array:
    """By block, at half the size: what a blur keeps, and one that is 2.5 times as wide does not."""
    whole = _blocks((plane - plane[shared].mean()) * shared).swapaxes(1, 2)
    pairs = whole.reshape(whole.shape[0] * 4, 2, -1, 2)
    small = (pairs[:, 0, :, 0] + pairs[:, 0, :, 1] + pairs[:, 1, :, 0] + pairs[:, 1, :, 1]) / 4
    band: Array = gaussian_filter(small, blur / 2) - gaussian_filter(small, 1.25 * blur)
    return band.reshape(whole.shape[0], 4, -1, 4).swapaxes(1, 2)


def _rms(planes: Array) -> Array:
    roots: Array = np.sqrt(np.square(planes).reshape(len(planes), -1).mean(1))
    return roots


def _ranges(values: Array) -> Array:
    """Of each plane, within each block and its eight neighbours."""
    highs = maximum_filter([_block_maxima(plane) for plane in values], (1, 3, 3))
    lows = -maximum_filter([_block_maxima(-plane) for plane in values], (1, 3, 3))
    ranges: Array = highs - lows
    return ranges


def _blocks(plane: Array) -> Array:
    """(down, across, 8, 8), with the edges repeated to fill the last ones."""
    if any(spare := [-side % _BLOCK for side in plane.shape]):
        plane = np.pad(plane, [(0, count) for count in spare], "edge")
    return plane.reshape(len(plane) // _BLOCK, _BLOCK, -1, _BLOCK).swapaxes(1, 2)


def _block_maxima(plane: Array) -> Array:
    maxima: Array = _blocks(plane).max(2).max(2)  # along whole rows first, which is far quicker
    return maxima
