import csv
import json
import os
import shutil

import h5py
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import omsfast
from omsfast import Index
from omsfast.index.storage import writer
from tests import reference


@pytest.fixture
def index(tmp_path, folder):
    index = Index.create(tmp_path / "index")
    index.add(folder)
    return index


def counts(report):
    return report.added, report.updated, report.unchanged, report.removed, len(report.skipped)


def paths(index):
    return [item.path for item in index.table()[0]]


@pytest.mark.parametrize("preset", ["texture", "paper"])
def test_search_ranks_as_the_reference_does(tmp_path, folder, crops, texture, preset):
    index = Index.create(tmp_path / "index", preset=preset)
    index.add(folder)
    X = omsfast.extract([texture, *crops.images], index.settings.recipe.bank)
    Z, substeps = (reference.whiten(X, fitted_on=X[1:]), 2) if preset == "texture" else (X, 1)
    expected = reference.distances(Z[:1], Z[1:], substeps=substeps)[0]
    (hits,) = Index.open(index.path).search(texture, k=8)
    assert [hit.id for hit in hits] == np.argsort(expected)[:8].tolist()
    assert_allclose([hit.distance for hit in hits], np.sort(expected)[:8], rtol=1e-4)
    assert hits[0].label == "texture00"
    turned = index.search(np.rot90(crops.images[9]), k=1)[0][0]
    assert (turned.id, turned.angle, turned.box) == (9, 90, (0, 0, 96, 96))


def test_bad_files_are_named_and_shift_nothing(tmp_path, crops):
    files = [tmp_path / f"{name}.png" for name in "abcd"]
    for path, pixels in zip(files, crops.images, strict=False):
        Image.fromarray(pixels).save(path)
    files[1].write_bytes(files[1].read_bytes()[:500])
    files[2].write_bytes(b"")
    index = Index.create(tmp_path / "index")
    assert index.search(crops.images[0]) == [[]]
    report = index.add(files)
    assert [error.name for error in report.skipped] == [str(files[1]), str(files[2])]
    hits = index.search(crops.images[3], k=6)[0]
    assert [(hit.path, hit.distance > 0) for hit in hits] == [
        (str(files[3]), False),
        (str(files[0]), True),
    ]


def test_a_file_that_vanishes_mid_run_is_skipped(tmp_path, folder):
    doomed = folder / "texture04/29.png"
    report = Index.create(tmp_path / "index").add(
        folder, progress=lambda _: doomed.unlink(missing_ok=True)
    )
    assert counts(report) == (29, 0, 0, 0, 1)


def test_running_again_reads_only_what_changed(index, folder, texture):
    assert counts(index.add(folder)) == (0, 0, 30, 0, 0)
    Image.fromarray(texture).save(folder / "texture01/06.png")
    Image.fromarray(texture[::-1]).save(folder / "new.png")
    (folder / "texture02/12.png").write_bytes(b"spoilt")
    (folder / "texture03/18.png").unlink()
    assert counts(index.add(folder)) == (1, 1, 27, 0, 1)
    assert len(index) == 30
    assert counts(index.add(folder, prune=True)) == (0, 0, 29, 1, 1)
    assert sorted(paths(index)) == sorted(
        str(p) for p in folder.rglob("*.png") if p.name != "12.png"
    )
    assert index.search(texture, k=1)[0][0].path.endswith("06.png")


def test_an_unmounted_source_is_never_pruned(index, folder):
    shutil.rmtree(folder / "texture00")
    assert index.add(folder, prune=True).removed == 6
    for path in (folder / "texture01").iterdir():
        path.unlink()
    assert index.add(folder, prune=True).kept == 6
    shutil.rmtree(folder)
    assert index.add(folder, prune=True).kept == 24
    folder.mkdir()
    assert index.add(folder, prune=True).kept == 24
    assert len(index) == 24


def test_ids_stay_unique_and_stable(index, folder):
    before = {item.path: item.id for item in index.table()[0]}
    assert index.remove([29, folder / "texture00", str(folder / "texture01/06.png")]) == 8
    with pytest.raises(omsfast.InputError, match="does not hold 29; nothing was removed"):
        index.remove([28, 29])
    index.compact()
    Index.open(index.path).add(folder)
    after = {item.path: item.id for item in index.table()[0]}
    assert sorted(id for path, id in after.items() if id != before[path]) == list(range(30, 38))
    assert len(after) == 30


def test_small_segments_merge_and_only_own_files_are_deleted(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_ROWS", 40)
    index, X = (
        Index.create(tmp_path / "index", preset="texture"),
        rng.random((100, 3, 3, 8), np.float32),
    )
    (index.path / "mine.h5").write_text("keep")
    for start in range(0, 100, 5):
        index.add_features(X[start : start + 5], [f"n{start + n}" for n in range(5)])
    assert index.info()["segments"] < 8
    index.remove(range(10, 70, 2))
    index.compact()
    kept = np.setdiff1d(np.arange(100), range(10, 70, 2))
    assert_array_equal(index.table(normalised=False)[1], X[kept])
    assert len(list(index.path.glob("*.h5"))) == index.info()["segments"] + 1 <= 4
    assert index.search_features(X[99:], k=1)[0][0].path == "n99"


def test_the_normaliser_is_fixed_from_a_thousand_rows_until_a_refit(tmp_path, rng):
    index, X = Index.create(tmp_path / "index", preset="texture"), rng.random((1500, 3, 3, 8))
    names, labels = [f"n{n}" for n in range(1500)], np.arange(1500) % 5

    def distance():
        return omsfast.match(*index.table()[1][:2, None]).distance[0]

    index.add_features(X[:999], names[:999], labels[:999])
    assert index.info()["normaliser"] == {"state": "provisional"}
    index.add_features(X[999:1000], names[999:1000])
    fixed = distance()
    index.add_features(X[1000:] ** 4, names[1000:])
    assert (distance(), index.info()["normaliser"]["rows"]) == (fixed, 1000)
    index.refit()
    assert distance() != fixed
    index.refit(use_labels=True)
    assert index.info()["normaliser"] | {"time": 0} == {
        "state": "fixed",
        "version": 3,
        "rows": 1500,
        "sample": 999,
        "labels": True,
        "time": 0,
    }


def test_tiles_cover_the_image_and_carry_their_place(tmp_path, textures):
    mosaic = np.hstack([textures["texture00"][:150, :128], textures["texture02"][:150, :128]])
    Image.fromarray(mosaic).save(tmp_path / "a.png")
    index = Index.create(tmp_path / "index", tile=64, stride=48)
    index.add(tmp_path / "a.png")
    assert [item.box[:2] for item in index.table()[0]] == [
        (x, y) for y in (0, 48, 86) for x in (0, 48, 96, 144, 192)
    ]
    hit = index.search(tmp_path / "a.png", k=1, box=(144, 86, 64, 64))[0][0]
    assert (hit.box, hit.distance) == ((144, 86, 64, 64), 0)
    with pytest.raises(omsfast.ImageError, match="not within 256x150"):
        index.search(mosaic, box=(200, 0, 64, 64))


def test_max_side_is_recorded_and_boxes_stay_in_the_files_pixels(tmp_path, textures):
    Image.fromarray(textures["texture01"]).save(tmp_path / "a.png")
    Index.create(tmp_path / "index", max_side=128, tile=64).add(tmp_path / "a.png")
    index = Index.open(tmp_path / "index")
    hit = index.search(tmp_path / "a.png", k=1, box=(128, 0, 128, 128))[0][0]
    assert (hit.box, hit.distance, len(index)) == ((128, 0, 128, 128), 0, 4)


def test_every_page_is_a_row(tmp_path, crops):
    tifffile.imwrite(tmp_path / "a.tif", crops.images[::6], photometric="minisblack")
    index = Index.create(tmp_path / "index")
    assert index.add(tmp_path / "a.tif").rows == 5
    assert index.search(tmp_path / "a.tif", k=1, page=3)[0][0].page == 3


def test_masks_follow_names_and_changes(tmp_path, texture):
    for name in "images/sub", "masks/sub":
        (tmp_path / name).mkdir(parents=True)
    for name in "a", "b":
        Image.fromarray(texture).save(tmp_path / f"images/sub/{name}.bmp")
    index = Index.create(tmp_path / "index")
    for width, expected in (60, (1, 0, 0, 0, 1)), (90, (0, 1, 0, 0, 1)):
        mask = np.tile(np.arange(128) < width, (96, 1))
        Image.fromarray(mask).save(tmp_path / "masks/sub/a.png")
        assert counts(index.add(tmp_path / "images", masks=tmp_path / "masks")) == expected
        assert index.search(texture, masks=mask)[0][0].distance == 0
    assert index.add(tmp_path / "images").unchanged == 1
    assert index.add(tmp_path / "images", labels={tmp_path / "images/sub/a.bmp": "new"}).relabelled
    Image.fromarray(texture[::-1]).save(tmp_path / "images/sub/a.bmp")
    assert "give the masks again" in index.add(tmp_path / "images").skipped[0].cause
    assert (index.item(0).label, len(index)) == ("new", 2)
    assert index.search(texture, masks=mask)[0][0].distance == 0


def test_running_out_of_memory_commits_no_unwritten_rows(tmp_path, texture, monkeypatch):
    from omsfast.features import extract
    from omsfast.features.gabor import statistics

    def failing(pictures, *arguments, real=statistics.gabor_features):
        if pictures[0].shape == (41, 41):
            raise MemoryError
        return real(pictures, *arguments)

    files = [tmp_path / f"{side}.png" for side in (41, 42)]
    for path, side in zip(files, (41, 42), strict=True):
        Image.fromarray(texture[:side, :side]).save(path)
    monkeypatch.setattr(statistics, "gabor_features", failing)
    monkeypatch.setattr(
        extract.ThreadPool, "stream", lambda _, work, items, count: [work(list(items))]
    )
    index = Index.create(tmp_path / "index", preset="texture")
    with pytest.raises(MemoryError):
        index.add(files)
    assert len(index) == 0


def test_floats_far_outside_the_range_are_refused(tmp_path, texture):
    tifffile.imwrite(tmp_path / "a.tif", texture.astype(np.float32))
    assert (
        "value_range"
        in Index.create(tmp_path / "one", preset="texture").add(tmp_path / "a.tif").skipped[0].cause
    )
    assert (
        Index.create(tmp_path / "two", value_range=(0, 255), preset="texture")
        .add(tmp_path / "a.tif")
        .added
        == 1
    )


@pytest.mark.parametrize("with_images", [False, True])
def test_a_moved_index_finds_its_images(index, folder, tmp_path, with_images):
    home = tmp_path / "far" / "away"
    home.mkdir(parents=True)
    moved = Index.open(shutil.move(index.path, home))
    folder = shutil.move(folder, home) if with_images else folder
    assert all(path.startswith(str(folder)) and os.path.exists(path) for path in paths(moved))
    assert counts(moved.add(folder, prune=True)) == (0, 0, 30, 0, 0)


def test_odd_names_survive_search_and_export(tmp_path, crops):
    names = [str(tmp_path / "é 图.png"), os.fsdecode(os.fsencode(tmp_path) + b"/caf\xe9.png")]
    for name, pixels in zip(names, crops.images, strict=False):
        Image.fromarray(pixels).save(name)
    index = Index.create(tmp_path / "index", preset="texture")
    index.add(names, labels=dict.fromkeys(names, "=1+1"))
    assert [hits[0].path for hits in index.search(names)] == names
    raw = index.table(normalised=False)[1]
    for suffix in "h5", "npz", "npy", "csv":
        index.export(tmp_path / f"out.{suffix}")
    with h5py.File(tmp_path / "out.h5") as file, np.load(tmp_path / "out.npz") as arrays:
        assert [*map(os.fsdecode, file["path"][...])] == arrays["names"].tolist() == names
        assert_array_equal(
            [file["features"], arrays["features"], np.load(tmp_path / "out.npy")], [raw] * 3
        )
    with open(tmp_path / "out.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    escaped = [names[0], f"{tmp_path}/caf\\udce9.png"]
    assert [(row["path"], row["label"]) for row in rows] == [(name, "'=1+1") for name in escaped]
    assert np.float32(rows[1]["scale2_deviation_7"]) == raw[1, 2, 1, 7]
    with pytest.raises(omsfast.InputError, match="exists"):
        index.export(tmp_path / "out.csv")


def test_plain_h5py_reads_a_segment(index):
    index.compact()
    (entry,) = json.loads((index.path / "manifest.json").read_text())["segments"]
    with h5py.File(index.path / entry["file"]) as file:
        assert_array_equal(file["descriptors/surface/values"], index.table(normalised=False)[1])
        assert file["descriptors/surface/present"][...].all()


def test_classify_gives_a_label_or_none(index, textures, rng):
    from omsfast.evaluation.rotated import random_crops

    fresh = random_crops(textures, 2, 96, seed=1)
    verdicts = index.classify_features(
        index.extract([*fresh.images, rng.random((96, 96))]), coverage=1
    )
    assert (
        np.mean([v.label == label for v, label in zip(verdicts, fresh.labels, strict=False)]) >= 0.8
    )
    assert verdicts[-1].label is None
    assert verdicts[-1].neighbours[0].distance > verdicts[-1].threshold


def test_mistakes_are_named(index, folder, rng):
    with pytest.raises(omsfast.StorageError, match="already holds an index"):
        Index.create(index.path)
    with pytest.raises(omsfast.StorageError, match="exists and is not an index"):
        Index.create(folder)
    with pytest.raises(omsfast.StorageError, match="not an index"):
        Index.open(folder)
    with pytest.raises(omsfast.InputError, match=r'omsfast.embed.*preset="texture"'):
        index.add_features(rng.random((1, 3, 3, 8)), ["a"])
    with pytest.raises(omsfast.InputError, match="must differ"):
        index.add_features(index.stored_features([0, 1]), ["a", "a"])
    assert len(index) == 30


def test_a_table_of_labels_leaves_the_files_that_it_omits_alone(run, index, folder):
    before = {item.path: item.label for item in index.table()[0]}
    (folder.parent / "new.csv").write_text("07.png,seven\n")
    run("index", folder, "-o", index.path, "--labels", "new.csv")
    after = {item.path: item.label for item in index.table()[0]}
    assert after == before | {str(folder / "texture01/07.png"): "seven"}


def test_the_command_lists_its_sources_once(run, folder, monkeypatch):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    (folder.parent / "labels.csv").write_text("07.png,seven\n")
    run("index", folder, "-o", "index", "--labels", "labels.csv")
    assert listed.count(str(folder)) == 1
