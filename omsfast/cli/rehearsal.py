"""What `omsfast compile` runs: the commands on a few drawn images, so that every kernel is cached.

Its arguments are those of `omsfast index` that choose a method.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import omsfast
from omsfast.cli import main
from omsfast.evaluation.textures import draw_textures
from omsfast.search.tree_search import NearestNeighbors

# Enough that matrices and searches go through the microkernel, and that hits are re-ranked.
_TEXTURES, _CROPS, _SIDE = 4, 24, 96
_COMMANDS = """
    search index forms
    search index forms/grey.png --mask mask.png
    search index crops --mirror
    search index crops
    classify index forms/grey.png
    cluster index -k 3
    distances index -o distances.npy
    duplicates index
    locate forms/grey.png forms/turned.png
    refit index --use-labels
"""


def rehearse(method: list[str]) -> None:
    """In an empty current folder."""
    _write_images()
    for line in [
        ["index", "crops", "forms", "-o", "index", *method],
        ["index", "forms", "-o", "shrunk", "--max-side", str(_SIDE), *method],
        *map(str.split, _COMMANDS.strip().splitlines()),
    ]:
        main(line, standalone_mode=False)
    # Small matrices, and the trees that only a large index has.
    rings = np.random.default_rng(0).random((300, 6, 8))
    omsfast.cdist(rings[:1], rings)
    omsfast.cdist(rings, rings)
    NearestNeighbors().fit(rings).kneighbors(rings)


def _write_images() -> None:
    """Kernels are compiled for each type of sample, in grey and in colour."""
    textures = draw_textures(_TEXTURES, side=2 * _SIDE)
    for name, pixels in textures.items():
        Path("crops", name).mkdir(parents=True)
        for at in range(0, _SIDE, _SIDE // _CROPS):
            Image.fromarray(pixels[at : at + _SIDE, :_SIDE]).save(f"crops/{name}/{at}.png")
    grey, *others = textures.values()
    colour = np.dstack(others)
    forms = {
        "grey.png": grey,
        "turned.png": np.rot90(grey),
        "colour.png": colour,
        "colour.jpg": colour,
        "deep.png": grey.astype(np.uint16) * 257,
        "float.tif": grey / np.float32(255),
    }
    Path("forms").mkdir()
    for name, pixels in forms.items():
        Image.fromarray(pixels).save(f"forms/{name}")
    Image.fromarray(np.tri(len(grey), k=_SIDE, dtype=bool)).save("mask.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rehearse(sys.argv[1:])
