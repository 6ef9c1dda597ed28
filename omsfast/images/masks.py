"""Which pixels a mask image selects, page by page."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np

from omsfast.errors import InputError
from omsfast.images.pages import Decoding, Pages
from omsfast.images.picture import Box, Picture, SizeCheck, channels_of
from omsfast.images.reading import open_pages
from omsfast.images.shrinking import nearest_samples
from omsfast.images.sources import Source
from omsfast.runtime.memory import Array

# As shares of a mask's brightest value:
_FAINT = 1 / 8  # ripples may be higher, but never over a whole patch
_FULL = 3 / 4
_PATCH = 5  # pixels a side
_LEAST_LOSSY_PEAK = 16  # a lossy encoder rounds away less


class Mask:
    """One image for every page of a file, or a stack with one for each."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._latest: tuple[tuple[object, ...], Array] | None = None

    def for_page(self, number: int, full_shape: tuple[int, int], shape: tuple[int, int]) -> Array:
        """True where pixels count, for a page of `full_shape` that is read at `shape`."""
        own = number if self._pages.count > 1 else 0
        key = own, full_shape, shape
        if self._latest is None or self._latest[0] != key:
            self._latest = key, self._read(own, full_shape, shape)
        return self._latest[1]

    def _read(self, number: int, full_shape: tuple[int, int], shape: tuple[int, int]) -> Array:
        with _blaming_the_mask():
            page = self._pages.at(number)
        if page.shape != full_shape:
            raise InputError(f"its mask has the shape {page.shape}, not the image's {full_shape}")
        stored = page.coarsest_for(max(shape))
        with _blaming_the_mask():
            selected = _selected(stored.read(Box.whole(stored.shape)), self._pages.lossy)
        if stored.shape == shape:
            return selected
        rows, columns = map(nearest_samples, stored.shape, shape, strict=False)
        return selected[np.ix_(rows, columns)]


@contextlib.contextmanager
def open_mask(source: Source, image_pages: int, check: SizeCheck) -> Iterator[Mask]:
    with contextlib.ExitStack() as stack:
        with _blaming_the_mask():
            pages = stack.enter_context(open_pages(source, Decoding(check, palette_values=True)))
            if pages.lost:
                raise InputError(pages.lost)
        if pages.count not in (1, image_pages):
            raise InputError(f"its mask has {pages.count} pages, and the image has {image_pages}")
        yield Mask(pages)


@contextlib.contextmanager
def _blaming_the_mask() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"its mask cannot be used: {error}") from None


def _selected(picture: Picture, lossy: bool) -> Array:
    """Where it is neither zero nor transparent, nor a ripple of lossy compression."""
    values = functools.reduce(np.maximum, map(abs, channels_of(picture.samples)))
    if values.dtype.kind in "uf" and values.size and (lossy or _has_ripples(values)):
        selected = _without_ripples(values)
    else:
        selected = values != 0
    return selected if picture.inside is None else selected & picture.inside


def _has_ripples(values: Array) -> bool:
    """Whether it was once lossy, as a JPEG that has been saved again, or read into an array.

    Such a mask is black and white, with faint specks of several values beside the black. Labels
    lie in patches, and a soft edge only falls.
    """
    peak = values.max()
    faint = (values > 0) & (values <= _FAINT * peak)
    if not faint.any() or np.mean(values[values > _FAINT * peak] >= _FULL * peak) < 0.7:
        return False
    crests = np.concatenate([_crests(values, faint), _crests(values.T, faint.T)])
    return len(crests) > 0.05 * faint.sum() and len(np.unique(crests)) >= 3


def _crests(values: Array, faint: Array) -> Array:
    """The faint values that exceed those above and below, one of which is zero."""
    above, middle, below = values[:-2], values[1:-1], values[2:]
    is_crest = (middle > np.maximum(above, below)) & (np.minimum(above, below) == 0)
    return middle[is_crest & faint[1:-1]]


def _without_ripples(values: Array) -> Array:
    """What is brighter than half the peak, and whole patches of dimmer labels."""
    from scipy.ndimage import maximum_filter, minimum_filter

    peak = float(values.max())
    if values.dtype.kind == "u" and 0 < peak < _LEAST_LOSSY_PEAK:
        raise InputError(f"lossy compression has spoilt its values of 0 to {peak:g}; use PNG")
    dim = (values > _FAINT * peak) & (values < _FULL * peak)
    return (values > peak / 2) | maximum_filter(minimum_filter(dim, _PATCH), _PATCH)
