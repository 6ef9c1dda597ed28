import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from omsfast.cli import main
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


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in a scratch folder, expecting an exit status and no traceback."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def indexed(run, folder):
    run("index", folder, "-o", "index")
