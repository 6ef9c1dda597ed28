"""Rough sets on any table: approximations, dependency, reducts and feature relevance.

A `table` has a row for each object and a column for each attribute: a 2-D array of numbers or
text, a list of rows, or a pandas frame. A `decision` gives each row's class. Attributes are
named by their position. None and NaN are missing, and so is a marker given as `missing=`.

Nothing here builds the matrix of pairs unless asked for it. Every question comes down to finding a
row's *rival*: a row of another class that some attributes cannot tell from it. `equivalence.py`
finds rivals in a complete table by hashing, and `tolerance.py` in an incomplete one by bit sets.

Read `coding.py` (tables to integers) and `relation.py` (what those two offer), then the questions:
`approximations.py`, `reduction.py` (one reduct, and the core), `listing.py` with `hitting_sets.py`
(all reducts), `ensemble.py` (relevance), `discernibility.py` and `binning.py`.
"""

from omsfast.roughset.approximations import (
    classes,
    dependency,
    lower_approximation,
    positive_region,
    tolerance_class,
    upper_approximation,
)
from omsfast.roughset.binning import cuts, discretise
from omsfast.roughset.discernibility import discernibility_matrix
from omsfast.roughset.ensemble import relevance
from omsfast.roughset.listing import reducts
from omsfast.roughset.reduction import core, reduct

__all__ = [
    "classes",
    "core",
    "cuts",
    "dependency",
    "discernibility_matrix",
    "discretise",
    "lower_approximation",
    "positive_region",
    "reduct",
    "reducts",
    "relevance",
    "tolerance_class",
    "upper_approximation",
]
