"""What the benchmark scripts share: timing, processes, real tiles, and the command line."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import omsfast
from omsfast.features.surface.network import Network


def best_times(*calls, repeats=5):
    """Each call's best time. They take turns, so that a change in the machine's speed hits all."""
    times = np.empty((repeats + 1, len(calls)))
    for row, column in np.ndindex(times.shape):
        time.sleep(0.2)  # the last call's idle threads spin for a while
        start = time.perf_counter()
        calls[column]()
        times[row, column] = time.perf_counter() - start
    return times[1:].min(0).tolist()


def run(*arguments, statuses=(0,), **options):
    """Python in a new process. Returns (seconds, peak megabytes, output)."""
    # A child's peak starts from its parent's size, so a small process stands between.
    probe = "import os,subprocess,sys;code=subprocess.call(sys.argv[1:]);import resource as r;"
    probe += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss);os._exit(code)"
    line = [sys.executable, "-S", "-c", probe, sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(line, capture_output=True, text=True, **options)
    seconds = time.perf_counter() - start
    if done.returncode not in statuses:
        raise RuntimeError(done.stderr)
    output, _, peak = done.stdout.rstrip().rpartition("\n")
    return seconds, int(peak) / (1e6 if sys.platform == "darwin" else 1e3), output


def command(*arguments, **options):
    return run("-m", "omsfast", *arguments, **options)


def cold(folder):
    """Options for `run` in a folder, with a copy of the package that has no kernels cached."""
    package = Path(omsfast.__file__).parent
    shutil.copytree(package, Path(folder, "omsfast"), ignore=shutil.ignore_patterns("*.kernel"))
    return {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": folder}}


def report(work, result, target=""):
    print(f"{work:<61} {result:<33} {target and 'target ' + target}", flush=True)


def ratio(work, peer_time, own_time, target=""):
    report(work, f"{peer_time / own_time:.1f}x ({1e3 * own_time:.1f} ms)", target)


def real_tiles(data, count, queries=0, bank=None, seed=0):
    """Gabor features of tiles of the data sets, shuffled. The queries are from other images."""
    describe = partial(omsfast.extract, bank=omsfast.GaborBank(polarity=True))
    statistics = (bank or omsfast.GaborBank()).shape[1]
    drawn = _drawn_tiles(data, "gabor", describe, count, queries, seed)
    return [np.ascontiguousarray(features[:, :, :statistics]) for features in drawn]


def surface_tiles(data, count, queries=0, seed=0):
    """The same tiles as surface rings."""
    return _drawn_tiles(data, Network.shipped().digest[:8], omsfast.embed, count, queries, seed)


def _drawn_tiles(data, name, describe, count, queries, seed):
    cache = Path(__file__).parents[1] / f".asv/tiles-{name}.npz"
    if not cache.exists():
        sets = "brodatz", "kth_tips", "corel1k", "photos_1k"
        paths = sorted(path for each in sets for path in (data / each).rglob("*.*"))
        greys = [np.asarray(Image.open(path).convert("L")) for path in paths]
        windows = [
            sliding_window_view(g, (64, 64))[::15, ::15] for g in greys if min(g.shape) >= 64
        ]
        tiles = (tile for window in windows for row in window for tile in row)
        images = np.repeat(np.arange(len(windows)), [w.shape[0] * w.shape[1] for w in windows])
        cache.parent.mkdir(exist_ok=True)
        np.savez(cache, features=describe(tiles), images=images)
    with np.load(cache) as saved:
        features = saved["features"]
        held_out = saved["images"] % 20 == seed % 20
    rng = np.random.default_rng(seed)
    return [
        features[rng.choice(np.flatnonzero(rows), size, False)]
        for rows, size in ((~held_out, count), (held_out, queries))
    ]


def main(description, sections, needs_data=False):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "sections", nargs="*", help=f"any of {', '.join(s.__name__ for s in sections)}"
    )
    parser.add_argument(
        "--data", type=Path, required=needs_data, help="the folder of the standard data sets"
    )
    arguments = parser.parse_args()
    print(f"omsfast {omsfast.__version__} on {THREADS} threads")
    for section in sections:
        if section.__name__ in arguments.sections or not arguments.sections:
            section(arguments.data)


THREADS = int(os.environ.get("NUMBA_NUM_THREADS", os.cpu_count()))
