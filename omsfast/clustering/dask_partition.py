"""`Partition` on Dask's workers."""

from dataclasses import replace

import numpy as np

from omsfast.clustering.partition import Partition
from omsfast.matching.options import Measure
from omsfast.runtime.dask import TASK_VALUES, Client, spread
from omsfast.runtime.memory import Array, frozen


class DaskPartition:
    """Chunks stay on the workers, but hold no state: a lost one is simply sent again."""

    def __init__(self, rings: Array, measure: Measure, client: Client) -> None:
        self.rings = rings
        self.measure = replace(measure, threads=1)
        self._client = client
        size = max(1, TASK_VALUES // rings[0].size)
        self._chunks = [
            client.submit(np.asarray, rings[at : at + size], pure=False)
            for at in range(0, len(rings), size)
        ]

    def restart(self, centres: Array) -> None:
        self._places = np.full((2, len(self.rings)), -1)
        self.follow(centres)

    def follow(self, centres: Array) -> int:
        self.sums: Array = np.zeros(())
        self.counts = np.zeros(len(centres), np.int64)
        places = []
        squared = []
        tasks = ((chunk, centres, self.measure) for chunk in self._chunks)
        for sums, counts, *by_item in spread(self._client, _follow, tasks):
            self.sums = self.sums + sums
            self.counts = self.counts + counts
            places.append(by_item[0])
            squared.append(by_item[1])
        previous = self._places
        self._places = np.hstack(places)
        self._squared = np.hstack(squared)
        return int((previous != self._places).any(0).sum())

    def places(self) -> tuple[Array, Array]:
        return self._places[0], self._places[1]

    def squared_distances(self) -> Array:
        return self._squared


def _follow(rings: Array, centres: Array, measure: Measure) -> tuple[Array, Array, Array, Array]:
    partition = Partition(frozen(rings), measure)
    partition.restart(frozen(centres))
    return (
        partition.sums,
        partition.counts,
        np.array(partition.places()),
        partition.squared_distances(),
    )
