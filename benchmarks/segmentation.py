"""The texture map's accuracy on Brodatz mosaics, and every method's speed."""

from functools import partial

import numpy as np
from PIL import Image

from benchmarks.measure import best_times, main, report
from benchmarks.suites.segmentation import drawn_mosaic, mosaic
from omsfast.evaluation.scores import clustering_accuracy
from omsfast.segmentation.methods import segment

ODD, EVEN = 1, 0


def brodatz(data, parity):
    paths = (path for path in (data / "brodatz").glob("D*.png") if int(path.stem[1:]) % 2 == parity)
    return {path.stem: np.asarray(Image.open(path)) for path in sorted(paths)}


def score(work, cases, clusters, target=""):
    right = np.array(
        [
            clustering_accuracy(truth.ravel(), segment(image, clusters=clusters).ravel())
            for image, truth in cases
        ]
    )
    report(f"{work}: mean", f"{right.mean():.1%}", target)
    spread = f"{np.median(right):.1%}, {right.min():.1%}, {(right >= 0.9).sum()} of {len(right)}"
    report("  median, worst, and how many reach 90%", spread)


def tuning(data):
    textures = brodatz(data, ODD)
    score("mosaics of odd-numbered textures", (mosaic(textures, seed) for seed in range(60)), 5)


def held_out(data):
    textures = brodatz(data, EVEN)
    cases = (mosaic(textures, seed) for seed in range(100))
    score("mosaics of even-numbered textures", cases, 5, "90%")


def layouts(data):
    textures = np.array(list(brodatz(data, EVEN).values()))[:, :512, :512]
    (y, x), rng = np.indices((512, 512)), np.random.default_rng(0)
    for name, truth in {
        "a chessboard of 64-pixel squares": (y // 64 + x // 64) % 2 == 1,
        "a disc of 4% of the area": np.hypot(y - 200, x - 300) < 60,
    }.items():
        cases = ((np.where(truth, *rng.choice(textures, 2, False)), truth) for _ in range(40))
        score(f"{name}, even-numbered", cases, 2)


def speed(_):
    for side in 512, 4096:
        image = drawn_mosaic(side)
        for method in "texture", "prewitt", "threshold", "fuzzy":
            seconds = best_times(partial(segment, image, method), repeats=2)[0]
            target = "1 s" if (method, side) == ("texture", 512) else ""
            report(f"{method}, {side}x{side}", f"{1e3 * seconds:,.1f} ms", target)


if __name__ == "__main__":
    main(__doc__, [tuning, held_out, layouts, speed], needs_data=True)
