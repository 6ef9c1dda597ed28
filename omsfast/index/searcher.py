"""Answer searches of one commit of an index: find the nearest rows, refine them, explain them."""

import functools
import io
import itertools
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from omsfast.embedding.base import Embedding, SearchOptions
from omsfast.embedding.scheme import Normaliser
from omsfast.errors import whole_number
from omsfast.features.records import by_name, present_names
from omsfast.index.finder import Finder, Ranking
from omsfast.index.normaliser import normaliser_of
from omsfast.index.refining import by_feedback, reranked
from omsfast.index.restriction import UNRESTRICTED, Chooser, Restriction
from omsfast.index.scope import Scope
from omsfast.index.storage.cache import ReadCache
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.layout_file import open_layout
from omsfast.index.storage.rows import Item, Rows, items_of
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.dask import Client
from omsfast.runtime.memory import Array, fits_easily, require_memory
from omsfast.search.feedback import Examples

DEFAULT_HITS = 10

_HIT_BYTES = 1000
# An index within the first two limits is kept in memory, once it has had so many look-ups.
_CACHED_SEGMENTS = 16
_CACHED_BYTES = 1 << 27
_FEW_LOOK_UPS = 8


@dataclass(frozen=True)
class Hit(Item):
    """`angle`, `mirrored` and `zoom` take the query to this item, as in `omsfast.match`.

    For photos, and with feedback, `parts` add up to `distance`: one for each descriptor, and
    what "feedback" and the graph of "neighbours" added.
    """

    distance: float
    angle: float
    mirrored: bool
    zoom: float
    parts: dict[str, float] = field(default_factory=dict, hash=False)


class Searcher:
    """Keeps what it has read of one commit, for the next query."""

    def __init__(self, snapshot: Snapshot, previous: "Searcher | None" = None) -> None:
        self.snapshot = snapshot
        self.settings = snapshot.manifest.settings
        self.cache: ReadCache = ReadCache(snapshot.manifest, previous.cache if previous else None)
        self._chooser = Chooser(snapshot)
        self._look_ups: int = previous._look_ups if previous else 0

    @functools.cached_property
    def normaliser(self) -> Normaliser | None:
        return normaliser_of(self.snapshot)

    @functools.cached_property
    def rows(self) -> Rows:
        size = 3 * sum(entry.size for entry in self.snapshot.manifest.segments)
        require_memory(size, "the index", "use a larger machine, or split the collection")
        return self.snapshot.all_rows()

    def embedding(self, options: SearchOptions, present: Sequence[str] | None = None) -> Embedding:
        """`present` names the descriptors that the queries have, if they are known."""
        return self.settings.scheme.embedding(self.normaliser, options, present)

    def points(self, embedding: Embedding, snapshot: Snapshot | None = None) -> Array:
        """All rows, or another index's, placed: in a temporary file, if memory is short."""
        snapshot = snapshot or self.snapshot
        shape = (
            snapshot.manifest.count,
            *embedding.place(self.snapshot.no_rows().features).shape[1:],
        )
        small = fits_easily(4 * math.prod(shape))
        with io.BytesIO() if small else tempfile.TemporaryFile() as file:
            for rows in snapshot.scan(locate=False):
                file.write(embedding.place(rows.features).data)
            file.flush()
            if isinstance(file, io.BytesIO):
                return np.frombuffer(file.getvalue(), np.float32).reshape(shape)
            return np.memmap(file, np.float32, "r", shape=shape)

    def descriptors(self, normalised: bool) -> dict[str, Array]:
        """Of all rows: raw, or as distances see them."""
        if not normalised:
            return by_name(self.rows.features)
        embedding = self.embedding({})
        return embedding.by_descriptor(self.points(embedding))

    def rows_with(self, ids: Array) -> Rows:
        self._look_ups += 1
        return self.snapshot.rows_with(ids, self._whole)

    def search(
        self,
        queries: Array,
        k: int | None,
        options: SearchOptions,
        restriction: Restriction = UNRESTRICTED,
        *,
        own_ids: Array | None = None,
        feedback: Examples | None = None,
        client: Client | None = None,
    ) -> list[list[Hit]]:
        """Queries and feedback are records. No query finds its row among `own_ids`.

        With `k=None`, a search `within` a distance gives all its hits.
        """
        if k is not None or restriction.within is None:
            k = whole_number("k", DEFAULT_HITS if k is None else k, 1)
            _require_room(len(queries) * min(k, self.snapshot.manifest.count))
        present = present_names(np.concatenate([queries, *(feedback or ())]))
        embedding = self.embedding(options, present)
        scope = Scope.of(self.snapshot, self.cache, embedding, self._chooser.chosen(restriction))
        finder = Finder(scope, restriction, client)
        points = embedding.place(queries)
        if feedback is not None:
            examples = Examples(*map(embedding.place, feedback))
            rankings = by_feedback(finder, points, k, own_ids, examples)
        elif embedding.reranks:
            rankings = reranked(finder, points, k, own_ids)
        else:
            rankings = finder.nearest(points, k, own_ids)
        part = "neighbours" if embedding.reranks and embedding.reports_pull else None
        return self._hits(embedding, queries, rankings, "feedback" if feedback else part)

    def verify(self) -> None:
        self.snapshot.verify(lambda entry: open_layout(self.snapshot.folder, entry).verify())

    @functools.cached_property
    def _is_small(self) -> bool:
        sizes = [entry.size for entry in self.snapshot.manifest.segments]
        return len(sizes) <= _CACHED_SEGMENTS and sum(sizes) <= _CACHED_BYTES

    def _whole(self, entry: FileEntry) -> Rows | None:
        """A segment, unless it is cheaper to read only some of its rows."""
        if entry.footer and not (self._is_small and self._look_ups > _FEW_LOOK_UPS):
            return cast(Rows | None, self.cache.peek(entry, "rows"))
        return self.cache.get(entry, "rows", lambda: self.snapshot.read(entry))

    def _hits(
        self, embedding: Embedding, queries: Array, rankings: list[Ranking], refinement: str | None
    ) -> list[list[Hit]]:
        """A `refinement` has changed the rankings' distances, and gets a part of its own."""
        counts = np.array([len(ranking.ids) for ranking in rankings], np.intp)
        if not counts.any():
            return [[] for _ in rankings]
        _require_room(int(counts.sum()))
        rows = self.rows_with(np.concatenate([ranking.ids for ranking in rankings]))
        best, parts = embedding.explain(queries, rows.features, counts)
        if refinement:
            distances = np.concatenate([ranking.distances for ranking in rankings])
            parts = parts or {embedding.main: best.distance}
            parts[refinement] = distances - best.distance
            best = replace(best, distance=distances)
        measures = {name: column.tolist() for name, column in vars(best).items()}
        shares = {name: part.tolist() for name, part in parts.items()}
        hits = (
            Hit(
                **vars(item),
                **{name: column[at] for name, column in measures.items()},
                parts={name: share[at] for name, share in shares.items()},
            )
            for at, item in enumerate(items_of(rows))
        )
        return [list(itertools.islice(hits, count)) for count in counts.tolist()]


def _require_room(hits: int) -> None:
    require_memory(hits * _HIT_BYTES, "the result", "search in batches of queries")
