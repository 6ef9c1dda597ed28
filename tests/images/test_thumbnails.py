import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from omsfast.features.recipe import Recipe
from omsfast.report.thumbnails import Thumbnails


def shown(path, box=None, **settings):
    data = Thumbnails(Recipe(**settings), 128).of_file(str(path), 0, box)
    return np.asarray(Image.open(io.BytesIO(data)), float)


@pytest.mark.parametrize(
    ("dtype", "gain", "value_range"),
    [
        ("u2", 16, None),
        ("u2", 4, None),
        ("u2", 257, None),
        ("u2", 16, (0, 4095)),
        ("u1", 1, (0, 4095)),
        ("f4", 1 / 255, None),
    ],
)
def test_a_scan_of_any_depth_is_visible(tmp_path, texture, dtype, gain, value_range):
    pixels = (texture * float(gain)).astype(dtype)
    if dtype == "u2":
        pixels[0, 0] = 65535  # a hot pixel
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    assert np.abs(shown(tmp_path / "a.tif", value_range=value_range) - texture).mean() < 5


def test_a_tile_of_a_slide_is_shown_without_the_rest(tmp_path, texture):
    tiles = [np.resize(texture, (512, 512)).tobytes()]
    tiles += [b"damaged"] * (40 * 40 - 1)
    tifffile.imwrite(
        tmp_path / "a.tif", iter(tiles), shape=(20480, 20480), dtype="u1", tile=(512, 512)
    )
    expected = np.resize(texture, (512, 512))[:100, :100]
    assert np.abs(shown(tmp_path / "a.tif", (0, 0, 100, 100)) - expected).mean() < 5
