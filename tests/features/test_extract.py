import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import omsfast
from omsfast.features.gabor import fft, filters
from tests import reference
from tests.helpers import ROOT

SAMPLES = [np.asarray(Image.open(path)) for path in sorted((ROOT / "data/samples").iterdir())]
BANKS = [
    (3, 8, 0.05, 0.4),
    (4, 6, 0.05, 0.4),
    (2, 2, 0.1, 0.49),
    (2, 7, 0.05, 0.45),
    (5, 16, 0.06, 0.3),
]


def assert_within_default_tolerance(found, expected):
    assert np.linalg.norm(found - expected) <= 0.003 * np.linalg.norm(expected)
    assert_allclose(found, expected, rtol=0.015, atol=0.0005 * expected.max())


@pytest.mark.parametrize("seed", range(25))
def test_natural_textures_of_any_size_agree_with_the_reference(seed):
    rng = np.random.default_rng(seed)
    height, width = (
        [(45, 45), (41, 129), (256, 256)][seed] if seed < 3 else rng.integers(40, 200, 2)
    )
    image, bank = SAMPLES[seed % 3][:height, :width], BANKS[seed % 5 if seed > 9 else 0]
    expected = reference.features(image / 255, bank)
    exact, fast = (
        omsfast.extract([image], omsfast.GaborBank(*bank), exact=e)[0] for e in (True, False)
    )
    assert exact.dtype == np.float32
    assert_allclose(exact, expected, rtol=0, atol=1e-4 * expected.max())
    assert_within_default_tolerance(fast, expected)


@pytest.mark.parametrize("side", [40, 48, 64])
def test_a_stack_of_patches_agrees_with_the_reference(side):
    patches = [image[at : at + side, at : at + side] for image in SAMPLES for at in (0, 70, 140)]
    for patch, found in zip(patches, omsfast.extract(patches), strict=True):
        assert_within_default_tolerance(found, reference.features(patch / 255))


def drawn_patterns(side):
    y, x = np.mgrid[:side, :side]
    for period in 2, 3, 4, 5, 8, 10:
        yield from (x % period == 0, y % period < period / 2, (x // period + y // period) % 2)
        yield from (
            (x + y) % period == 0,
            (x + 2 * y) % period == 0,
            np.cos(2 * np.pi * x / period),
        )
    yield from (x / side, (x == 17) & (y == 30), (x - 20) ** 2 / side**2)


@pytest.mark.parametrize("side", [64, 120, 160])
def test_drawn_patterns_agree_with_the_reference(side):
    images = [pattern.astype(np.float32) for pattern in drawn_patterns(side)]
    for image, exact, fast in zip(
        images, omsfast.extract(images, exact=True), omsfast.extract(images), strict=True
    ):
        expected = reference.features(image)
        assert_allclose(exact, expected, rtol=0, atol=1e-4 * expected.max())
        assert_allclose(fast, expected, rtol=0, atol=0.03 * expected.max())


def test_smooth_photographs_keep_their_weak_fine_scale():
    y, x = np.mgrid[:256, :384]
    image = 0.7 / (1 + np.exp((np.hypot(x - 190, y - 120) - 90) / 1.5)) + SAMPLES[1][0, 0] / 1e4
    assert_within_default_tolerance(omsfast.extract(image)[0], reference.features(image))


def test_one_large_image_is_shared_between_threads():
    image = np.tile(SAMPLES[2], (3, 3))[:701, :650]
    shared = omsfast.extract(image)
    assert_array_equal(shared, omsfast.extract(image, n_jobs=1))
    assert_within_default_tolerance(shared[0], reference.features(image / 255))


def test_polarity_agrees_with_the_reference_and_tells_dark_from_bright(textures):
    flecks, bank = textures["texture04"][:128, :128], omsfast.GaborBank(polarity=True)
    bright, dark = omsfast.extract([flecks, 255 - flecks], bank)
    assert_allclose(bright, reference.features(flecks / 255, polarity=True), rtol=0.02)
    assert_allclose(bright[:, 2] * dark[:, 2], 1, rtol=1e-4)
    assert bright[:, 2].mean() > 1.03


@pytest.mark.parametrize(("height", "width"), [(96, 128), (53, 67)])
def test_a_mask_limits_the_statistics_and_hides_the_outside(texture, height, width):
    texture = texture[:height, :width]
    mask = np.hypot(*np.mgrid[-30 : height - 30, -50 : width - 50]) < 28
    expected = reference.features(texture / 255, mask=mask)
    holed = np.where(mask, texture / 255, np.nan)
    found = omsfast.extract(
        [texture, holed, np.ma.masked_invalid(holed)], masks=[mask, 255 * mask, None]
    )
    assert_allclose(found, [expected] * 3, rtol=0, atol=1e-4 * expected.max())


def test_brightness_type_and_magnitude_change_nothing(texture):
    grey = texture / 255
    forms = [grey + 100, grey + 1e8, texture.astype(np.uint16) * 257, np.dstack([texture] * 3)]
    forms += [
        np.asfortranarray(grey),
        (texture.astype(np.uint16) * 257).astype(">u2"),
        Image.fromarray(texture),
    ]
    expected = omsfast.extract(texture)
    assert_allclose(omsfast.extract(forms), np.repeat(expected, len(forms), 0), rtol=1e-4)
    for scale in 1e-25, 1e25:
        assert_allclose(omsfast.extract(grey * scale) / scale, expected, rtol=1e-4)
    wide = texture.astype(np.int32) * 1000 - 5000
    assert_allclose(omsfast.extract(wide, value_range=(-5000, 250_000)), expected, rtol=1e-4)


def test_a_grating_of_one_grey_level_is_not_truncated():
    grating = np.tile(np.array([100, 101, 101, 100], np.uint8), (64, 16))
    assert_allclose(omsfast.extract(grating), omsfast.extract(grating / 255), atol=1e-7)


def test_ignoring_contrast(texture):
    strong, weak = omsfast.extract([texture / 255, texture / 700], ignore_contrast=True)
    assert_allclose(strong, weak, rtol=1e-4)


@pytest.mark.parametrize("level", [0.0, 0.1, 1e6])
def test_a_blank_image_gives_zeros(level):
    assert not omsfast.extract(np.full((53, 70), level), ignore_contrast=level == 0).any()


def test_angles_run_counter_clockwise():
    brick = Image.fromarray(SAMPLES[0])
    views = [
        brick.rotate(angle, Image.Resampling.BICUBIC).crop((48, 48, 208, 208)) for angle in (0, 30)
    ]
    X = omsfast.extract(views)
    assert_allclose(omsfast.match(X, X[::-1], substeps=8).angle, [30, 150], atol=3)


def test_a_quarter_turn_and_a_flip_are_matched(texture):
    X = omsfast.extract([texture, np.rot90(texture), np.fliplr(texture)])
    best = omsfast.match(X[:1], X[1:], mirror=True)
    assert_array_equal(best.angle, [90, 0])
    assert_array_equal(best.mirrored, [False, True])
    assert best.distance.max() < 0.003 * np.linalg.norm(X[0])


def test_order_is_kept_among_mixed_sizes_and_a_reused_buffer(rng):
    images = [rng.random((40 + n % 3, 50)) for n in range(60)]
    one_by_one = np.concatenate([omsfast.extract(image) for image in images])
    assert_array_equal(omsfast.extract(images), one_by_one)

    def reusing(buffer):
        for image in images[::3]:
            buffer[:] = image
            yield buffer

    assert_array_equal(omsfast.extract(reusing(np.empty((40, 50)))), one_by_one[::3])
    assert omsfast.extract([]).shape == (0, 3, 2, 8)


def test_filters_are_built_once_and_caches_are_bounded(rng):
    filters.filters_for.cache_clear()
    omsfast.extract(rng.random((1000, 40, 40)), n_jobs=1)
    assert filters.filters_for.cache_info().misses == 1
    omsfast.extract(np.zeros((200 + n, 300), np.uint8) for n in range(120))
    assert (
        filters.CACHE_BYTES / 2 < filters.filters_for.cache_info().currsize <= filters.CACHE_BYTES
    )
    assert fft.plan_for.cache_info().maxsize is not None


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((1, 1)), {}, "image 1: 1x1 is too small: this bank needs 40"),
        (np.zeros((32, 64)), {}, "low=0.063 and high=0.4 would fit"),
        (np.pad([[np.nan]], 30), {}, "image 1: it has a pixel that is NaN"),
        (np.eye(50) * 1e35, {}, "a pixel beyond 1e"),
        (np.zeros((50, 50), np.int32), {}, "value_range"),
        (np.zeros((50, 50, 5)), {}, "1 to 4 channels"),
        (np.zeros((60, 60)), {"max_pixels": 3000}, "over the limit"),
        (np.zeros((50, 50)), {"masks": [None, np.zeros((50, 50))]}, "every pixel is masked"),
        (np.zeros((50, 50)), {"masks": [None, np.ones((5, 5))]}, "its mask has the shape"),
        (np.zeros((50, 50)), {"masks": [None]}, "one mask, or None, for each image"),
        ("absent.png", {}, "absent.png: no such file"),
    ],
)
def test_bad_images_are_named(image, options, message):
    with pytest.raises(omsfast.InputError, match=message):
        omsfast.extract([np.zeros((40, 40)), image], **options)


@pytest.mark.parametrize(
    "options", [{"scales": 1}, {"orientations": 65}, {"low": 0.4}, {"high": 0.5}]
)
def test_bad_banks_are_refused(options):
    with pytest.raises(omsfast.InputError, match=next(iter(options))):
        omsfast.GaborBank(**options)
