import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance

import omsfast
from tests import reference


@pytest.mark.parametrize("bins", [1, 7, 16, 192])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e20])
def test_jeffrey_matches_the_reference_even_for_near_copies(rng, bins, scale):
    X = np.float32(scale * rng.random((40, bins)) ** 8 * (rng.random((40, bins)) < 0.7))
    Y = np.float32(np.vstack([X, X * (1 + 1e-3 * rng.normal(size=X.shape)), 0 * X]))
    found = omsfast.jeffrey(X, Y)
    assert_allclose(found, reference.jeffrey(X, Y), rtol=1e-4, atol=1e-36)
    assert not found.diagonal().any()


def test_jeffrey_agrees_with_scipy_on_any_number_of_threads(rng):
    X = rng.dirichlet(np.ones(50), 1500)
    found = omsfast.jeffrey(X[:70], X)
    assert_allclose(found, 2 * distance.cdist(X[:70], X, "jensenshannon") ** 2, 1e-4, 1e-12)
    assert_array_equal(found[33:34], omsfast.jeffrey(X[33:34], X, n_jobs=1))
    assert omsfast.jeffrey(X[:0], X).shape == (0, 1500)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ([[1, 1], [1, -1]], "row 1 of Y holds -1"),
        ([[np.nan, 1]], "row 0 of Y holds nan"),
        ([[1, 1, 1]], "2 bins, but Y has 3"),
        ([1, 1], "shape"),
    ],
)
def test_jeffrey_names_what_it_cannot_take(other, cause):
    with pytest.raises(omsfast.InputError, match=cause):
        omsfast.jeffrey([[1, 1]], other)
