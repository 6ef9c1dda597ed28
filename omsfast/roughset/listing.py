"""All reducts, without looking at all pairs of rows.

Each pair that must be parted gives a *clause*: the attributes that part it. Reducts are the minimal
sets that meet every clause. A few clauses decide most tables, so the search starts with none. It
tests the minimal sets that meet those known; a set that fails yields the clauses that it missed.
"""

from collections.abc import Hashable

import numpy as np

from omsfast.errors import TooLargeError, whole_number
from omsfast.roughset.bits import unpack
from omsfast.roughset.coding import Column, Table
from omsfast.roughset.hitting_sets import minimal_hitting_sets
from omsfast.roughset.pairs import NO_RIVAL, separations
from omsfast.roughset.relation import Relation, relation_of, unrivalled
from omsfast.runtime.memory import Array
from omsfast.runtime.rounding import ceil_div

_DEFAULT_LIMIT = 10_000
# Work is counted in rough nanoseconds, not timed, so that a table is refused everywhere or nowhere.
_WORK_PER_REDUCT = 300_000
_WORK_PER_TEST = 30_000
_PAIRS_READ = 512
_CLAUSES_KEPT = 8  # of each failure; short clauses say the most
_FIRST_BATCH = 64


def reducts(
    table: Table,
    decision: Column,
    *,
    limit: int = _DEFAULT_LIMIT,
    missing: Hashable = None,
    n_jobs: int | None = None,
) -> list[list[int]]:
    """Every reduct, as the positions of its attributes. The shortest come first.

    >>> reducts([[0, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]], [0, 1, 1, 0])
    [[0, 1], [0, 2]]

    Raises:
        TooLargeError: There are more than `limit`, or the search is too long: a few seconds'
            work by default, and more in proportion to a higher `limit`.
    """
    limit = whole_number("limit", limit, 1)
    found = _Listing(relation_of(table, decision, missing, n_jobs), limit).complete()
    return sorted(map(list, found), key=lambda attributes: (len(attributes), attributes))


class _Listing:
    def __init__(self, relation: Relation, limit: int) -> None:
        self.relation = relation
        self.limit = limit
        self.budget: float = max(limit, _DEFAULT_LIMIT) * _WORK_PER_REDUCT
        self.positive = np.flatnonzero(unrivalled(relation))
        self.found: set[tuple[int, ...]] = set()
        self.clauses: dict[bytes, None] = {}  # in order, so that every run does the same work

    def complete(self) -> set[tuple[int, ...]]:
        width = len(self.relation.codes)
        while True:
            clauses = np.frombuffer(b"".join(self.clauses), bool).reshape(len(self.clauses), width)
            most = 2 * len(self.found) + len(clauses) + _FIRST_BATCH
            candidates, work = minimal_hitting_sets(clauses, most, self.budget)
            self._spend(work)
            if self._test_all(candidates) and len(candidates) < most:
                return self.found

    def _test_all(self, candidates: Array) -> bool:
        """Whether all are reducts. It stops early once enough is learnt to propose better ones."""
        failures = 0
        patience = 4 + len(self.clauses) // (2 * _CLAUSES_KEPT)
        # Neighbours in the search's order tend to fail for the same reason.
        for flags in np.random.default_rng(0).permutation(candidates):
            attributes = tuple(flags.nonzero()[0].tolist())
            if attributes not in self.found and not self._test(attributes):
                failures += 1
                if failures == patience:
                    break
        return failures == 0

    def _test(self, attributes: tuple[int, ...]) -> bool:
        """Record a reduct, or else the clauses that show it to be none."""
        self._spend(_WORK_PER_TEST + self.relation.work(len(attributes)))
        rivals = self.relation.rivals(list(attributes), self.positive)
        failed = np.flatnonzero(rivals != NO_RIVAL)
        if len(failed):
            failed = failed[:: ceil_div(len(failed), _PAIRS_READ)]
            self._learn(self.positive[failed], rivals[failed])
            return False
        self.found.add(attributes)
        if len(self.found) > self.limit:
            raise TooLargeError(
                f"the table has more than {self.limit:,} reducts; "
                "raise limit, or ask for one with reduct"
            )
        return True

    def _learn(self, rows: Array, rivals: Array) -> None:
        clauses = unpack(separations(self.relation.codes, rows, rivals), len(rows)).T
        self._spend(_WORK_PER_TEST + 10 * clauses.size)
        for shortest in np.argsort(clauses.sum(1), kind="stable")[:_CLAUSES_KEPT]:
            self.clauses[clauses[shortest].tobytes()] = None

    def _spend(self, work: float) -> None:
        self.budget -= work
        if self.budget < 0:
            raise TooLargeError(
                f"listing this table's reducts takes more work than limit={self.limit:,} allows "
                f"({len(self.found):,} found so far); raise limit above "
                f"{max(self.limit, _DEFAULT_LIMIT):,}, or ask for one with reduct"
            )
