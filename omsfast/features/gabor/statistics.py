"""Gabor descriptors of decoded pictures."""

import numpy as np

from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.filters import filters_for, parts_of
from omsfast.features.gabor.response import EVERYWHERE, region_of, summarise
from omsfast.features.gabor.spectrum import periodic_spectra
from omsfast.images.picture import Picture
from omsfast.runtime.memory import Array
from omsfast.runtime.thread_pool import ThreadPool

# A response this weak beside an image's strongest is mostly rounding, and leans neither way.
_NOISE = 2e-3


def gabor_features(
    pictures: list[Picture], bank: GaborBank, exact: bool, pool: ThreadPool
) -> Array:
    """(pictures, *bank.shape) in float64. They share one shape, and any mask."""
    (height, width), mask = pictures[0].shape, pictures[0].inside
    region = EVERYWHERE if mask is None else region_of(mask)
    exact = exact or mask is not None
    spectra = periodic_spectra(pictures, pool)
    count = bank.scales * bank.orientations
    statistics = np.empty((len(pictures), count, 3))

    def part(which: range) -> None:
        filters = filters_for(bank, height, width, exact, which)
        statistics[:, which.start : which.stop] = summarise(spectra, filters, region)

    pool.share(part, parts_of(bank, height * width))
    if bank.polarity:
        energy = (statistics[..., :2] ** 2).sum(2)
        lean = statistics[..., 2]
        energy += _NOISE**2 * energy.max(1, keepdims=True) + 1e-300
        statistics[..., 2] = (energy + lean) / (energy - lean)
    by_scale = statistics.reshape(len(pictures), bank.scales, bank.orientations, 3)
    return by_scale.swapaxes(2, 3)[:, :, : bank.shape[1]]
