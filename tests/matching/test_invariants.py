import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import omsfast
from omsfast.matching.zoom import require_fine_scales
from tests import reference


@pytest.mark.parametrize("size", [2, 3, 8, 9])
def test_they_bound_every_distance_from_below(rng, size):
    X = rng.normal(size=(40, 3, size)).astype(np.float32)
    vectors = omsfast.invariants(X)
    assert (vectors.shape, vectors.dtype) == ((40, 3 * (size // 2 + 1)), np.float32)
    least = reference.distances(X, X, substeps=8, mirror=True)
    assert (cdist(vectors, vectors) <= least + 1e-5).all()
    assert_allclose((vectors**2).sum(1), (X**2).sum((1, 2)), rtol=1e-5)


def test_turns_and_flips_leave_them_alone(rng):
    X = rng.normal(size=(5000, 3, 8))
    turned = np.roll(X[..., ::-1], 3, -1).reshape(len(X), -1)
    assert_allclose(omsfast.invariants(turned, orientations=8), omsfast.invariants(X), atol=1e-6)
    assert omsfast.invariants(X[:0]).shape == (0, 15)


def test_an_index_needs_fine_scales_to_zoom():
    for scales in 4, 7:
        require_fine_scales(omsfast.GaborBank(scales))
    for bank in omsfast.GaborBank(), omsfast.GaborBank(low=0.2), omsfast.GaborBank(4, low=0.02):
        with pytest.raises(omsfast.InputError, match="--scales 7"):
            require_fine_scales(bank)
