"""Speed as ratios to the peers, in one run and on equal threads."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import faiss
import numba
import numpy as np
import sklearn.cluster
import threadpoolctl
from PIL import Image

import omsfast
from benchmarks import peers
from benchmarks.indexing import fill
from benchmarks.measure import (
    THREADS,
    best_times,
    cold,
    command,
    main,
    ratio,
    real_tiles,
    report,
    run,
    surface_tiles,
)
from benchmarks.suites.common import rings
from omsfast.runtime.simd.lanes import fma, load, total
from omsfast.runtime.simd.vector import LANES

SAMPLES = Path(__file__).parents[1] / "data"

SEED = 7  # it draws other tiles and queries than those that guided the tuning

_TILE_MULTIPLY_ADDS = 66  # for a pair of 6 rings of 8, without the inverse transform

SIZES = """
import sys, time, numpy as np, omsfast
rng, sizes = np.random.default_rng(1), sys.argv[1]
shapes = [rng.integers(200, 701, 2) if sizes == "many" else (320, 320) for _ in range(300)]
images = [rng.integers(0, 256, shape, np.uint8) for shape in shapes]
omsfast.extract(np.zeros((40, 40)))  # so that loading the library is in neither figure
start = time.perf_counter()
omsfast.extract(images)
print((time.perf_counter() - start) / sum(image.size for image in images))
"""


def extraction(_):
    gravel, rng = np.asarray(Image.open(SAMPLES / "samples/gravel.png")), np.random.default_rng(0)
    with ThreadPoolExecutor(THREADS) as pool:
        for side, count, targets in (320, 64, (12, 4.5, 25)), (128, 400, (6,)), (1024, 8, (6,)):
            sheet = np.pad(gravel, 700, "symmetric")
            images = [
                sheet[y : y + side, x : x + side].copy()
                for y, x in rng.integers(600, size=(count, 2))
            ]
            banks = {
                "SciPy": peers.scipy_bank((side, side)),
                "pyFFTW": peers.pyfftw_bank((side, side)),
                "OpenCV": peers.opencv_bank(),
            }
            rivals = [
                partial(lambda bank, images: list(pool.map(bank, images)), bank, images)
                for bank in banks.values()
            ][: len(targets)]
            own, *theirs = best_times(partial(omsfast.extract, images), *rivals)
            for name, time, target in zip(banks, theirs, targets, strict=False):
                ratio(
                    f"extract, {count} of {side}x{side}, against the {name} bank",
                    time,
                    own,
                    f"{target}x",
                )
    many, one = (
        min(float(run("-c", SIZES, sizes)[2]) for _ in range(3)) for sizes in ("many", "one")
    )
    report(
        "extract, 300 sizes against one, per pixel, new process",
        f"{many / one:.1f}x the time",
        "at most 4x",
    )


@numba.njit(nogil=True)
def _multiply_add(rounds, x):
    """Ten independent chains of vectors, which is enough to fill every multiplier."""
    a, b, c, d, e = load(x, 0), load(x, 1), load(x, 2), load(x, 3), load(x, 4)
    f, g, h, i, j = load(x, 5), load(x, 6), load(x, 7), load(x, 8), load(x, 9)
    m = load(x, 10)
    for _ in range(rounds):
        a, b, c, d, e = fma(a, m, m), fma(b, m, m), fma(c, m, m), fma(d, m, m), fma(e, m, m)
        f, g, h, i, j = fma(f, m, m), fma(g, m, m), fma(h, m, m), fma(i, m, m), fma(j, m, m)
    return total(a + b + c + d + e + f + g + h + i + j)


def multiply_add_rate(rounds=10**7):
    """The most float32 multiply-adds a second that all threads do, with AVX-512's registers."""
    x = np.full(32, 0.5, np.float32)
    with ThreadPoolExecutor(THREADS) as pool:
        (time,) = best_times(
            lambda: list(pool.map(_multiply_add, [rounds] * THREADS, [x] * THREADS))
        )
    return THREADS * rounds * 10 * LANES / time


def matrices(_):
    rng = np.random.default_rng(0)
    for size, target in (4, 3), (6, 4), (12, 7), (16, 7), (8, 9):
        X, Y = rng.random((2, 8192, 6, size), np.float32)
        blas, own = best_times(
            partial(peers.blas_cdist, X, Y), partial(omsfast.cdist, X, Y), repeats=7
        )
        ratio(f"cdist, 8,192 x 8,192, R = {size}, against blocked BLAS", blas, own, f"{target}x")
    operations, rate = _TILE_MULTIPLY_ADDS * len(X) * len(Y), multiply_add_rate()
    report(
        "its multiply-adds, as a share of the processor's peak",
        f"{operations / own / rate:.0%} of {rate / 1e9:.0f} G a second",
    )
    whole, halves, condensed = best_times(
        partial(omsfast.cdist, X, X),
        partial(omsfast.cdist, X, X, substeps=2),
        partial(omsfast.pdist, X),
        repeats=9,
    )
    report("substeps=2 against whole steps", f"{halves / whole:.2f}x the time", "at most 1.6x")
    report("pdist against the full matrix", f"{condensed / whole:.2f}x the time", "at most 0.6x")


def features(data, count, queries=0):
    """Whitened real tiles, or without data a synthetic stand-in."""
    if data is None:
        return rings(count), rings(queries, seed=1)
    X, Q = real_tiles(data, count, queries, seed=SEED)
    whitener = omsfast.Whitener().fit(X[:50_000])
    return whitener.transform(X), whitener.transform(Q)


def search(data):
    X, Q = features(data, 500_000, 1000)
    flat = peers.faiss_search(X)
    theirs, own = best_times(partial(flat, Q, 10), partial(omsfast.knn, Q, X, 10), repeats=3)
    ratio("knn, 1,000 x 500,000, k = 10, against FAISS flat", theirs, own, "8x")
    model = omsfast.NearestNeighbors()
    report(
        "NearestNeighbors.fit, 500,000 items",
        f"{best_times(partial(model.fit, X), repeats=2)[0]:.1f} s",
        "3 s",
    )
    ratio(
        "kneighbors, 1,000 queries, against FAISS flat",
        theirs,
        *best_times(partial(model.kneighbors, Q, 10)),
        "60x",
    )
    singly = [
        lambda find=find: [find(Q[n : n + 1], 10) for n in range(200)]
        for find in (flat, model.kneighbors)
    ]
    ratio(
        "kneighbors, one query, against FAISS flat",
        *np.divide(best_times(*singly, repeats=3), 200),
        "10x",
    )
    noise = np.random.default_rng(0).random((201_000, 6, 8), np.float32)
    pruned, full = best_times(
        partial(omsfast.NearestNeighbors().fit(noise[1000:]).kneighbors, noise[:1000], 10),
        partial(omsfast.knn, noise[:1000], noise[1000:], 10),
    )
    report(
        "kneighbors against knn, on noise that nothing prunes",
        f"{pruned / full:.2f}x the time",
        "at most 1.2x",
    )


def surfaces(data):
    """Exact search and re-ranking of surface rings, which need the data sets."""
    if data is None:
        return
    X, Q = surface_tiles(data, 500_000, 1000, SEED)
    model = omsfast.NearestNeighbors().fit(X)
    times = best_times(
        partial(peers.faiss_search(X), Q, 10), partial(model.kneighbors, Q, 10), repeats=3
    )
    ratio("kneighbors, 1,000 x 500,000 surface rings, against FAISS flat", *times, "30x")
    for count in 20_000, 500_000:
        with tempfile.TemporaryDirectory() as folder:
            index = omsfast.Index.create(folder)
            index.add_features(X[:count], list(map(str, range(count))))
            searches = (partial(index.search_features, Q[:200], rerank=r) for r in (True, False))
            reranked, plain = best_times(*searches, repeats=3)
        result = f"{5 * (reranked - plain):.2f} ms, to {5 * plain:.2f} ms"
        report(f"what re-ranking adds to a query among {count:,} rows", result, "1 ms")


def approximate(data):
    """FAISS HNSW, for comparison: one query for each shift. Its build is not timed."""
    X, Q = features(data, 500_000, 1000)
    graph, exact = faiss.IndexHNSWFlat(X[0].size, 32), omsfast.knn(Q, X, 10)[1]
    graph.add(X.reshape(len(X), -1))
    for graph.hnsw.efSearch in 16, 64:
        find = partial(graph.search, peers.shifted_copies(Q).reshape(-1, graph.d), 10)
        found = find()[1].reshape(len(Q), -1)
        recall = (exact[:, :, None] == found[:, None]).any(2).mean()
        report(
            f"FAISS HNSW, M = 32, efSearch = {graph.hnsw.efSearch}",
            f"{1e3 * best_times(find)[0]:.0f} ms, recall {recall:.1%}",
        )


def clustering(data):
    X = features(data, 200_000)[0]
    flat, options = X.reshape(len(X), -1), {"n_init": 1, "max_iter": 30, "tol": 0}
    own, theirs, blind = best_times(
        partial(omsfast.KMeans(64, init=X[:64], substeps=1, **options).fit, X),
        partial(peers.faiss_kmeans, X, X[:64], 30),
        partial(sklearn.cluster.KMeans(64, init=flat[:64], **options).fit, flat),
        repeats=3,
    )
    ratio("K-means, 200,000 items, K = 64, against FAISS", theirs, own, "9x")
    ratio("the same, against scikit-learn's, blind to rotation", blind, own, "over 1x")


def start_up(_):
    for count in 3, 300:  # only the larger index is re-ranked
        with tempfile.TemporaryDirectory() as folder:
            fresh = cold(folder)
            images = SAMPLES / "samples"
            if count > 3:
                images = Path(folder, "images")
                fill(images, count, 384, 256, "jpeg")
            index = command("index", images, "-o", "index", **fresh)[0]
            search = command("search", "index", SAMPLES / "samples/brick.png", **fresh)[0]
        report(f"the first index and search of {count} files", f"{index + search:.1f} s", "8 s")
    with tempfile.TemporaryDirectory() as folder:
        fresh = cold(folder)
        report("the first demo", f"{command('demo', **fresh)[0]:.1f} s", "10 s")
        command("index", SAMPLES / "samples", "-o", "index", **fresh)
        cluster = command("cluster", "index", "-k", 2, **fresh)[0]
        report("the first cluster after that", f"{cluster:.1f} s", "6 s")
        photo = command("index", SAMPLES / "samples", "-o", "photos", "--preset", "photo", **fresh)
        report("the first photos after those", f"{photo[0]:.1f} s", "9 s")
        lines = {
            "import omsfast": (partial(run, "-c", "import omsfast"), 0.1),
            "omsfast --help": (partial(command, "--help"), 0.3),
            "omsfast search, small index": (
                partial(command, "search", "index", SAMPLES / "samples/brick.png", **fresh),
                0.5,
            ),
        }
        for name, (call, target) in lines.items():
            report(name, f"{min(call()[0] for _ in range(5)):.2f} s", f"{target} s")


if __name__ == "__main__":
    cv2.setNumThreads(1)  # the pool supplies the threads
    faiss.omp_set_num_threads(THREADS)
    with threadpoolctl.threadpool_limits(THREADS):
        print(
            "BLAS kernels:",
            {library.get("architecture") for library in threadpoolctl.threadpool_info()} - {None},
        )
        main(__doc__, [extraction, matrices, search, surfaces, approximate, clustering, start_up])
