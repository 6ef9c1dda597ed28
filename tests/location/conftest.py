import numpy as np
import pytest

from omsfast.evaluation.rotated import cut_crops
from omsfast.evaluation.textures import draw_textures


@pytest.fixture(scope="session")
def drawn():
    return draw_textures(5, 512)


@pytest.fixture(scope="session")
def sample(drawn):
    return drawn["texture02"][:128, :128]


@pytest.fixture(scope="session")
def scene(drawn):
    """The sample's texture, turned by 30 degrees, fills the box (300, 100, 200, 200)."""
    image = np.hstack([drawn["texture03"][:400, :250], drawn["texture04"][:400, :360]])
    patch = cut_crops(drawn, [("texture02", 30, 1)], 200, np.random.default_rng(0))
    image[100:300, 300:500] = patch.images[0]
    return image
