"""The threshold past which an image is unknown, on rings drawn around known centres."""

import json

import numpy as np
import pytest

from omsfast import Index, InputError
from omsfast.index.tasks import classify

CLASSES = 30
CENTRES = np.random.default_rng(2).normal(size=(2 * CLASSES, 4, 8))


def draw(classes, rng, spread=0.35):
    return CENTRES[classes] + spread * rng.normal(size=(len(classes), 4, 8))


def taught(path, examples, rng):
    index = Index.create(path, shape=(4, 8))
    classes = np.arange(CLASSES).repeat(examples)
    rings = draw(classes, rng)
    index.add_features(rings, [f"example {n}" for n in range(len(classes))], classes)
    return index, rings, classes


def rates(index, coverage=None):
    """Known images that get their label, strangers that get none, and the usual threshold."""
    classes = np.arange(2 * CLASSES).repeat(10)
    verdicts = index.classify_features(draw(classes, np.random.default_rng(1)), 5, coverage)
    labels = np.array([int(verdict.label or -1) for verdict in verdicts])
    right = labels == np.where(classes < CLASSES, classes, -1)
    return *right.reshape(2, -1).mean(1), np.median([verdict.threshold for verdict in verdicts])


@pytest.mark.parametrize(("examples", "refused"), [(1, 0.35), (5, 0.95), (50, 0.95)])
def test_known_images_are_kept_and_strangers_refused(tmp_path, rng, examples, refused):
    known, strangers, _ = rates(taught(tmp_path, examples, rng)[0])
    assert known >= 0.94
    assert strangers >= refused


@pytest.mark.parametrize("examples", [1, 5])
@pytest.mark.parametrize(
    ("copied", "noise"), [([0], 0), ([0], 0.03), ([0] * 200, 0), (range(30), 0), (range(30), 0.03)]
)
def test_copies_do_not_move_the_threshold(tmp_path, rng, examples, copied, noise):
    index, rings, classes = taught(tmp_path, examples, rng)
    before, copied = rates(index), list(copied)
    copies = rings[copied] + noise * rng.normal(size=(len(copied), 4, 8))
    index.add_features(copies, [f"copy {n}" for n in range(len(copies))], classes[copied])
    assert rates(index) == pytest.approx(before, abs=0.05)


@pytest.mark.parametrize("examples", [1, 5])
def test_a_large_tight_class_does_not_move_the_others_threshold(tmp_path, rng, examples):
    index, *_ = taught(tmp_path, examples, rng)
    known, _, threshold = rates(index)
    crowd = draw(np.zeros(3000, int), rng, spread=0.05) + 5
    index.add_features(crowd, [f"crowd {n}" for n in range(3000)], [-2] * 3000)
    assert rates(index)[::2] == pytest.approx((known, threshold), rel=0.03)


def test_coverage_is_the_share_of_known_images_that_are_kept(tmp_path, rng):
    index, *_ = taught(tmp_path, 30, rng)
    assert rates(index, 0.6)[0] == pytest.approx(0.6, abs=0.07)
    with pytest.raises(InputError, match="coverage"):
        rates(index, 0)


def test_a_sample_finds_rare_classes_and_leaves_the_rows_on_disk(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(classify, "_SAMPLE_ROWS", 64)
    monkeypatch.setattr("omsfast.index.searcher.Searcher.rows", None)
    index = Index.create(tmp_path, shape=(4, 8))
    classes = np.repeat([0, 1, 2], [2000, 3, 500])
    labels = [["common", "rare", ""][number] for number in classes]
    index.add_features(draw(classes, rng), list(map(str, range(len(classes)))), labels)
    verdicts = index.classify_features(CENTRES[:3])
    assert [verdict.label for verdict in verdicts] == ["common", "rare", None]


def test_unknown_can_be_a_real_label(run, folder):
    (folder / "texture00").rename(folder / "unknown")
    run("index", folder, "-o", "index")
    verdict = json.loads(run("classify", "index", folder / "unknown/00.png", "--json").stdout)
    assert (verdict["label"], verdict["known"]) == ("unknown", True)
