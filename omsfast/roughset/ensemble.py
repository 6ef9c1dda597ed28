"""Rank attributes by how often they occur in approximate reducts of random parts of a table."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from omsfast.errors import InputError, whole_number
from omsfast.roughset.bits import NO_BITS, WORD, count_shared
from omsfast.roughset.coding import Column, Table, code_decision, code_table
from omsfast.roughset.pairs import separations
from omsfast.runtime.blocks import BlockKernel, thread_count
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.rounding import ceil_div

_ROUNDS_PER_SAMPLE = 128  # comparing rows costs far more than a round, so rounds share a sample
_LEAST_SAMPLES = 32
_SAMPLE_ROWS = 64, 1024  # half of the table, within these bounds
_PAIRS = 8 * WORD  # of each kind, in a sample
_ACROSS, _WITHIN = 0, 1  # the kinds: pairs of rows of two classes, and of one
_LEAST_OFFERED = 8
_SLACK = 0.02  # the share of the pairs that an approximate reduct may leave together


def relevance(
    table: Table,
    decision: Column,
    groups: Column | None = None,
    rounds: int = 4096,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    *,
    missing: Hashable = None,
) -> Array:
    """How useful each group of attributes is for telling the classes apart, from 0 to 1.

    A round draws pairs from half of the rows, and is offered a few of the groups: the square root
    of their number, and at least 8. It finds an approximate reduct: groups that part 98% of the
    pairs across classes that all those offered can part, with none to spare.

    Args:
        table, decision, missing: As for `reduct`. The table is discrete.
        groups: Each column's group, numbered from 0. A group is taken or left whole. By default
            each column is a group.
        rounds: How many approximate reducts to find.
        random_state: A seed, a NumPy generator, or None for a fresh one.
        n_jobs: The most threads to use; all by default. It does not change the result.

    Returns:
        float64 of shape (groups,): of the rounds that offered a group, the share that took it.

    >>> relevance([[0, 5], [0, 5], [1, 5], [1, 5]], ["a", "a", "b", "b"])
    array([1., 0.])
    """
    rounds = whole_number("rounds", rounds, 1)
    threads = thread_count(n_jobs)
    codes = code_table(table, missing)
    classes = code_decision(decision, codes.shape[1], missing)
    members = _checked_groups(groups, len(codes))
    if len(members) == 0:
        return np.zeros(0)
    count = members.max() + 1
    generator = np.random.default_rng(random_state)

    samples = max(min(rounds, _LEAST_SAMPLES), rounds // _ROUNDS_PER_SAMPLE)
    first, second = np.hstack([_draw_pairs(classes, generator) for _ in range(samples)])
    by_column = separations(codes, first, second, threads)
    parted = np.zeros((count, by_column.shape[1]), np.uint64)
    for column, group in enumerate(members):
        parted[group] |= by_column[column]

    offers = _deal(np.unique(members), rounds, generator)
    job = _Rounds(parted.reshape(count, samples, 2, -1), offers, np.zeros(offers.shape, bool))
    _play_round(job, rounds, offers.size * _PAIRS * 5, threads)
    offered = np.bincount(offers.ravel(), minlength=count)
    return np.bincount(offers[job.taken], minlength=count) / np.maximum(offered, 1)


def _checked_groups(groups: Column | None, width: int) -> Array:
    members = np.arange(width) if groups is None else np.asarray(groups)
    if members.shape != (width,) or members.dtype.kind not in "iu" or (members < 0).any():
        raise InputError(f"groups must hold a whole number from 0 for each of the {width} columns")
    return members.astype(np.intp)


def _draw_pairs(classes: Array, generator: np.random.Generator) -> Array:
    """(2, 2 * _PAIRS) rows of one subsample: pairs across classes, then pairs within them.

    A row that has no such partner is paired with itself, which nothing parts.
    """
    least, most = _SAMPLE_ROWS
    size = min(max(len(classes) // 2, least), most, len(classes))
    rows = generator.choice(len(classes), size, replace=False)
    rows = rows[np.argsort(classes[rows], kind="stable")]
    ordered = classes[rows]
    first = generator.integers(size, size=_PAIRS)
    start = np.searchsorted(ordered, ordered)[first]
    length = np.bincount(ordered)[ordered[first]]
    across, within = generator.random((2, _PAIRS))
    stranger = (start + length + (across * (size - length)).astype(int)) % size
    fellow = start + (first - start + 1 + (within * (length - 1)).astype(int)) % length
    return rows[np.block([[first, first], [np.where(length < size, stranger, first), fellow]])]


def _deal(groups: Array, rounds: int, generator: np.random.Generator) -> Array:
    """(rounds, offered). Groups are dealt like cards, so all are offered about equally often."""
    hand = min(len(groups), max(_LEAST_OFFERED, math.isqrt(len(groups))))
    hands = len(groups) // hand
    decks = generator.permuted(np.tile(groups, (ceil_div(rounds, hands), 1)), axis=1)
    return frozen(decks[:, : hands * hand].reshape(-1, hand)[:rounds], np.intp)


class _Rounds(NamedTuple):
    parted: Array  # (groups, samples, kinds, words): the pairs that each group parts
    offers: Array  # (rounds, offered)
    taken: Array  # (rounds, offered)


@BlockKernel
def _play_round(job: _Rounds, number: int) -> None:
    sample = number % job.parted.shape[1]
    offer = job.offers[number]
    taken = job.taken[number]
    together = np.empty(job.parted.shape[3], np.uint64)
    allowed = _SLACK * _still_together(job, number, sample, together)
    while _still_together(job, number, sample, together) > allowed:
        taken[_best_offer(job.parted, offer, sample, together)] = True
    for at in range(len(offer)):
        if taken[at]:
            taken[at] = False
            taken[at] = _still_together(job, number, sample, together) > allowed


@step
def _still_together(job: _Rounds, number: int, sample: int, out: Array) -> int:
    """Write, and count, the pairs across classes that offered groups part but taken ones do not."""
    for word in range(len(out)):
        possible = done = NO_BITS
        for at in range(job.offers.shape[1]):
            parted = job.parted[job.offers[number, at], sample, _ACROSS, word]
            possible |= parted
            done |= parted if job.taken[number, at] else NO_BITS
        out[word] = possible & ~done
    return count_shared(out, out)


@step
def _best_offer(parted: Array, offer: Array, sample: int, together: Array) -> int:
    """The group that parts the largest share of `together`, less its share within classes.

    Without that deduction noise would win, since it parts every kind of pair; most of all, a
    large group of it.
    """
    waiting = count_shared(together, together)
    best = 0
    highest = -np.inf
    for at in range(len(offer)):
        gain = count_shared(parted[offer[at], sample, _ACROSS], together)
        within = parted[offer[at], sample, _WITHIN]
        score = gain / waiting - count_shared(within, within) / _PAIRS
        if gain and score > highest:
            best, highest = at, score
    return best
