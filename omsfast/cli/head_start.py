"""While a command compiles its first kernels, a second process compiles its last ones.

Numba compiles on one core. The helper calls the later kernels on a little made-up data, which puts
them in the cache, where the command finds them. Nothing waits for it or depends on it.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator

import numpy as np

import omsfast
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.cache import writable_folder
from omsfast.runtime.child import start_child
from omsfast.runtime.memory import Array

_MANY = 200  # rows, which take the same kernels as a large index


@contextlib.contextmanager
def helping(command: str | None, preset: str | None, n_jobs: int | None) -> Iterator[None]:
    """Run a command's helper, if it has one and a core is free, and stop it on leaving."""
    jobs = _JOBS.get((command, preset)) or _JOBS.get((command, None))
    if not jobs or thread_count(n_jobs) == 1 or writable_folder() is None:
        yield
        return
    with start_child(__name__, *(job.__name__ for job in jobs)) as helper:
        try:
            yield
        finally:
            helper.kill()


def network() -> None:
    from omsfast.features.surface.network import LEAST_SIDE, ORIENTATIONS, Network
    from omsfast.features.surface.points import sampling_for
    from omsfast.features.surface.pooling import BANK, pooled
    from omsfast.features.surface.rings import projected
    from omsfast.images.picture import Picture

    weights = Network.shipped()
    sampling = sampling_for(Picture.from_samples(np.zeros((LEAST_SIDE, LEAST_SIDE), np.uint8)))
    responses = np.ones((1, BANK.scales * ORIENTATIONS, len(sampling.weights)), np.complex64)
    projected(pooled(responses, sampling, weights.point_layers), weights.image_layers)


def photo() -> None:
    from omsfast.features.descriptors import PHOTO_DESCRIPTORS
    from omsfast.features.photo import describe_photo
    from omsfast.images.picture import Picture

    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    outputs = {
        name: np.empty(descriptor.shape, np.float32)
        for name, descriptor in reversed(PHOTO_DESCRIPTORS.items())
    }
    describe_photo(Picture.from_samples(pixels), outputs)


def angles() -> None:
    omsfast.match(_rings(1), _rings(1))


def reranking() -> None:
    from omsfast.search.reranking import Reranker

    matrix = np.random.default_rng(0).random((_MANY, _MANY))
    Reranker().pulled(matrix[0], lambda rows: (matrix + matrix.T)[np.ix_(rows, rows)])


def matrices() -> None:
    omsfast.cdist(_rings(_MANY), _rings(_MANY))


def alignment() -> None:
    from omsfast.clustering.alignment import Alignment, align, squared_distances, update_sums
    from omsfast.clustering.centres import prepare
    from omsfast.matching.kernels.packing import centre_of
    from omsfast.matching.options import compare

    comparison = compare(_rings(1), _rings(1), ("X", "X"), squared=True)
    rings = comparison.first
    measure = comparison.measure
    turns = measure.turns.allowed.size
    centres = prepare(rings, rings, centre_of(rings), measure)
    state = Alignment.blank(np.ones(1, np.float32))
    state.labels[:] = 0
    align(rings, centres, state, measure)
    update_sums(rings, state, np.zeros((turns, rings.size)), np.zeros(turns, np.int64), 1)
    squared_distances(rings, centres, state, measure)


def kmeans() -> None:
    from omsfast.clustering.kmeans import KMeans

    KMeans(2, init=_rings(2)).fit(_rings(_MANY))


def _rings(count: int) -> Array:
    return np.random.default_rng(0).random((count, 6, 8))


# By command and preset. After indexing, the next command is most likely a search.
_JOBS: dict[tuple[str | None, str | None], list[Callable[[], None]]] = {
    ("index", None): [network, angles, matrices, reranking],
    ("index", "texture"): [angles],
    ("index", "paper"): [angles],
    ("index", "photo"): [network, photo],
    ("demo", None): [network, matrices, reranking],
    ("search", None): [reranking, matrices],
    ("cluster", None): [alignment, kmeans],
}

if __name__ == "__main__":
    for _name in sys.argv[1:]:
        globals()[_name]()
