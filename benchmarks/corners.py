"""Odd shapes and sizes of everything but extraction, beside what a user would write instead."""

import tempfile
import timeit
import warnings
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import threadpoolctl
from scipy.spatial import distance

import omsfast
from benchmarks import peers
from benchmarks.measure import THREADS, command, main, real_tiles, report
from benchmarks.ratios import features
from tests import reference


def seconds(call):
    """The best of three, each of enough calls for the clock."""
    once = timeit.timeit(call, number=1)
    once = once if once > 2 else timeit.timeit(call, number=1)
    number = max(1, int(0.03 / once))
    return once if once > 0.5 else min(timeit.repeat(call, number=number, repeat=3)) / number


def compare(work, call, peer):
    """`call` takes `n_jobs`. Both sides run on one thread, and then on all."""
    call(n_jobs=None)
    results = []
    for threads in sorted({1, THREADS}):
        faiss.omp_set_num_threads(threads)
        with threadpoolctl.threadpool_limits(threads):
            own = seconds(partial(call, n_jobs=threads))
            results.append(f"{seconds(peer) / own:6.1f}x {1e3 * own:9.3f} ms")
    report(work, "  ".join(results))


def noise(count, channels=6, orientations=8, seed=0):
    return np.random.default_rng(seed).random((count, channels, orientations), np.float32)


def matrices(_):
    def against_blas(work, X, Y):
        # A user would shift the shorter side.
        sides = sorted([X, Y], key=len)
        call = partial(omsfast.cdist, X, Y, orientations=X.shape[2])
        compare(f"cdist, {work}", call, partial(peers.blas_cdist, *sides))

    sizes = (1, 1), (10, 10), (100, 100), (1, 1000), (1, 10**6), (10**6, 1), (8, 10**6), (10**5, 50)
    for rows, columns in sizes:
        against_blas(f"{rows:,} x {columns:,}", noise(rows), noise(columns, seed=1))
    for shape in (6, 2), (6, 3), (6, 7), (6, 9), (6, 31), (6, 64), (1, 8), (1, 36), (100, 8):
        X, Y = noise(2000, *shape), noise(2000, *shape, seed=1)
        against_blas(f"2,000 x 2,000, {shape[0]} rings of {shape[1]}", X, Y)
    for distinct in 1, 20:
        X = noise(distinct)[np.arange(2000) % distinct]
        against_blas(f"2,000 x 2,000, copies of {distinct}", X, X)
    X = noise(2000) * np.float32(1e-3) + noise(3)[np.arange(2000) % 3]
    against_blas("2,000 x 2,000, near-copies of 3", X, X)
    against_blas("26,000 x 26,000", noise(26_000), noise(26_000, seed=1))


def rows(_):
    def by_shifts(X, Y):
        squared = [((np.roll(X, shift, -1) - Y) ** 2).sum((1, 2)) for shift in range(8)]
        return np.min(squared, 0), np.argmin(squared, 0)

    for count in 1, 200_000:
        X, Y = noise(count).reshape(-1, 3, 2, 8), noise(count, seed=1).reshape(-1, 3, 2, 8)
        compare(f"match, {count:,}", partial(omsfast.match, X, Y), partial(by_shifts, X, Y))
    for count in 10, 200_000:
        X = noise(count).reshape(-1, 3, 2, 8)
        compare(
            f"Whitener, {count:,}",
            lambda n_jobs, X=X: omsfast.Whitener(n_jobs=n_jobs).fit_transform(X),
            partial(reference.whiten, X),
        )
    for first, second, bins in (1, 1, 192), (1, 100_000, 192), (1000, 1000, 3):
        X, Y = noise(first, 1, bins)[:, 0], noise(second, 1, bins, 1)[:, 0]
        peer = partial(distance.cdist, X, Y, "jensenshannon")
        compare(f"jeffrey, {first:,} x {second:,} of {bins}", partial(omsfast.jeffrey, X, Y), peer)


def search(data):
    X, Q = features(data, 200_000, 200)
    cases = [("", X, Q, k) for k in (1, 1000)] + [("", X, Q[:1], 10), ("", X[:100], Q[:1], 10)]
    cases += [(" copies of 10", X[np.arange(len(X)) % 10], X[:200], 10)]
    for kind, items, queries, k in cases:
        work, flat = f"{len(queries)} x {len(items):,}{kind}, k = {k:,}", peers.faiss_search(items)
        compare(
            f"knn, {work}",
            partial(omsfast.knn, queries, items, k),
            lambda items=items, queries=queries, k=k: peers.faiss_search(items)(queries, k),
        )
        model = omsfast.NearestNeighbors().fit(items)

        def pruned(n_jobs, model=model, queries=queries, k=k):
            model.n_jobs = n_jobs
            return model.kneighbors(queries, k)

        compare(f"kneighbors, {work}", pruned, partial(flat, queries, k))


def clustering(data):
    X = features(data, 500_000)[0]
    cases = [
        ("", X[:count], k) for count, k in [(200, 5), (5000, 10), (500_000, 2), (30_000, 1000)]
    ]
    cases += [(" copies of 20", X[np.arange(50_000) % 20], 10)]
    for kind, items, clusters in cases:
        model = omsfast.KMeans(clusters, init=items[:clusters], substeps=1, max_iter=10, tol=0)

        def fit(n_jobs, model=model, items=items):
            model.n_jobs = n_jobs
            return model.fit(items)

        passes = fit(None).n_iter_ + 1  # the last labels the items by the final centres
        peer = partial(peers.faiss_kmeans, items, items[:clusters], passes)
        compare(f"KMeans, {len(items):,}{kind}, K = {clusters:,}", fit, peer)


def commands(data):
    """Each in a new process, at two sizes: no time should grow faster than its job."""
    bank = omsfast.GaborBank(polarity=True)
    X = real_tiles(data, 200_000, bank=bank)[0] if data else noise(200_000, 9).reshape(-1, 3, 3, 8)
    image = Path(__file__).parents[1] / "data/queries/brick_turned_30.png"
    lines = [
        ["info"],
        ["search", image],
        ["search", image, "-k", 1000, "--json"],
        ["classify", image],
        ["cluster", "-k", 20, "-o", "out.csv", "--overwrite"],
        ["duplicates"],
        ["export", "-o", "out.npz", "--overwrite"],
        ["export", "-o", "out.csv", "--overwrite"],
        ["verify"],
        ["refit"],
        ["compact"],
    ]
    with tempfile.TemporaryDirectory() as folder:
        for count in 20_000, 200_000:
            index = omsfast.Index.create(Path(folder, str(count)), preset="texture")
            index.add_features(X[:count], list(map(str, range(count))), np.arange(count) % 50)
        for name, *rest in lines:
            runs = [command(name, n, *rest, cwd=folder) for n in (20_000, 20_000, 200_000)][1:]
            shown = " ".join(str(part) for part in (name, *rest[:4]) if part != image)
            report(
                f"{shown}, 20,000 and 200,000 rows",
                "  ".join(f"{time:5.1f} s {megabytes:4.0f} MB" for time, megabytes, _ in runs),
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    print("Speed-up and time on one thread, and then on all")
    main(__doc__, [matrices, rows, search, clustering, commands])
