"""A file keeps its ids and vectors through everything that leaves its content alone."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import omsfast
from omsfast import Index
from omsfast.index.ingest import listing, renames
from omsfast.index.storage import lookup, writer
from omsfast.index.storage.snapshot import Snapshot


def draw(path, seed):
    """All files have one size and one time, as an archive leaves them."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 120), np.uint8)).save(path)
    os.utime(path, (1e9, 1e9))


@pytest.fixture(params=["by lookup", "by scan"])
def index(request, tmp_path, monkeypatch):
    """Twelve files of three tiles, in segments that cut through files. Each id is its vector."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(writer, "SEGMENT_ROWS", 5)
    by_lookup = request.param == "by lookup"
    monkeypatch.setattr(lookup, "UNCOVERED_ROWS", 1)
    monkeypatch.setattr(lookup, "is_worthwhile", lambda *_: by_lookup)
    monkeypatch.setattr(renames, "_FEW_ARRIVALS", 0 if by_lookup else 1000)
    for number in range(12):
        draw(f"project/images/{'abc'[number // 4]}/{number}.bmp", number)
    index = Index.create("project/index", tile=40)
    index.add("project/images")
    index.attach("net", np.arange(36.0)[:, None] + [0, 1], range(36))
    return index


def files(index):
    """Each file's ids, once its features and vectors are known to be its own."""
    items, features = index.table(normalised=False)
    ids = {}
    for item, rings, net in zip(items, features["surface"], features["net"], strict=True):
        ids.setdefault(os.path.relpath(item.path, index.path.parent), []).append(item.id)
        assert_array_equal(net[0], item.id if item.id < 36 else np.nan)
        if os.path.exists(item.path) and item.box.x == 40:
            assert_allclose(index.extract(item.path, box=item.box)["surface"][0], rings, atol=1e-5)
    return ids


def counts(report):
    names = "added", "updated", "unchanged", "removed", "moved", "relabelled", "missing", "kept"
    found = {name: getattr(report, name) for name in names} | {"skipped": len(report.skipped)}
    return {name: count for name, count in found.items() if count}


def sync(index, sources="images", **options):
    """A dry run changes nothing, and reports what the real one then does."""
    manifest = (index.path / "manifest.json").read_bytes()
    foreseen = index.add(index.path.parent / sources, dry_run=True, **options)
    assert (index.path / "manifest.json").read_bytes() == manifest
    report = index.add(index.path.parent / sources, **options)
    assert counts(foreseen) == counts(report)
    assert report.done == report.added + report.updated
    return counts(report)


def test_a_touch_is_checked_once(index, monkeypatch):
    before = files(index)
    Path("project/images/a/1.bmp").touch()
    assert sync(index) == {"unchanged": 12}
    monkeypatch.setattr("omsfast.index.ingest.survey.checksum_of", None)
    commit = (index.path / "manifest.json").read_bytes()
    assert (sync(index), files(index)) == ({"unchanged": 12}, before)
    assert (index.path / "manifest.json").read_bytes() == commit


@pytest.mark.parametrize("how", ["move", "copy"])
def test_a_project_that_is_moved_or_copied_and_then_edited(index, how):
    expected = files(index)
    if how == "move":
        shutil.move("project", "far/away")
    else:
        shutil.copytree("project", "far/away", copy_function=shutil.copy)
    index = Index.open("far/away/index")
    os.remove("far/away/images/a/0.bmp")
    os.rename("far/away/images/a/1.bmp", "far/away/images/a/one.bmp")
    shutil.rmtree("far/away/images/c")
    assert files(index) == expected
    assert index.remove("far/away/images/c/8.bmp") == 3
    assert sync(index) == {"unchanged": 6, "moved": 1, "missing": 4}
    assert sync(index, prune=True) == {"unchanged": 7, "removed": 4}
    expected["images/a/one.bmp"] = expected.pop("images/a/1.bmp")
    del expected["images/a/0.bmp"]
    assert files(index) == {path: ids for path, ids in expected.items() if "/c/" not in path}
    alone = Index.open(shutil.move("far/away/index", "index"))
    assert all(os.path.exists(item.path) for item in alone.table()[0])


def test_a_moved_file_takes_its_new_folders_label_unless_it_has_its_own(index):
    before = files(index)
    index.relabel({"project/images/a/1.bmp": "mine"})
    for name in "0", "1":
        os.rename(f"project/images/a/{name}.bmp", f"project/images/c/{name}.bmp")
    assert sync(index, "images/c") == {"unchanged": 4, "moved": 2}
    assert files(index)["images/c/1.bmp"] == before["images/a/1.bmp"]
    assert [index.item(id).label for id in (0, 2, 3, 5, 6)] == ["c", "c", "mine", "mine", "a"]


def test_a_folder_that_is_copied_and_deleted_keeps_its_ids(index):
    before = files(index)
    shutil.copytree("project/images", "project/pictures", copy_function=shutil.copy)
    shutil.rmtree("project/images")
    assert sync(index, "pictures") == {"moved": 12}
    assert files(index) == {path.replace("images", "pictures"): ids for path, ids in before.items()}


def test_copies_of_one_picture_keep_their_own_ids(index):
    for name in "a/same", "b/same", "c/other":
        shutil.copy("project/images/a/0.bmp", f"project/images/{name}.bmp")
    assert sync(index) == {"unchanged": 12, "added": 3}
    before = files(index)
    os.rename("project/images/c/other.bmp", "project/images/a/!first.bmp")
    os.rename("project/images", "project/pictures")
    assert sync(index, "pictures") == {"moved": 15}
    before["images/a/!first.bmp"] = before.pop("images/c/other.bmp")
    assert files(index) == {path.replace("images", "pictures"): ids for path, ids in before.items()}


def test_renumbered_files(index):
    before = files(index)
    renamed = [("4", "x"), ("5", "4"), ("x", "5"), ("7", "70"), ("6", "7")]
    for old, new in renamed:
        os.rename(f"project/images/b/{old}.bmp", f"project/images/b/{new}.bmp")
    draw("project/images/b/6.bmp", 99)
    os.replace("project/images/a/0.bmp", "project/images/a/1.bmp")
    assert sync(index, prune=True) == {"unchanged": 6, "moved": 5, "added": 1}
    after = files(index)
    for new, old in ("b/4", "b/5"), ("b/5", "b/4"), ("b/70", "b/7"), ("b/7", "b/6"), ("a/1", "a/0"):
        assert after[f"images/{new}.bmp"] == before[f"images/{old}.bmp"]
    assert (after["images/b/6.bmp"], len(index)) == ([36, 37, 38], 36)


def test_a_change_of_case_on_a_drive_that_ignores_it(index, monkeypatch):
    before = files(index)
    os.rename("project/images/a", "project/images/A")
    os.rename("project/images/b/4.bmp", "project/images/b/4.BMP")
    monkeypatch.setattr(renames, "is_absent", lambda path: False)
    assert sync(index) == {"unchanged": 7, "moved": 5}
    assert sorted(files(index).values()) == sorted(before.values())


def test_rehash_notices_what_a_drive_does_not_show(index, monkeypatch):
    monkeypatch.setattr(listing, "stamp_of", lambda file: file.size)
    assert sync(index) == {"unchanged": 12}
    draw("project/images/a/2.bmp", 99)
    assert sync(index) == {"unchanged": 12}
    assert sync(index, rehash=True) == {"unchanged": 11, "updated": 1}
    assert files(index)["images/a/2.bmp"] == [36, 37, 38]


def test_a_file_that_cannot_be_checked_keeps_its_rows(index, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    before = files(index)
    Path("project/images/a/1.bmp").touch()
    monkeypatch.setattr("omsfast.index.ingest.survey.checksum_of", refuse)
    assert (sync(index, prune=True), files(index)) == ({"unchanged": 11, "skipped": 1}, before)


def test_labels_change_without_images(index, run):
    before = files(index)
    assert sync(index, labels={"project/images/b/4.bmp": "x"}) == {"unchanged": 11, "relabelled": 1}
    shutil.move("project/images", "offline")
    labels = {"project/images": "all", "project/images/c": None, "project/images/c/8.bmp": "f"}
    assert index.relabel(labels | {31: "tile"}) == 36
    with pytest.raises(omsfast.InputError, match="does not hold 99; no label was changed"):
        index.relabel({0: "lost", 99: "none"})
    Path("labels.csv").write_text("1.bmp,one\n")
    assert "3 rows" in run("relabel", index.path, "labels.csv").stdout
    shutil.move("offline", "project/images")
    Path("project/images/c/8.bmp").touch()
    assert (sync(index), files(index)) == ({"unchanged": 12}, before)
    labels = [item.label for item in index.items([0, 3, "project/images/c/8.bmp", 35])]
    assert labels == ["all", "one", "f", "tile", "f", None]


def test_a_linked_folder_has_one_set_of_rows_under_either_path(index):
    draw("elsewhere/20.bmp", 20)
    draw("elsewhere/21.bmp", 21)
    os.symlink(os.path.abspath("elsewhere"), "project/images/d")
    assert sync(index) == {"unchanged": 12, "added": 2}
    assert sync(index, "../elsewhere") == sync(index, "images/d") == {"unchanged": 2}
    assert counts(index.add(["elsewhere/20.bmp", "project/images"])) == {"unchanged": 14}
    listed = index.item(36)
    assert (listed.path, listed.label) == (os.path.abspath("project/images/d/20.bmp"), "d")
    assert len(index.items("elsewhere")) == len(index.items("project/images/d")) == 6
    assert index.remove(listed.path) == index.remove("elsewhere/21.bmp") == 3


def test_a_folder_that_becomes_a_link_to_another_drive(index):
    before = files(index)
    shutil.move("project/images", "drive")
    os.symlink(os.path.abspath("drive"), "project/images")
    assert (sync(index, prune=True), files(index)) == ({"unchanged": 12}, before)


def test_a_new_mask_keeps_the_ids_and_a_copied_one_is_not_described_again(index):
    def masked(rows):
        for path in Path("project/images").rglob("*.bmp"):
            mask = Path("project/masks", path.with_suffix(".png").name)
            mask.parent.mkdir(exist_ok=True)
            Image.fromarray(np.tile(np.arange(40)[:, None] < rows, 120)).save(mask)
        return sync(index, masks="project/masks")

    items, before = index.table(normalised=False)
    assert masked(36) == {"updated": 12}
    assert masked(36) == {"unchanged": 12}
    assert index.table()[0] == items
    after = index.table(normalised=False)[1]
    assert_array_equal(after["net"], before["net"])
    assert (after["surface"] != before["surface"]).any((1, 2)).all()
    Path("project/masks/3.png").write_bytes(b"spoilt")
    assert len(index.add("project/images", masks="project/masks").skipped) == 1
    assert index.table()[0] == items


def test_a_few_files_are_synced_without_reading_other_segments(index, monkeypatch):
    read, segments = Snapshot.read, set()
    monkeypatch.setattr(
        Snapshot, "read", lambda s, e, *a, **k: segments.add(e) or read(s, e, *a, **k)
    )
    draw("project/more/30.bmp", 30)
    report = index.add(["project/images/a/0.bmp", "project/more"], dry_run=True)
    assert counts(report) == {"unchanged": 1, "added": 1}
    assert len(segments) == (1 if lookup.is_worthwhile() else index.info()["segments"])


def test_the_command_reports_in_json_and_makes_nothing_in_a_dry_run(index, run):
    os.remove("project/images/a/0.bmp")
    Path("project/images/bad.png").write_text("no image")
    report = json.loads(run("index", "project/images", "-o", index.path, "--json", status=3).stdout)
    assert report | {"skipped": [each["name"] for each in report["skipped"]]} == {
        **dict.fromkeys(["added", "updated", "removed", "moved", "relabelled", "kept"], 0),
        **{"unchanged": 11, "missing": 1, "count": 36, "dry_run": False},
        "missing_files": [os.path.abspath("project/images/a/0.bmp")],
        "skipped": [os.path.abspath("project/images/bad.png")],
    }
    assert "a/0.bmp" in run("index", "project/images/a", "-o", index.path).stderr
    assert "4 added" in run("index", "project/images/b", "-o", "new", "--dry-run").stdout
    assert not os.path.exists("new")
    for target in "new", index.path:
        assert "omsfast merge" in run("index", index.path, "-o", target, status=1).stderr
