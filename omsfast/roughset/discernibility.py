"""Skowron and Rauszer's discernibility matrix, for tables small enough to have one."""

from collections.abc import Hashable

import numpy as np

from omsfast.roughset.coding import Column, Table, code_table
from omsfast.roughset.pairs import differ
from omsfast.roughset.relation import relation_of, unrivalled
from omsfast.runtime.memory import Array, require_memory


def discernibility_matrix(
    table: Table, decision: Column | None = None, *, missing: Hashable = None
) -> Array:
    """bool of shape (rows, rows, attributes): which attributes tell each pair of rows apart.

    With a decision, only the pairs that a reduct must part are filled in: those of different
    classes, with at least one row in the positive region.

    >>> discernibility_matrix([["a", "x"], ["a", "y"]])[0, 1]
    array([False,  True])

    Raises:
        TooLargeError: The matrix would not fit in memory.
    """
    relation = None if decision is None else relation_of(table, decision, missing, None)
    cells = np.ascontiguousarray((relation.codes if relation else code_table(table, missing)).T)
    rows, attributes = cells.shape
    require_memory(
        rows * rows * attributes,
        f"the discernibility matrix of {rows:,} rows and {attributes:,} attributes",
        "core, reduct and reducts work without it",
    )
    matrix = np.empty((rows, rows, attributes), bool)
    for row in range(rows):
        matrix[row] = differ(cells[row], cells)
    if relation:
        positive = unrivalled(relation)
        classes = relation.decision
        for row in range(rows):
            matrix[row, (classes == classes[row]) | ~(positive | positive[row])] = False
    return matrix
