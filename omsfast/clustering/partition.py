"""The items being clustered, a chunk at a time, so that they may be a memory map of any size."""

import numpy as np

from omsfast.clustering.alignment import Alignment, align, squared_distances, update_sums
from omsfast.clustering.assignment import Leaves, assign
from omsfast.clustering.centres import Centres, prepare
from omsfast.matching.kernels.packing import ENERGY, centre_of, pack
from omsfast.matching.options import Measure
from omsfast.runtime.memory import Array, fits_easily

_CHUNK_VALUES = 1 << 24
# The leaves are sorted after so many assignments: as the clusters take shape, and as they settle.
# A second sort takes about 20 more of them to pay for itself.
_SORT_AT = 4, 40


class Partition:
    """Each item's centre and turn, and the sums of the items by centre and turn."""

    def __init__(self, rings: Array, measure: Measure) -> None:
        self.rings = rings
        self.measure = measure
        self._origin = centre_of(rings)
        size = max(1, _CHUNK_VALUES // rings[0].size)
        keep = fits_easily(2 * rings.nbytes)
        self._chunks = [
            _Chunk(rings[at : at + size], self._origin, measure, keep)
            for at in range(0, len(rings), size)
        ]

    def restart(self, centres: Array) -> None:
        turns = self.measure.turns.allowed.size
        self.sums = np.zeros((len(centres), turns, *centres.shape[1:]))
        self._counts = np.zeros((len(centres), turns), np.int64)
        self._centres = centres
        self._assignments = 0
        for chunk in self._chunks:
            chunk.restart(len(centres))
        self.follow(centres)

    def follow(self, centres: Array) -> int:
        """Give every item its nearest centre. Returns how many changed centre or turn."""
        self._prepared = prepare(centres, self._centres, self._origin, self.measure)
        self._centres = centres
        self._assignments = self._assignments + 1
        sums = self.sums.reshape(self._counts.size, -1)
        counts = self._counts.ravel()
        changed = 0
        for chunk in self._chunks:
            if self._assignments - 1 in _SORT_AT:
                chunk.sort(len(centres))
            chunk.follow(self._prepared)
            changed += update_sums(chunk.rings, chunk.state, sums, counts, self.measure.threads)
        return changed

    @property
    def counts(self) -> Array:
        return self._counts.sum(1)

    def places(self) -> tuple[Array, Array]:
        """Each item's label, and the turn that takes its centre to it."""
        return np.divmod(
            np.concatenate([chunk.state.places for chunk in self._chunks]), self._counts.shape[1]
        )

    def squared_distances(self) -> Array:
        return np.concatenate(
            [
                squared_distances(chunk.rings, self._prepared, chunk.state, self.measure)
                for chunk in self._chunks
            ]
        )


class _Chunk:
    def __init__(self, rings: Array, origin: Array, measure: Measure, keep: bool) -> None:
        self.rings = rings
        self._origin = origin
        self._measure = measure
        self._keep = keep
        self._order = np.arange(len(rings))
        self._kept: Array | None = None
        self._ripples = np.sqrt(self._panels()[:, ENERGY].ravel()[: len(rings)]) + np.float32(1e-15)

    def restart(self, clusters: int) -> None:
        self.state = Alignment.blank(self._ripples)
        self._leaves = Leaves.of(self._order, clusters)

    def sort(self, clusters: int) -> None:
        """By cluster, then by lead, so that the items at a border share their leaves."""
        labels = self._leaves.labels
        leads = self._leaves.leads[: len(self._order)]
        # NumPy sorts 16 bits by radix.
        keys = (leads.view(np.uint32) >> 16).astype(np.uint16), labels.astype(np.uint16)
        self._order = self._order[np.lexsort(keys)]
        self._kept = None
        self._leaves = Leaves.of(self._order, clusters)

    def follow(self, centres: Centres) -> None:
        assign(self.rings, self._panels(), self._leaves, centres, self.state.labels, self._measure)
        align(self.rings, centres, self.state, self._measure)

    def _panels(self) -> Array:
        if self._kept is not None:
            return self._kept
        panels = pack(self.rings, self._origin, self._measure.threads, order=self._order)
        self._kept = panels if self._keep else None
        return panels
