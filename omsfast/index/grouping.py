"""K-means over an index's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from omsfast.clustering.kmeans import PUBLISHED, KMeans
from omsfast.index.rows import Rows
from omsfast.index.searching import Item, Searcher, items_of


@dataclass(frozen=True)
class Grouping:
    rows: Rows
    model: KMeans

    def records(self) -> Iterator[dict[str, Any]]:
        columns = (
            self.model.labels_,
            self.model.distances_,
            self.model.angles_,
            self.model.mirrored_,
        )
        for item, *values in zip(items_of(self.rows), *(c.tolist() for c in columns), strict=True):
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
        for number, members in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
            shown = members[:count]
            yield (
                number,
                len(members),
                [
                    *zip(
                        items_of(self.rows[shown]),
                        self.model.distances_[shown].tolist(),
                        strict=True,
                    )
                ],
            )


def group(searcher: Searcher, clusters: int, **options: Any) -> Grouping:
    """With `KMeans`'s options. An index that does not whiten defaults to the published method."""
    settings = searcher.settings
    options = {**({} if settings.whiten else PUBLISHED), "substeps": settings.substeps, **options}
    return Grouping(
        searcher.rows, KMeans(clusters, **options).fit(searcher.normalised(options.get("n_jobs")))
    )
