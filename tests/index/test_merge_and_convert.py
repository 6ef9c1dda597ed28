import csv
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import omsfast
from omsfast import Index
from omsfast.index.storage import writer


@pytest.fixture
def shards(tmp_path, folder, monkeypatch):
    """Two indexes of tiles, which share the folder texture01."""
    monkeypatch.setattr(writer, "SEGMENT_ROWS", 15)
    first, second = (Index.create(tmp_path / name, tile=64, preset="texture") for name in "ab")
    first.add([folder / "texture00", folder / "texture01"])
    second.add([folder / "texture02", folder / "texture01"])
    return first, second


def test_merging_keeps_every_row_and_reads_no_image(shards, folder, run, rng):
    first, second = shards
    first.remove([1, 30])
    first.relabel({25: None})
    first.attach("net", rng.normal(size=(2, 4)), [0, 24])
    second.attach("net", rng.normal(size=(3, 4)), [0, 24, 26])
    second.attach("other", rng.normal(size=(1, 2)), [5], metric="euclidean")
    second.add_features(rng.random((1, 3, 3, 8)), ["a name"], ["named"])
    shutil.move(folder, "offline")
    assert (
        "72 rows; 23 rows came twice"
        in run("merge", "a", "b", "-o", "c", "--id-map", "m.csv").stdout
    )
    shutil.move("offline", folder)
    merged = Index.open("c")
    with open("m.csv", newline="") as file:
        lines = list(csv.DictReader(file))
    for shard in shards:
        own = [line for line in lines if line["index"] == shard.path.name]
        old, new = ([int(line[key]) for line in own] for key in ("old_id", "new_id"))
        items, features = shard.table(normalised=False)
        assert old == [item.id for item in items]
        assert (old == new) == (shard is first)
        assert [replace(merged.item(id), id=0) for id in new] == [
            replace(item, id=0, label=item.label or "texture01") for item in items
        ]
        stored = merged.stored_features(new)
        for name, values in features.items():
            given = ~np.isnan(values.reshape(len(values), -1)[:, 0])
            given &= (np.array(old) != 24) | (shard is first)  # the first input's vector stays
            assert_array_equal(stored[name][given], values[given])
    report = merged.add([folder / f"texture0{n}" for n in range(3)])
    assert (report.unchanged, report.total) == (18, 0)
    (hits,) = merged.search(folder / "texture02/12.png", 1, box=(0, 0, 64, 64))
    assert hits[0].path.endswith("12.png")
    before = merged.table()[0]
    run("merge", "a", "b", "-o", "c")
    assert merged.table()[0] == before


def test_the_version_of_a_file_that_was_modified_last_wins(shards, folder, crops):
    old, new = shards
    path = folder / "texture01/06.png"
    Image.fromarray(crops.images[20]).save(path)
    os.utime(path, (4e9, 4e9))
    new.add(path)
    stale = Index.open(shutil.copytree(old.path, old.path.with_name("stale")))
    assert old.merge(new).replaced == 4
    outcome = new.merge(stale.path)
    assert outcome.old_ids[outcome.new_ids == -1].tolist() == [24, 25, 26, 27]
    for index in shards:
        assert (len(index), len(index.items(path)), index.add(path).unchanged) == (72, 4, 1)


def test_a_new_index_measures_as_its_first_input_did(shards, run, folder):
    shards[0].train()
    run("merge", "a", "b", "-o", "c")
    query = shards[0].extract(folder / "texture00/00.png")
    shutil.copytree("a", "kept")
    shutil.rmtree("a")
    kept, merged = Index.open("kept"), Index.open("c")
    assert_allclose(merged.distances(query, 2 * query), kept.distances(query, 2 * query))
    assert merged.info()["trained"] == kept.info()["trained"]
    merged.verify()


def test_the_default_preset_is_converted_to_and_merged_with_its_network(shards, run, folder, rng):
    for name in "ab":
        run("convert", name, "-o", f"new_{name}")
    Index.open("new_a").refit(use_labels=True)
    vectors = rng.normal(size=(48, 4))
    Index.open("new_b").attach("net", vectors, range(48))
    run("merge", "new_a", "new_b", "-o", "c")
    shutil.rmtree("new_a")
    merged = Index.open("c")
    assert merged.settings.recipe.network.digest == Index.create("d").settings.recipe.network.digest
    assert merged.table()[0][:48] == shards[0].table()[0]
    (hits,) = merged.search(folder / "texture02/12.png", 1, box=(0, 0, 64, 64), rerank=False)
    assert hits[0].id == 48
    assert merged.search_features({"net": vectors[3:4]}, 1, rerank=False)[0][0].id == 51


def test_what_cannot_be_merged_is_refused_whole(shards, run, rng):
    first, second = shards
    Index.create("paper", preset="paper", tile=64)
    assert "polarity=False, not True" in run("merge", "a", "paper", "-o", "c", status=1).stderr
    assert not os.path.exists("c")
    for shard in shards:
        shard.add_features(rng.random((1, 3, 3, 8)), ["0"])
    with pytest.raises(omsfast.InputError, match="different features called 0"):
        first.merge(second)
    for size, shard in enumerate(shards, 2):
        shard.attach("net", np.ones((1, size)), [0])
    with pytest.raises(omsfast.InputError, match="net already holds 2 values"):
        first.merge(second)
    assert len(first) == 49
    assert len(list(first.path.glob("*.h5"))) == first.info()["segments"]


@pytest.mark.parametrize("tile", [None, 64])
def test_converting_keeps_ids_labels_and_vectors(tmp_path, folder, run, rng, tile):
    index = Index.create(tmp_path / "old", tile=tile, preset="texture")
    index.add([folder / "texture00", folder / "texture01"])
    index.remove([folder / "texture00/01.png", folder / "texture01/11.png"])
    index.relabel({0: "mine"})
    index.attach("net", rng.normal(size=(2, 4)), [0, 9])
    items, features = index.table(normalised=False)
    run("convert", "old", "-o", "new", "--preset", "paper")
    new, fresh = Index.open("new"), Index.create("fresh", preset="paper", tile=tile)
    fresh.add([item.path for item in items])
    assert new.table()[0] == items
    converted = new.table(normalised=False)[1]
    assert_array_equal(converted["net"], features["net"])
    assert_allclose(converted["gabor"], fresh.table(normalised=False)[1], atol=1e-6)
    assert new.add(folder / "texture01").total == 1
    assert new.items(folder / "texture01/11.png")[0].id == (48 if tile else 12)
    assert "another index" in run("convert", "old", "-o", "fresh", status=1).stderr


def test_a_conversion_names_what_it_lacks_and_goes_on_where_it_stopped(shards, folder, rng):
    index = shards[0]
    index.add_features(rng.random((1, 3, 3, 8)), ["a name"])
    shutil.move(folder / "texture00/02.png", folder / "aside.png")
    target = index.path.with_name("new")
    report = index.convert(target, preset="paper")
    assert [os.path.basename(error.name) for error in report.skipped] == ["02.png", "a name"]
    shutil.move(folder / "aside.png", folder / "texture00/02.png")
    report = index.convert(target, preset="paper")
    assert (report.unchanged, report.updated) == (11, 1)
    assert Index.open(target).table()[0] == index.table()[0][:-1]
