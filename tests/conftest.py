import numpy as np
import pytest
from PIL import Image

from omsfast.evaluation.rotated import random_crops
from omsfast.evaluation.textures import draw_textures


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def textures():
    return draw_textures(5, 256)


@pytest.fixture(scope="session")
def texture(textures):
    """uint8 with a clear grain, and room to add 100 in float."""
    return textures["texture00"][:96, :128]


@pytest.fixture(scope="session")
def crops(textures):
    return random_crops(textures, 6, 96, seed=0)


@pytest.fixture
def folder(tmp_path, crops):
    """30 PNG files in 5 class folders."""
    root = tmp_path / "images"
    for number, (pixels, label) in enumerate(zip(crops.images, crops.labels, strict=True)):
        (root / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / label / f"{number:02}.png")
    return root
