"""One reduct, and the core."""

from collections.abc import Hashable

import numpy as np

from omsfast.roughset.coding import Column, Table
from omsfast.roughset.pairs import NO_RIVAL, differ, separations
from omsfast.roughset.relation import Relation, relation_of, unrivalled
from omsfast.runtime.memory import Array
from omsfast.runtime.rounding import ceil_div

_VOTING_PAIRS = 4096  # enough to measure the share that an attribute parts to within 1%


def reduct(
    table: Table, decision: Column, *, missing: Hashable = None, n_jobs: int | None = None
) -> list[int]:
    """The positions of attributes that keep the table's dependency, with none to spare.

    The search is greedy, so the reduct is short, but may not be the shortest.

    >>> reduct([[0, 7, 0], [0, 7, 1], [1, 7, 0], [1, 7, 1]], [0, 1, 1, 0])
    [0, 2]
    """
    relation = relation_of(table, decision, missing, n_jobs)
    positive = np.flatnonzero(unrivalled(relation))
    chosen = _sufficient(relation, positive)
    spare = chosen.copy()
    # What is needed stays needed as others go, so only the spare ones are asked about again.
    while spare and (spare := relation.dispensable(chosen, spare, positive)):
        chosen.remove(spare.pop())
    return sorted(chosen)


def core(
    table: Table, decision: Column, *, missing: Hashable = None, n_jobs: int | None = None
) -> list[int]:
    """The positions of the attributes that every reduct holds.

    >>> core([[0, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]], [0, 1, 1, 0])
    [0]
    """
    relation = relation_of(table, decision, missing, n_jobs)
    positive = np.flatnonzero(unrivalled(relation))
    candidates = _sufficient(relation, positive)
    spare = relation.dispensable(list(range(len(relation.codes))), candidates, positive)
    return sorted(set(candidates) - set(spare))


def _sufficient(relation: Relation, rows: Array) -> list[int]:
    """Add the attribute that parts most rows from their rivals, until `rows` have none.

    Dependency can stand still for several steps, as on XOR; the count of parted pairs cannot.
    """
    chosen: list[int] = []
    rivals = relation.rivals(chosen, rows)
    while (rivalled := rivals != NO_RIVAL).any():
        rows = rows[rivalled]
        rivals = rivals[rivalled]
        stride = ceil_div(len(rows), _VOTING_PAIRS)
        votes = np.bitwise_count(separations(relation.codes, rows[::stride], rivals[::stride]))
        chosen.append(int(votes.sum(1).argmax()))
        column = relation.codes[chosen[-1]]
        parted = differ(column[rows], column[rivals])
        rivals[parted] = relation.rivals(chosen, rows[parted])
    return chosen
