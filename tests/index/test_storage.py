"""Reading parts of segments, changing rows in place, and the lookup tables."""

import ntpath
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import omsfast
from omsfast import Index
from omsfast.index.storage import hdf5, lookup, paths, writer
from omsfast.index.storage.manifest import read_manifest
from omsfast.index.storage.rows import NO_FEATURES, Rows
from omsfast.index.storage.snapshot import Snapshot

COUNT = 3000


def snapshot_of(index):
    return Snapshot(index.path, read_manifest(index.path))


@pytest.fixture
def features(rng):
    return rng.random((COUNT, 3, 3, 8), np.float32)


@pytest.fixture
def index(tmp_path, features, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_ROWS", 300)
    monkeypatch.setattr(hdf5, "_CHUNK_BYTES", 700)
    monkeypatch.setattr(lookup, "UNCOVERED_ROWS", 600)
    monkeypatch.setattr(lookup, "_FENCE", 100)
    index = Index.create(tmp_path / "index", preset="texture")
    index.add_features(features, [f"n{n}" for n in range(COUNT)], np.arange(COUNT) % 7)
    return index


@pytest.fixture
def segments_read(monkeypatch):
    files, read = set(), Snapshot.read

    def recording(snapshot, entry, features=True):
        files.add(entry.file)
        return read(snapshot, entry, features)

    monkeypatch.setattr(Snapshot, "read", recording)
    return files


def test_rows_are_fetched_by_id_and_position_around_removed_ones(index, features, rng):
    removed = np.r_[rng.choice(COUNT, 200, replace=False), 300:450]
    index.remove(np.unique(removed).tolist())
    live, snapshot = np.setdiff1d(np.arange(COUNT), removed), snapshot_of(index)
    ids = rng.choice(live, 50)
    rows = snapshot.rows_with(ids)
    assert_array_equal(rows.features["gabor"], features[ids])
    assert rows.path.tolist() == [b"n%d" % id for id in ids]
    assert_array_equal(snapshot.rows_at(np.arange(0, len(live), 37), False).id, live[::37])
    labels = [snapshot.column(entry, "label") for entry in snapshot.manifest.segments]
    assert_array_equal(np.concatenate(labels).astype(int), live % 7)
    assert_array_equal(snapshot.live_ids(np.arange(COUNT + 5)), live)
    for absent in removed[0], 310, COUNT:
        with pytest.raises(omsfast.InputError, match=f"no row with the id {absent}"):
            snapshot.rows_with(np.array([live[0], absent]))


def test_damage_to_any_byte_that_is_read_is_an_error(index, features):
    snapshot = snapshot_of(index)
    path = index.path / snapshot.manifest.segments[0].file
    data = path.read_bytes()
    for at in data.index(features[5].tobytes()), len(data) - 1:
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        with pytest.raises(omsfast.StorageError, match="is damaged"):
            snapshot.rows_with(np.array([5]))


def test_a_few_names_are_found_without_reading_other_segments(index, features, segments_read):
    for n in range(0, COUNT, 97):
        segments_read.clear()
        assert index.remove(f"n{n}") == 1
        assert len(segments_read) == 1
    segments_read.clear()
    assert index.add_features(features[:2], ["n5", "other"]).tolist() == [COUNT, COUNT + 1]
    assert (len(segments_read), len(index)) == (1, COUNT - 31 + 1)


def test_a_damaged_lookup_table_is_an_error_and_can_be_made_again(index):
    (table,) = read_manifest(index.path).lookups
    (index.path / table.file).write_bytes(b"")
    with pytest.raises(omsfast.StorageError, match="compact"):
        index.remove("n7")
    index.compact()
    assert index.remove("n7") == 1


def test_a_search_never_serves_the_features_that_an_id_used_to_have(index, features, monkeypatch):
    monkeypatch.setattr(writer, "LAYOUT_ROWS", (500, 900))
    index.compact()
    with writer.writing(index.path) as changing:
        # One change rebuilds the tree. A second leaves it to the end of the run.
        for id, trees in (1000, 3), (1001, 1):
            rows = changing.snapshot.rows_with(np.array([id]))
            rows.features["gabor"] = 2 * features[id]
            changing.stage(rows)
            changing.commit()
            (new,), (old,) = index.search_features([2 * features[id], features[id]], 1)
            assert (new.id, new.distance, index.info()["layouts"]) == (id, 0, trees)
            assert old.distance > 0
        changing.settle()
    assert index.info()["layouts"] == 3
    assert index.search_features([2 * features[1001]], 1)[0][0].distance == 0


def test_rows_without_features_change_in_place_and_keep_theirs(index, features):
    with writer.writing(index.path) as changing:
        rows = changing.snapshot.rows_with(np.array([2999, 4]), features=False)
        changing.stage(replace(rows, label=np.array([b"a longer label", b"b"])))
        changing.commit()
    assert [index.item(id).label for id in (2999, 4, 5)] == ["a longer label", "b", "5"]
    assert_array_equal(index.table(normalised=False)[1], features)


def test_an_index_that_moves_to_another_windows_drive(monkeypatch):
    stored = [rb"C:\work\images\a.png", rb"E:\scans\b.png", rb"\\server\share\c.png"]
    rows = Rows.of(np.empty(3, NO_FEATURES), path=stored)
    with monkeypatch.context() as windows:
        windows.setattr(paths, "os", type(os)("os"))
        paths.os.sep, paths.os.path = "\\", type(os)("path")
        paths.os.path.join = ntpath.join
        paths.os.path.isdir = lambda folder: folder.startswith(b"D:")
        move = paths.Move(r"C:\work\index", r"D:\old\work\index", lambda: rows)
        assert move.located(rows).path.tolist() == [rb"D:\old\work\images\a.png", *stored[1:]]


def test_an_unrelated_folder_of_the_same_name_is_not_taken_for_the_images(tmp_path, folder):
    Index.create(tmp_path / "index", preset="texture").add(folder)
    (tmp_path / "elsewhere/images/texture00").mkdir(parents=True)
    moved = Index.open(shutil.move(tmp_path / "index", tmp_path / "elsewhere"))
    assert all(item.path.startswith(str(folder)) for item in moved.table()[0])
