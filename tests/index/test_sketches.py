"""A photo index's stored points give the hits of a full scan, through every change."""

import h5py
import numpy as np
import pytest

import omsfast
from omsfast.embedding.sketch import build_sketch, lower_bounds
from omsfast.index.storage import writer
from omsfast.index.storage.manifest import read_manifest

ROWS = 1300


@pytest.fixture
def features(tmp_path, crops, rng):
    """Jittered descriptors of tinted crops. Some are grey, and some are exact copies."""
    tints = rng.uniform(0.3, 1, (len(crops.images), 1, 1, 3))
    pictures = list((crops.images[..., None] * tints).astype(np.uint8)) + list(crops.images[::4])
    real = omsfast.Index.create(tmp_path / "describing", preset="photo").extract(pictures)
    sources = rng.integers(len(pictures), size=ROWS)
    features = {}
    for name, values in real.items():
        features[name] = values[sources] * rng.uniform(0.7, 1.3, values[sources].shape)
        features[name][1000:1050] = features[name][0]
    return features


@pytest.fixture
def index(tmp_path, features, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_ROWS", 200)
    monkeypatch.setattr(writer, "SKETCH_ROWS", (200, 600))
    index = omsfast.Index.create(tmp_path / "index", preset="photo")
    index.add_features(features, list(map(str, range(ROWS))), np.arange(ROWS) % 4)
    return index


def layouts(index):
    return [entry.file for entry in read_manifest(index.path).layouts]


def assert_as_scanned(index, queries, is_chosen=lambda item: True, **options):
    items, table = index.table(normalised=False)
    matching = {name: options[name] for name in options.keys() & {"weights", "mirror"}}
    found = index.search_features(queries, 60, rerank=False, **options)
    for hits, row in zip(found, index.distances(queries, table, **matching), strict=True):
        best = [at for at in np.argsort(row, kind="stable") if is_chosen(items[at])][:60]
        assert [(hit.id, hit.distance) for hit in hits] == [(items[at].id, row[at]) for at in best]


def test_bounds_are_below_the_distances_and_close_to_them(index, features):
    embedding = index.read(lambda searcher: searcher.embedding({"substeps": 2, "mirror": True}))
    points = index.read(lambda searcher: searcher.points(embedding))
    queries = np.concatenate([points[::20], points[:5] * 50, points[:5] * 0])
    sketch = build_sketch(embedding.fusion, points, np.arange(ROWS))
    bounds = lower_bounds(embedding.fusion, queries, sketch, np.arange(ROWS))
    distances = embedding.matrix(queries, points)
    assert (bounds <= distances).all()
    assert bounds[:-10].mean() > 0.6 * distances[:-10].mean()


def test_hits_are_those_of_a_scan_through_every_change(index, features, rng):
    queries = {name: values[:1000:90] for name, values in features.items()}
    assert len(layouts(index)) == 2
    assert_as_scanned(index, queries)
    assert_as_scanned(index, queries, weights={"colour": 9}, mirror=True)
    assert_as_scanned(index, queries, weights={"lbp": 0, "tamura": 1})
    assert_as_scanned(index, queries, lambda item: item.label == "1", labels="1")
    assert_as_scanned(index, {"gabor": queries["gabor"]})

    before = layouts(index)
    index.remove(range(0, ROWS, 9))
    assert layouts(index) == before
    assert_as_scanned(index, queries)

    ids = [item.id for item in index.table()[0]]
    for chosen in ids[::2], ids[1:9:2]:
        index.attach("net", rng.normal(size=(len(chosen), 5)), chosen)
        assert layouts(index)
        assert_as_scanned(index, index.stored_features(ids[:9]))
    for change in index.train, index.untrain, index.refit, index.compact:
        change()
        assert layouts(index)
        assert_as_scanned(index, queries)
    index.verify()


def test_reranked_hits_do_not_depend_on_the_layouts(index, features, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SKETCH_ROWS", (10**6, 10**6))
    plain = omsfast.Index.create(tmp_path / "plain", preset="photo")
    plain.add_features(features, list(map(str, range(ROWS))), np.arange(ROWS) % 4)
    assert not layouts(plain)
    assert plain.search_stored([0, 7, 1299], 20) == index.search_stored([0, 7, 1299], 20)


def test_small_layouts_do_not_pile_up(index, features):
    for batch in range(3):
        some = {name: values[:200] for name, values in features.items()}
        index.add_features(some, [f"{batch}/{n}" for n in range(200)])
    assert [entry.rows for entry in read_manifest(index.path).layouts] == [600, 600, 300, 400]
    assert_as_scanned(index, index.stored_features([3, 1800]))


@pytest.mark.parametrize("array", ["points", "codes", "errors"])
def test_damage_is_an_error_and_can_be_mended(index, array):
    with h5py.File(index.path / layouts(index)[0], "r+") as file:
        file[array][...] = file[array][...][::-1]
    with pytest.raises(omsfast.StorageError, match="compact"):
        omsfast.Index.open(index.path).search_stored(0)
    index.compact()
    assert_as_scanned(index, index.stored_features([0]))
