"""The photo preset's speed. `omsfast reproduce fusion` measures its accuracy."""

import gc
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import distance

import omsfast
from benchmarks.measure import THREADS, best_times, command, main, ratio, report


def indexing(data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "images").mkdir()
        for number, path in enumerate(5 * sorted((data / "corel1k").glob("*/*"))):
            (folder / f"images/{number}.jpg").write_bytes(path.read_bytes())
        pairs = [
            [
                command(
                    "index", folder / "images", "-o", folder / f"{preset}{n}", "--preset", preset
                )[0]
                for preset in ("photo", "texture")
            ]
            for n in range(2)
        ]
    photo, texture = np.min(pairs, 0)
    work = "index --preset photo, 5,000 JPEG files, against texture"
    report(work, f"{photo / texture:.2f}x the time ({photo:.1f} s)", "at most 2.5x")


def jeffrey(data):
    with tempfile.TemporaryDirectory() as name:
        index = omsfast.Index.create(name, preset="photo")
        X = index.extract(sorted((data / "corel1k").glob("*/*")))["colour"]
    # SciPy's is serial.
    times = best_times(
        lambda: distance.cdist(X, X, "jensenshannon"),
        lambda: omsfast.jeffrey(X, X, n_jobs=1),
        repeats=2,
    )
    ratio("Jeffrey, 1,000 x 1,000 of 192 bins, 1 thread, against SciPy", *times, "20x")


def query(data):
    """The rows are corel4k's descriptors, 25 times with noise. The queries are files of corel1k."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        index = omsfast.Index.create(name, preset="photo")
        real = index.extract(sorted((data / "corel4k").glob("*/*")))
        features = {}
        for descriptor, values in real.items():
            copies = values.repeat(25, 0)
            features[descriptor] = copies * (0.9 + 0.2 * rng.random(copies.shape, np.float32))
        index.add_features(features, list(map(str, range(100_000))))
        paths = sorted((data / "corel1k").glob("*/*"))[::5]
        for source, search, queries in (
            ("file", index.search, paths),
            ("features", index.search_features, [index.extract(path) for path in paths]),
        ):
            times = [timeit.timeit(partial(search, each), gc.enable, number=1) for each in queries]
            median, slow = 1e3 * np.quantile(times, [0.5, 0.95])
            work = f"One query from its {source}, 100,000 photos, {THREADS} threads"
            report(work, f"{median:.1f} ms; 95% within {slow:.1f}", "20 ms")
        with tempfile.TemporaryDirectory() as other:
            texture = omsfast.Index.create(other, preset="texture")
            texture.add_features(features["gabor"], list(map(str, range(100_000))))
            runs = [
                [command("search", each, paths[0])[:2] for each in (name, other)] for _ in range(5)
            ]
        (seconds, megabytes), (plain, _) = np.min(runs, 0)
        result = f"{seconds / plain:.2f}x ({seconds:.1f} s, {megabytes:.0f} MB)"
        report("The same as a command, against a texture index's time", result, "at most 1.3x")


if __name__ == "__main__":
    main(__doc__, [indexing, jeffrey, query], needs_data=True)
