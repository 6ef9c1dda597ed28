import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import omsfast
from omsfast.clustering import partition
from omsfast.evaluation.scores import clustering_accuracy
from tests import reference


def blobs(rng, count, classes, size=8, noise=0.3):
    labels = np.arange(count) % classes
    X = rng.normal(size=(classes, 3, size))[labels] + noise * rng.normal(size=(count, 3, size))
    return np.array([np.roll(item, rng.integers(size), -1) for item in X], np.float32), labels


@pytest.mark.parametrize(
    ("clusters", "size", "options"),
    [
        (7, 8, {"substeps": 1}),
        (70, 8, {"substeps": 1}),
        (7, 8, {"substeps": 2, "mirror": True}),
        (5, 5, {"substeps": 3, "max_angle": 50}),
        (1, 6, {"substeps": 2}),
    ],
)
def test_skipping_gives_the_result_of_comparing_everything(
    rng, monkeypatch, clusters, size, options
):
    monkeypatch.setattr(partition, "_CHUNK_VALUES", 20_000)
    X = blobs(rng, 1500, 12, size, noise=0.6)[0]
    model = omsfast.KMeans(clusters, init=X[:clusters], max_iter=15, tol=0, **options).fit(X)
    centres, labels, inertia = reference.kmeans(X, X[:clusters], 15, **options)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centres, atol=1e-5)
    assert_allclose(model.inertia_, inertia, rtol=1e-5)
    assert_array_equal(model.predict(X), labels)
    best = omsfast.match(X, model.cluster_centers_[labels], **options)
    assert_allclose(model.angles_, best.angle)
    assert_array_equal(model.mirrored_, best.mirrored)
    assert_allclose(model.distances_, best.distance, rtol=1e-5, atol=1e-6)


def test_a_cycle_is_cut_short_to_the_same_end(rng):
    X = blobs(rng, 120, 4, noise=0.1)[0]
    options = {"update": "paper", "substeps": 1, "init": X[:4], "tol": 0}
    long = omsfast.KMeans(4, max_iter=10_000, **options).fit(X)
    assert long.n_iter_ < 200
    for epochs in 201, 202, 203:
        model = omsfast.KMeans(4, max_iter=epochs, **options).fit(X)
        assert model.n_iter_ < epochs
        assert not model.converged_
        assert_array_equal(model.labels_, reference.kmeans(X, X[:4], epochs, aligned=False)[1])


def test_inertia_never_rises(rng):
    X = blobs(rng, 400, 9, noise=1)[0]
    inertias = [
        omsfast.KMeans(6, init=X[:6], max_iter=n, tol=0).fit(X).inertia_ for n in range(1, 12)
    ]
    assert (np.diff(inertias) <= 1e-3).all()


@pytest.mark.parametrize("offset", [0, 1e4])
def test_the_defaults_find_turned_classes(rng, offset):
    X, labels = blobs(rng, 600, 12)
    assert clustering_accuracy(labels, omsfast.KMeans(12).fit_predict(X + offset)) == 1


def test_one_seed_gives_one_result_on_any_thread_count(rng):
    X = rng.random((20_000, 6, 8), np.float32)
    one, two = (omsfast.KMeans(20, n_init=2, max_iter=8, n_jobs=n).fit(X) for n in (1, 2))
    assert_array_equal(one.labels_, two.labels_)
    assert_array_equal(one.cluster_centers_, two.cluster_centers_)
    assert one.inertia_ == two.inertia_


def test_empty_clusters_are_relocated(rng):
    X = blobs(rng, 200, 4)[0]
    start = np.concatenate([X[:1], X[:1], X[:2] + 100])
    assert len(set(omsfast.KMeans(4, init=start).fit(X).labels_)) == 4


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_too_few_distinct_items_stop_with_a_warning(rng, init):
    X = rng.random((2, 6, 8))[np.arange(20) % 2]
    with pytest.warns(RuntimeWarning, match="only 2 of 3"):
        model = omsfast.KMeans(3, init=init).fit(X)
    assert np.isfinite(model.cluster_centers_).all()
    assert model.n_iter_ < 10
    assert model.inertia_ < 1e-10


@pytest.mark.parametrize("scale", [1e-18, 1e17])
def test_extreme_magnitudes(rng, scale):
    X = blobs(rng, 300, 5, noise=0.6)[0]
    plain, scaled = (omsfast.KMeans(5, init=Z[:5], tol=0).fit_predict(Z) for Z in (X, X * scale))
    assert_array_equal(plain, scaled)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 11}, "at least as many items"),
        ({"update": "other"}, "update must be"),
        ({"init": "other"}, "init must be"),
        ({"init": np.ones((3, 6, 8))}, "init holds 3"),
        ({"tol": None}, "tol must be"),
        ({"random_state": "seed"}, "random_state"),
        ({"scale_shifts": 1}, "no metric"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(omsfast.InputError, match=message):
        omsfast.KMeans(**options).fit(np.ones((10, 6, 8)))
