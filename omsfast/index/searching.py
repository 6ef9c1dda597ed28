"""Search one commit of an index."""

import functools
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from omsfast.errors import InputError
from omsfast.images.picture import Box
from omsfast.index.normaliser import Normaliser
from omsfast.index.rows import NOT_A_FILE, Rows, to_text
from omsfast.index.snapshot import Snapshot
from omsfast.matching.neighbours import knn
from omsfast.matching.pairs import match
from omsfast.runtime.memory import Array, require_memory


class SearchOptions(TypedDict, total=False):
    """As in `omsfast.cdist`. `substeps` defaults to the index's."""

    substeps: int
    mirror: bool
    max_angle: float | None
    scale_shifts: int
    n_jobs: int | None


@dataclass(frozen=True)
class Item:
    """A row of an index. `box` is None for features that were added under a name."""

    id: int
    path: str
    page: int
    box: Box | None
    label: str | None


@dataclass(frozen=True)
class Hit(Item):
    """`angle`, `mirrored` and `zoom` take the query to this item, as in `omsfast.match`."""

    distance: float
    angle: float
    mirrored: bool
    zoom: float


def items_of(rows: Rows) -> list[Item]:
    columns = (c.tolist() for c in (rows.id, rows.path, rows.size, rows.page, rows.box, rows.label))
    return [
        Item(
            id,
            to_text(path),
            page,
            None if size == NOT_A_FILE else Box(*box),
            to_text(label) or None,
        )
        for id, path, size, page, box, label in zip(*columns, strict=True)
    ]


class Searcher:
    """Keeps what it has read of one commit, for the next query."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.settings = snapshot, snapshot.manifest.settings
        self._normalised: Array | None = None

    @functools.cached_property
    def normaliser(self) -> Normaliser:
        return Normaliser(self.snapshot)

    @functools.cached_property
    def rows(self) -> Rows:
        size = 3 * sum(entry.size for entry in self.snapshot.manifest.segments)
        require_memory(size, "the index", "use a larger machine, or split the collection")
        return self.snapshot.all_rows()

    def normalised(self, n_jobs: int | None) -> Array:
        if self._normalised is None:
            self._normalised = self.normaliser(self.rows.gabor, n_jobs)
        return self._normalised

    def space(self, options: SearchOptions) -> tuple[Array, dict[str, Any]]:
        """The rows' features as these options compare them, and the keywords for the kernels."""
        if unknown := options.keys() - SearchOptions.__annotations__.keys():
            raise InputError(f"a search has no option called {min(unknown)}")
        keywords = {
            "substeps": self.settings.substeps,
            "bank": self.settings.recipe.bank,
            **options,
        }
        raw = options.get("scale_shifts")  # whitening mixes the scales
        return self.rows.gabor if raw else self.normalised(options.get("n_jobs")), keywords

    def search(
        self, features: Array, k: int, options: SearchOptions, among: Array | None = None
    ) -> list[list[Hit]]:
        collection, keywords = self.space(options)
        queries = (
            features
            if options.get("scale_shifts")
            else self.normaliser(features, options.get("n_jobs"))
        )
        if among is None:
            positions = knn(queries, collection, k, **keywords)[1]
        else:
            positions = among[knn(queries, collection[among], k, **keywords)[1]]
        count, flat = positions.shape[1], positions.ravel()
        best = match(np.repeat(queries, count, 0), collection[flat], **keywords)
        measures = zip(*(column.tolist() for column in vars(best).values()), strict=True)
        hits = [
            Hit(*vars(item).values(), *m)
            for item, m in zip(items_of(self.rows[flat]), measures, strict=True)
        ]
        return [hits[number * count : (number + 1) * count] for number in range(len(queries))]
