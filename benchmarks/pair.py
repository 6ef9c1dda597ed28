"""The pair distance inside a user's loop, beside plain Numba loops over the shifts."""

from functools import partial

import numba
import numpy as np

import omsfast
from benchmarks.measure import best_times, main, real_tiles, report
from benchmarks.suites.common import rings
from benchmarks.suites.pair import all_pairs

ITEMS = 600

peer = numba.njit(fastmath=True, error_model="numpy")
unsigned = np.uint64  # as an index, it spares Numba's test for negative ones


def wrapping_loop(size):
    """The compiler knows the ring size."""

    @peer
    def distance(x, y):
        least = np.float32(3e38)
        for shift in range(size):
            total = np.float32(0)
            for ring in range(len(x) // size):
                for at in range(size):
                    turned = at + shift if at + shift < size else at + shift - size
                    gap = x[unsigned(ring * size + turned)] - y[unsigned(ring * size + at)]
                    total += gap * gap
            least = min(least, total)
        return np.sqrt(least)

    return distance


def table_loop(channels, size):
    """A table of places makes the inner loop one long run, which the compiler vectorises."""
    places = np.arange(channels * size, dtype=np.uint32).reshape(channels, size)
    table = np.array([np.roll(places, shift, 1).ravel() for shift in range(size)])

    @peer
    def distance(x, y):
        least = np.float32(3e38)
        for shift in range(size):
            total = np.float32(0)
            for at in range(len(x)):
                gap = x[table[shift, at]] - y[at]
                total += gap * gap
            least = min(least, total)
        return np.sqrt(least)

    return distance


def time_per_pair(X, *distances):
    """In nanoseconds, with each one's matrix."""
    rows = X.reshape(len(X), -1)
    matrices = np.empty((len(distances), len(X), len(X)), np.float32)
    calls = [partial(all_pairs, f, rows, out) for f, out in zip(distances, matrices, strict=True)]
    return 1e9 * np.array(best_times(*calls, repeats=3)) / len(X) ** 2, matrices


def default_features(data):
    return np.ascontiguousarray(real_tiles(data, ITEMS)[0]) if data else rings(ITEMS)


def peers(data):
    for X in default_features(data), *(rings(ITEMS, size) for size in (4, 9, 16)):
        size = X.shape[-1]
        distances = omsfast.pair_distance(size), wrapping_loop(size), table_loop(6, size)
        (own, *theirs), matrices = time_per_pair(X, *distances)
        np.testing.assert_allclose(matrices[1:], matrices[[0, 0]], rtol=1e-4)
        for name, time in zip(("a plain loop", "a loop over a table"), theirs, strict=True):
            work = f"pair_distance, 6 rings of {size}, against {name}"
            report(work, f"{time / own:.1f}x ({own:.1f} ns)", "3x")


def options(data):
    X = default_features(data)
    choices = [{"substeps": 2}, {"mirror": True}, {"substeps": 4, "mirror": True}]
    times = time_per_pair(X, *(omsfast.pair_distance(8, **choice) for choice in choices))[0]
    for choice, time in zip(choices, times, strict=True):
        report(f"pair_distance, {choice}", f"{time:.1f} ns")
    for work, items in ("float64", X.astype(float)), ("equal", np.repeat(X[:1], ITEMS, 0)):
        (time,) = time_per_pair(items, omsfast.pair_distance(8))[0]
        report(f"pair_distance, {work} rows", f"{time:.1f} ns")


if __name__ == "__main__":
    main(__doc__, [peers, options])
