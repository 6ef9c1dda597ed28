"""Images to features, as the first step of a pipeline."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from omsfast.errors import InputError
from omsfast.estimators.base import Transformer
from omsfast.features.extract import embed, extract
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.recipe import MAX_PIXELS
from omsfast.features.surface.network import Network
from omsfast.images.sources import PATHS, Source
from omsfast.runtime.memory import Array


class _ImageTransformer(Transformer, BaseEstimator):
    """Its parameters are `flat`, and those of the function that describes images."""

    _describe: ClassVar[Callable[..., Array]]

    def fit(self, X: Iterable[Source], y: object = None) -> Self:
        return self

    def transform(self, X: Iterable[Source]) -> Array:
        """float32 features of paths, PIL images or arrays: a sequence, or a table of one column."""
        options = self.get_params(deep=False)
        flat = options.pop("flat")
        return self._as_output(type(self)._describe(_samples(X), **options), flat)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.string = True
        return tags


@dataclass(eq=False, repr=False)
class GaborFeatures(_ImageTransformer):
    """`extract` as a transformer. It learns nothing, so it needs no `fit`.

    Args:
        bank: The filters; `GaborBank()` by default.
        flat: Give flat rows, as other libraries' estimators need. omsfast's own read the ring size
            from the default shape, (images, scales, statistics, orientations).
        exact, value_range, ignore_contrast, max_side, max_pixels, channel_axis, n_jobs: As in
            `extract`.

    Example:
        >>> paths = ["data/samples/brick.png", "data/samples/grass.png"]
        >>> omsfast.GaborFeatures().transform(paths).shape
        (2, 3, 2, 8)
        >>> omsfast.GaborFeatures(omsfast.GaborBank(scales=4), flat=True).transform(paths).shape
        (2, 64)
    """

    bank: GaborBank | None = None
    _: KW_ONLY
    flat: bool = False
    exact: bool = False
    value_range: tuple[float, float] | None = None
    ignore_contrast: bool = False
    max_side: int | None = None
    max_pixels: int = MAX_PIXELS
    channel_axis: int | None = None
    n_jobs: int | None = None

    _describe = extract

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """The bank's `feature_names`."""
        return np.array((self.bank or GaborBank()).feature_names, object)


@dataclass(eq=False, repr=False)
class SurfaceFeatures(_ImageTransformer):
    """`embed` as a transformer. It has learnt already, so it needs no `fit`.

    Args:
        colour: Add rings of colour statistics.
        flat: Give flat rows, as other libraries' estimators need. omsfast's own read the ring size
            from the default shape, (images, rings, 8).
        network, value_range, max_side, max_pixels, channel_axis, n_jobs: As in `embed`.

    Example:
        >>> paths = ["data/samples/brick.png", "data/samples/grass.png"]
        >>> omsfast.SurfaceFeatures().transform(paths).shape
        (2, 16, 8)
    """

    colour: bool = False
    _: KW_ONLY
    flat: bool = False
    network: Network | None = None
    value_range: tuple[float, float] | None = None
    max_side: int | None = None
    max_pixels: int = MAX_PIXELS
    channel_axis: int | None = None
    n_jobs: int | None = None

    _describe = embed

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """A name for each value, such as `surface0_0`."""
        return np.array((self.network or Network.shipped()).feature_names(self.colour), object)


def _samples(X: Any) -> Iterable[Source]:
    """The first axis always counts images, whereas `extract` also takes a lone one."""
    if isinstance(X, PATHS):
        raise InputError("X must hold one image for each sample; put a lone path in a list")
    if getattr(X, "ndim", None) == 2:
        table = np.asarray(X)
        if table.shape[1] != 1:
            raise InputError(
                f"X must hold one image for each sample, not {table.shape[1]} values; "
                "put a lone image in a list, and reshape flat ones to (images, height, width)"
            )
        return table[:, 0]
    return list(X) if getattr(X, "ndim", 0) > 2 else X
