"""Search one commit of an index: its layouts by pruning, and any newer rows by a full scan."""

import functools
import io
import itertools
import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from omsfast.errors import InputError, whole_number
from omsfast.index.layout import Layout
from omsfast.index.manifest import Manifest, SegmentEntry
from omsfast.index.normaliser import Normaliser
from omsfast.index.rows import Item, Rows, items_of
from omsfast.index.snapshot import Snapshot
from omsfast.matching.comparison import compare
from omsfast.matching.heap import EMPTY, best_keys, join_keys, split_keys
from omsfast.matching.neighbours import knn
from omsfast.matching.pairs import match
from omsfast.matching.search import Search
from omsfast.runtime.cluster import Client, require_visible, spread
from omsfast.runtime.memory import Array, fits_easily, frozen, require_memory

_CACHED_SEGMENTS = 16  # of up to 6 MB: the rows that no layout covers, and recent hits' ones


class SearchOptions(TypedDict, total=False):
    """As in `omsfast.cdist`. `substeps` defaults to the index's."""

    substeps: int
    mirror: bool
    max_angle: float | None
    scale_shifts: int
    n_jobs: int | None


@dataclass(frozen=True)
class Hit(Item):
    """`angle`, `mirrored` and `zoom` take the query to this item, as in `omsfast.match`."""

    distance: float
    angle: float
    mirrored: bool
    zoom: float


class Searcher:
    """Keeps what it has read of one commit, for the next query."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.settings = snapshot, snapshot.manifest.settings
        self._segment = functools.lru_cache(_CACHED_SEGMENTS)(snapshot.read)
        self._layout = functools.cache(functools.partial(Layout, snapshot.folder))
        self._compared = functools.lru_cache(_CACHED_SEGMENTS)(self._uncovered)

    @functools.cached_property
    def normaliser(self) -> Normaliser:
        return Normaliser(self.snapshot)

    @functools.cached_property
    def rows(self) -> Rows:
        size = 3 * sum(entry.size for entry in self.snapshot.manifest.segments)
        require_memory(size, "the index", "use a larger machine, or split the collection")
        return self.snapshot.all_rows()

    def features(self, snapshot: Snapshot, options: SearchOptions) -> Array:
        """A commit's rows as this one compares them: in a temporary file, if memory is short."""
        shape = snapshot.manifest.count, *self.settings.recipe.bank.shape
        with (
            io.BytesIO() if fits_easily(4 * math.prod(shape)) else tempfile.TemporaryFile() as file
        ):
            for rows in snapshot.scan(locate=False):
                file.write(self.space(rows.gabor, options).data)
            file.flush()
            if isinstance(file, io.BytesIO):
                return np.frombuffer(file.getvalue(), np.float32).reshape(shape)
            return np.memmap(file, np.float32, "r", shape=shape)

    def keywords(self, options: SearchOptions) -> dict[str, Any]:
        if unknown := options.keys() - SearchOptions.__annotations__.keys():
            raise InputError(f"a search has no option called {min(unknown)}")
        return {"substeps": self.settings.substeps, "bank": self.settings.recipe.bank, **options}

    def space(self, features: Array, options: SearchOptions) -> Array:
        """Raw features as these options compare them. Whitening would mix the scales."""
        return (
            features
            if options.get("scale_shifts")
            else self.normaliser(features, options.get("n_jobs"))
        )

    def search(
        self,
        features: Array,
        k: int,
        options: SearchOptions,
        labelled: bool = False,
        client: Client | None = None,
    ) -> list[list[Hit]]:
        manifest, queries = self.snapshot.manifest, self.space(features, options)
        k = min(whole_number("k", k, 1), max(manifest.count, 1))
        layouts = () if labelled or options.get("scale_shifts") else manifest.layouts
        covered = layouts[-1].stop_id if layouts else 0
        # Newest first: those are the segments that a writer may soon replace.
        segments = [entry for entry in manifest.segments[::-1] if entry.stop_id > covered]
        if client is None:
            keys = self.keys(queries, k, options, labelled, layouts, segments, covered)
        else:
            shares = [((entry,), ()) for entry in layouts] + [((), (entry,)) for entry in segments]
            common = self.snapshot.folder, replace(manifest, segments=(), layouts=()), queries, k
            tasks = (
                (*common, {**options, "n_jobs": 1}, labelled, *share, covered) for share in shares
            )
            answers = spread(client, functools.partial(_keys_on_worker, self.normaliser), tasks)
            keys = functools.reduce(best_keys, answers, np.full((len(queries), k), EMPTY))
        return self._hits(queries, keys, options)

    def keys(
        self,
        queries: Array,
        k: int,
        options: SearchOptions,
        labelled: bool,
        layouts: Any,
        segments: Any,
        covered: int,
    ) -> Array:
        """The best of these layouts, and of these segments' rows from the id `covered` on."""
        keywords, keys = self.keywords(options), np.full((len(queries), k), EMPTY)
        comparison = compare(queries, queries, ("features", "features"), **keywords)
        search = Search(comparison.first, k, comparison.measure)
        for entry in segments:
            ids, features = self._compared(
                entry, covered, labelled, bool(options.get("scale_shifts")), options.get("n_jobs")
            )
            if options.get("scale_shifts"):
                distances, rows = knn(queries, features, k, **keywords)
                found = np.pad(
                    join_keys(distances, ids[rows]),
                    [(0, 0), (0, k - rows.shape[1])],
                    constant_values=EMPTY,
                )
                keys = best_keys(keys, found)
            else:
                search.scan(frozen(features).reshape(len(ids), *search.rings.shape[1:]), ids)
        for entry in layouts if len(queries) else ():
            self._layout(entry).search(search)
        return best_keys(keys, search.keys())

    def verify(self) -> None:
        self.snapshot.verify(lambda entry: Layout(self.snapshot.folder, entry).verify())

    def _uncovered(
        self, entry: SegmentEntry, covered: int, labelled: bool, raw: bool, n_jobs: int | None
    ) -> tuple[Array, Array]:
        rows = self._segment(entry)
        rows = rows[(rows.id >= covered) & ((rows.label != b"") | (not labelled))]
        return rows.id, rows.gabor if raw else self.normaliser(rows.gabor, n_jobs)

    def _hits(self, queries: Array, keys: Array, options: SearchOptions) -> list[list[Hit]]:
        counts, ids = (keys != EMPTY).sum(1), split_keys(keys[keys != EMPTY])[1]
        distinct, places = np.unique(ids, return_inverse=True)
        rows = self.rows_with(distinct)
        best = match(
            np.repeat(queries, counts, 0),
            self.space(rows.gabor, options)[places],
            **self.keywords(options),
        )
        items, measures = (
            items_of(rows),
            zip(*(column.tolist() for column in vars(best).values()), strict=True),
        )
        hits = (
            Hit(*vars(items[place]).values(), *m)
            for place, m in zip(places.tolist(), measures, strict=True)
        )
        return [list(itertools.islice(hits, count)) for count in counts.tolist()]

    def rows_with(self, ids: Any) -> Rows:
        """The rows with these ids, in that order."""
        wanted = np.array([whole_number("an id", id, 0, 2**63 - 1) for id in ids], np.int64)
        distinct, parts = np.unique(wanted), [self.snapshot.no_rows()]
        for entry in self.snapshot.manifest.segments:
            if len(own := entry.own(distinct)):
                rows = self._segment(entry)
                places = np.searchsorted(rows.id, own).clip(max=len(rows) - 1)
                parts.append(self.snapshot.located(entry, rows[places[rows.id[places] == own]]))
        found = Rows.joined(parts)
        if len(found) < len(distinct):
            raise InputError(
                f"the index has no row with the id {np.setdiff1d(wanted, found.id)[0]}"
            )
        return found[np.searchsorted(distinct, wanted)]


def _keys_on_worker(normaliser: Normaliser, folder: Path, manifest: Manifest, *task: Any) -> Array:
    require_visible(folder)
    searcher = Searcher(Snapshot(folder, manifest))
    searcher.normaliser = normaliser
    return searcher.keys(*task)
