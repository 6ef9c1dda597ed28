"""Indiscernibility in a table with missing values.

Tolerance is not transitive, so rows fall into no classes, and every pair may need a look. To make
that cheap, each value of each attribute has a bit set of the rows that it cannot be told from. A
row's candidates are the intersection of its values' sets, which is empty after a few attributes
as a rule. The sets only nominate: the codes themselves decide.
"""

from typing import NamedTuple

import numpy as np

from omsfast.roughset.bits import ALL_BITS, NO_BITS, ONE_BIT, WORD, bit
from omsfast.roughset.coding import MISSING
from omsfast.roughset.pairs import NO_RIVAL, cells_differ
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.native import lowest_bit
from omsfast.runtime.rounding import ceil_div

_STRIPE_WORDS = 128  # 8,192 rows: the sets in use stay in the cache while a block goes by
_BLOCK_ROWS = 512
_MOST_SETS = 32  # more values than this share sets, which are then no larger than the codes
_EVERY_ROW = 0  # the set of a missing value
_SAME, _SEVERAL = -1, -2


class _Sets(NamedTuple):
    """Bits stand for rows in order of decision, so that a row's own class is one run to skip."""

    words: Array  # (stripes, sets, words)
    first: Array  # (attributes + 1,): where each attribute's sets begin
    order: Array  # (rows,): the row that each bit stands for
    runs: Array  # (decisions + 1,): where each decision's bits begin


class _Scan(NamedTuple):
    codes: Array
    decision: Array
    sets: _Sets
    attributes: Array
    rows: Array
    doubtful: Array  # (blocks, attributes): cleared where one alone parts a row from another
    rivals: Array


class Tolerance:
    """Rows are indiscernible when no known values differ. It has the methods of `Relation`."""

    def __init__(self, codes: Array, decision: Array, threads: int) -> None:
        self.codes = codes
        self.decision = decision
        self._threads = threads
        order = np.argsort(decision, kind="stable")
        runs = np.searchsorted(decision[order], np.arange(decision.max() + 2))
        first = np.cumsum([_EVERY_ROW + 1, *np.minimum(codes.max(1), _MOST_SETS)])
        words = ceil_div(len(order), WORD)
        shape = ceil_div(words, _STRIPE_WORDS), first[-1], min(words, _STRIPE_WORDS)
        self._sets = _Sets(np.zeros(shape, np.uint64), first, order, runs)
        _fill(self._sets, codes)

    def rivals(self, attributes: list[int], rows: Array) -> Array:
        return self._scan(attributes, [], rows).rivals

    def dispensable(self, attributes: list[int], doubtful: list[int], rows: Array) -> list[int]:
        still_doubtful = np.logical_and.reduce(self._scan(attributes, doubtful, rows).doubtful)
        return [attribute for attribute in doubtful if still_doubtful[attributes.index(attribute)]]

    def work(self, attributes: int) -> float:
        rows = len(self.decision)
        return rows * (20 + attributes * (5 + rows / 1000))

    def _scan(self, attributes: list[int], doubtful: list[int], rows: Array) -> _Scan:
        blocks = ceil_div(len(rows), _BLOCK_ROWS)
        job = _Scan(
            self.codes,
            self.decision,
            self._sets,
            frozen(np.array(attributes), np.intp),
            frozen(rows, np.intp),
            np.tile(np.isin(attributes, doubtful), (blocks, 1)),
            np.full(len(rows), NO_RIVAL, np.int32),
        )
        _scan_block(job, blocks, len(rows) * len(self.decision), self._threads)
        return job


@step
def _set_of(sets: _Sets, attribute: int, code: int) -> int:
    return _EVERY_ROW if code == MISSING else sets.first[attribute] + (code - 1) % _MOST_SETS


@kernel
def _fill(sets: _Sets, codes: Array) -> None:
    stripe_words = sets.words.shape[2]
    for attribute in range(len(codes)):
        for position in range(len(sets.order)):
            stripe, word = divmod(position // WORD, stripe_words)
            code = codes[attribute, sets.order[position]]
            sets.words[stripe, _EVERY_ROW, word] |= bit(position)
            if code == MISSING:
                for member in range(sets.first[attribute], sets.first[attribute + 1]):
                    sets.words[stripe, member, word] |= bit(position)
            else:
                sets.words[stripe, _set_of(sets, attribute, code), word] |= bit(position)


@BlockKernel
def _scan_block(job: _Scan, block: int) -> None:
    start = block * _BLOCK_ROWS
    rows = job.rows[start : start + _BLOCK_ROWS]
    own_sets = np.empty((len(rows), len(job.attributes)), np.intp)
    for at in range(len(job.attributes)):
        attribute = job.attributes[at]
        for place in range(len(rows)):
            own_sets[place, at] = _set_of(job.sets, attribute, job.codes[attribute, rows[place]])

    stripes, _, words = job.sets.words.shape
    near, equal = np.empty(words, np.uint64), np.empty(words, np.uint64)
    doubtful = job.doubtful[block]
    for turn in range(stripes):
        stripe = (block + turn) % stripes  # blocks start apart, for a fair sample of rivals
        for place in range(len(rows)):
            if (
                job.rivals[start + place] == NO_RIVAL
                and _other_classes(job.sets, stripe, job.decision[rows[place]], equal)
                and _narrow(job.sets.words[stripe], own_sets[place], doubtful, equal, near)
            ):
                job.rivals[start + place] = _examine(job, rows[place], stripe, near, doubtful)


@step
def _other_classes(sets: _Sets, stripe: int, decision: int, out: Array) -> bool:
    """Write the stripe's rows of other decisions. False if there is plainly none."""
    size = len(out) * WORD
    start = max(sets.runs[decision] - stripe * size, 0)
    stop = min(sets.runs[decision + 1] - stripe * size, size)
    if stop - start == size:
        return False
    for word in range(len(out)):
        out[word] = sets.words[stripe, _EVERY_ROW, word]
    while start < stop:
        length = min(WORD - start % WORD, stop - start)
        out[start // WORD] &= ~((ALL_BITS >> np.uint64(WORD - length)) * bit(start))
        start += length
    return True


@step
def _narrow(stripe: Array, own_sets: Array, doubtful: Array, equal: Array, near: Array) -> bool:
    """Leave in `near` the rows of `equal` that differ in one doubtful attribute at most."""
    for word in range(len(near)):
        near[word] = equal[word]
    for at in range(len(own_sets)):
        if own_sets[at] == _EVERY_ROW:
            continue
        alike = stripe[own_sets[at]]
        forgiven = ALL_BITS if doubtful[at] else NO_BITS
        left = NO_BITS
        for word in range(len(near)):
            kept = (near[word] & alike[word]) | (equal[word] & forgiven)
            equal[word] &= alike[word]
            near[word] = kept
            left |= kept
        if not left:
            return False
    return True


@step
def _examine(job: _Scan, row: int, stripe: int, near: Array, doubtful: Array) -> int:
    """A rival among the candidates, if any. Attributes that prove needed stop being doubtful."""
    for turn in range(len(near)):
        word = (row + turn) % len(near)
        candidates = near[word]
        while candidates:
            other = job.sets.order[(stripe * len(near) + word) * WORD + lowest_bit(candidates)]
            candidates &= candidates - ONE_BIT
            difference = _only_difference(job, row, other)
            if difference == _SAME:
                return other
            if difference != _SEVERAL:
                doubtful[difference] = False
    return NO_RIVAL


@step
def _only_difference(job: _Scan, row: int, other: int) -> int:
    """The place of the one attribute that parts two rows, or else _SAME or _SEVERAL."""
    found = _SAME
    for at in range(len(job.attributes)):
        attribute = job.attributes[at]
        if cells_differ(job.codes[attribute, row], job.codes[attribute, other]):
            if found != _SAME:
                return _SEVERAL
            found = at
    return found
