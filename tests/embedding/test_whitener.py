import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import omsfast
from tests import reference


@pytest.mark.parametrize("count", [1, 2, 50, 5000])
def test_it_agrees_with_the_reference(rng, count):
    X, other = (rng.gamma(2, size=(n, 3, 2, 8)).astype(np.float32) for n in (count, 7))
    whitener = omsfast.Whitener().fit(X)
    assert_allclose(whitener.transform(X), reference.whiten(X), atol=1e-5)
    assert_allclose(whitener.transform(other), reference.whiten(other, fitted_on=X), atol=1e-5)


@pytest.mark.parametrize("labels", [None, np.arange(60) % 6])
def test_it_commutes_with_turns_and_ignores_batching(rng, labels):
    X = rng.random((60, 3, 2, 8))
    whitener = omsfast.Whitener().fit(X, labels)
    Z = whitener.transform(X)
    assert_allclose(whitener.transform(np.roll(X, 3, -1)), np.roll(Z, 3, -1), atol=1e-6)
    assert_array_equal(whitener.transform(X[7:8]), Z[7:8])


def test_labels_teach_it_to_ignore_what_varies_within_a_class(rng):
    labels = np.arange(400) % 20
    X = rng.normal(size=(20, 4, 8))[labels] + 0.2 * rng.normal(size=(400, 4, 8))
    X[:, 0] += 10 * rng.normal(size=(400, 8))
    X = np.array([np.roll(item, rng.integers(8), -1) for item in X])

    def precision(whitener):
        rows = omsfast.knn(None, whitener.transform(X[200:]), 9)[1]
        return (labels[200:][rows] == labels[200:, None]).mean()

    plain, taught = (omsfast.Whitener(log=False).fit(X[:200], y) for y in (None, labels[:200]))
    assert precision(taught) > precision(plain) + 0.15


@pytest.mark.parametrize("count", [1, 2, 9001])
def test_the_floor_follows_the_exact_median_of_the_positive_values(rng, count):
    X = (10 ** rng.uniform(-20, 20, (count, 1, 3))).astype(np.float32)
    X[::2, 0, 0] = 0
    assert omsfast.Whitener().fit(X).floor_ == 1e-3 * float(np.median(X[X > 0]))


def test_labels_can_be_ignored(rng):
    X = rng.random((20, 6, 8))
    ignoring = omsfast.Whitener(use_labels=False).fit_transform(X, rng.random(20))
    assert_array_equal(ignoring, omsfast.Whitener().fit_transform(X))


def test_blank_images_stay_finite():
    assert np.isfinite(omsfast.Whitener().fit_transform(np.zeros((3, 3, 2, 8)))).all()


def test_mistakes_are_named(rng):
    X = rng.random((6, 3, 2, 8))
    with pytest.raises(omsfast.InputError, match="not fitted"):
        omsfast.Whitener().transform(X)
    with pytest.raises(omsfast.InputError, match=r"row 0 .* log=False"):
        omsfast.Whitener().fit(-X)
    with pytest.raises(omsfast.InputError, match="no two items share a label"):
        omsfast.Whitener().fit(X, range(6))
    with pytest.raises(omsfast.InputError, match="expecting 48 features"):
        omsfast.Whitener().fit(X).transform(X[:, :2])
