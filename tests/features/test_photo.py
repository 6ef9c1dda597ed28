"""Photo descriptors against scikit-image, SciPy and plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage import color, draw, feature, measure

import omsfast
from omsfast.features.descriptors import PHOTO_DESCRIPTORS
from omsfast.features.photo import KERNELS, describe_photo
from omsfast.images.picture import Picture

COLOUR = "colour", "correlogram", "colour_edges", "layout"


@pytest.fixture
def photo(rng):
    smooth = ndimage.gaussian_filter(rng.normal(size=(75, 101, 3)), (2, 2, 0))
    return (128 + 400 * smooth).clip(0, 255).astype(np.uint8)


@pytest.fixture
def index(tmp_path):
    return omsfast.Index.create(tmp_path / "index", preset="photo")


def described(name, pixels):
    values = np.empty(PHOTO_DESCRIPTORS[name].shape, np.float32)
    describe_photo(Picture.from_samples(pixels), {name: values})
    return values


def half(plane):
    return measure.block_reduce(plane[: len(plane) // 2 * 2, : plane.shape[1] // 2 * 2], 2, np.mean)


def gradients(plane):
    return ndimage.prewitt(plane.astype(float), 1), -ndimage.prewitt(plane.astype(float), 0)


def hsv_bins(rgb, hues, levels):
    hue, *rest = np.moveaxis(color.rgb2hsv(rgb), 2, 0) + 1e-9
    saturation, value = np.minimum(np.array(rest) * levels, levels - 1).astype(int)
    return ((hue * hues + 0.5).astype(int) % hues * levels + saturation) * levels + value


def test_the_catalogue_lists_what_is_computed():
    assert KERNELS.keys() == PHOTO_DESCRIPTORS.keys()


def test_the_histogram_of_any_colours_and_those_on_its_borders(rng):
    rgb = np.vstack([rng.integers(256, size=(200, 300, 3)), rng.integers(6, size=(9, 300, 3)) * 51])
    rgb = rgb.astype(np.uint8)
    histogram = np.bincount(hsv_bins(rgb, 12, 4).ravel(), minlength=192)
    assert_allclose(described("colour", rgb), histogram / histogram.sum(), 1e-6)


def test_colour_descriptors(photo):
    bins = hsv_bins(photo, 8, 3).astype(np.uint8)
    pairs = feature.graycomatrix(bins, [2], [0, np.pi / 2], 72).sum((2, 3)).diagonal()
    expected = pairs / (2 * np.bincount(bins.ravel(), minlength=72) + 20)
    assert_allclose(described("correlogram", photo), expected, 1e-6)

    red, green, blue = np.moveaxis(photo.astype(float), 2, 0)
    grey = np.rint(photo @ [0.299, 0.587, 0.114])
    planes = [half(plane) for plane in (grey, red - green, (red + green) / 2 - blue)]
    lengths = [np.hypot(*gradients(plane)) for plane in planes]
    sample = np.column_stack([(lengths[n] * g).ravel() for n, g in [(1, 1.5), (2, 1), (0, 0.5)]])
    joint = np.histogramdd(sample, [[0, 6, 15, 40, 100, 1e9]] * 3)[0].ravel()
    assert_allclose(described("colour_edges", photo), joint / joint.sum(), atol=2e-3)

    rows = np.array([*planes, np.sqrt(lengths[0])]).mean(2).repeat(6, 1)
    assert_allclose(described("layout", photo), rows.reshape(24, -1).mean(1), atol=0.01)


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern` to floating-point")
def test_binary_patterns(photo):
    uniform = [code for code in range(256) if f"{code:08b}{code >> 7}".count("01") <= 1]
    expected = []
    for grey in photo[..., 0], half(photo[..., 0]):
        codes = feature.local_binary_pattern(grey, 8, 1)[1:-1, 1:-1]
        shares = np.bincount(codes.astype(int).ravel(), minlength=256)[uniform] / codes.size
        expected += [*shares / 2, (1 - shares.sum()) / 2]
    assert_allclose(described("lbp", photo[..., 0]), expected, atol=1e-3)  # it rounds some ties


def test_cooccurrence(photo):
    grey = photo[..., 0]
    angles = np.arange(4) * np.pi / 4
    matrix = feature.graycomatrix((half(grey) // 16).astype(int), [1], angles, 16, True, True)
    names = "contrast", "homogeneity", "energy", "entropy", "correlation"
    values = np.vstack([feature.graycoprops(matrix, name) for name in names])
    expected = [*values.mean(1), *np.ptp(values, axis=1)]
    assert_allclose(described("cooccurrence", grey), expected, atol=1e-5)


def test_tamura(rng):
    def blocks(side):
        return rng.integers(256, size=(256 // side,) * 2).repeat(side, 0).repeat(side, 1)

    fine, coarse = (blocks(side).astype(np.uint8) for side in (4, 32))
    stripes = np.tile(fine[0], (256, 1))
    assert described("tamura", fine)[0] < 3 < 8 < described("tamura", coarse)[0]
    centred = fine - fine.mean()
    contrast = centred.std() / ((centred**4).mean() / centred.var() ** 2) ** 0.25
    assert described("tamura", fine)[1] == pytest.approx(contrast)
    assert described("tamura", stripes)[2] == 1
    assert described("tamura", rng.integers(256, size=(256, 256), dtype=np.uint8))[2] < 0.1


def test_edge_directions(photo):
    across, up = gradients(photo[..., 0])
    directions = np.rint(np.arctan2(up, across) / np.pi * 16).astype(int) % 16
    counts = np.bincount(np.where(np.hypot(across, up) > 75, directions, 16).ravel())
    assert_allclose(described("edges", photo[..., 0]), counts / counts.sum(), 1e-6)


def figure(angle=0, size=1.0, ground=30, ink=220):
    turn = np.radians(angle)
    corners = np.array([-60 - 40j, 70 - 50j, 10, 50 + 70j, -50 + 30j]) * size * np.exp(1j * turn)
    pixels = np.full((256, 300), ground, np.uint8)
    pixels[draw.polygon(corners.real + 128, corners.imag + 150)] = ink
    pixels[4:12, 4:12] = ink
    return pixels


@pytest.mark.parametrize("seed", range(5))
def test_hu_moments_of_the_largest_part_of_a_mask(seed):
    figure = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(50, 60)), 1) > 0
    parts = ndimage.label(figure)[0]
    region = parts == 1 + np.bincount(parts.ravel())[1:].argmax()
    hu = measure.moments_hu(measure.moments_normalized(measure.moments_central(1.0 * region)))
    pixels = np.dstack([255 * figure] * 2).astype(np.uint8).repeat(2, 0).repeat(2, 1)
    expected = np.abs(hu) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4]))
    assert_allclose(described("moments", pixels), expected, 1e-5)


@pytest.mark.parametrize("name", ["moments", "outline"])
def test_shape_ignores_turns_size_and_shade(name):
    square = np.pad(np.full((120, 120), 200, np.uint8), 60)
    plain = described(name, figure())
    alike = np.linalg.norm(described(name, figure(40, 0.8, ground=240, ink=90)) - plain)
    assert 5 * alike < np.linalg.norm(described(name, square) - plain)


def test_the_outline_of_a_square():
    harmonics = np.array([*range(-8, 0), *range(2, 9)])
    expected = np.where(harmonics % 4 == 1, 1 / harmonics**2, 0)
    square = np.pad(np.full((128, 128), 200, np.uint8), 60)
    assert_allclose(described("outline", square), expected, atol=5e-3)


def test_grey_pictures_have_no_colour_however_they_are_saved(index, photo):
    grey = photo[..., 0]
    features = index.extract([grey, np.dstack([grey] * 3), grey * np.uint16(257), grey / 255])
    for name, values in features.items():
        assert np.isnan(values).all() == np.isnan(values).any() == (name in COLOUR)
        assert_allclose(values, values[[0, 0, 0, 0]], rtol=1e-3, atol=1e-6)


def test_a_blank_picture_has_no_shape(index):
    features = index.extract(np.full((64, 64, 3), (200, 30, 30), np.uint8))
    assert [name for name, v in features.items() if np.isnan(v).any()] == ["moments", "outline"]


@pytest.mark.parametrize("zoom", [1, 6])
def test_what_is_transparent_changes_nothing(index, photo, rng, zoom):
    photo = photo.repeat(zoom, 0).repeat(zoom, 1)
    inside = np.zeros(photo.shape[:2], bool)
    inside[10 * zoom : 60 * zoom, 20 * zoom : 90 * zoom] = True
    noisy = np.where(inside[..., None], photo, rng.integers(256, size=photo.shape))
    images = [np.dstack([each, 255 * inside]).astype(np.uint8) for each in (photo, noisy)]
    features = index.extract(images)
    for values in features.values():
        assert_array_equal(values[0], values[1])
    assert_allclose(
        features["colour"][0], described("colour", photo[inside][None].repeat(8, 0)), atol=0.01
    )


def test_originals_are_shrunk_to_match_their_thumbnails(index, photo):
    original = Image.fromarray(photo).resize((1536, 1152), Image.Resampling.BICUBIC)
    features = index.extract([original, original.resize((384, 288), Image.Resampling.LANCZOS)])
    for values in features.values():
        assert_allclose(values[0], values[1], atol=0.02 * np.abs(values).max())
