import io
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.pipeline import make_pipeline

import omsfast
from omsfast.features.surface import Network
from omsfast.features.surface.network import Layer
from omsfast.features.surface.points import sampling_for
from omsfast.images.picture import Picture
from tests.features import surface_reference
from tests.helpers import ROOT

TOLERANCE = 0.01  # filters leave out their smallest gains
SHIPPED = Network.shipped()
SAMPLES = {
    path.stem: np.asarray(Image.open(path)) for path in (ROOT / "data/samples").glob("*.png")
}
GRAVEL = SAMPLES["gravel"]
COLOURS = np.dstack([0.9 * GRAVEL, 0.5 * GRAVEL + 0.2 * SAMPLES["grass"], 0.4 * SAMPLES["brick"]])
COLOURS = COLOURS[:90, :110].astype(np.uint8)


def gap(first, second):
    return np.linalg.norm(first - second)


def one(image, mask=None, **options):
    return omsfast.embed([image], [mask], **options)[0]


def blob(height, width):
    """An ellipse that touches all four borders, with a hole off its centre."""
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    return (np.hypot(x, y) < 1.02) & (np.hypot(x - 0.3, y - 0.2) > 0.2)


def random_network(rng, point_shapes, image_shapes):
    def layers(shapes):
        return [
            Layer(rng.normal(size=(*shape, 5)) / shape[1] ** 0.5, rng.normal(0, 0.1, shape[0]))
            for shape in shapes
        ]

    return Network.from_layers(layers(point_shapes), layers(image_shapes))


@pytest.mark.parametrize(
    ("shape", "grid"),
    [((40, 40), (16, 16)), ((128, 128), (32, 32)), ((67, 203), (16, 48)), ((256, 251), (56, 56))],
)
def test_rings_match_the_reference(shape, grid):
    image = GRAVEL[: shape[0], : shape[1]]
    rings = one(image)
    assert rings.dtype == np.float32
    assert gap(rings, surface_reference.rings(image, SHIPPED.to_bytes(), grid)) < TOLERANCE


def test_masked_rings_match_the_reference():
    image, mask = GRAVEL[:101, :150], blob(101, 150)
    expected = surface_reference.rings(image, SHIPPED.to_bytes(), (24, 40), mask)
    assert gap(one(image, mask), expected) < TOLERANCE


def test_other_widths_match_the_reference(rng):
    network = random_network(rng, [(6, 10), (4, 16), (8, 4)], [(10, 39), (4, 10), (6, 53)])
    rings = one(GRAVEL[:64, :64], network=network)
    assert rings.shape == (network.rings, 8) == (6, 8)
    assert (
        gap(rings, surface_reference.rings(GRAVEL[:64, :64], network.to_bytes(), (16, 16)))
        < TOLERANCE
    )


@pytest.mark.parametrize("shape", [(40, 41), (128, 128), (77, 190), (700, 531)])
@pytest.mark.parametrize("masked", [False, True])
def test_turns_and_mirrors_shift_and_reverse_the_rings(shape, masked):
    image = np.tile(SAMPLES["brick"], (3, 3))[: shape[0], : shape[1]]
    mask = blob(*shape) if masked else np.ones(shape, bool)
    mask[:7] &= not masked
    rings = one(image, mask)
    assert gap(one(np.rot90(image), np.rot90(mask)), np.roll(rings, 4, 1)) < 0.005
    assert gap(one(image[:, ::-1], mask[:, ::-1]), np.roll(rings[:, ::-1], 1, 1)) < 0.005


def test_the_angle_of_a_turn_is_found():
    brick = Image.fromarray(SAMPLES["brick"])
    views = [
        brick.rotate(angle, Image.Resampling.BICUBIC).crop((48, 48, 208, 208)) for angle in (0, 34)
    ]
    rings = omsfast.embed(views)
    assert omsfast.match(rings[:1], rings[1:], substeps=2).angle == pytest.approx([34], abs=4)


def test_brightness_contrast_and_depth_are_ignored():
    image = GRAVEL[:80, :96]
    changed = [image.astype(np.uint16) * 16, image.astype(np.int32) - 70_000, 0.5 * image + 900]
    changed += [image * 1e-20, image * 1e20]
    assert max(gap(rings, one(image)) for rings in omsfast.embed(changed)) < 1e-3


def test_blank_images_share_one_descriptor():
    blanks = [
        np.zeros((40, 40), np.uint8),
        np.full((97, 300), 0.3),
        np.full((64, 64, 3), 200, "u1"),
    ]
    rings = omsfast.embed(blanks, [None, blob(97, 300), None], colour=True)
    assert_allclose(np.linalg.norm(rings, axis=(1, 2)), 1, 1e-5)
    assert_allclose(rings, np.broadcast_to(rings[0, :, :1], rings.shape), atol=1e-4)


def test_masked_blanks_share_it_too(rng):
    blanks = [np.full((70, 90, 3), colour, np.uint8) for colour in rng.integers(256, size=(20, 3))]
    rings = omsfast.embed(blanks, [blob(70, 90)] * len(blanks))
    assert max(gap(each, one(blanks[0])) for each in rings) < 1e-3


def test_only_what_is_inside_the_mask_counts(rng):
    canvas, mask = rng.integers(256, size=(600, 500, 3), dtype=np.uint8), np.zeros((600, 500), bool)
    canvas[31:121, 207:317], mask[31:121, 207:317] = COLOURS, True
    assert_array_equal(one(canvas, mask, colour=True), one(COLOURS, colour=True))


@pytest.mark.parametrize("pixels", [[(5, 5)], [(0, 0), (255, 255)], [(9, 3), (9, 200), (10, 77)]])
def test_a_few_pixels_give_finite_rings(pixels):
    mask = np.zeros(GRAVEL.shape, bool)
    mask[tuple(np.transpose(pixels))] = True
    assert np.linalg.norm(one(GRAVEL, mask)) == pytest.approx(1, 1e-5)


@pytest.mark.parametrize("shape", [(10_000, 12_000), (40, 1_000_000), (300, 400)])
def test_points_are_bounded_and_even(shape):
    grid, weights, _, _ = sampling_for(Picture(np.broadcast_to(0, shape), 1))
    assert 2500 < grid.down * grid.across < 4500
    assert np.ptp(weights.reshape(grid.down, grid.across)[1:, 1:]) == 0


def test_neither_threads_nor_neighbours_change_the_rings(crops):
    tiles = [image[:48, :48] for image in crops.images] * 2 + [np.tile(GRAVEL, (3, 3))]
    assert_array_equal(omsfast.embed(tiles, n_jobs=2), [one(tile, n_jobs=1) for tile in tiles])


def test_colour_rings_match_the_reference():
    mask = blob(*COLOURS.shape[:2])
    rings = one(COLOURS, mask, colour=True)
    assert_array_equal(rings[: SHIPPED.rings], one(COLOURS, mask))
    assert_allclose(rings[SHIPPED.rings :], surface_reference.colour_rings(COLOURS[mask]), 1e-4)


def test_colour_ignores_exposure_and_depth():
    pale = COLOURS // 8 + 200
    changed = [pale.astype(np.uint16) * 16, pale / 510, pale * 1e-12, pale.astype(np.int64) << 20]
    expected = one(pale, colour=True)
    assert max(gap(rings, expected) for rings in omsfast.embed(changed, colour=True)) < 1e-3
    assert gap(one(pale + np.uint16(512), colour=True, value_range=(512, 4095)), expected) < 1e-3


def test_colour_survives_shrinking(tmp_path):
    Image.fromarray(COLOURS).resize((880, 720)).save(tmp_path / "large.jpg", quality=95)
    small = one(tmp_path / "large.jpg", colour=True, max_side=110)
    assert gap(small[SHIPPED.rings :], one(COLOURS, colour=True)[SHIPPED.rings :]) < 0.2


def test_grey_has_no_colour():
    rings = omsfast.embed([GRAVEL, np.dstack([GRAVEL] * 3), np.zeros((50, 50, 3))], colour=True)
    assert not rings[:, SHIPPED.rings :].any()


def test_samples_around_zero_give_finite_colours():
    assert np.abs(one(COLOURS - COLOURS.mean() - 1, colour=True)).max() < 10


def test_a_small_image_is_refused():
    with pytest.raises(omsfast.ImageError, match="50x39 is too small: surface rings need 40"):
        one(GRAVEL[:39, :50])


def test_a_network_survives_bytes_and_pickling(rng):
    copies = {SHIPPED, Network.from_bytes(SHIPPED.to_bytes()), pickle.loads(pickle.dumps(SHIPPED))}
    assert len(copies) == 1
    assert random_network(rng, [(2, 10)], [(2, 21)]) != SHIPPED


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"point_gains_0": np.ones((24, 11, 5))},
        {"point_biases_1": np.ones(3)},
        {"image_biases_0": np.array([print], object)},
        {"image_gains_0": np.nan},
    ],
)
def test_damaged_weights_are_refused(change):
    file = io.BytesIO()
    np.savez(file, **dict(np.load(io.BytesIO(SHIPPED.to_bytes()))) | change)
    for damaged in file.getvalue(), SHIPPED.to_bytes()[:5000], b"":
        with pytest.raises(omsfast.InputError, match="network cannot be read"):
            Network.from_bytes(damaged)


def test_the_weights_load_without_numba():
    code = "import sys, omsfast.features.surface as s; s.Network.shipped(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "torch"} & set(modules)


def test_the_transformer_classifies_in_a_pipeline(crops):
    steps = omsfast.SurfaceFeatures(), omsfast.KNeighborsClassifier(1, substeps=2)
    pipeline = make_pipeline(*steps).fit(crops.images[::2], crops.labels[::2])
    assert pipeline.score(crops.images[1::2], crops.labels[1::2]) == 1


def test_the_transformer_names_its_columns():
    table = omsfast.SurfaceFeatures(colour=True).set_output(transform="pandas").transform([COLOURS])
    assert_array_equal(table.to_numpy()[0], one(COLOURS, colour=True).ravel())
    assert (table.columns[9], table.columns[-1]) == ("surface1_1", "colour4_7")
