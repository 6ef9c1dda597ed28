"""Layouts and matrices on disk, with the thresholds turned down."""

import json
import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import omsfast
from omsfast import Index
from omsfast.embedding import rings
from omsfast.embedding.whitening import whitened, whitening_in
from omsfast.index import searcher
from omsfast.index.storage import writer
from omsfast.index.tasks import distances


@pytest.fixture
def features(rng):
    return np.exp(rng.normal(size=(3000, 3)) @ rng.normal(size=(3, 72)) / 3).reshape(-1, 3, 3, 8)


@pytest.fixture
def large(tmp_path, features, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_ROWS", 256)
    monkeypatch.setattr(writer, "LAYOUT_ROWS", (500, 1000))
    index = Index.create(tmp_path / "large", preset="texture")
    index.add_features(features[:2400], [f"n{n}" for n in range(2400)])
    return index


def assert_exact(index, queries, **options):
    items, table = index.table()
    normalised = index.read(lambda s: whitened(queries, whitening_in(s.normaliser), None))
    expected, rows = omsfast.knn(normalised, table, 7, substeps=2, **options)
    for batch in len(queries), 1:
        found = Index.open(index.path).search_features(queries[:batch], 7, **options)
        assert [[hit.id for hit in hits] for hits in found] == [
            [items[r].id for r in row] for row in rows[:batch]
        ]
        assert_array_equal([[hit.distance for hit in hits] for hits in found], expected[:batch])


def layouts(index):
    return [
        entry["file"] for entry in json.loads((index.path / "manifest.json").read_text())["layouts"]
    ]


def test_search_stays_exact_through_every_change(large, features):
    queries, before = features[::30], layouts(large)
    assert len(before) == 2
    assert_exact(large, queries, mirror=True)
    large.add_features(features[2400:2500], [f"n{n}" for n in range(2400, 2500)])
    large.remove(range(0, 2500, 30))
    assert layouts(large) == before
    assert_exact(large, queries)
    large.remove([n for n in range(600) if n % 30])
    assert layouts(large)[0] != before[0]
    assert_exact(large, queries)
    for change in large.refit, large.compact:
        change()
        assert_exact(large, queries)
    large.verify()
    with h5py.File(large.path / layouts(large)[0]) as file:
        assert file["rows"][...].min() == 601


@pytest.mark.parametrize("array", ["panels", "rings", "cells", "boxes"])
def test_a_damaged_layout_is_an_error_and_can_be_made_again(large, features, array):
    with h5py.File(large.path / layouts(large)[0], "r+") as file:
        file[array][...] = file[array][...][::-1]
    with pytest.raises(omsfast.StorageError, match="compact"):
        Index.open(large.path).search_features(features[:1])
    large.compact()
    assert_exact(large, features[:3])


def test_clustering_spills_to_disk_when_memory_is_short(large, run, monkeypatch):
    from omsfast.clustering import partition

    expected = run("cluster", large.path, "-k", 4, "--starts", 1).stdout
    for module in searcher, partition:
        monkeypatch.setattr(module, "fits_easily", lambda size: False)
    assert run("cluster", large.path, "-k", 4, "--starts", 1).stdout == expected


def test_matrices_on_disk(large, run, tmp_path, monkeypatch, features):
    monkeypatch.setattr(distances, "_COLUMNS", 1000)
    table, other = large.table()[1], Index.create(tmp_path / "other", preset="texture")
    other.add_features(features[:3], list("abc"))
    run("distances", large.path, "-o", "all.h5", "--condensed", "--memory", 1)
    run("distances", large.path, other.path, "-o", "some.npy", "--mirror")
    with h5py.File("all.h5") as file:
        assert_allclose(file["distances"], omsfast.pdist(table, substeps=2), rtol=2e-4)
        assert file["names"][-1] == b"n2399"
    assert_allclose(
        np.load("some.npy"), omsfast.cdist(table, table[:3], substeps=2, mirror=True), rtol=2e-4
    )
    assert (tmp_path / "some.columns.csv").read_text().split() == list("abc")


def test_a_matrix_that_fails_leaves_no_file(large, run, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    before = set(tmp_path.iterdir())
    monkeypatch.setattr(rings, "cdist", full)
    assert "No space" in run("distances", large.path, "-o", "a.h5", status=1).stderr
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "GB free" in run("distances", large.path, "-o", "a.npy", status=1).stderr
    assert set(tmp_path.iterdir()) == before
