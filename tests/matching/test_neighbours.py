import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import omsfast
from tests import reference

pytestmark = pytest.mark.usefixtures("either_route")


def test_results_depend_on_neither_threads_nor_batches(rng):
    X = rng.random((70_000, 6, 8), np.float32) + 10_000
    queries = X[::500]
    distances, rows = omsfast.knn(queries, X, 6)
    assert not distances[:, 0].any()
    assert_array_equal(rows[:2], np.argsort(reference.distances(queries[:2], X))[:, :6])
    for batch, n_jobs in (1, None), (64, None), (140, 1):
        part = omsfast.knn(queries[:batch], X, 6, n_jobs=n_jobs)
        assert_array_equal(part[0], distances[:batch])
        assert_array_equal(part[1], rows[:batch])


def test_ties_go_by_row_and_self_is_excluded_by_number(rng):
    X = rng.random((100, 6, 8))
    X = np.concatenate([np.roll(X, shift, -1) for shift in (0, 3, 5)])
    distances, rows = omsfast.knn(None, X, 8)
    assert_array_equal(rows[[0, 100, 200], :2], [[100, 200], [0, 200], [0, 100]])
    assert not distances[:, :2].any()
    assert_array_equal(np.diff(rows[:, 2:5]), 100)
    for k in range(1, 8):
        assert_array_equal(omsfast.knn(None, X, k)[1], rows[:, :k])


def test_there_are_no_filler_rows(rng):
    X = rng.random((3, 6, 8))
    assert_array_equal(np.sort(omsfast.knn(X, X, 6)[1]), [[0, 1, 2]] * 3)
    assert omsfast.knn(None, X, 6)[1].shape == (3, 2)
    assert omsfast.knn(X, X[:0], 6)[1].shape == (3, 0)
    with pytest.raises(omsfast.InputError, match="k must be"):
        omsfast.knn(X, X, 0)


def test_scale_shifts_agree_with_the_reference(rng):
    bank = omsfast.GaborBank(scales=5, low=0.1)
    X, Y = (rng.random((count, *bank.shape), np.float32) for count in (20, 150))
    by_shift = reference.zoomed_distances(X, Y, bank.ratio, 2, substeps=2)
    expected, options = by_shift.min(0), {"scale_shifts": 2, "bank": bank, "substeps": 2}
    assert_allclose(omsfast.cdist(X, Y, **options), expected, rtol=1e-4)
    assert_allclose(
        omsfast.pdist(X, **options),
        omsfast.cdist(X, X, **options)[np.triu_indices(20, 1)],
        rtol=1e-4,
    )
    assert_array_equal(omsfast.knn(X, Y, 9, **options)[1], np.argsort(expected)[:, :9])
    best = omsfast.match(X, Y[:20], **options)
    assert_allclose(best.distance, expected.diagonal(), rtol=1e-5)
    assert_allclose(best.zoom, bank.ratio ** (by_shift.argmin(0).diagonal() - 2))


def test_zoom_is_how_much_larger_the_second_is(textures):
    from PIL import Image

    image = Image.fromarray(textures["texture04"])
    bank = omsfast.GaborBank(scales=7, low=0.025, high=0.2, polarity=True)
    X = omsfast.extract([image, image.resize((512, 512), Image.Resampling.LANCZOS)], bank)
    assert_allclose(omsfast.match(X, X[::-1], scale_shifts=3, bank=bank).zoom, [2, 0.5])


@pytest.mark.parametrize(
    ("sign", "shifts", "message"), [(1, 3, "from 0 to 2"), (-1, 1, "whitened")]
)
def test_scale_shifts_refuse_what_they_cannot_slide(sign, shifts, message):
    X = sign * np.ones((4, 3, 2, 8))
    with pytest.raises(omsfast.InputError, match=message):
        omsfast.cdist(X, X, scale_shifts=shifts)


def structured(rng, count, channels=6, size=8):
    """Low-dimensional, so that pruning bites, and with turned copies, so that ties occur."""
    X = (rng.normal(size=(count, 3)) @ rng.normal(size=(3, channels * size))).reshape(
        count, channels, size
    )
    X[::5] = np.roll(X[rng.integers(count, size=len(X[::5]))], 1, -1)
    return X.astype(np.float32)


@pytest.mark.parametrize("seed", range(12))
def test_pruned_search_returns_what_knn_does(seed):
    rng = np.random.default_rng(seed)
    count, k = [1, 129, 3000, 9000][seed % 4], [1, 10, 300][seed % 3]
    scale, offset = [(1, 0), (1, 1e4), (1e-25, 0), (1e25, 0)][seed // 3]
    X = structured(rng, count + 300, *[(6, 8), (1, 2), (3, 5)][rng.integers(3)]) * scale + offset
    queries, X = X[:300], X[300:]
    options = {"substeps": int(rng.integers(1, 3)), "mirror": seed % 2 == 0, "squared": seed == 2}
    model = omsfast.NearestNeighbors(**options).fit(X)
    for asked in queries, queries[:1], None if count < 1000 or scale == 1 else X[:3]:
        assert_array_equal(model.kneighbors(asked, k), omsfast.knn(asked, X, k, **options))


def test_most_leaves_are_skipped(rng):
    from omsfast.matching.options import compare
    from omsfast.search.pruning import search_tree
    from omsfast.search.top_k import Search

    X = structured(rng, 50_000)
    comparison = compare(X[:1], X, ("queries", "X"))
    read = search_tree(
        Search(comparison.first, 10, comparison.measure), omsfast.NearestNeighbors().fit(X).tree_
    )
    assert read[0].mean() < 0.1


@pytest.mark.parametrize("radius", [0, 3, 1e9])
@pytest.mark.parametrize("own", [False, True])
def test_radius_search_finds_all_and_only_those_within(rng, radius, own):
    X = structured(rng, 700)
    model = omsfast.NearestNeighbors().fit(X)
    queries = None if own else X[:50]
    for distances, rows, all_distances, all_rows in zip(
        *model.radius_neighbors(queries, radius), *omsfast.knn(queries, X, 700), strict=True
    ):
        assert_array_equal(rows, all_rows[all_distances <= radius])
        assert_array_equal(distances, all_distances[all_distances <= radius])
    graph = model.radius_neighbors_graph(queries, radius)
    padded = model.kneighbors_graph(queries, 700, radius=radius)
    for part in "indptr", "indices", "data":
        assert_array_equal(getattr(graph, part), getattr(padded, part))


def test_the_graph_keeps_zero_distances(rng):
    X = structured(rng, 500)
    graph = omsfast.NearestNeighbors(4).fit(X).kneighbors_graph()
    distances, rows = omsfast.knn(None, X, 4)
    assert graph.shape == (500, 500)
    assert not distances.all()
    assert_array_equal([graph.data, graph.indices], [distances.ravel(), rows.ravel()])
