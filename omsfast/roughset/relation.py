"""What the algorithms ask of a decision table, whether or not it is complete."""

from collections.abc import Hashable
from typing import Protocol

import numpy as np

from omsfast.roughset.coding import MISSING, Attributes, Column, Table, code_decision, code_table
from omsfast.roughset.equivalence import Equivalence
from omsfast.roughset.pairs import NO_RIVAL
from omsfast.roughset.tolerance import Tolerance
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array


class Relation(Protocol):
    codes: Array  # (attributes, rows)
    decision: Array  # (rows,)

    def rivals(self, attributes: list[int], rows: Array) -> Array:
        """For each of `rows`, an indiscernible row of another class, or NO_RIVAL."""

    def dispensable(self, attributes: list[int], doubtful: list[int], rows: Array) -> list[int]:
        """Those of `doubtful` without which `attributes` still leave `rows` with no rivals."""

    def work(self, attributes: int) -> float:
        """Roughly the nanoseconds that finding every row's rival takes."""


def relation_of(
    table: Table,
    decision: Column,
    missing: Hashable,
    n_jobs: int | None,
    attributes: Attributes | None = None,
) -> Relation:
    threads = thread_count(n_jobs)
    codes = code_table(table, missing, attributes)
    classes = code_decision(decision, codes.shape[1], missing)
    if codes.size and codes.min() == MISSING:
        return Tolerance(codes, classes, threads)
    return Equivalence(codes, classes)


def unrivalled(relation: Relation) -> Array:
    """The positive region of all attributes, as a mask of rows."""
    attributes, rows = relation.codes.shape
    return relation.rivals(list(range(attributes)), np.arange(rows)) == NO_RIVAL
