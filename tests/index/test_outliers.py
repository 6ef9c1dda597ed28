"""Odd rows and odd new images, with and without tiles."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from omsfast import Index, InputError
from omsfast.evaluation.rotated import random_crops
from omsfast.index.presets import PRESETS
from omsfast.index.tasks import outliers
from tests import reference


def weave(seed, flaw=None):
    """Stripes of 256x192 pixels, with noise in their place within a box."""
    rng = np.random.default_rng(seed)
    pixels = 128 + 60 * np.sin(0.8 * np.arange(256) + seed) + 10 * rng.normal(size=(192, 256))
    if flaw:
        x, y, width, height = flaw
        pixels[y : y + height, x : x + width] = 128 + 40 * rng.normal(size=(height, width))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def tiled(images):
    Path("good").mkdir()
    for number, image in enumerate(images):
        image.save(f"good/{number}.png")
    index = Index.create("index", tile=64, stride=32)
    index.add("good")
    return index


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_scores_follow_their_formula(rng):
    rings = rng.normal(size=(60, 2, 8))
    index = Index.create("index", shape=(2, 8), substeps=1)
    index.add_features(rings, list(map(str, range(60))))
    distances = reference.distances(rings, rings) + np.diag([np.inf] * 60)
    gaps = np.sort(distances)[:, :10].mean(1)
    expected = gaps / np.sqrt(np.median(gaps) * gaps[np.argsort(distances)[:, :10]].mean(1))
    found = index.outliers(k=None)
    assert [each.id for each in found] == np.argsort(-expected).tolist()
    assert [each.score for each in found] == pytest.approx(np.sort(expected)[::-1], rel=1e-4)
    assert index.outliers(k=3) == found[:3]


def test_a_sample_and_many_copies_do_not_hide_a_few_odd_rows(rng, monkeypatch):
    monkeypatch.setattr(outliers, "_REFERENCE_ROWS", 200)
    rings = np.concatenate([np.zeros((600, 2, 8)), rng.normal(5, 1, (400, 2, 8))])
    rings[-3:] += 5
    index = Index.create("index", shape=(2, 8))
    index.add_features(rings, list(map(str, range(1000))))
    assert {each.id for each in index.outliers(k=3) if each.unusual} == {997, 998, 999}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_foreign_image_is_the_oddest(textures, preset):
    crops = random_crops({"known": textures["texture00"]}, 31, 96, seed=0).images
    foreign = np.asarray(weave(0))[:96, :96]
    index = Index.create("index", preset=preset)
    index.add_features(index.extract(crops[1:]), list(map(str, range(30))))
    known, new = index.outliers([crops[0], foreign])
    assert (known.id, known.unusual, new.unusual, new.tiles) == (None, False, True, [])
    index.add_features(index.extract([foreign]), ["foreign"])
    assert index.outliers(k=1)[0].path == "foreign"


@pytest.mark.parametrize("others", [0, 4])
def test_tiles_show_where_a_flaw_is(others):
    index = tiled([weave(9, (192, 128, 64, 64)), *map(weave, range(others))])
    oddest, *rest = index.outliers()
    assert (Path(oddest.path).name, oddest.box, oddest.unusual) == (
        "0.png",
        (192, 128, 64, 64),
        True,
    )
    assert len(oddest.tiles) == 35
    assert [each.unusual for each in rest] == [False] * others


def test_a_foreign_images_tiles_do_not_vouch_for_each_other():
    oddest = tiled([*map(weave, range(4)), weave(9, (0, 0, 256, 192))]).outliers()[0]
    assert Path(oddest.path).name == "4.png"
    assert min(tile.score for tile in oddest.tiles) > oddest.threshold


def test_the_command_scores_new_images_against_good_ones(run):
    tiled(map(weave, range(4)))
    Path("new").mkdir()
    weave(5).save("new/fine.png")
    weave(6, (32, 96, 64, 64)).save("new/flawed.png")
    Path("new/empty.png").touch()
    result = run("outliers", "index", "new", "--json", "--picture", "odd.png", status=3)
    flawed, fine = map(json.loads, result.stdout.splitlines())
    assert (flawed["rank"], flawed["box"], flawed["unusual"]) == (1, [32, 96, 64, 64], True)
    assert (Path(fine["path"]).name, fine["unusual"]) == ("fine.png", False)
    assert "empty.png" in result.stderr
    with Image.open("odd.png") as picture:
        red, _, blue = np.asarray(picture, int)[8:200, 8:264].transpose(2, 0, 1)
    assert (red - blue)[120:136, 56:72].min() > 50
    assert (red - blue)[:60, 160:].max() == 0
    assert len(run("outliers", "index", "-k", 2).stdout.splitlines()) == 3


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="at least 3 rows"):
        Index.create("index").outliers()
