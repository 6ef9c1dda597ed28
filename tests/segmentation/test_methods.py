"""The three methods on grey, and how `segment` reads its input."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from omsfast import InputError
from omsfast.segmentation.methods import segment

METHODS = ["texture", "prewitt", "threshold", "fuzzy"]


def test_prewitt_matches_scipy(texture):
    across, down = (ndimage.prewitt(texture.astype(int), axis, mode="nearest") for axis in (0, 1))
    assert np.array_equal(segment(texture, "prewitt"), across**2 + down**2 > 75**2)
    assert np.array_equal(segment(texture, "prewitt", threshold=0), across**2 + down**2 > 0)


def test_threshold(texture):
    assert np.array_equal(segment(texture, "threshold"), texture > 75)
    assert np.array_equal(segment(texture, "threshold", threshold=130), texture > 130)


def test_fuzzy_clusters_rise_with_grey(rng):
    truth = rng.integers(0, 3, (20, 30))
    image = (30 + 90 * truth + rng.integers(-20, 21, truth.shape)).astype(np.uint8)
    assert np.array_equal(segment(image, "fuzzy", clusters=3), truth)


@pytest.mark.parametrize("method", METHODS)
def test_every_copy_gives_the_same_labels(texture, method, tmp_path):
    Image.fromarray(texture.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    expected = segment(texture, method)
    assert (expected.dtype, expected.shape) == (np.uint8, texture.shape)
    for copy in tmp_path / "deep.png", Image.fromarray(texture).convert("RGBA"), texture / 255:
        assert np.array_equal(segment(copy, method), expected)
    shifted = texture.astype(np.int32) + 10**6
    assert np.array_equal(segment(shifted, method, value_range=(10**6, 10**6 + 255)), expected)


@pytest.mark.parametrize("method", METHODS)
def test_transparent_pixels_change_nothing(texture, method, rng):
    opaque = np.tri(*texture.shape, 40, bool)
    first, second = (
        segment(np.dstack([np.where(opaque, texture, hidden), opaque * np.uint8(255)]), method)
        for hidden in (0, rng.integers(0, 256, texture.shape, np.uint8))
    )
    assert np.array_equal(first, second)
    assert np.array_equal(first == 255, ~opaque)


def test_transparency_has_no_edges():
    image = np.full((9, 9, 2), 255, np.uint8)
    image[:, :4], image[:, 4] = (0, 255), (0, 0)  # black, a gap, and white
    assert set(np.unique(segment(image, "prewitt"))) == {0, 255}


@pytest.mark.parametrize("method", METHODS[1:])
def test_one_pixel_is_enough_for_grey(method):
    assert segment(np.zeros((1, 1)), method).tolist() == [[0]]


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((39, 100)), {}, "100x39 is too small for a texture map, which needs 40"),
        (np.zeros((99, 300)), {"max_side": 60}, r"60x20 \(after max_side=60\)"),
        (np.zeros((40, 40)), {"clusters": 30}, "fills 25 cells"),
        (np.ma.array(np.zeros((64, 64)), mask=np.eye(64) == 0), {}, "too transparent"),
        (np.zeros((50, 50, 2), np.uint8), {}, "every pixel is masked or transparent"),
        (np.zeros((0, 5)), {"method": "fuzzy"}, "no pixels"),
        (np.full((50, 50), np.nan), {}, "NaN"),
        (np.full((50, 50), 200.0), {}, "value_range"),
        (np.eye(50) * 1e300, {"value_range": (0, 1)}, "far outside 0 to 1"),
        (np.zeros((50, 50), int), {}, "value_range"),
        (np.zeros((50, 50)), {"max_pixels": 100}, "over the limit"),
        (np.zeros((50, 50)), {"method": "sobel"}, "method must be one of"),
        (np.zeros((50, 50)), {"threshold": 9}, "'texture' takes no threshold"),
        (np.zeros((50, 50)), {"clusters": 1}, "clusters must be"),
        (np.zeros((50, 50)), {"method": "prewitt", "threshold": np.nan}, "threshold must be"),
        ("absent.png", {}, "absent.png: no such file"),
    ],
)
def test_bad_input_is_named(image, options, message):
    with pytest.raises(InputError, match=message):
        segment(image, **options)


def test_several_pages_are_refused(texture, tmp_path):
    page = Image.fromarray(texture)
    page.save(tmp_path / "two.tif", save_all=True, append_images=[page])
    with pytest.raises(InputError, match="it has 2 pages"):
        segment(tmp_path / "two.tif")
