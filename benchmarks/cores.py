"""How far more cores can help: the serial share of each job, and two threads against one.

The serial share of indexing is the calling process's time under the interpreter's lock, as
py-spy samples it, over the processor time of all processes. By Amdahl's law, no number of cores
can be faster than one by more than its inverse.
"""

import re
import resource
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import omsfast
from benchmarks.indexing import fill
from benchmarks.measure import best_times, command, main, report
from benchmarks.ratios import features

RATE = 200  # samples a second

# It waits after a first run, so that only the second is sampled.
CALL = """
import sys, time, numpy as np, omsfast
from benchmarks.cores import jobs
from pathlib import Path
call = jobs(Path(sys.argv[2]) if sys.argv[2] != "None" else None)[sys.argv[1]]
call(n_jobs=None)
print(flush=True)
start, stop = time.process_time(), time.perf_counter() + 5
while time.perf_counter() < stop:
    call(n_jobs=None)
print(time.process_time() - start, flush=True)
"""


def spy(*target):
    """The seconds for which a process holds the interpreter's lock."""
    line = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
    with tempfile.NamedTemporaryFile() as profile:
        options = "--rate", str(RATE), "--format", "raw", "--output", profile.name
        output = subprocess.run([*line, *options, *target], capture_output=True, text=True).stdout
    return int(re.search(r"Samples: (\d+)", output)[1]) / RATE


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def show(work, serial, one, two):
    report(work, f"serial {serial:.1%}; two cores {one / two:.2f}x", "3%; 1.85x")


def indexing(_):
    for count, width, height, kind in (40_000, 192, 128, "jpeg"), (100_000, 64, 64, "png"):
        with tempfile.TemporaryDirectory() as name:
            fill(Path(name, "images"), count, width, height, kind)
            line = "index", f"{name}/images", "-o", f"{name}/index"
            times = []
            for threads in 1, 2:
                before = children_seconds()
                times.append(command(*line, "-j", threads)[0])
                total = children_seconds() - before
                shutil.rmtree(line[-1])
            serial = spy("--", sys.executable, "-m", "omsfast", *line) / total
        show(f"index, {count:,} {kind.upper()} files of {width}x{height}", serial, *times)


def jobs(data):
    X, Q = features(data, 200_000, 1000)
    images = np.random.default_rng(0).integers(0, 256, (400, 320, 320), np.uint8)
    model = omsfast.NearestNeighbors().fit(X)
    kmeans = partial(omsfast.KMeans, 64, init=X[:64], n_init=1, max_iter=30, tol=0)
    return {
        "extract": partial(omsfast.extract, images),
        "embed": partial(omsfast.embed, images),
        "cdist": partial(omsfast.cdist, X[:8192], X[8192:16384]),
        "knn": partial(omsfast.knn, Q, X, 10),
        "kneighbors": lambda n_jobs: model.set_params(n_jobs=n_jobs).kneighbors(Q, 10),
        "KMeans": lambda n_jobs: kmeans(n_jobs=n_jobs).fit(X),
    }


def library(data):
    for name, call in jobs(data).items():
        times = best_times(partial(call, n_jobs=1), partial(call, n_jobs=2))
        line = [sys.executable, "-c", CALL, name, str(data)]
        with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            locked = spy("--duration", "5", "--pid", str(process.pid))
            total = float(process.stdout.readline())
        show(name, locked / total, *times)


if __name__ == "__main__":
    main(__doc__, [indexing, library])
