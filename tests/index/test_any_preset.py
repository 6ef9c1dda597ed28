"""What works on every kind of index, whichever descriptor it holds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import omsfast
from omsfast.index.presets import PRESETS
from tests import reference

RING_PRESETS = [name for name in PRESETS if name != "photo"]


@pytest.fixture
def index(preset, folder, tmp_path):
    index = omsfast.Index.create(tmp_path / "index", preset=preset)
    index.add(folder)
    return index


def ranking(hits):
    return [(hit.id, pytest.approx(hit.distance, rel=1e-4, abs=1e-6)) for hit in hits]


@pytest.mark.parametrize("preset", RING_PRESETS)
def test_attached_vectors_count_only_for_queries_that_have_one(index, crops):
    query = crops.images[0]
    (before,) = index.search(query, 30, rerank=False)
    vectors = np.eye(3)[np.arange(30) % 3]
    index.attach("net", vectors[:27], range(27), weight=100)
    assert index.search(query, 30, rerank=False) == [before]

    features = index.extract(query) | {"net": vectors[[1]]}
    (hits,) = index.search_features(features, 30, rerank=False)
    with_vectors = [hit for hit in hits if hit.id < 27]
    assert [hit.id % 3 for hit in with_vectors[:9]] == [1] * 9
    assert all(sum(hit.parts.values()) == pytest.approx(hit.distance) for hit in hits)
    # A row without a vector keeps its OMS distance.
    assert ranking(h for h in before if h.id >= 27) == [
        (h.id, h.distance) for h in hits if h.id >= 27
    ]
    assert_array_equal(index.stored_features([4])["net"], vectors[[4]])


@pytest.mark.parametrize("preset", PRESETS)
def test_training_classifies_and_can_be_undone(index, folder, crops):
    before = index.search(crops.images[1], 5)
    paths = sorted(folder.rglob("*.png"))
    training = index.train({path: path.parent.name for path in paths[::2]})
    assert (training.examples, training.classes) == (15, 5)
    assert index.search(crops.images[1], 5) != before
    verdicts = index.classify_features(index.extract(paths[1::2]), coverage=1)
    right = [v.label == p.parent.name for v, p in zip(verdicts, paths[1::2], strict=True)]
    assert np.mean(right) >= 0.8
    index.untrain()
    assert index.search(crops.images[1], 5) == before


@pytest.mark.parametrize("preset", PRESETS)
def test_labels_refit_the_normaliser(index, crops):
    before = index.search(crops.images[1], 5)
    index.refit(use_labels=True)
    assert index.info()["normaliser"]["labels"]
    (hits,) = index.search(crops.images[1], 5)
    assert [hits] != before
    assert (hits[0].id, hits[1].label) == (1, crops.labels[1])


@pytest.mark.parametrize("preset", PRESETS)
def test_any_search_can_be_reranked_or_not(index, crops):
    for rerank in True, False:
        (hits,) = index.search(crops.images[7], 5, rerank=rerank)
        assert (hits[0].id, hits[0].distance) == (7, pytest.approx(0, abs=1e-3))
        assert hits[1].label == crops.labels[7]


@pytest.mark.parametrize(("shape", "period"), [((2, 9), 360), ((1, 12), 180), ((5, 4), 180)])
def test_an_index_takes_rings_from_elsewhere(tmp_path, rng, shape, period):
    X = rng.normal(size=(200, *shape)).astype(np.float32)
    index = omsfast.Index.create(tmp_path / "index", shape=shape, period=period, substeps=1)
    index.add_features(X, [f"row {n}" for n in range(200)])
    index = omsfast.Index.open(tmp_path / "index")
    (hits,) = index.search_features(np.roll(X[[3]], -1, -1), 10)
    expected = reference.distances(X[[3]], X)[0]
    assert [hit.id for hit in hits] == np.argsort(expected)[:10].tolist()
    assert_allclose([hit.distance for hit in hits], np.sort(expected)[:10], rtol=1e-4, atol=1e-6)
    assert hits[0].angle == pytest.approx(period / shape[1])
    assert_array_equal(index.table()[1], X)


def test_an_index_of_own_rings_says_what_it_cannot_do(tmp_path, folder, texture):
    index = omsfast.Index.create(tmp_path / "index", shape=(3, 8))
    for call in lambda: index.add(folder), lambda: index.search(texture):
        with pytest.raises(omsfast.InputError, match="rings of your own"):
            call()
    with pytest.raises(omsfast.InputError, match=r"\(items, 3, 8\)"):
        index.add_features(np.ones((1, 4, 8)), ["a"])
    for settings in {"shape": (3,)}, {"shape": (3, 8), "tile": 64}, {"period": 360}:
        with pytest.raises(omsfast.InputError, match="shape"):
            omsfast.Index.create(tmp_path / "other", **settings)
