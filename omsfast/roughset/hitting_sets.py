"""Minimal hitting sets, by Murakami and Uno's depth-first search (MMCS)."""

from typing import NamedTuple

import numpy as np

from omsfast.roughset.bits import NO_BITS, ONE_BIT, WORD, pack
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import lowest_bit

# An element is free, or taken, or else waits to be tried at the depth that its state gives.
_FREE, _TAKEN = -1, -2
_SETS_COMPARED = 16  # looking further for a set with few branches costs more than it saves


class _Search(NamedTuple):
    sets: Array  # (sets, elements) of bool, the smallest first
    holders: Array  # (elements, words): the sets that hold each element
    unhit: Array  # (depths, words): the sets that the path misses
    hit_once: Array  # (depths, words)
    state: Array  # (elements,)
    path: Array  # (depths,)
    found: Array  # (most, elements) of bool


def minimal_hitting_sets(sets: Array, most: int, budget: float) -> tuple[Array, float]:
    """Up to `most` minimal sets that meet all `sets`. Both are rows of flags, one per element.

    Also returns the work done, in rough nanoseconds. The search gives up once that passes `budget`.
    """
    count, elements = sets.shape
    if count == 0:
        return np.zeros((1, elements), bool), 0
    sets = sets[np.argsort(sets.sum(1), kind="stable")]
    depths = min(count, elements) + 1
    unhit = pack(np.ones((1, count), bool)).repeat(depths, 0)
    search = _Search(
        sets,
        pack(sets.T),
        unhit,
        np.zeros_like(unhit),
        np.full(elements, _FREE),
        np.empty(depths, np.intp),
        np.zeros((most, elements), bool),
    )
    found, work = _explore(search, float(budget))
    return search.found[:found], work


@kernel
def _explore(search: _Search, budget: float) -> tuple[int, float]:
    elements, words = search.holders.shape
    depth = found = 0
    work = 0.0
    _branch(search, depth)
    while depth >= 0 and found < len(search.found) and work <= budget:
        work += 20 + elements + words
        element = _next_waiting(search.state, depth)
        if element == _FREE:
            depth -= 1
        elif _take(search, depth, element):
            work += _SETS_COMPARED * elements / 4
            if _branch(search, depth + 1):
                depth += 1
                continue
            for taken in search.path[: depth + 1]:
                search.found[found, taken] = True
            found += 1
        if depth >= 0:
            search.state[search.path[depth]] = _FREE
    return found, work


@step
def _next_waiting(state: Array, depth: int) -> int:
    for element in range(len(state)):
        if state[element] == depth:
            return element
    return _FREE


@step
def _take(search: _Search, depth: int, element: int) -> bool:
    """Extend the path. True if every element on it is still the only one to hit some set."""
    search.state[element] = _TAKEN
    search.path[depth] = element
    holders = search.holders[element]
    unhit = search.unhit
    hit_once = search.hit_once
    for word in range(len(holders)):
        newly_hit = unhit[depth, word] & holders[word]
        unhit[depth + 1, word] = unhit[depth, word] ^ newly_hit
        hit_once[depth + 1, word] = (hit_once[depth, word] & ~holders[word]) | newly_hit
    for earlier in search.path[:depth]:
        if not _meet(search.holders[earlier], hit_once[depth + 1]):
            return False
    return True


@step
def _meet(first: Array, second: Array) -> bool:
    for word in range(len(first)):  # noqa: SIM110
        if first[word] & second[word] != NO_BITS:
            return True
    return False


@step
def _branch(search: _Search, depth: int) -> bool:
    """Queue the free elements of an unhit set that has few. False if every set is hit."""
    best = 0
    fewest = len(search.state) + 1
    compared = 0
    for word in range(search.unhit.shape[1]):
        unhit = search.unhit[depth, word]
        while unhit and compared < _SETS_COMPARED:
            candidate = word * WORD + lowest_bit(unhit)
            unhit &= unhit - ONE_BIT
            compared += 1
            free = 0
            for element in range(len(search.state)):
                free += search.sets[candidate, element] & (search.state[element] == _FREE)
            if free < fewest:
                best, fewest = candidate, free
    if compared == 0:
        return False
    for element in range(len(search.state)):
        if search.sets[best, element] and search.state[element] == _FREE:
            search.state[element] = depth
    return True
