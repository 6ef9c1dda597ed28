"""The network's weights, and the file that holds them."""

import functools
import hashlib
import importlib.resources
import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from omsfast.errors import InputError
from omsfast.runtime.memory import Array, frozen

ORIENTATIONS = 8
HARMONICS = ORIENTATIONS // 2 + 1
INVERSE_DFT_FACTORS = np.array([1, 2, 2, 2, 1], np.float32) / ORIENTATIONS  # by harmonic
OCTAVES = 5
WINDOW = 3  # neighbouring octaves that the point layers see at once
LEVELS = OCTAVES - WINDOW + 1  # places of that window, which all share the same weights
POINT_INPUTS = 3 * WINDOW + 1
STATISTICS = 3 * OCTAVES  # rings that the image layers read beside the points' averages
COLOUR_RINGS = 5
LEAST_SIDE = 40  # pixels: one period of the coarsest octave

# Raise it when the same weights would give other rings: an index keeps the weights that made it.
_FORMAT = 1
_STAGES = "point", "image"


class Layer(NamedTuple):
    gains: Array  # (outputs, inputs, harmonics): the DFT of its symmetric taps
    biases: Array


class Layers(NamedTuple):
    """Successive layers, laid end to end for a kernel."""

    shapes: Array  # (layers, 2): outputs and inputs
    gains: Array  # (pairs of channels, harmonics), with the factors of an inverse DFT
    biases: Array


@dataclass(frozen=True)
class Network:
    """Weights of any widths. Networks are equal if their files are.

    Attributes:
        point_layers: They run at each point of an image.
        image_layers: They run once, on the averages.
    """

    _file: bytes = field(repr=False, compare=False)
    digest: str = field(init=False)
    point_layers: Layers = field(init=False, repr=False, compare=False)
    image_layers: Layers = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            arrays = dict(np.load(io.BytesIO(self._file), allow_pickle=False))
            if arrays["format"] != _FORMAT:
                raise ValueError(f"it has format {arrays['format']}; upgrade omsfast")
            point_layers = packed(_stored_layers(arrays, "point"), POINT_INPUTS)
            averages = LEVELS * point_layers.shapes[-1, 0]
            image_layers = packed(_stored_layers(arrays, "image"), averages + STATISTICS)
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"the surface network cannot be read: {error}") from None
        object.__setattr__(self, "digest", hashlib.sha256(self._file).hexdigest())
        object.__setattr__(self, "point_layers", point_layers)
        object.__setattr__(self, "image_layers", image_layers)

    @staticmethod
    @functools.cache
    def shipped() -> "Network":
        """The weights of this release."""
        return Network(importlib.resources.files(__package__).joinpath("weights.npz").read_bytes())

    @classmethod
    def from_layers(cls, point_layers: Sequence[Layer], image_layers: Sequence[Layer]) -> Self:
        """Gains are rounded to float16, which halves the copy in every index."""
        arrays: dict[str, Array] = {"format": np.array(_FORMAT)}
        for stage, layers in zip(_STAGES, (point_layers, image_layers), strict=True):
            for number, layer in enumerate(layers):
                arrays[f"{stage}_gains_{number}"] = np.ascontiguousarray(layer.gains, np.float16)
                arrays[f"{stage}_biases_{number}"] = np.asarray(layer.biases, np.float32)
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        return cls(file.getvalue())

    @classmethod
    def from_bytes(cls, file: bytes) -> Self:
        """From what `to_bytes` gave. Nothing in it is unpickled."""
        return cls(bytes(file))

    def to_bytes(self) -> bytes:
        """An `.npz` file."""
        return self._file

    @property
    def rings(self) -> int:
        """How many it gives. Colour adds `COLOUR_RINGS`."""
        return int(self.image_layers.shapes[-1, 0])

    def shape(self, colour: bool) -> tuple[int, int]:
        """Of one image's rings."""
        return self.rings + COLOUR_RINGS * colour, ORIENTATIONS

    def feature_names(self, colour: bool) -> list[str]:
        """A name for each value of one image's flattened rings, such as `surface0_0`."""
        rings = [f"surface{number}" for number in range(self.rings)]
        rings += [f"colour{number}" for number in range(COLOUR_RINGS * colour)]
        return [f"{ring}_{place}" for ring in rings for place in range(ORIENTATIONS)]

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self._file,)


def packed(layers: Sequence[Layer], channels: int) -> Layers:
    """For so many input channels. The kernels check no bounds, so every width is checked here."""
    for layer in layers:
        outputs, inputs, harmonics = layer.gains.shape
        fits = 0 < inputs <= channels and harmonics == HARMONICS
        paired = outputs > 0 and outputs % 2 == 0 and layer.biases.shape == (outputs,)
        if not (fits and paired and all(np.isfinite(array).all() for array in layer)):
            raise ValueError("a layer has a wrong shape or value")
        channels += outputs
    gains = np.concatenate([layer.gains.reshape(-1, HARMONICS) for layer in layers])
    return Layers(
        frozen(np.array([layer.gains.shape[:2] for layer in layers]), np.intp),
        frozen(gains * INVERSE_DFT_FACTORS),
        frozen(np.concatenate([layer.biases for layer in layers])),
    )


def _stored_layers(arrays: dict[str, Array], stage: str) -> list[Layer]:
    count = sum(name.startswith(f"{stage}_gains_") for name in arrays)
    return [
        Layer(arrays[f"{stage}_gains_{n}"], arrays[f"{stage}_biases_{n}"]) for n in range(count)
    ]
