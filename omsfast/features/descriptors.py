"""Every descriptor that omsfast can take of an image: its shape, its extractor and its metric.

Extractors import their kernels when they first run, so opening an index loads none of them.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from omsfast.features.gabor.bank import GaborBank
from omsfast.features.surface.network import Network
from omsfast.runtime.memory import Array
from omsfast.runtime.thread_pool import ThreadPool

if TYPE_CHECKING:
    from omsfast.images.picture import Picture

Metric = Literal[
    "rings",  # OMS
    "oms",  # OMS on magnitudes, whose logs are taken before they are scaled
    "jeffrey",  # the Jeffrey divergence between histograms
    "euclidean",  # on z-scores
    "cosine",  # Euclidean, on unit vectors
]

# It takes pictures of one shape, and for each the gain from its samples to grey values from 0 to
# 1. It gives an array by name, with a row for each picture: of NaN, if that picture has none.
Extractor = Callable[[list["Picture"], Array, ThreadPool], dict[str, Array]]


@dataclass(frozen=True)
class Descriptor:
    """
    Attributes:
        shape: Of one image's values. Rings lie along the last axis.
        metric: How two images' values are compared.
        weight: Its default weight in a fused distance.
        extractor: None for what users compute. Descriptors that share one are computed together.
        advice: How to make such values, for a user who gave others.
        value_names: One for each value, where they mean more than their numbers.
        bank: The filters, if the first axis runs over their scales, so that zooms can be matched.
    """

    shape: tuple[int, ...]
    metric: Metric
    weight: float = 1
    extractor: Extractor | None = field(default=None, compare=False)
    advice: str = "give the shape that the index was created with"
    value_names: Sequence[str] = field(default=(), compare=False)
    bank: GaborBank | None = None


GABOR = "gabor"
SURFACE = "surface"

# Each is computed by the function of its name in `omsfast.features.photo`.
PHOTO_DESCRIPTORS = {
    "colour": Descriptor((192,), "jeffrey", 1.5),
    "correlogram": Descriptor((72,), "jeffrey", 3),
    "colour_edges": Descriptor((125,), "jeffrey", 2),
    "layout": Descriptor((24,), "euclidean", 0.75),
    "lbp": Descriptor((118,), "jeffrey", 2.5),
    "cooccurrence": Descriptor((10,), "euclidean", 0),
    "tamura": Descriptor((3,), "euclidean", 0),
    "edges": Descriptor((17,), "jeffrey", 0),
    "moments": Descriptor((7,), "euclidean", 0),
    "outline": Descriptor((15,), "euclidean", 0),
}
PHOTO_WEIGHTS = {
    GABOR: 2.0,
    **{name: each.weight for name, each in PHOTO_DESCRIPTORS.items()},
    SURFACE: 2.0,
}


def gabor_descriptor(bank: GaborBank, exact: bool, ignore_contrast: bool) -> dict[str, Descriptor]:
    descriptor = Descriptor(
        bank.shape,
        "oms",
        extractor=functools.partial(_extract_gabor, bank, exact, ignore_contrast),
        advice=f"make them with {bank}",
        value_names=bank.feature_names,
        bank=bank,
    )
    return {GABOR: descriptor}


def surface_descriptor(network: Network, colour: bool) -> dict[str, Descriptor]:
    descriptor = Descriptor(
        network.shape(colour),
        "rings",
        extractor=functools.partial(_extract_surface, network, colour),
        advice=f"make them with omsfast.embed(images, colour={colour}), or for Gabor features "
        'create the index with preset="texture"',
        value_names=network.feature_names(colour),
    )
    return {SURFACE: descriptor}


def photo_descriptors(names: tuple[str, ...], network: Network | None) -> dict[str, Descriptor]:
    """Those of `PHOTO_DESCRIPTORS` share an extractor, because they share the planes it makes."""
    shared = tuple(name for name in names if name in PHOTO_DESCRIPTORS)
    extractor = functools.partial(_extract_photo, shared)
    descriptors = {name: replace(PHOTO_DESCRIPTORS[name], extractor=extractor) for name in shared}
    if network is not None and SURFACE in names:
        # Photos are upright, so trying turns gains nothing, and a flat vector is quicker.
        flat = functools.partial(_extract_flat_surface, network)
        descriptors[SURFACE] = Descriptor((math.prod(network.shape(False)),), "cosine", 2, flat)
    return descriptors


def _extract_gabor(
    bank: GaborBank,
    exact: bool,
    ignore_contrast: bool,
    pictures: list["Picture"],
    gains: Array,
    pool: ThreadPool,
) -> dict[str, Array]:
    from omsfast.features.gabor.statistics import gabor_features

    features = gabor_features(pictures, bank, exact, pool)
    magnitudes = features[:, :, :2]  # polarity is a ratio, which no gain changes
    if ignore_contrast:
        gains = 1 / np.maximum(magnitudes.mean((1, 2, 3)), 1e-300)
    magnitudes *= gains[:, None, None, None]
    return {GABOR: features}


def _extract_surface(
    network: Network, colour: bool, pictures: list["Picture"], gains: Array, pool: ThreadPool
) -> dict[str, Array]:
    from omsfast.features.surface.rings import surface_rings

    return {SURFACE: surface_rings(pictures, network, colour, pool)}


def _extract_flat_surface(
    network: Network, pictures: list["Picture"], gains: Array, pool: ThreadPool
) -> dict[str, Array]:
    rings = _extract_surface(network, False, pictures, gains, pool)[SURFACE]
    return {SURFACE: rings.reshape(len(rings), -1)}


def _extract_photo(
    names: tuple[str, ...], pictures: list["Picture"], gains: Array, pool: ThreadPool
) -> dict[str, Array]:
    from omsfast.features.photo import describe_photo

    values = {
        name: np.empty((len(pictures), *PHOTO_DESCRIPTORS[name].shape), np.float32)
        for name in names
    }
    for row, picture in enumerate(pictures):
        describe_photo(picture, {name: values[name][row] for name in names})
    return values
