"""Every kind of exported file holds what the index holds, across segments."""

import csv
import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from omsfast import Index
from omsfast.index.storage import writer


@pytest.fixture(params=["tiles", "vectors", "empty"])
def index(request, tmp_path, folder, rng, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_ROWS", 16)
    index = Index.create(
        tmp_path / "index", tile=64 if request.param == "tiles" else None, preset="texture"
    )
    if request.param != "empty":
        index.add([folder / "texture00", folder / "texture01"])
        index.add_features(rng.random((9, 3, 3, 8)), [f"né {'x' * 30 * n}" for n in range(9)])
        index.remove([2, 11])
    if request.param == "vectors":
        index.attach("net", rng.normal(size=(3, 5)), [0, 5, 20])
    return index


def expected(index, normalised):
    items, features = index.table(normalised)
    named = features if isinstance(features, dict) else {"": features}
    arrays = {f"features_{name}".rstrip("_"): values for name, values in named.items()}
    flat = np.hstack([a.reshape(len(a), np.prod(a.shape[1:])) for a in arrays.values()])
    tiled = index.settings.recipe.tile
    names = [
        "{}#0:{},{},{},{}".format(i.path, *i.box) if tiled and i.box else i.path for i in items
    ]
    return items, arrays, flat, names


def assert_arrays(stored, items, arrays):
    assert stored["id"][...].tolist() == [item.id for item in items]
    assert stored["page"][...].tolist() == [item.page for item in items]
    assert stored["box"][...].tolist() == [list(item.box or [0] * 4) for item in items]
    for name, values in arrays.items():
        assert_allclose(stored[name][...], values, atol=1e-5, strict=True)


@pytest.mark.parametrize("normalised", [False, True])
def test_hdf5_and_npz(index, tmp_path, normalised):
    items, arrays, _, names = expected(index, normalised)
    for suffix in "h5", "npz":
        assert index.export(tmp_path / f"out.{suffix}", normalised=normalised) == len(items)
    with h5py.File(tmp_path / "out.h5") as file, np.load(tmp_path / "out.npz") as archive:
        assert_arrays(file, items, arrays)
        assert_arrays(archive, items, arrays)
        for name in "path", "label":
            texts = [getattr(item, name) or "" for item in items]
            assert [text.decode() for text in file[name]] == archive[name].tolist() == texts
        assert archive["names"].tolist() == names
        assert json.loads(file.attrs["settings"])["orientations"] == 8


def test_npy_and_csv(index, tmp_path):
    items, _, flat, names = expected(index, normalised=False)
    for suffix in "npy", "csv":
        index.export(tmp_path / f"out.{suffix}")
    assert_array_equal(np.load(tmp_path / "out.npy").reshape(flat.shape), flat)
    with open(tmp_path / "out.names.csv", encoding="utf-8", newline="") as file:
        assert [name for (name,) in csv.reader(file)] == names
    with open(tmp_path / "out.csv", encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    assert len(header) == 8 + flat.shape[1]
    assert [(int(line[0]), line[1], line[7]) for line in lines] == [
        (item.id, item.path, item.label or "") for item in items
    ]
    assert_array_equal(np.float32([line[8:] for line in lines]).reshape(flat.shape), flat)
