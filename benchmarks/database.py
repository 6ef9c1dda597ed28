"""The index as a database: what small changes, a sync and an export cost as it grows; and kills.

    python -m benchmarks.database [SECTION...] [--rows 1000000 10000000] [--keep FOLDER]

The indexes take 1 GB a million rows, and an export 1.2 GB more.
"""

import argparse
import itertools
import os
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import omsfast
from benchmarks import large_index
from benchmarks.indexing import fill
from benchmarks.measure import best_times, command, report, run

REPEATS = 7

# Building a search tree has a bound of its own, which would hide the growth.
SYNC = """
import sys
from omsfast.cli import main
from omsfast.index.storage import writer
writer.Writer.lay_out = lambda *_: None
main(["index", sys.argv[1], "-o", "index", "--preset", "paper"])
"""

KILLS = """
import pathlib, sys
from tests.index.kills import kill
kills = kill(pathlib.Path(sys.argv[1]), 1000)
print(f"{kills.total():,} in {len(kills)} scenarios; no fault")
"""


def timed(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def ten_files(folder, index):
    """Medians, of indexed files that are spread over the whole index, and of new 64x64 ones."""
    rng, times = np.random.default_rng(), {}
    for _ in range(REPEATS):
        new = Path(tempfile.mkdtemp(dir=folder))
        fill(new, 10, 64, 64, "png")
        positions = np.sort(rng.choice(len(index) - 1000, 20, replace=False))
        rows = index.read(lambda searcher, at=positions: searcher.snapshot.rows_at(at))
        paths = [path.decode() for path in rows.path]
        reopened = omsfast.Index.open(index.path)
        for work, call, *arguments in (
            ("look up", reopened.items, paths[::2]),
            ("remove", reopened.remove, paths[::2]),
            ("add", reopened.add, new),
            ("remove, as a command", command, "remove", index.path, *paths[1::2]),
            ("remove the new ones", reopened.remove, new),
            ("add, as a command", command, "index", new, "-o", index.path),
        ):
            times.setdefault(work, []).append(timed(call, *arguments))
        shutil.rmtree(new)
    del times["remove the new ones"]
    for work, seconds in times.items():
        result = f"{1e3 * np.median(seconds):,.0f} ms"
        report(f"{len(index):,} rows, ten files: {work}", result, "the same at any size")


def export(folder, index):
    for suffix in "h5", "npz", "npy":
        with tempfile.TemporaryDirectory(dir=folder) as name:
            seconds, peak, _ = command("export", index.path, "-o", Path(name, f"out.{suffix}"))
        result = f"{peak:,.0f} MB ({seconds:.0f} s)"
        report(f"{len(index):,} rows, export to .{suffix}", result, "1,000 MB")


def search(folder, index):
    (query,) = fill(Path(tempfile.mkdtemp(dir=folder)), 1, 64, 64, "png")
    seconds, peak, _ = min(command("search", index.path, query) for _ in range(5))
    result = f"{seconds:.2f} s, {peak:,.0f} MB"
    report(f"{len(index):,} rows, search as a command", result, "twice that of a million")


def restricted(_, index):
    """Times of 100 queries, with the index open. Both sides read their hits from the disk."""
    rng = np.random.default_rng(0)
    ids = index.read(lambda searcher: searcher.snapshot.rows_at(np.arange(0, 100_000, 1000))).id
    queries = index.stored_features(ids) * rng.lognormal(0, 0.1, (len(ids), 3, 3, 1))
    find = partial(index.search_features, queries)
    half = np.flatnonzero(rng.random(len(index)) < 0.5)
    among_half, among_all = best_times(partial(find, ids=half), find)
    work = f"{len(index):,} rows, search among a random half, against all"
    report(work, f"{among_half / among_all:.2f}x the time", "at most 1.5x")
    for count in 1000, 100_000:
        chosen = np.sort(rng.choice(len(index), count, replace=False))
        rows = index.read(lambda searcher, at=chosen: searcher.snapshot.rows_at(at))

        def scan_and_read(rows=rows):
            hits = omsfast.knn(queries, rows.features["gabor"], 10, substeps=2)[1]
            index.stored_features(rows.id[hits.ravel()])

        own, scan = best_times(partial(find, ids=rows.id), scan_and_read)
        work = f"{len(index):,} rows, search among {count:,}, against their scan"
        report(work, f"{own / scan:.2f}x the time", "at most 1.5x")


def tasks(folder, index):
    """The rows' files do not exist, so `duplicates` lists them, but has no pixels to compare."""
    queries = Path(tempfile.mkdtemp(dir=folder), "queries")
    fill(queries, 4, 64, 64, "png")
    (queries / "000").rename(queries / "0")  # a label that the rows have
    for line in (
        ["classify", index.path, queries],
        ["evaluate", index.path, "--queries", queries],
        ["duplicates", index.path],
    ):
        seconds, peak, _ = command(*line, statuses=(0, 1, 3) if line[0] == "duplicates" else (0,))
        report(f"{len(index):,} rows, {line[0]}", f"{peak:,.0f} MB ({seconds:.0f} s)", "1,000 MB")


def sync(folder, sizes=(60_000, 360_000)):
    """The growth of the peak between two collections. Their files are links to 200 pictures."""
    peaks = {}
    for count in sizes:
        with tempfile.TemporaryDirectory(dir=folder) as name:
            originals = fill(Path(name, "originals"), 200, 40, 40, "png")
            for number, original in zip(range(count), itertools.cycle(originals)):
                path = Path(name, f"images/{number // 1000:04}/{number:07}.png")
                if number % 1000 == 0:
                    path.parent.mkdir(parents=True)
                os.link(original, path)

            def peak(sources, name=name):
                return run("-c", SYNC, sources, cwd=name)[1]

            own = {"first run": peak("images"), "nothing changed": peak("images")}
            for original in originals:
                original.touch()
            own["every file touched"] = peak("images")
            os.rename(Path(name, "images"), Path(name, "renamed"))
            own["every file moved"] = peak("renamed")
        for work, megabytes in own.items():
            peaks.setdefault(work, []).append(megabytes)
    for work, (few, many) in peaks.items():
        result = f"{1e6 * (many - few) / (sizes[1] - sizes[0]):.0f} bytes a file ({many:.0f} MB)"
        report(f"memory of a sync, {work}", result, "100 bytes")


def kills(folder):
    with tempfile.TemporaryDirectory(dir=folder) as name:
        outcome = run("-c", KILLS, name, env=os.environ | {"NUMBA_NUM_THREADS": "1"})[2]
    report("kills across all writing commands", outcome, "no fault")


def main():
    by_size, others = [search, restricted, ten_files, export, tasks], [sync, kills]
    names = [section.__name__ for section in by_size + others]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(names)}")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--keep", type=Path, help="a folder in which to find or leave the indexes")
    parser.add_argument("--data", type=Path, help="the folder of the standard data sets")
    arguments = parser.parse_args()
    chosen = arguments.sections or names
    with tempfile.TemporaryDirectory() as name:
        folder = (arguments.keep or Path(name)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for count, section in itertools.product(arguments.rows, by_size):
            if section.__name__ in chosen:
                section(folder, large_index.build(folder / f"{count}.oms", count, arguments.data))
        for section in others:
            if section.__name__ in chosen:
                section(folder)


if __name__ == "__main__":
    main()
