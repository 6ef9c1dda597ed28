"""Indexes that released versions wrote still open whole, and answer as they did."""

import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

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


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def restore_times(index):
    """As they were when it was made, which an archive does not keep."""
    for rows in index.read(lambda searcher: list(searcher.snapshot.scan())):
        for path, time in zip(rows.path[rows.size > 0], rows.time[rows.size > 0], strict=True):
            os.utime(path, ns=(time, time))


@pytest.mark.parametrize("name", ["tiles", "trained"])
def test_reading_writes_nothing_and_so_works_on_a_read_only_disk(name):
    os.remove(f"{name}/omsfast.lock")
    os.utime(name, (1e9, 1e9))
    before = contents(name)
    index, recorded = opened(name)
    index.verify()
    index.search("query.jpg", under="images/texture01")
    index.add("images", dry_run=True)
    assert index.export("out.h5") == len(recorded["items"])
    omsfast.Index.open(shutil.copytree(name, "copy")).merge(index)
    assert (contents(name), os.stat(name).st_mtime, index.info()["format"]) == (before, 1e9, 1)


@pytest.mark.parametrize("name", TEXTURES + PHOTOS)
def test_the_first_write_migrates_in_one_commit_without_the_images(name):
    index, _ = opened(name)
    shutil.move("images", "offline")
    commit = json.loads(Path(name, "manifest.json").read_text())["commit"]
    items, features = index.table(normalised=False)
    facts = index.info()
    index.remove(items[-2].id)
    manifest = json.loads(Path(name, "manifest.json").read_text())
    assert (manifest["format"], manifest["commit"]) == (2, commit + 1)
    assert index.table()[0] == items[:-2] + items[-1:]
    np.testing.assert_equal(
        index.stored_features([items[0].id]),
        {n: a[:1] for n, a in features.items()} if name in PHOTOS else features[:1],
    )
    assert all(index.info().get(key) == facts.get(key) for key in ("normaliser", "trained"))


@pytest.mark.parametrize("name", ["paper", "trained"])
@pytest.mark.parametrize("is_copy", [False, True])
def test_the_next_sync_fills_in_checksums(name, is_copy):
    index, _ = opened(name)
    if not is_copy:
        restore_times(index)
    items, features = index.table(normalised=False)
    report = index.add("images")
    assert (report.unchanged, report.updated) == ((0, 14) if is_copy else (14, 0))
    assert index.table()[0] == items
    if name == "trained":
        np.testing.assert_equal(index.table(normalised=False)[1]["net"], features["net"])
    os.rename(items[0].path, "images/renamed.jpg")
    report = index.add("images")
    assert (report.moved, report.total, index.items("images/renamed.jpg")[0].id) == (1, 0, 0)


def test_another_picture_of_the_same_size_is_not_taken_for_a_copy():
    index, _ = opened("trained")
    path = Path(index.item(0).path)
    size = path.stat().st_size
    Image.open("query.jpg").save(path, quality=10)
    path.write_bytes(path.read_bytes().ljust(size, b"\0"))
    index.add("images")
    assert index.items(path)[0].id == 14
    assert np.isnan(index.stored_features([14])["net"]).all()


def test_files_whose_reading_was_corrected_are_described_again_under_their_ids():
    index, _ = opened("masked")
    restore_times(index)
    items, features = index.table(normalised=False)
    assert index.add("images").unchanged == 14
    assert [index.add("images", masks="masks").updated for _ in range(2)] == [14, 0]
    fresh = omsfast.Index.create("fresh", preset="texture")
    fresh.add("images", masks="masks")
    assert index.table()[0] == items
    corrected = index.table(normalised=False)[1]
    np.testing.assert_allclose(corrected, fresh.table(normalised=False)[1], atol=1e-6)
    assert not np.array_equal(corrected, features)
