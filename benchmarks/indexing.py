"""The index at scale: speed and memory. It writes up to 10 GB to the temporary folder."""

import io
import itertools
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import omsfast
from benchmarks import peers
from benchmarks.measure import THREADS, best_times, command, main, ratio, report, run
from benchmarks.suites.common import rings

SAMPLES = Path(__file__).parents[1] / "data/samples"

# What a user would run to get the features without an index.
DECODE_AND_EXTRACT = """
import pathlib, sys, omsfast
omsfast.extract(sorted(map(str, pathlib.Path(sys.argv[1]).rglob("*.*"))))
"""


def fill(folder, count, width, height, kind):
    """Files of colour JPEG or grey PNG, a thousand to a folder, from 200 different pictures."""
    rng, contents = np.random.default_rng(0), []
    sheet = np.pad(
        np.dstack([Image.open(path) for path in sorted(SAMPLES.iterdir())]),
        [(300, 300), (300, 300), (0, 0)],
        "symmetric",
    )
    for y, x in rng.integers(400, size=(200, 2)):
        image, data = Image.fromarray(sheet[y : y + height, x : x + width]), io.BytesIO()
        image.convert("RGB" if kind == "jpeg" else "L").save(data, kind)
        contents.append(data.getvalue())
    paths = [folder / f"{number // 1000:03}/{number:06}.{kind}" for number in range(count)]
    for path, content in zip(paths, itertools.cycle(contents)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return paths


def against_extract(work, folder, target):
    """Both take Gabor features, in new processes, and take turns. Returns the index's time."""
    pairs = [
        (
            command("index", folder / "images", "-o", folder / f"index{n}", "--preset", "texture")[
                0
            ],
            run("-c", DECODE_AND_EXTRACT, folder / "images")[0],
        )
        for n in range(4)
    ]
    own, bare = np.min(pairs, 0)
    report(
        f"{work}, against decoding plus extract",
        f"{own / bare:.2f}x the time ({own:.1f} s)",
        target,
    )
    return own


def jpeg(_):
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(THREADS) as pool:
        paths, bank = (
            fill(Path(name) / "images", 10_000, 384, 256, "jpeg"),
            peers.scipy_bank((256, 384)),
        )
        own = against_extract("index, 10,000 JPEG files of 384x256", Path(name), "at most 1.15x")
        start = time.perf_counter()
        list(pool.map(lambda path: bank(np.asarray(Image.open(path).convert("L"))), paths[:1000]))
        ratio(
            "the same, against Pillow and the SciPy bank (1,000 timed)",
            10 * (time.perf_counter() - start),
            own,
            "4x",
        )


def png(_):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fill(folder / "images", 200_000, 64, 64, "png")
        against_extract("index, 200,000 PNG files of 64x64", folder, "at most 1.3x")
        parts = sorted((folder / "images").iterdir())
        few, many = (command("index", *parts[:n], "-o", folder / f"part{n}")[1] for n in (10, 100))
        report(
            "peak memory, 10,000 and 100,000 files",
            f"{few:.0f} and {many:.0f} MB",
            "the list of files",
        )
        again = min(command("index", *parts[:100], "-o", folder / "part100")[0] for _ in range(3))
        report("running again on 100,000 unchanged files", f"{again:.1f} s", "3 s")


def huge(_):
    with tempfile.TemporaryDirectory() as name:
        colour = np.dstack([Image.open(path) for path in sorted(SAMPLES.iterdir())])
        Image.fromarray(np.tile(colour, (40, 40, 1))[:10_000, :10_000]).save(
            Path(name) / "huge.jpg"
        )
        for way, options, target in (
            ("whole", [], "3,000 MB"),
            ("tiled", ["--tile", 256], "1,500 MB"),
        ):
            seconds, peak, _ = command("index", "huge.jpg", "-o", way, *options, cwd=name)
            report(
                f"one 100-megapixel colour JPEG, {way}", f"{peak:,.0f} MB ({seconds:.1f} s)", target
            )


def matrix(_):
    count = 50_000
    with tempfile.TemporaryDirectory() as name:
        index = omsfast.Index.create(Path(name) / "index", preset="texture")
        index.add_features(
            np.exp(rings(3 * count // 2) / 8).reshape(count, 3, 3, 8), list(map(str, range(count)))
        )
        table, block = index.table()[1], np.empty((1000, count), np.float32)
        start = time.perf_counter()
        with open(Path(name) / "bare", "wb") as file:
            for top in range(0, count, len(block)):
                file.write(
                    omsfast.cdist(table[top : top + len(block)], table, substeps=2, out=block)
                )
            os.fsync(file.fileno())
        bare = time.perf_counter() - start
        os.remove(Path(name) / "bare")
        seconds, peak, _ = command("distances", "index", "-o", "matrix.h5", cwd=name)
    report(
        "50,000 x 50,000 to disk, against computing plus writing",
        f"{seconds / bare:.2f}x ({seconds:.0f} s), {peak:.0f} MB",
        "1.3x, 1,000 MB",
    )


def dask(_):
    import distributed

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        tempfile.TemporaryDirectory() as name,
        distributed.LocalCluster(**options) as workers,
        distributed.Client(workers) as client,
    ):
        fill(Path(name) / "images", 4000, 384, 256, "jpeg")

        def add(**how):
            omsfast.Index.create(tempfile.mkdtemp(dir=name), preset="texture").add(
                Path(name) / "images", **how
            )

        local, far = best_times(lambda: add(n_jobs=2), lambda: add(client=client), repeats=4)
    report(
        "indexing on 2 one-thread Dask workers, against 2 threads",
        f"{local / far:.0%} of the speed",
        "80%",
    )


if __name__ == "__main__":
    main(__doc__, [jpeg, png, huge, matrix, dask])
