import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist as euclidean
from scipy.spatial.distance import squareform

import omsfast
from tests import reference

pytestmark = pytest.mark.usefixtures("either_route")


def random_case(seed):
    """Features and options that differ in every way that changes the generated code."""
    rng = np.random.default_rng(seed)
    size = [2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 31, 64][seed % 12]
    options = {
        "substeps": int(rng.integers(1, 4)),
        "mirror": bool(rng.integers(2)),
        "max_angle": [None, None, 0, 30, 75][rng.integers(5)],
        "period": [180, 180, 360][rng.integers(3)],
    }
    channels = [1, 3, 6, 400 // size][rng.integers(4)]
    X, Y = (rng.normal(size=(rng.integers(1, most), channels, size)) for most in (70, 150))
    return X.astype(np.float32), Y.astype(np.float32), options


@pytest.mark.parametrize("seed", range(36))
def test_every_function_agrees_with_the_reference(seed):
    X, Y, options = random_case(seed)
    by_turn = reference.squared_by_turn(X, Y, **options)
    expected = np.sqrt(by_turn.min((0, 1)))
    assert_allclose(omsfast.cdist(X, Y, **options), expected, rtol=1e-4)
    assert_allclose(omsfast.cdist(X, Y, squared=True, **options), expected**2, rtol=1e-4)
    within = reference.distances(X, X, **options)[np.triu_indices(len(X), 1)]
    assert_allclose(omsfast.pdist(X, **options), within, rtol=1e-4)

    distances, rows = omsfast.knn(X, Y, 5, **options)
    assert_allclose(distances, np.sort(expected)[:, :5], rtol=1e-6)
    assert_allclose(distances, np.take_along_axis(expected, rows, 1), rtol=1e-6)

    best = omsfast.match(X[:1], Y, **options)
    count, period = by_turn.shape[1], options["period"]
    turns = np.rint((best.angle - 180 * best.mirrored) * count / period).astype(int) % count
    assert_allclose(best.distance, expected[0], rtol=1e-6)
    assert_allclose(
        np.sqrt(by_turn[1 * best.mirrored, turns, 0, range(len(Y))]), expected[0], rtol=1e-6
    )


@pytest.mark.parametrize("channels", [1, 6, 300])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_tolerance_holds_at_every_degree_of_closeness(rng, channels, offset):
    base = rng.normal(size=(1, channels, 8))
    noise = rng.normal(size=(300, channels, 8)) * np.geomspace(1e-7, 1, 300)[:, None, None]
    X = np.concatenate([base + noise, 5 * rng.normal(size=(200, channels, 8))])
    X = (X + offset).astype(np.float32)
    expected = reference.squared_by_turn(X[::9], X).min((0, 1))
    assert_allclose(omsfast.cdist(X[::9], X, squared=True), expected, rtol=1e-4)
    assert_allclose(omsfast.knn(X[::9], X, 7, squared=True)[0], np.sort(expected)[:, :7], rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-30, 1e-18, 1e18, 1e30])
def test_extreme_magnitudes(rng, scale):
    X = (rng.normal(size=(40, 6, 8)) * scale).astype(np.float32)
    X[::3] = rng.normal(size=(14, 6, 8))
    expected = reference.distances(X, X)
    assert_allclose(omsfast.cdist(X, X), expected, rtol=1e-4)
    assert_allclose(omsfast.knn(X, X, 20)[0], np.sort(expected)[:, :20], rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"substeps": 3}, {"substeps": 2, "mirror": True}])
def test_whole_step_shifts_are_at_exactly_zero(rng, options):
    X = rng.random((20, 6, 8)) + 1e4
    for shift in range(8):
        turned = np.roll(X, shift, -1)
        assert not omsfast.cdist(X, turned, **options).diagonal().any()
        best = omsfast.match(X, turned, **options)
        assert not best.distance.any()
        assert not best.mirrored.any()
        assert_array_equal(best.angle, shift * 22.5)


def test_large_matrices_on_any_number_of_threads(rng):
    X, Y = rng.random((259, 6, 8), np.float32), rng.random((8300, 6, 8), np.float32)
    full = omsfast.cdist(X, Y)
    assert_array_equal(full, omsfast.cdist(X, Y, n_jobs=1))
    assert_allclose(full[::37], reference.distances(X[::37], Y), rtol=1e-4)
    square = omsfast.cdist(Y[:1100], Y[:1100])
    assert_array_equal(omsfast.pdist(Y[:1100]), squareform(square, checks=False))


@pytest.mark.parametrize("count", [2, 17, 64, 333])
@pytest.mark.parametrize(
    "options",
    [{"substeps": 2}, {"substeps": 3, "mirror": True, "max_angle": 50}, {"scale_shifts": 1}],
)
def test_the_matrix_of_equal_arrays_is_exactly_symmetric(rng, count, options):
    X = rng.random((count, 3, 2, 8), np.float32)
    matrix = omsfast.cdist(X, X.astype(float), **options)
    assert_array_equal(matrix, matrix.T)
    assert_array_equal(matrix, squareform(omsfast.pdist(X, **options)))
    assert_allclose(matrix[1:], omsfast.cdist(X[1:], X, **options), rtol=2e-4)


def test_angles_that_allow_the_same_turns_share_their_code(rng):
    from omsfast.matching.kernels import microkernel, pair

    X = rng.random((9, 6, 8))
    counts = set()
    for angle in np.linspace(23, 44, 300):
        omsfast.cdist(X, X, max_angle=angle)
        counts.add(len(microkernel._microkernels._addresses) + len(pair._estimators._addresses))
    assert len(counts) == 1


def test_no_turn_is_the_euclidean_distance(rng):
    X = rng.random((30, 48))
    assert_allclose(omsfast.cdist(X, X, max_angle=0, orientations=8), euclidean(X, X), rtol=1e-4)


def test_signed_features_flip_left_to_right():
    pointing = np.eye(8)[:, None] + 0.5 * np.roll(np.eye(8), 1, 1)[:, None]
    flipped = pointing[:, :, (4 - np.arange(8)) % 8]  # the direction t becomes 180 - t
    best = omsfast.match(pointing, flipped, period=360, mirror=True)
    assert best.mirrored.all()
    assert not best.angle.any()


def test_any_dtype_or_layout_needs_no_new_compilation(rng):
    from omsfast.matching.kernels.matrix import _packed_block, _pairs_block

    X = rng.integers(0, 100, (33, 6, 8))
    expected = omsfast.cdist(X.astype(np.float32), X)
    locked = X.astype(np.float32)
    locked.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + locked.tobytes(), np.float32, offset=1).reshape(X.shape)
    forms = [X.astype(kind) for kind in ("u1", "f2", ">f4", "f8")]
    forms += [np.asfortranarray(X), np.repeat(X, 2, 0)[::2], X.tolist(), locked, unaligned]
    for form in forms:
        assert_array_equal(omsfast.cdist(form, form), expected)
    assert max(len(block._run.signatures) for block in (_pairs_block, _packed_block)) == 1


def test_out_may_be_a_memory_map(rng, tmp_path):
    X = rng.random((70, 6, 8))
    out = np.lib.format.open_memmap(tmp_path / "d.npy", "w+", np.float32, (70, 70))
    assert omsfast.cdist(X, X, out=out) is out
    assert_array_equal(out, omsfast.cdist(X, X))


def test_empty_inputs():
    none, some = np.empty((0, 6, 8)), np.ones((3, 6, 8))
    assert omsfast.cdist(none, some).shape == (0, 3)
    assert omsfast.cdist(some, none).shape == (3, 0)
    assert omsfast.pdist(some[:1]).shape == (0,)
    assert omsfast.match(none, none).distance.shape == (0,)


def with_value(value):
    X = np.ones((5, 6, 8))
    X[3, 2, 1] = value
    return X


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (with_value(np.nan), {}, "row 3 of X holds NaN"),
        (with_value(-np.inf), {}, "row 3 of X holds -inf"),
        (with_value(1e300), {}, "row 3 .* too large for float32"),
        (np.ones((5, 48)), {}, "orientations="),
        (np.ones((3, 2, 8)), {}, "looks like one descriptor"),
        (np.ones((5, 48)), {"orientations": 7}, "no rings of 7"),
        (np.ones((5, 6, 65)), {}, "from 2 to 64"),
        (np.ones((5, 4, 8)), {}, "X has 4 rings"),
        (np.ones(8), {}, "must have the shape"),
        (np.ones((5, 6, 8), complex), {}, "real numbers"),
        (with_value(1), {"substeps": 0}, "substeps"),
        (with_value(1), {"max_angle": -1}, "max_angle"),
        (with_value(1), {"n_jobs": 0}, "n_jobs"),
        (with_value(1), {"out": np.empty((5, 1))}, "float32"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(omsfast.InputError, match=message):
        omsfast.cdist(X, np.ones((1, 6, 8)), **options)


def test_a_matrix_past_memory_is_refused_with_a_way_out():
    with pytest.raises(omsfast.TooLargeError, match=r"16,000.0 GB.*open_memmap"):
        omsfast.cdist(*np.zeros((2, 2_000_000, 1, 2), np.float32))
