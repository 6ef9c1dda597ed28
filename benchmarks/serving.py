"""The server over loopback HTTP: the time of a search, and a crowd while the index grows."""

import contextlib
import itertools
import multiprocessing
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil

import omsfast
from benchmarks.indexing import fill
from benchmarks.measure import main, real_tiles, report
from benchmarks.suites.common import rings
from benchmarks.suites.serving import ask, server

ITEMS = 100_000
CLIENTS = 8
REQUESTS = 2000
COMMIT_ROWS = 100
COMMIT_PAUSE = 0.25  # seconds


@contextlib.contextmanager
def served(data):
    """An index, its server's process and address, and 200 different colour JPEG files."""
    bank = omsfast.GaborBank(polarity=True)
    features = (
        real_tiles(data, ITEMS, bank=bank)[0]
        if data
        else np.exp(rings(3 * ITEMS // 2) / 8).reshape(-1, *bank.shape)
    )
    with tempfile.TemporaryDirectory() as name:
        index = omsfast.Index.create(Path(name) / "index", preset="texture")
        index.add_features(features, list(map(str, range(ITEMS))))
        uploads = [path.read_bytes() for path in fill(Path(name), 200, 256, 256, "jpeg")]
        with server(index.path) as (pid, address):
            yield index, psutil.Process(pid), address, uploads


def timed(connection, *request):
    """Milliseconds, and whether the request failed."""
    start = time.perf_counter()
    status = ask(connection, *request)
    return 1e3 * (time.perf_counter() - start), status != 200


def spread(times):
    return f"{np.median(times):.1f} ms ({np.percentile(times, 99):.1f} ms at 99%)"


def latency(data):
    with served(data) as (_, _, address, uploads):
        connection = HTTPConnection(address)
        by_upload = [timed(connection, "/api/search/image", upload) for upload in 5 * uploads]
        by_id = [timed(connection, f"/api/search/item/{id}") for id in range(0, ITEMS, 100)]
    assert not any(failed for _, failed in by_upload + by_id)
    times = [milliseconds for milliseconds, _ in by_upload]
    report("search by upload, 256x256 JPEG, 100,000 items", spread(times), "15 ms")
    report("the first of those requests", f"{times[0]:.1f} ms")
    report("search by id", spread([milliseconds for milliseconds, _ in by_id]))


def grow(index, started, stop):
    features = index.stored_features(range(COMMIT_ROWS))
    for commit in itertools.count():
        index.add_features(features, [f"{commit}/{n}" for n in range(COMMIT_ROWS)])
        started.set()
        if stop.wait(COMMIT_PAUSE):
            return


def crowd(data):
    with served(data) as (index, process, address, uploads), ThreadPoolExecutor(CLIENTS) as pool:
        memory = []

        def client(first):
            with contextlib.closing(HTTPConnection(address)) as connection:
                for number in range(first, REQUESTS, CLIENTS):
                    yield timed(connection, "/api/search/image", uploads[number % len(uploads)])
                    memory.append(process.memory_info().rss / 1e6)

        spawn = multiprocessing.get_context("spawn")
        started, stop = spawn.Event(), spawn.Event()
        writer = spawn.Process(target=grow, args=(index, started, stop), daemon=True)
        writer.start()
        assert started.wait(120)
        start = time.perf_counter()
        times, failed = np.concatenate(list(pool.map(list, map(client, range(CLIENTS))))).T
        seconds = time.perf_counter() - start
        stop.set()
        writer.join()
        assert writer.exitcode == 0
        commits = (len(index) - ITEMS) // COMMIT_ROWS
    work = f"{CLIENTS} clients, {REQUESTS:,} uploads, {commits} commits"
    report(f"{work}: errors", f"{failed.sum():.0f}", "0")
    report(f"their times, at {REQUESTS / seconds:.0f} requests a second", spread(times))
    peaks = (f"{quarter.max():.0f}" for quarter in np.array_split(memory, 4))
    report("the server's peak memory in each quarter", f"{', '.join(peaks)} MB", "level")


if __name__ == "__main__":
    main(__doc__, [latency, crowd])
