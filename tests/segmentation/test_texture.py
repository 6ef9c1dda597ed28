import numpy as np
import pytest

from benchmarks.suites.segmentation import mosaic
from omsfast import extract
from omsfast.evaluation.scores import clustering_accuracy
from omsfast.evaluation.textures import draw_textures
from omsfast.segmentation import cells
from omsfast.segmentation.methods import segment


@pytest.fixture(scope="module")
def drawn():
    """All have one mean and contrast, so only their texture tells them apart."""
    return draw_textures(5, 512)


def accuracy(truth, labels):
    return clustering_accuracy(truth.ravel(), labels.ravel())


@pytest.mark.parametrize("seed", range(3))
def test_a_texture_has_one_label_at_any_angle(drawn, seed):
    image, truth = mosaic(drawn, seed)
    labels = segment(image)
    assert accuracy(truth, labels) > 0.9
    assert np.array_equal(labels, segment(image, n_jobs=1))


def test_a_small_patch_stands_out(drawn):
    truth = np.hypot(*(np.indices((512, 512)) - 200)) < 60
    labels = segment(np.where(truth, drawn["texture00"], drawn["texture04"]), clusters=2)
    assert (labels != truth).sum() < truth.sum() / 4


def test_many_small_patches(drawn):
    truth = (np.indices((512, 512)) // 64).sum(0) % 2
    image = np.where(truth, drawn["texture00"], drawn["texture04"])
    assert accuracy(truth, segment(image, clusters=2)) > 0.85


@pytest.mark.parametrize(
    ("shape", "max_side"), [((41, 333), None), ((900, 1101), None), ((900, 1101), 600)]
)
def test_any_shape_and_the_largest_texture_first(drawn, shape, max_side):
    truth = np.broadcast_to(np.arange(shape[1]) < shape[1] // 3, shape)
    first, second = (
        np.tile(drawn[name], (2, 3))[: shape[0], : shape[1]] for name in ("texture00", "texture04")
    )
    labels = segment(np.where(truth, first, second), clusters=2, max_side=max_side)
    assert (labels == truth).mean() > 0.95


def test_exposure_changes_nothing(drawn):
    image, _ = mosaic(drawn, 0)
    assert (segment(image.astype(np.uint16) * 4 + 9000) == segment(image)).mean() > 0.999


def test_a_blank_image_is_one_texture():
    with pytest.warns(RuntimeWarning, match="found only 1 of 5"):
        assert not segment(np.full((100, 100), 0.3)).any()


def test_cells_average_to_the_descriptor(drawn):
    """With its mirror images, a picture is periodic, and `extract` sees the borders as cells do."""
    grey = drawn["texture01"][:128, :192] / np.float32(255)
    described = cells.describe_cells(grey, None, 1)
    ring = described.magnitudes.mean(0).reshape(4, 8)
    mirrored = np.pad(grey, ((0, 128), (0, 192)), "symmetric")
    expected = extract(mirrored, cells.BANK, exact=True)[0, :, 0]
    assert (ring + ring[:, -np.arange(8)]) / 2 == pytest.approx(expected, rel=0.01)
    assert described.histograms.mean(0) @ np.linspace(0, 1, 8) == pytest.approx(grey.mean(), 1e-4)


def test_tiles_leave_no_seams(drawn, monkeypatch):
    grey = drawn["texture02"][:203, :301] / np.float32(255)
    whole = cells.describe_cells(grey, None, 1).magnitudes
    monkeypatch.setattr(cells, "_TILE", 64)
    assert np.abs(cells.describe_cells(grey, None, 2).magnitudes - whole).max() < 0.01 * whole.max()
