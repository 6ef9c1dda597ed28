import io

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFilter
from scipy.ndimage import gaussian_filter

import omsfast
from omsfast.images.masks import open_mask
from omsfast.images.picture import Picture
from tests import reference

Y, X = np.mgrid[:192, :192]
DISC = np.hypot(X - 90, Y - 100) < 75
DOTS = np.hypot(X % 64 - 32, Y % 64 - 32) < 22
BLOCK = (abs(X - 90) < 53) & (abs(Y - 100) < 45)


def selected(source):
    with open_mask(source, 1, lambda *_: None) as mask:
        return mask.for_page(0, DISC.shape, DISC.shape)


def saved(image, format, **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        file, format, **options
    )
    return file


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", "TIFF", None])
def test_a_palette_mask_counts_by_its_values(format):
    image = Image.frombytes("P", DISC.shape, (DISC * (1 + (X > 90))).astype(np.uint8).tobytes())
    image.putpalette([68, 1, 84, 0, 0, 0, 253, 231, 36])  # the background is purple
    assert_array_equal(selected(saved(image, format) if format else image), DISC)


@pytest.mark.parametrize("inside", [DOTS, BLOCK])
@pytest.mark.parametrize(
    ("format", "quality"), [("JPEG", 100), ("JPEG", 75), ("JPEG", 40), ("WEBP", 60), ("AVIF", 50)]
)
def test_lossy_ripples_let_no_background_in(inside, format, quality):
    found = selected(saved(inside * np.uint8(255), format, quality=quality))
    assert_array_equal(found, inside)


@pytest.mark.parametrize("inside", [DOTS, BLOCK])
def test_ripples_are_known_in_an_array_and_in_a_lossless_copy(inside):
    rippled = np.asarray(Image.open(saved(inside * np.uint8(255), "JPEG")))
    for source in rippled, rippled / 255, saved(rippled, "PNG"):
        assert_array_equal(selected(source), inside)


def test_dim_labels_survive_in_a_jpeg():
    labels = (DOTS * np.array([60, 128, 255])[X // 64]).astype(np.uint8)
    assert np.mean(selected(saved(labels, "JPEG", quality=90)) != DOTS) < 0.003


def test_a_jpeg_of_zeros_and_ones_is_refused():
    with pytest.raises(omsfast.InputError, match="lossy"):
        selected(saved(DISC.astype(np.uint8), "JPEG"))


def test_faint_labels_and_soft_edges_are_no_ripples():
    labels = np.where(DISC, 255, DOTS * (1 + X // 64 + 3 * (Y // 64))).astype(np.uint8)
    soft = np.asarray(Image.fromarray(DISC * np.uint8(255)).filter(ImageFilter.GaussianBlur(1)))
    for values in labels, soft:
        assert_array_equal(selected(saved(values, "PNG")), values > 0)


def test_a_stack_of_masks_pairs_page_with_page(tmp_path, rng):
    pages = rng.integers(0, 256, (3, *DISC.shape), np.uint8)
    masks = np.stack([DISC, DOTS, BLOCK])
    for name, stack in ("a", pages), ("three", masks), ("two", masks[:2]), ("one", DOTS):
        tifffile.imwrite(tmp_path / f"{name}.tif", stack, photometric="minisblack")
    index = omsfast.Index.create(tmp_path / "index", preset="texture")
    for name, own in ("three", BLOCK), ("one", DOTS):
        found = index.extract(tmp_path / "a.tif", tmp_path / f"{name}.tif", page=2)
        assert_array_equal(found, index.extract(pages[2], own))
    with pytest.raises(omsfast.ImageError, match="its mask has 2 pages, and the image has 3"):
        index.extract(tmp_path / "a.tif", tmp_path / "two.tif", page=0)


LIGHTS = {
    "ramp": 0.5 * (X / 191 - 0.5),
    "vignette": -0.4 * ((X - 96) ** 2 + (Y - 96) ** 2) / (2 * 96**2),
    "spot": 0.3 * np.exp(-((X - 50) ** 2 + (Y - 70) ** 2) / (2 * 50**2)),
}


@pytest.mark.parametrize("inside", [DISC, DOTS, BLOCK])
@pytest.mark.parametrize("light", LIGHTS)
def test_uneven_light_makes_no_texture_at_the_edge(rng, inside, light):
    noise = gaussian_filter(rng.normal(size=DISC.shape), (1, 2))
    faint = 0.5 + 0.03 * noise / noise.std()
    even, lit = omsfast.extract([faint, faint + LIGHTS[light]], masks=[inside] * 2)
    # The coarsest filters feel curved light wherever it falls, also without a mask.
    unmasked = np.linalg.norm(np.diff(omsfast.extract([faint, faint + LIGHTS[light]]), axis=0))
    assert np.linalg.norm(lit - even) < 1.5 * unmasked + 0.001 * np.linalg.norm(even)


@pytest.mark.parametrize("shape", [(1, 30), (13, 12), (97, 150), (25, 3500)])
def test_the_fill_matches_the_reference_and_turns_with_the_picture(rng, shape):
    inside = gaussian_filter(rng.normal(size=shape), 4) > 0
    inside[0, 0] = True
    grey = np.where(inside, rng.random(shape), np.nan)
    picture = Picture(grey, 1, inside)
    assert_allclose(picture.luma(), reference.filled(grey, inside), atol=1e-8)
    for tag in 2, 6:
        expected = Picture(picture.luma(), 1).upright(tag).samples
        assert_allclose(picture.upright(tag).luma(), expected, atol=1e-8)
