"""Every setting that shapes a feature."""

import functools
import math
from dataclasses import dataclass, field
from numbers import Real

from omsfast.errors import InputError, whole_number
from omsfast.features.descriptors import (
    GABOR,
    PHOTO_WEIGHTS,
    Descriptor,
    gabor_descriptor,
    photo_descriptors,
    surface_descriptor,
)
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.surface.network import LEAST_SIDE, Network

MAX_PIXELS = 250_000_000


@dataclass(frozen=True)
class Recipe:
    """
    Attributes:
        bank: The filters.
        exact: Sample every response at every pixel.
        value_range: The pixel values that stand for black and white, whatever their type.
        ignore_contrast: Divide each descriptor by its mean.
        max_side: First shrink images that are longer than this.
        tile: Describe squares of this side, rather than whole images.
        stride: The step between tiles; by default their side.
        descriptors: The photo descriptors to take besides Gabor's.
        network: It makes surface rings: one of `descriptors`, or without any, the only descriptor.
        colour: Add rings of colour to those.
    """

    bank: GaborBank = field(default_factory=GaborBank)
    exact: bool = False
    value_range: tuple[float, float] | None = None
    ignore_contrast: bool = False
    max_side: int | None = None
    tile: int | None = None
    stride: int | None = None
    descriptors: tuple[str, ...] = ()
    network: Network | None = None
    colour: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.bank, GaborBank):
            raise InputError(f"bank must be a GaborBank, not {type(self.bank).__name__}")
        if not isinstance(self.network, Network | None):
            raise InputError(f"network must be a Network, not {type(self.network).__name__}")
        if self.colour and not self.is_surface:
            raise InputError("colour is for surface rings; photos have it in any case")
        if self.stride is not None and self.tile is None:
            raise InputError("stride needs tile")
        plain: dict[str, object] = {
            "exact": bool(self.exact),
            "ignore_contrast": bool(self.ignore_contrast),
            "colour": bool(self.colour),
        }
        if unknown := {*self.descriptors} - PHOTO_WEIGHTS.keys():
            raise InputError(
                f"there is no descriptor called {min(unknown)}; "
                f"choose among {', '.join(PHOTO_WEIGHTS)}"
            )
        plain["descriptors"] = tuple(
            n for n in PHOTO_WEIGHTS if n in self.descriptors and n != GABOR
        )
        if self.value_range is not None:
            plain["value_range"] = _checked_range(self.value_range)
        for name in "max_side", "tile":
            if (value := getattr(self, name)) is not None:
                plain[name] = whole_number(name, value, 1)
                if misfit := self.misfit(value, value):
                    raise InputError(f"{name}={value}: {misfit}")
        if self.tile is not None:
            stride = self.tile if self.stride is None else self.stride
            plain["stride"] = whole_number("stride", stride, 1)
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    @functools.cached_property
    def computed(self) -> dict[str, Descriptor]:
        """Every descriptor that it takes. The first is the main one, which is of rings."""
        if self.network is not None and self.is_surface:
            return surface_descriptor(self.network, self.colour)
        main = gabor_descriptor(self.bank, self.exact, self.ignore_contrast)
        return main | photo_descriptors(self.descriptors, self.network)

    @property
    def is_surface(self) -> bool:
        """Whether surface rings are all that it takes, so that its bank has no use."""
        return self.network is not None and not self.descriptors

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: descriptor.shape for name, descriptor in self.computed.items()}

    @property
    def needs_colour(self) -> bool:
        return self.colour or bool(self.descriptors)

    @property
    def least_side(self) -> int:
        for_bank = 0 if self.is_surface else self.bank.least_side
        return max(for_bank, 0 if self.network is None else LEAST_SIDE)

    def misfit(self, height: int, width: int) -> str | None:
        """Why an image of this size is too small, if it is."""
        if not self.is_surface and (misfit := self.bank.misfit(height, width)):
            return misfit
        if self.network is not None and min(height, width) < LEAST_SIDE:
            return f"{width}x{height} is too small: surface rings need {LEAST_SIDE} pixels a side"
        return None


def _checked_range(value_range: object) -> tuple[float, float]:
    match value_range:
        case Real() as low, Real() as high if 0 < float(high) - float(low) < math.inf:
            return float(low), float(high)
    raise InputError(f"value_range must be (black, white), in rising order, not {value_range!r}")
