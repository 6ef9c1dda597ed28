"""Indiscernibility in a complete table, in time linear in its size."""

import numpy as np

from omsfast.roughset.pairs import NO_RIVAL
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array, frozen

_MOST_KEYS = 1 << 63
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing
_EMPTY = -1


class Equivalence:
    """Rows are indiscernible when they are equal. It has the methods of `Relation`."""

    def __init__(self, codes: Array, decision: Array) -> None:
        self.codes = codes
        self.decision = decision
        self._radices = (codes.max(1) + 1).tolist()
        # In the table's own order, which is often by class, many rows would get the same rival.
        self._shuffled = np.random.default_rng(0).permutation(len(decision))

    def rivals(self, attributes: list[int], rows: Array) -> Array:
        labels, count = partition(self.codes, attributes, self._radices)
        rivals = np.empty(len(labels), np.int32)
        latest = np.full((count, 2), NO_RIVAL, np.int32)
        _find_rivals(labels, self.decision, self._shuffled, latest, rivals)
        return rivals[rows]

    def dispensable(self, attributes: list[int], doubtful: list[int], rows: Array) -> list[int]:
        return [
            left_out
            for left_out in doubtful
            if (self.rivals([a for a in attributes if a != left_out], rows) == NO_RIVAL).all()
        ]

    def work(self, attributes: int) -> float:
        return len(self.decision) * (15 + attributes / 2)


def partition(codes: Array, attributes: list[int], radices: list[int]) -> tuple[Array, int]:
    """Each row's class, numbered in order of appearance, and how many classes there are.

    A row's codes are the digits of one key. Keys are renumbered whenever they would overflow.
    """
    keys = np.zeros(codes.shape[1], np.uint64)
    bound = 1
    for attribute in attributes:
        if bound * radices[attribute] > _MOST_KEYS:
            bound = _renumber(keys)
        _append_digit(keys, radices[attribute], codes[attribute])
        bound *= radices[attribute]
    count = _renumber(keys)
    return frozen(keys, np.uint64), count


def _renumber(keys: Array) -> int:
    bits = len(keys).bit_length() + 1  # so the hash table stays under half full
    return _number_keys(keys, np.full(1 << bits, _EMPTY, np.int32), np.empty_like(keys), bits)


@kernel
def _append_digit(keys: Array, radix: int, digits: Array) -> None:
    for row in range(len(keys)):
        keys[row] = keys[row] * np.uint64(radix) + np.uint64(digits[row])


@kernel
def _number_keys(keys: Array, slots: Array, seen: Array, bits: int) -> int:
    count = 0
    for row in range(len(keys)):
        slot = np.int64((keys[row] * _GOLDEN) >> np.uint64(64 - bits))
        while slots[slot] != _EMPTY and seen[slots[slot]] != keys[row]:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] == _EMPTY:
            slots[slot] = count
            seen[count] = keys[row]
            count += 1
        keys[row] = slots[slot]
    return count


@kernel
def _find_rivals(labels: Array, decision: Array, order: Array, latest: Array, out: Array) -> None:
    """`latest` holds each class's last row so far, and the last before it of another decision."""
    for _ in range(2):  # on the second lap, rows also meet those that come after them
        for row in order:
            label = labels[row]
            last = latest[label, 0]
            if last != NO_RIVAL and decision[last] != decision[row]:
                latest[label, 1] = last
            latest[label, 0] = row
            out[row] = latest[label, 1]
