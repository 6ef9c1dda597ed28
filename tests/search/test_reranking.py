import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from omsfast.search.diffusion import diffuse
from omsfast.search.reranking import PHOTO_RERANKER, Reranker


def reference_diffusion(distances):
    count = len(distances)
    ranks = np.argsort(np.argsort(distances, 1, kind="stable"), 1) + 1
    linked = ranks <= 10
    weights = linked * ranks**-1.5 * np.where(linked.T, 1, 0.125)
    weights += weights.T
    walk = weights / weights.sum(1, keepdims=True)
    steps = [np.linalg.matrix_power(walk, n) @ np.eye(count)[0] for n in range(1, 49)]
    return np.sum(steps, 0), weights.sum(1)


def ranking(distances, query, reranker=None):
    row = distances[query].copy()
    row[query] = np.inf
    pulled = (reranker or Reranker()).pulled(row, lambda near: distances[np.ix_(near, near)])
    return np.argsort(pulled, kind="stable")


@pytest.fixture
def chains(rng):
    """Distances within and between four parallel lines of 80 points, which are far longer than
    they are apart."""
    points = np.c_[np.tile(np.arange(80), 4), np.repeat(np.arange(4), 80) * 9]
    points = points + rng.normal(0, 0.2, points.shape)
    return cdist(points, points)


@pytest.mark.parametrize("count", [21, 32, 100, 257])
@pytest.mark.parametrize("decimals", [0, 6])
def test_diffusion_is_a_random_walk_on_the_ranked_links(rng, count, decimals):
    points = rng.normal(size=(count, 4))
    distances = cdist(points, points).round(decimals).astype(np.float32)
    np.fill_diagonal(distances, np.inf)
    assert_allclose(diffuse(distances), reference_diffusion(distances), 1e-9)


def test_a_chain_comes_before_nearer_strangers(chains):
    plain = np.argsort(chains[120])[1:41]
    assert (plain // 80 == 1).mean() < 0.6
    assert (ranking(chains, 120)[:40] // 80 == 1).all()


@pytest.mark.parametrize("reranker", [Reranker(), PHOTO_RERANKER])
def test_the_nearest_stays_first_and_the_far_keep_their_places(rng, reranker):
    points = rng.normal(size=(400, 12))
    distances = cdist(points, points).astype(np.float32)
    for query in range(40):
        plain = np.argsort(distances[query], kind="stable")[1:]
        order = ranking(distances, query, reranker)[:-1]
        assert order[0] == plain[0]
        assert_array_equal(order[reranker.shortlist :], plain[reranker.shortlist :])
        assert (order != plain).any()


def test_the_unit_and_origin_of_the_distances_do_not_matter(chains):
    distances = (chains * 64).round()
    for changed in distances / 1024, distances - 2**20:
        assert_array_equal(ranking(changed, 120), ranking(distances, 120))


def test_copies_of_the_query_stay_first_in_order(rng):
    points = rng.normal(size=(100, 3))
    points[40:70] = points[0]
    assert_array_equal(ranking(cdist(points, points), 0)[:30], np.arange(40, 70))
    assert_array_equal(ranking(np.zeros((50, 50)), 49), np.arange(50))


def test_a_few_items_are_left_as_they_are(chains):
    assert_array_equal(Reranker().pulled(chains[0, :19], None), chains[0, :19])
