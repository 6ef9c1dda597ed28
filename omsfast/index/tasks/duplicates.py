"""Group turned or mirrored near-copies."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from omsfast.index.storage.rows import Item, items_of
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.memory import require_memory
from omsfast.search.tree_search import NearestNeighbors

# Copies of copies join up, so a few links are enough, and a thousand blank pages stay cheap.
_LINKS = 16
_SUBSTEPS = 4


def find_duplicates(snapshot: Snapshot, within: float, n_jobs: int | None) -> list[list[Item]]:
    """Groups of rows linked by responses whose logs differ by `within` or less, root mean square.

    This ignores the index's normaliser, so that `within` means the same in every index.
    Tiles of one page are not linked to each other.
    """
    if snapshot.manifest.count < 2:
        return []
    require_memory(
        5 * sum(e.size for e in snapshot.manifest.segments),
        "finding duplicates",
        "split the collection",
    )
    rows = snapshot.all_rows()
    responses = rows.features["gabor"][:, :, :2]
    # Adding the image's mean response mutes the weak ones, which compression changes most.
    logs = np.log(responses + responses.mean((1, 2, 3), keepdims=True) + np.float32(1e-6))
    model = NearestNeighbors(_LINKS, substeps=_SUBSTEPS, mirror=True, n_jobs=n_jobs).fit(logs)
    graph = model.kneighbors_graph(radius=within * np.sqrt(logs[0].size))
    first, second = np.repeat(np.arange(len(rows)), np.diff(graph.indptr)), graph.indices
    files = np.unique(rows.path, return_inverse=True)[1]
    apart = (files[first] != files[second]) | (rows.page[first] != rows.page[second])
    links = coo_array((np.ones(apart.sum(), bool), (first[apart], second[apart])), graph.shape)
    groups = connected_components(links, directed=False)[1]
    grouped = np.flatnonzero(np.bincount(groups)[groups] > 1)
    found: dict[int, list[Item]] = {}
    for group, item in zip(groups[grouped].tolist(), items_of(rows[grouped]), strict=True):
        found.setdefault(group, []).append(item)
    return list(found.values())
