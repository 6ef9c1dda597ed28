"""Indexes that released versions wrote still open whole, and answer as they did."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import omsfast

ARCHIVE = Path(__file__).with_name("released") / "format1.zip"
TEXTURES = "texture", "paper", "masked", "labelled", "tiles"
PHOTOS = "photo", "trained"


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


def opened(name):
    return omsfast.Index.open(name), json.loads(Path(f"{name}.json").read_text())


def as_recorded(value):
    return json.loads(json.dumps(value).replace(f"{Path.cwd()}/", ""))


@pytest.mark.parametrize("name", TEXTURES + PHOTOS)
def test_settings_rows_and_features_are_whole(name):
    index, recorded = opened(name)
    index.verify()
    assert as_recorded(index.info()["settings"]).items() >= recorded["settings"].items()
    items, features = index.table(normalised=False)
    assert as_recorded([asdict(item) for item in items]) == recorded["items"]
    with np.load(f"{name}.npz") as stored:
        np.testing.assert_equal(features, dict(stored) if name in PHOTOS else stored["gabor"])


@pytest.mark.parametrize("name", TEXTURES)
def test_textures_find_the_same_hits(name):
    index, recorded = opened(name)
    (hits,) = index.search("query.jpg", 8)
    for field in "id", "distance", "angle":
        expected = [hit[field] for hit in recorded["hits"]]
        assert [getattr(hit, field) for hit in hits] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", PHOTOS)
def test_photos_find_the_same_hits_at_the_same_gaps(name):
    index, recorded = opened(name)
    (hits,) = index.search("query.jpg", 8, rerank=False)
    assert [hit.id for hit in hits] == [hit["id"] for hit in recorded["hits"]]
    gaps = np.diff([hit["distance"] for hit in recorded["hits"]])
    assert np.diff([hit.distance for hit in hits]) == pytest.approx(gaps, abs=1e-3)


def test_a_trained_model_gives_the_same_label():
    index, recorded = opened("trained")
    (verdict,) = index.classify_features(index.extract("query.jpg"), coverage=1)
    assert verdict.label == recorded["label"]


@pytest.mark.parametrize("name", TEXTURES + PHOTOS)
def test_a_write_keeps_every_row(name):
    index, _ = opened(name)
    items, features = index.table(normalised=False)
    index.add("query.jpg")
    index.compact()
    index.verify()
    assert index.table(normalised=False)[0][: len(items)] == items
    np.testing.assert_equal(index.stored_features([item.id for item in items]), features)
    (hits,) = index.search("query.jpg", 1, box=(0, 0, 40, 40) if name == "tiles" else None)
    assert hits[0].path.endswith("query.jpg")


@pytest.mark.parametrize("preset", ["texture", "paper", "photo"])
def test_the_command_that_made_an_index_still_updates_it(run, preset):
    before = omsfast.Index.open(preset).settings
    for option in [], ["--preset", preset]:
        run("index", "images", "-o", preset, *option)
    assert omsfast.Index.open(preset).settings == before
