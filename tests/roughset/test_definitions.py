"""Random tables, against the definitions."""

import doctest
import importlib
import itertools

import numpy as np
import pytest

from omsfast import TooLargeError, roughset
from tests.roughset import reference


def random_table(seed):
    """Small enough to have conflicts, twins and constant columns. Odd seeds have gaps."""
    rng = np.random.default_rng(seed)
    rows, width = rng.integers(1, 25), rng.integers(1, 8)
    cells = rng.integers(0, rng.integers(1, 6, width), (rows, width)).astype(object)
    cells[rng.random(cells.shape) < seed % 2 * rng.choice([0.05, 0.3])] = None
    return cells.tolist(), rng.integers(0, rng.integers(1, 5), rows).tolist(), rng


def members(mask):
    return set(np.flatnonzero(mask).tolist())


def positive_by_pairs(table, decision):
    """For float arrays too large for the reference."""
    rivalled = [
        (~(abs(table - row) > 0).any(1) & (decision != own)).any()
        for row, own in zip(table, decision, strict=True)
    ]
    return ~np.array(rivalled)


@pytest.mark.parametrize("seed", range(60))
def test_approximations(seed):
    table, decision, rng = random_table(seed)
    attributes = np.flatnonzero(rng.random(len(table[0])) < 0.7).tolist()
    concept = rng.random(len(table)) < 0.5
    lower = roughset.lower_approximation(table, concept, attributes)
    upper = roughset.upper_approximation(table, concept, attributes)
    assert members(lower) == reference.lower(table, members(concept), attributes)
    assert members(upper) == reference.upper(table, members(concept), attributes)

    positive = reference.positive_region(table, decision, attributes)
    assert members(roughset.positive_region(table, decision, attributes)) == positive
    assert roughset.dependency(table, decision, attributes) == len(positive) / len(table)

    expected = [sorted(reference.tolerance_class(table, r, attributes)) for r in range(len(table))]
    assert roughset.tolerance_class(table, 0, attributes).tolist() == expected[0]
    if seed % 2 == 0:
        found = [tuple(rows) for rows in roughset.classes(table, attributes)]
        assert found == list(dict.fromkeys(map(tuple, expected)))


@pytest.mark.parametrize("seed", range(200))
def test_reducts_and_core(seed):
    table, decision, _ = random_table(seed)
    expected = reference.reducts(table, decision)
    assert roughset.reducts(table, decision) == expected
    assert roughset.reduct(table, decision) in expected
    assert roughset.core(table, decision) == sorted(set.intersection(*map(set, expected)))


@pytest.mark.parametrize("seed", range(20))
def test_discernibility_matrix(seed):
    table, decision, _ = random_table(seed)
    plain = roughset.discernibility_matrix(table)
    relative = roughset.discernibility_matrix(table, decision)
    positive = reference.positive_region(table, decision, range(len(table[0])))
    for first, second in np.ndindex(plain.shape[:2]):
        expected = reference.differences(table[first], table[second])
        matters = decision[first] != decision[second] and positive & {first, second}
        assert members(plain[first, second]) == expected
        assert members(relative[first, second]) == (expected if matters else set())


def test_a_table_with_many_reducts(rng):
    table, decision = rng.integers(0, 3, (20, 12)).tolist(), rng.integers(0, 2, 20).tolist()
    expected = reference.reducts(table, decision)
    assert len(expected) > 64  # more than the first batch
    assert roughset.reducts(table, decision, limit=len(expected)) == expected
    with pytest.raises(TooLargeError, match=f"more than {len(expected) - 1} reducts"):
        roughset.reducts(table, decision, limit=len(expected) - 1)


def test_parity_needs_every_bit(rng):
    bits = np.array(list(itertools.product([0, 1], repeat=6)))
    table = np.hstack([np.zeros((64, 1), int), bits])
    assert roughset.reduct(table, bits.sum(1) % 2) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("gaps", [0, 0.02])
@pytest.mark.parametrize("classes", [2, 700])
def test_many_rows_and_many_values(rng, gaps, classes):
    """More rows than a tile has, and more values than an attribute has bit sets."""
    table = rng.integers(0, [3, 40, 300], (8500, 3)).astype(np.float32)
    table[rng.random(table.shape) < gaps] = np.nan
    decision = np.minimum(rng.integers(0, 30 * classes, len(table)), classes - 1)
    expected = positive_by_pairs(np.asfortranarray(table), decision)
    assert 0 < expected.mean() < 1
    for n_jobs in 1, 2:
        assert np.array_equal(roughset.positive_region(table, decision, n_jobs=n_jobs), expected)


def test_keys_longer_than_a_word():
    table = np.vstack([np.eye(150, dtype=int), np.zeros((2, 150), int)])
    assert [len(rows) for rows in roughset.classes(table)] == [1] * 150 + [2]
    assert roughset.core(table, table.sum(1)) == list(range(150))


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_large_table_has_a_minimal_reduct(rng, gaps):
    table = rng.integers(0, 4, (10_000, 40)).astype(float)
    table[rng.random(table.shape) < gaps] = np.nan
    table[:50] = table[50:100]
    decision = rng.integers(0, 3, len(table))
    whole, chosen = roughset.dependency(table, decision), roughset.reduct(table, decision, n_jobs=2)
    assert chosen == roughset.reduct(table, decision, n_jobs=1)
    assert roughset.dependency(table, decision, chosen) == whole < 1
    for fewer in itertools.combinations(chosen, len(chosen) - 1):
        assert roughset.dependency(table, decision, fewer) < whole


def test_hopeless_requests_are_refused(rng):
    table = rng.integers(0, 2, (1_000_000, 2))
    with pytest.raises(TooLargeError, match="matrix of 1,000,000 rows"):
        roughset.discernibility_matrix(table)
    with pytest.raises(TooLargeError, match="raise limit"):
        roughset.reducts(rng.integers(0, 2, (5000, 100)), table[:5000, 0])


@pytest.mark.parametrize(
    "module", sorted({getattr(roughset, n).__module__ for n in roughset.__all__})
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted > failed == 0
