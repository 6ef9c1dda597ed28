import itertools
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from scipy.stats import skew, spearmanr

from omsfast import InputError, extract, locate, match
from omsfast.images.picture import Picture
from omsfast.location.windows import describe_windows, grid_for
from omsfast.segmentation import cells
from tests import reference


def is_in_patch(box, zoom=1):
    x, y, width, height = np.divide(box, zoom)
    return 290 <= x <= 510 - width and 90 <= y <= 310 - height


@pytest.mark.parametrize("window", [None, 64, 180])
def test_it_finds_the_patch_and_its_angle(sample, scene, window):
    found = locate(sample, scene, window=window)
    best = found.regions[0]
    assert is_in_patch(best.box)
    assert best.angle == pytest.approx(30, abs=6)
    assert best.distance == found.distance.min()
    assert best.distance == found.distance[best.box.y // found.step, best.box.x // found.step]
    assert found.distance.shape == tuple((np.array(scene.shape) - found.window) // found.step + 1)


def test_regions_do_not_overlap_even_where_all_windows_tie(sample, scene):
    for image in scene, np.zeros_like(scene):
        regions = locate(sample, image, k=1000).regions
        assert len(regions) > 1
        assert regions == sorted(regions, key=lambda region: region.distance)
        for first, second in itertools.combinations(regions, 2):
            assert np.abs(np.subtract(first.box, second.box)).max() >= 128


def test_a_flip_has_the_angle_that_match_gives(drawn):
    lopsided = drawn["texture00"][:128, :128] / 400 + drawn["texture01"][:128, :128] / 800
    flipped = np.rot90(lopsided[:, ::-1])
    best = locate(lopsided, flipped, mirror=True).regions[0]
    expected = match(extract(lopsided), extract(flipped), mirror=True)
    assert (best.mirrored, best.angle) == (True, expected.angle[0])


def test_windows_rank_as_crops_do(sample, scene):
    found = locate(sample, scene)
    corners = itertools.product(range(0, 400 - 127, 64), range(0, 610 - 127, 64))
    crops = [locate(sample, scene[y : y + 128, x : x + 128]).distance.item() for y, x in corners]
    assert spearmanr(found.distance[::4, ::4].ravel(), crops).statistic > 0.95


def test_pooled_features_follow_from_the_pixels(scene):
    """The reference samples every pixel of the window, where pooling samples one in four."""
    skewed = (scene / 255) ** 3
    windows = next(describe_windows(Picture(skewed, 1), grid_for(120), 15, 1))
    mask = np.zeros(scene.shape, bool)
    mask[120:240, 320:440] = True
    responses = reference.frequency_responses(scene.shape, 4, 8, 0.05, 0.4)
    magnitudes = np.abs(np.fft.ifft2(np.fft.fft2(skewed) * responses))[:, :, mask].mean(2)
    floor = 0.004 * np.sqrt(np.mean(skewed[mask] ** 2))
    shapes = 2 * np.log1p(magnitudes / (magnitudes.mean(1, keepdims=True) + floor))
    rings = windows.rings[15, 40] * 32**0.5
    assert np.diff(rings) == pytest.approx(np.diff(shapes), abs=0.03)
    expected = 0.55 * np.arcsinh(skew(skewed[mask]))
    assert windows.invariants[15, 40, -1] == pytest.approx(expected, abs=0.03)


def test_bands_and_threads_change_nothing(sample, scene, monkeypatch):
    scene = scene[:385]  # the last band holds only a cell that is cut short
    expected = locate(sample, scene).distance
    assert np.array_equal(locate(sample, scene, n_jobs=1).distance, expected)
    monkeypatch.setattr(cells, "_TILE", 16)
    assert locate(sample, scene).distance == pytest.approx(expected, abs=0.02)


def test_depth_colour_and_exposure_change_nothing(sample, scene):
    expected = locate(sample, scene).distance
    copies = scene.astype(np.uint16) * 16, scene * 1e25, scene.astype(int), np.dstack([scene] * 3)
    for copy in copies:
        assert locate(sample, copy).distance == pytest.approx(expected, abs=1e-3)


def test_a_box_or_a_mask_picks_the_sample(scene):
    mask = np.zeros(scene.shape, bool)
    mask[120:280, 320:480] = True
    for part in {"box": (320, 120, 160, 160)}, {"mask": mask}:
        assert is_in_patch(locate(scene, scene, **part).regions[0].box)


def test_transparent_pixels_are_not_searched(sample, scene):
    hidden = np.zeros(scene.shape, bool)
    hidden[:, 280:520] = True
    found = locate(sample, np.ma.array(np.where(hidden, np.nan, scene), mask=hidden))
    assert np.isnan(found.distance[:, 14:28]).all()
    assert not np.isnan(found.distance[:, :13]).any()
    assert found.regions[0].distance > 2 * locate(sample, scene).regions[0].distance


def test_shrinking_keeps_the_image_s_own_pixels(sample, scene):
    large = [np.kron(image, np.ones((3, 3), np.uint8)) for image in (sample, scene)]
    found = locate(large[0], large[1][:-1, :-2], shrink=3)
    assert (found.window, found.step) == (384, 48)
    assert is_in_patch(found.regions[0].box, zoom=3)


def test_the_window_shrinks_to_fit_a_small_image(sample):
    assert locate(sample, sample[:50], window=300).regions[0].box[2:] == (32, 32)


def test_memory_does_not_grow_with_the_height(sample, scene):
    def peak(repeats):
        image = np.tile(scene[:256], (repeats, 1))
        tracemalloc.start()
        locate(sample, image, n_jobs=1)
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    peak(2)  # a whole tile, whose filters are then cached
    assert peak(24) < 1.1 * peak(6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample": np.zeros((39, 99))}, "image 0: 99x39 is too small"),
        ({"image": np.zeros((70, 99)), "shrink": 2}, "image 1: 99x70 .* needs 80 pixels"),
        ({"sample": np.ones((64, 64))}, "it is blank"),
        ({"image": np.full((64, 64), np.nan)}, "NaN"),
        ({"image": np.ma.array(np.eye(64), mask=np.eye(64) == 0)}, "mostly transparent"),
        ({"image": "absent.png"}, "absent.png: no such file"),
        ({"box": (100, 0, 64, 64)}, "not within 128x128"),
        ({"box": (0, 0, 64)}, "box must be"),
        ({"mask": np.ones((5, 5))}, "its mask has the shape"),
        ({"max_pixels": 20_000}, "image 1: .* over the limit"),
        ({"window": 39}, "window must be a whole number of at least 40"),
        ({"k": 0}, "k must be"),
    ],
)
def test_bad_input_is_named(sample, scene, arguments, message):
    with pytest.raises(InputError, match=message):
        locate(**{"sample": sample, "image": scene} | arguments)


def test_several_pages_are_refused(sample, tmp_path):
    page = Image.fromarray(sample)
    page.save(tmp_path / "two.tif", save_all=True, append_images=[page])
    with pytest.raises(InputError, match="2 pages"):
        locate(sample, tmp_path / "two.tif")
