"""Pictures of a segmentation."""

from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from omsfast.images.picture import Picture
from omsfast.runtime.files import MARK, replacing
from omsfast.runtime.memory import Array
from omsfast.segmentation.methods import TRANSPARENT

_LEAST_PANEL = 192  # pixels: room for a caption
_MOST_PANEL = 1024  # three panels fit on a screen
_BACKDROP = 96  # for transparent pixels; no label has this shade unless there are many


def areas_of(labels: Array) -> dict[int, int]:
    """How many pixels have each label that occurs."""
    return {label: area for label, area in enumerate(Image.fromarray(labels).histogram()) if area}


def write_labels(path: Path, labels: Array) -> None:
    """A PNG whose values are the labels, with a palette that makes them visible."""
    image = Image.fromarray(labels)
    image.putpalette(_shades(labels).repeat(3).tobytes())
    text = PngImagePlugin.PngInfo()
    text.add_text("Software", MARK)
    with replacing(path) as partial:
        image.save(partial, "PNG", pnginfo=text, transparency=TRANSPARENT)


def panels_of(grey: Picture, labels: Array, method: str) -> list[tuple[Array, str]]:
    """Captioned uint8 pictures of one size: the image, its labels, and any textures' borders."""
    zoom = min(max(*grey.shape, _LEAST_PANEL), _MOST_PANEL) / max(grey.shape)
    size = max(1, round(grey.shape[1] * zoom)), max(1, round(grey.shape[0] * zoom))

    def fitted(plane: Array, how: Image.Resampling = Image.Resampling.BOX) -> Array:
        return np.asarray(Image.fromarray(plane).resize(size, how))

    shown = fitted(grey.samples).round().clip(0, 255).astype(np.uint8)
    panels = [(shown, "image"), (fitted(_shades(labels)[labels]), method)]
    if method == "texture":
        panels.append((_outlined(shown, fitted(labels, Image.Resampling.NEAREST)), "borders"))
    return panels


def _shades(labels: Array) -> Array:
    """A grey for each of the 256 labels, from black for 0 to white for the highest in use."""
    highest = max(1, *(label for label in areas_of(labels) if label != TRANSPARENT))
    shades = np.full(256, _BACKDROP, np.uint8)
    shades[: highest + 1] = np.linspace(0, 255, highest + 1).round()
    return shades


def _outlined(pixels: Array, labels: Array) -> Array:
    """White lines on the darkened image."""
    around = np.pad(labels, 1, "edge")
    border = (around[2:, 1:-1] != around[:-2, 1:-1]) | (around[1:-1, 2:] != around[1:-1, :-2])
    return np.where(border, np.uint8(255), pixels // 2)
