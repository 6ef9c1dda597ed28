import pickle

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import omsfast
from tests import reference
from tests.helpers import python


def matrix(distance, X, Y):
    return np.array([[distance(x.ravel(), y.ravel()) for y in Y] for x in X])


@numba.njit
def row_by_row(distance, X, Y):
    return np.array([distance(X[i], Y[i]) for i in range(len(X))])


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (8, {}),
        (8, {"substeps": 2, "mirror": True}),
        (2, {"substeps": 3}),
        (9, {"substeps": 2, "max_angle": 50}),
        (6, {"mirror": True, "max_angle": 70, "period": 360}),
        (36, {"substeps": 2}),
    ],
)
def test_it_agrees_with_the_reference(rng, size, options):
    distance = omsfast.pair_distance(size, **options)
    for scale, offset, channels in (1, 0, 6), (1, 1e4, 1), (1e-22, 0, 3), (1e19, 0, 3), (1, 0, 900):
        X = rng.normal(size=(3, channels, size))
        phases = np.exp(-2j * np.pi * np.arange(size // 2 + 1) / size / options.get("substeps", 1))
        turned = np.fft.irfft(np.fft.rfft(X) * phases, size)
        near = [turned + noise * rng.normal(size=X.shape) for noise in (1e-6, 1e-2, 0.1, 0.3)]
        X = (np.concatenate([X, *near]) * scale + offset).astype(np.float32)
        expected = reference.distances(X[:3], X[3:], **options)
        assert_allclose(matrix(distance, X[:3], X[3:]), expected, rtol=1e-4)


def test_whole_steps_give_exactly_zero(rng):
    distance = omsfast.pair_distance(8, substeps=2, mirror=True)
    x = rng.random((3, 2, 8)) + 100
    for view in x, x[..., ::-1]:
        assert not any(distance(x, np.roll(view, shift, -1)) for shift in range(8))


def test_squared_distances(rng):
    X = rng.random((5, 6, 8), np.float32)
    squared = matrix(omsfast.pair_distance(8, squared=True), X, X)
    assert_allclose(squared, reference.distances(X, X) ** 2, rtol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float64])
def test_compiled_code_may_pass_any_layout_and_type(rng, form):
    X, Y = rng.random((2, 20, 3, 2, 8), np.float32)
    found = row_by_row(omsfast.pair_distance(8), form(X), form(Y))
    assert found.dtype == np.float32
    assert_allclose(found, reference.distances(X, Y).diagonal(), rtol=1e-4)


@numba.njit(parallel=True)
def in_parallel(distance, X, Y):
    out = np.empty(len(X))
    for i in numba.prange(len(X)):
        out[i] = distance(X[i], Y[i])
    return out


def test_in_a_parallel_loop_bad_rows_give_nan_and_spoil_no_others(rng):
    X, Y = rng.random((2, 50, 6, 8), np.float32)
    X[::7, 2, 3] = np.nan
    distance = omsfast.pair_distance(8)
    assert_allclose(in_parallel(distance, X, Y), reference.distances(X, Y).diagonal(), rtol=1e-4)
    assert np.isnan(in_parallel(distance, X, Y[:, :5].copy())).all()


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.ones(48), np.ones(40), "one size"),
        (np.ones(47), np.ones(47), "whole rings of 8"),
        (np.ones(0), np.ones(0), "whole rings of 8"),
        (np.ones(48), np.r_[np.ones(47), np.nan], "NaN"),
        (np.full(48, np.inf), np.full(48, np.inf), "infinity"),
    ],
)
def test_bad_rows_are_refused(x, y, message):
    distance, x, y = omsfast.pair_distance(8), np.float32(x), np.float32(y)
    with pytest.raises(omsfast.InputError, match=message):
        distance(x, y)
    with pytest.raises(omsfast.InputError, match=message):
        row_by_row(distance, x[None], y[None])


def test_mistakes_are_named():
    with pytest.raises(omsfast.InputError, match="orientations must be"):
        omsfast.pair_distance(1)
    with pytest.raises(omsfast.InputError, match="real numbers"):
        omsfast.pair_distance(8)(np.ones(8, complex), np.ones(8))
    with pytest.raises(omsfast.InputError, match="whole rings"):
        omsfast.pair_distance(8)(*np.ones((2, 8, 6), np.float32))
    with pytest.raises(numba.TypingError, match="two arrays of real numbers"):
        row_by_row(omsfast.pair_distance(8), np.ones(8), np.ones(8))


def test_it_pickles(rng):
    X = rng.random((4, 48), np.float32)
    distance = omsfast.pair_distance(8, substeps=2, mirror=True)
    assert_array_equal(matrix(pickle.loads(pickle.dumps(distance)), X, X), matrix(distance, X, X))


def test_what_users_caches_of_the_first_release_refer_to_is_still_there():
    from llvmlite import binding

    from omsfast.matching.pair_call import DistanceType

    kind = numba.typeof(omsfast.pair_distance(8))
    assert (type(kind), kind.__module__) == (DistanceType, "omsfast.runtime.linking")
    assert kind.name == "pair_distance_d6aba84523951bc"
    assert binding.address_of_symbol("omsfast_directory")


USER = """
import sys, numba, numpy as np, omsfast

distance = omsfast.pair_distance(8, squared=sys.argv[2] == "squared")

@numba.njit(cache=True)
def passed(distance, X):
    return distance(X[0], X[1])

@numba.njit(cache=True, parallel=True)
def parallel(X):
    total = 0.0
    for i in numba.prange(len(X)):
        total += distance(X[0], X[i])
    return total

@numba.njit(cache=True, fastmath=True)
def serial(X):
    return distance(X[0], X[1])
"""
RUN = """
import sys
sys.path.append(sys.argv[1])
from user import *

X = np.float32([[0] * 16, [1] * 16])
try:
    print(passed(distance, X), parallel(X), end=" ")
    print(serial(X), sum(len(f.stats.cache_hits) for f in (passed, parallel, serial)))
except omsfast.InputError as error:
    print(error)
"""


def test_users_caches_work_and_never_answer_for_other_options(tmp_path):
    (tmp_path / "user.py").write_text(USER)
    assert python(RUN, tmp_path, "plain") == "4.0 4.0 4.0 0\n"
    assert python(RUN, tmp_path, "plain") == "4.0 4.0 4.0 3\n"
    assert python(RUN, tmp_path, "squared").startswith("16.0 nan Numba cached this function with")
