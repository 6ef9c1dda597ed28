"""Group a collection's copies: fingerprints nominate pairs, and the proof decides.

Every member of a group is proved against the group's best copy, so that no chain of small
differences can join two pictures. The collection passes by in order of brightness, through a window
of bounded size.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from omsfast.copies.fingerprint import Fingerprint
from omsfast.copies.proof import Verdict
from omsfast.runtime.memory import Array
from omsfast.runtime.thread_pool import ThreadPool
from omsfast.search.tree_search import NearestNeighbors

WINDOW = 1 << 16

# A picture tries this many of its nearest. Forms of one kind all nominate each other, so in a large
# family of them each gets fewer tries, and the work stays in proportion.
_MOST_TRIES, _FEWEST_TRIES = 16, 3
_FAMILY_TRIES = 600


@dataclass(eq=False, slots=True)
class Candidate:
    """A picture, with the copies that have been proved against it so far."""

    source: Any  # whatever the caller needs to read it
    file: str  # nothing is a copy of another part of its own file
    rank: tuple[float, ...]  # unique, and least for the best copy
    fingerprint: Fingerprint
    copies: list["Candidate"] = field(default_factory=list)
    leader: "Candidate | None" = None
    refused: tuple[tuple[float, ...], ...] = ()  # the ranks of those that it is no copy of


Judge = Callable[[Any, Any, list[float]], Verdict]  # takes two sources, and guesses of the zoom
# For each candidate, the better ones that it may be a copy of: by frame, and by disc.
Nominations = dict[Candidate, tuple[list[Candidate], list[Candidate]]]


def leaders(
    candidates: Iterable[Candidate], judge: Judge, within: float, threads: int
) -> Iterator[Candidate]:
    """From candidates in order of brightness, those that are no copy of a better one."""
    source, window = iter(candidates), list[Candidate]()
    with ThreadPool(threads) as pool:
        while arrivals := list(itertools.islice(source, WINDOW - len(window))):
            window = _grouped(window + arrivals, judge, within, pool)
            window.sort(key=lambda candidate: candidate.fingerprint.brightness)
            yield from window[: -WINDOW // 2]
            window = window[-WINDOW // 2 :]
    yield from window


def _grouped(
    waiting: list[Candidate], judge: Judge, within: float, pool: ThreadPool
) -> list[Candidate]:
    """Many copies of a picture crowd each other's nominations, so their leaders go round again."""
    settled: list[Candidate] = []
    while waiting:
        waiting.sort(key=lambda candidate: candidate.rank)
        alone, families, nominations = _nominate(waiting, within, pool.threads)
        settled += alone
        waiting = []

        def prove(batch: list[list[Candidate]], nominations: Nominations = nominations) -> Any:
            return [_prove(family, nominations, judge) for family in batch]

        results = itertools.chain.from_iterable(pool.stream(prove, families))
        for family, remaining in zip(families, results, strict=True):
            (waiting if 1 < len(remaining) < len(family) else settled).extend(remaining)
    return settled


def _nominate(
    candidates: list[Candidate], within: float, threads: int
) -> tuple[list[Candidate], list[list[Candidate]], Nominations]:
    """Those with no nomination, the families that nominations connect, and the nominations."""
    frames = [candidate.fingerprint.frame for candidate in candidates]
    discs = [candidate.fingerprint.discs for candidate in candidates]
    by_frame, by_disc = (_near_pairs(keys, within, threads) for keys in (frames, discs))
    # Where frames match, they rank pairs better than discs, which see only the middle.
    keys = np.concatenate(frames)
    by_disc = by_disc[np.linalg.norm(keys[by_disc[:, 0]] - keys[by_disc[:, 1]], axis=1) > within]
    nominations: Nominations = {}
    for kind, pairs in enumerate([by_frame, by_disc]):
        for better, worse in zip(*pairs.T.tolist(), strict=True):
            nominations.setdefault(candidates[worse], ([], []))[kind].append(candidates[better])
    links = np.concatenate([by_frame, by_disc]).T
    graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), (len(candidates),) * 2)
    families: dict[int, list[Candidate]] = {}
    for candidate, label in zip(candidates, connected_components(graph, False)[1], strict=True):
        families.setdefault(label, []).append(candidate)
    alone = [family[0] for family in families.values() if len(family) == 1]
    return alone, [family for family in families.values() if len(family) > 1], nominations


def _near_pairs(keys: list[Array], within: float, threads: int) -> Array:
    """(pairs, 2) of positions with keys `within` each other, nearest first. Each is in order."""
    owners = np.repeat(np.arange(len(keys)), [len(own) for own in keys])
    if len(owners) < 2:
        return np.empty((0, 2), np.intp)
    # The keys need no turning, so they pass as rings of two that stay upright.
    model = NearestNeighbors(_MOST_TRIES, max_angle=0, orientations=2, n_jobs=threads)
    distances, rows = model.fit(np.concatenate(keys)).kneighbors(radius=within)
    queries, places = np.nonzero(rows >= 0)
    pairs = np.sort([owners[queries], owners[rows[queries, places]]], 0).T
    pairs = pairs[np.argsort(distances[queries, places], kind="stable")]
    firsts = np.unique(pairs @ [len(keys), 1], return_index=True)[1]
    pairs = pairs[np.sort(firsts)]
    distinct: Array = pairs[pairs[:, 0] != pairs[:, 1]]
    return distinct


def _prove(family: list[Candidate], nominations: Nominations, judge: Judge) -> list[Candidate]:
    """Let each try its nominations, the best candidate first. Returns the leaders that remain."""
    tries = min(max(_FAMILY_TRIES // len(family), _FEWEST_TRIES), _MOST_TRIES)
    everyone = [member for candidate in family for member in [candidate, *candidate.copies]]
    for candidate in family:
        for nominated in nominations.get(candidate, ()):
            groups: dict[Candidate, list[Candidate]] = {}
            for other in nominated:
                groups.setdefault(other.leader or other, []).append(other)
            apart = (leader for leader in groups if leader.file != candidate.file)
            for leader in itertools.islice(apart, tries):
                if candidate.leader is None and leader.leader is None:
                    _try_to_join(leader, candidate, groups[leader], judge)
    return [member for member in everyone if member.leader is None]


def _try_to_join(leader: Candidate, joiner: Candidate, near: list[Candidate], judge: Judge) -> None:
    """The joiner resembles those `near` it in the leader's group, and may share a zoom with one."""
    if leader.rank in joiner.refused:
        return
    verdict = judge(leader.source, joiner.source, _zooms(leader, near))
    if verdict is Verdict.DIFFERENT:
        joiner.refused += (leader.rank,)
        return
    if verdict is Verdict.BETTER_COPY:
        leader, joiner = joiner, leader
    followers = joiner.copies
    joiner.copies = []
    joiner.leader = leader
    leader.copies.append(joiner)
    for follower in followers:
        if judge(leader.source, follower.source, _zooms(leader, [joiner])) is Verdict.DIFFERENT:
            follower.leader = None
        else:
            follower.leader = leader
            leader.copies.append(follower)


def _zooms(leader: Candidate, members: list[Candidate]) -> list[float]:
    return [member.fingerprint.breadth / leader.fingerprint.breadth for member in members]
