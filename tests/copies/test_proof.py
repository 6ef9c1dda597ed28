"""The proof on pixels, pair by pair."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

from omsfast.copies.fingerprint import fingerprint
from omsfast.copies.planes import Planes
from omsfast.copies.proof import Verdict, compare
from omsfast.images.picture import Picture

BILINEAR, NEAREST = Image.Resampling.BILINEAR, Image.Resampling.NEAREST


def jpeg(image, quality=50):
    data = io.BytesIO()
    image.save(data, "JPEG", quality=quality)
    return Image.open(data)


def zoomed(image, zoom, method=Image.Resampling.BICUBIC):
    return image.resize([round(side * zoom) for side in image.size], method)


CHANGES = {
    "JPEG 50": jpeg,
    "JPEG 95": lambda image: jpeg(image, 95),
    "transposed": lambda image: jpeg(image.transpose(Image.Transpose.TRANSVERSE), 70),
    "halved": lambda image: jpeg(zoomed(image, 0.5), 80),
    "doubled": lambda image: zoomed(image, 2),
    "thinned": lambda image: zoomed(image, 0.73, NEAREST),
    "turned": lambda image: jpeg(image.rotate(33.3, BILINEAR), 75),
    "turned on its canvas": lambda image: image.rotate(90),
    "turned roughly": lambda image: image.rotate(-112, expand=True, fillcolor="white"),
    "turned and cut": lambda image: image.rotate(61, BILINEAR).crop((60, 30, 200, 170)),
    "all at once": lambda image: jpeg(
        zoomed(image.transpose(0).rotate(200, BILINEAR, expand=True), 0.8), 75
    ),
}


def planes(image):
    """Never said to be lossy, so that the pixels have to show it."""
    return Planes.of(Picture.from_samples(np.asarray(image)))


def are_copies(first, second):
    return compare(planes(first), planes(second)) is not Verdict.DIFFERENT


def grain(seed, contrast=30, channels=()):
    noise = np.random.default_rng(seed).normal(size=(200, 260, *channels))
    noise = gaussian_filter(noise, (1.5, 2.5, 0)[: noise.ndim])
    return 128 + contrast * noise / noise.std()


def in_bytes(values):
    return Image.fromarray(np.rint(values).clip(0, 255).astype(np.uint8))


def framed(values):
    return in_bytes(np.pad(values, 30, constant_values=255))


def form(amount, ink="black"):
    image = Image.new("RGB", (260, 200), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    for line, text in enumerate(["Invoice for a bolt of linen", "Payable in thirty days"] * 2):
        draw.text((25, 25 + 30 * line + 40 * (line > 1)), text, "black", font)
    draw.text((100, 92), amount, ink, font)
    return image


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("original", [in_bytes(grain(0, channels=[3])), form("1300")])
def test_copies_are_nominated_and_proved(original, change):
    copy = CHANGES[change](original)
    assert are_copies(original, copy)
    assert are_copies(copy, original)
    first, second = (fingerprint(planes(image)) for image in (original, copy))
    by_disc = np.linalg.norm(first.discs[:, None] - second.discs, axis=2).min()
    assert min(np.linalg.norm(first.frame - second.frame), by_disc) < 0.025


@pytest.mark.parametrize("change", CHANGES)
def test_one_digit_tells_forms_apart(change):
    assert not are_copies(form("1300"), CHANGES[change](form("1800")))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (form("paid"), form("")),
        (form("paid", (200, 0, 0)), jpeg(form("paid", (0, 102, 0)), 90)),
        (in_bytes(grain(0, 1.5)), jpeg(in_bytes(grain(1, 1.5)), 90)),
        (framed(grain(0, 2.5)), jpeg(zoomed(framed(grain(1, 2.5)), 0.8), 90)),
        (in_bytes(grain(0) + grain(1, 3) - 128), in_bytes(grain(0) + grain(2, 3) - 128)),
        (in_bytes(grain(0)), jpeg(in_bytes(grain(0)[..., None] + [8, -4, 0]), 90)),
        (in_bytes(grain(0)[:, 1:]), jpeg(in_bytes(grain(0)[:, :-1]), 90)),
        (in_bytes(grain(0)), in_bytes(grain(0)[20:-20, 26:-26])),
        (Image.new("RGB", (64, 64), (200, 0, 0)), Image.new("RGB", (64, 64), (0, 102, 0))),
        (Image.new("L", (64, 64), 128), jpeg(Image.new("L", (64, 64), 129), 95)),
        (grain(0, 3).astype(np.uint16), grain(1, 3).astype(np.uint16)),
    ],
    ids=[
        "a word more",
        "inks of equal luma",
        "faint surfaces",
        "faint surfaces in one frame",
        "two exposures",
        "a tint",
        "a shift",
        "a crop",
        "colours of equal luma",
        "near greys",
        "a narrow range of 16 bits",
    ],
)
def test_pictures_that_only_look_alike_are_refused(first, second):
    assert not are_copies(first, second)
    assert not are_copies(second, first)


def test_a_drawing_in_alpha_counts_and_what_it_hides_does_not():
    def drawing(seed, hidden):
        alpha = np.asarray(in_bytes(grain(seed, 90)))
        return Image.fromarray(np.dstack([np.where(alpha, 0, hidden).astype(np.uint8), alpha]))

    assert are_copies(drawing(0, 0), drawing(0, 255).transpose(Image.Transpose.ROTATE_90))
    assert not are_copies(drawing(0, 0), drawing(1, 0))


@pytest.mark.parametrize("expand", [False, True])
def test_the_picture_before_a_turn_is_the_better_copy(expand):
    original = in_bytes(grain(0))
    turned = planes(original.rotate(20, BILINEAR, expand))
    assert compare(turned, planes(original)) is Verdict.BETTER_COPY
    assert compare(planes(original), turned) is Verdict.COPY
