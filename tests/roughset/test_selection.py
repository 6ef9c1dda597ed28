"""Discretisation, and the relevance of attributes."""

import numpy as np
import pytest

from omsfast import roughset


def test_equal_frequency(rng):
    table = rng.lognormal(size=(120, 3))
    table[:20, 1] = np.nan
    bins = roughset.discretise(table, 5)
    assert np.array_equal(np.isnan(bins), np.isnan(table))
    for column, expected in zip(table.T, bins.T, strict=True):
        known = ~np.isnan(column)
        ranks = column[known].argsort().argsort()
        assert np.array_equal(expected[known], ranks * 5 // known.sum())


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([0] * 9 + [1], [0] * 9 + [1]),
        ([0] + [1] * 9, [0] + [1] * 9),
        ([1, 2, 3] + [4] * 7, [0, 0, 0] + [1] * 7),
        ([7, 7], [0, 0]),
        ([1, np.nextafter(1, 2)], [0, 1]),
        ([-np.inf, 1, 2, np.inf], [0, 0, 1, 1]),
        ([np.nan, np.nan], [np.nan, np.nan]),
    ],
)
def test_ties_and_extremes(column, expected):
    np.testing.assert_array_equal(roughset.discretise(np.c_[column], 2).ravel(), expected)


def test_cuts_carry_over_to_new_rows():
    cuts = roughset.cuts([[0, 3], [1, 3], [8, 3]], 4, "width")
    assert [column.tolist() for column in cuts] == [[2, 4, 6], []]
    assert roughset.discretise([[-5, 0], [4, 9], [99, 3]], cuts).tolist() == [
        [0, 0],
        [2, 0],
        [3, 0],
    ]


def signal_and_noise(rng, rows, signal, noise):
    decision = np.arange(rows) % 10
    numbers = rng.normal(size=(rows, signal + noise))
    numbers[:, :signal] += (
        3 * rng.permuted(np.tile(np.linspace(-1, 1, 10), (signal, 1)), axis=1).T[decision]
    )
    return roughset.discretise(numbers), decision


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("rows", [100, 3000])
def test_signal_outranks_noise(rng, rows, gaps):
    table, decision = signal_and_noise(rng, rows, 20, 80)
    table[rng.random(table.shape) < gaps] = np.nan
    shares = roughset.relevance(table, decision)
    assert 1 >= shares[:20].min() > shares[20:].max() >= 0


def test_large_groups_of_noise_do_not_win(rng):
    table, decision = signal_and_noise(rng, 500, 20, 160)
    shares = roughset.relevance(table, decision, np.r_[:20, np.arange(160) // 8 + 20])
    assert shares.shape == (40,)
    assert shares[:20].min() > shares[20:].max()


def test_a_group_is_taken_whole(rng):
    bits = rng.integers(0, 2, (400, 2))
    table, decision = np.c_[bits[:, 0], np.zeros(400), bits[:, 1]], bits[:, 0] ^ bits[:, 1]
    assert roughset.relevance(table, decision).tolist() == [1, 0, 1]
    assert roughset.relevance(table, decision, [2, 0, 2]).tolist() == [0, 0, 1]


def test_twins_share_their_relevance():
    decision = np.arange(100) % 4
    shares = roughset.relevance(np.c_[decision, decision], decision)
    assert shares.sum() == pytest.approx(1)
    assert shares[0] == pytest.approx(0.5, abs=0.05)


def test_one_class_and_one_row_a_class():
    table = np.c_[np.arange(30), np.zeros(30)]
    assert roughset.relevance(table, np.zeros(30)).tolist() == [0, 0]
    assert roughset.relevance(table, np.arange(30)).tolist() == [1, 0]


def test_the_seed_alone_decides(rng):
    arguments = signal_and_noise(rng, 200, 20, 80)
    first = roughset.relevance(*arguments, n_jobs=1)
    assert np.array_equal(first, roughset.relevance(*arguments, n_jobs=2))
    assert not np.array_equal(first, roughset.relevance(*arguments, random_state=1))
