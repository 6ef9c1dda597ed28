"""K-means over an index's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from omsfast.clustering.kmeans import KMeans
from omsfast.embedding.base import SearchOptions
from omsfast.errors import InputError
from omsfast.index.searcher import Searcher
from omsfast.index.storage.rows import Item, items_of
from omsfast.index.storage.snapshot import Snapshot

if TYPE_CHECKING:
    from omsfast.clustering.hierarchy import Choice


@dataclass(frozen=True)
class Grouping:
    snapshot: Snapshot
    model: KMeans
    choice: "Choice | None" = None  # of the number of clusters, where none was given

    def records(self) -> Iterator[dict[str, Any]]:
        columns = (
            self.model.labels_,
            self.model.distances_,
            self.model.angles_,
            self.model.mirrored_,
        )
        items = (item for rows in self.snapshot.scan() for item in items_of(rows))
        for item, *values in zip(items, *(map(np.generic.item, c) for c in columns), strict=True):
            yield {
                **vars(item),
                **dict(zip(("cluster", "distance", "angle", "mirrored"), values, strict=True)),
            }

    def table(self) -> Iterator[list[Any]]:
        """A header, then the records with their boxes in four columns."""
        for number, record in enumerate(self.records()):
            box = record.pop("box") or [None] * 4
            if number == 0:
                yield [*record, "x", "y", "width", "height"]
            yield [*record.values(), *box]

    def typical(self, count: int) -> Iterator[tuple[int, int, list[tuple[Item, float]]]]:
        """Each cluster's number, its size, and the members nearest to its centre."""
        order = np.lexsort((self.model.distances_, self.model.labels_))
        sizes = np.bincount(self.model.labels_, minlength=self.model.n_clusters)
        shown = [members[:count] for members in np.split(order, np.cumsum(sizes)[:-1])]
        positions = np.sort(np.concatenate(shown))
        items = dict(
            zip(positions.tolist(), items_of(self.snapshot.rows_at(positions)), strict=True)
        )
        for number, members in enumerate(shown):
            yield (
                number,
                int(sizes[number]),
                [(items[at], float(self.model.distances_[at])) for at in members.tolist()],
            )


def group(searcher: Searcher, clusters: int | None, **options: Any) -> Grouping:
    """With `KMeans`'s options. An index of the paper preset defaults to the published method.

    Without a number of `clusters`, a hierarchy of some rows gives one, and K-means its start.
    """
    if searcher.snapshot.manifest.count == 0:
        raise InputError("the index is empty, so there is nothing to cluster")
    turns: Any = {name: options[name] for name in SearchOptions.__annotations__ if name in options}
    embedding = searcher.embedding(turns)
    placed = searcher.points(embedding)
    points, defaults = embedding.for_kmeans(placed)
    chosen = {name: value for name, value in options.items() if name not in turns}
    if clusters is not None:
        return Grouping(searcher.snapshot, KMeans(clusters, **defaults | chosen).fit(points))
    from omsfast.clustering.hierarchy import MOST_ITEMS, choose_clusters

    generator = np.random.default_rng(chosen.get("random_state", 0))
    sample = np.sort(generator.choice(len(points), min(len(points), MOST_ITEMS), replace=False))
    choice = choose_clusters(embedding.matrix(placed[sample], placed[sample]))
    if "n_init" not in chosen:
        chosen["init"] = points[sample[choice.medoids]]
    model = KMeans(len(choice.medoids), **defaults | chosen).fit(points)
    return Grouping(searcher.snapshot, model, choice)
