import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ExifTags, Image, ImageOps

import omsfast
from omsfast.images.picture import Box, Picture
from omsfast.images.shrinking import Shrinking, shrunk
from tests import reference
from tests.features.test_extract import SAMPLES, assert_within_default_tolerance


def by_pillow(samples, shape):
    image = Image.fromarray(np.ascontiguousarray(samples))
    return np.asarray(image.resize(shape[::-1], Image.Resampling.LANCZOS, reducing_gap=3))


def luma(rgb):
    return (rgb @ [0.299, 0.587, 0.114]).astype(np.float32)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("max_side", [13, 30, 100])
def test_any_view_shrinks_as_it_does_in_pillow(rng, orientation, max_side):
    picture = Picture(rng.integers(0, 256, (157, 211, 3), np.uint8), 255).upright(orientation)
    colour, grey = shrunk(picture, max_side, colour=True), shrunk(picture, max_side)
    assert max(grey.shape) == max_side
    assert_allclose(colour.samples.astype(int), by_pillow(picture.samples, grey.shape), atol=1)
    assert_allclose(grey.samples, by_pillow(luma(picture.samples), grey.shape), atol=1e-3)


def test_what_lies_outside_a_mask_does_not_bleed_in():
    inside = np.hypot(*np.mgrid[-100:100, -100:100]) < 70
    small = shrunk(Picture(np.where(inside, 0.25, np.nan), 1, inside), 20)
    assert_allclose(small.samples, 0.25, rtol=1e-6)
    assert small.inside.mean() == pytest.approx(inside.mean(), abs=0.03)


def test_a_large_jpeg_decoded_in_grey_agrees_with_the_reference(tmp_path):
    photo = Image.fromarray(np.dstack(SAMPLES[:3])).resize((801, 700))
    photo.save(tmp_path / "photo.jpg")
    grey = by_pillow(luma(np.asarray(Image.open(tmp_path / "photo.jpg"))), (70, 80))
    found = omsfast.extract(tmp_path / "photo.jpg", max_side=80)[0]
    assert_within_default_tolerance(found, reference.features(grey / 255))


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("max_side", [48, 100, 200])
@pytest.mark.parametrize("colour", [False, True])
def test_a_jpeg_draft_gives_the_rings_of_its_full_pixels(tmp_path, orientation, max_side, colour):
    photo = Image.fromarray(np.dstack(SAMPLES[:3])).resize((1000, 852))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo.save(tmp_path / "photo.jpg", exif=exif)
    full = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "photo.jpg")))
    rings = omsfast.embed([tmp_path / "photo.jpg", full], colour=colour, max_side=max_side)
    assert 0 < np.linalg.norm(rings[0] - rings[1]) < 0.05


def test_a_jpeg_that_is_cut_short_has_no_draft_either(tmp_path):
    Image.fromarray(SAMPLES[0]).resize((800, 800)).save(tmp_path / "photo.jpg")
    with pytest.raises(omsfast.ImageError, match="damaged"):
        omsfast.embed((tmp_path / "photo.jpg").read_bytes()[:-5000], max_side=64)


@pytest.mark.parametrize("max_side", [40, 90, 600])
def test_a_part_shrinks_as_it_does_in_the_whole(rng, max_side):
    picture = Picture(rng.integers(0, 256, (701, 907, 3), np.uint8), 255)
    whole = shrunk(picture, max_side)
    for part in Box(13, 9, 11, 12), Box(max_side - 10, 0, 10, 20):
        shrinking = Shrinking(picture.shape, whole.shape, part)
        assert shrinking.window.width < 500
        found = shrinking.apply(picture.crop(shrinking.window))
        assert_allclose(found.samples, whole.crop(part).samples, atol=0.01)
