"""How often `locate` finds a turned Brodatz texture in a mosaic, and its speed and memory."""

import tempfile
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.stats import spearmanr

import omsfast
from benchmarks.measure import best_times, command, main, ratio, report
from benchmarks.segmentation import EVEN, ODD, brodatz
from benchmarks.suites.segmentation import drawn_mosaic, mosaic
from omsfast.evaluation.rotated import random_crops


def cases(textures, mosaics, side):
    """A sample of each texture of each mosaic, the mosaic, and where that texture lies."""
    for seed in range(mosaics):
        image, truth = mosaic(textures, seed)
        names = np.random.default_rng(seed).choice(sorted(textures), 5, replace=False)
        samples = random_crops({name: textures[name] for name in names}, 1, side, 1000 + seed)
        for number, sample in enumerate(samples.images):
            yield sample, image, truth == number


def relit(sample, rng):
    gain = rng.uniform(0.5, 1)
    gamma = 1.4 ** rng.uniform(-1, 1)
    return (255 * gain * (sample / 255) ** gamma).astype(np.uint8)


def score(work, cases, target=""):
    """The best box is right if most of its pixels are of the sample's texture."""
    right, present, absent = [], [], []
    for sample, image, truth in cases:
        found = omsfast.locate(sample, image)
        x, y, width, height = found.regions[0].box
        right.append(truth[y : y + height, x : x + width].mean() > 0.5)
        touched = windows_of(truth, found).any((2, 3))
        present.append(found.distance[touched].min())
        absent.append(found.distance[~touched].min())
    report(work, f"{np.mean(right):.1%} of {len(right)}", target)
    medians = f"{np.median(present):.2f}, {np.median(absent):.2f}"
    report("  median of the best distance on the texture, and off it", medians)


def windows_of(image, found, every=1):
    step = found.step * every
    return sliding_window_view(image, (found.window, found.window))[::step, ::step]


def accuracy(textures, name, target=""):
    rng = np.random.default_rng(0)
    score(f"{name}, 128-pixel samples", cases(textures, 100, 128), target)
    dimmed = ((relit(sample, rng), *rest) for sample, *rest in cases(textures, 100, 128))
    score(f"{name}, at another exposure", dimmed)
    score(f"{name}, 64-pixel samples", cases(textures, 100, 64))


def tuning(data):
    accuracy(brodatz(data, ODD), "odd-numbered plates")


def held_out(data):
    accuracy(brodatz(data, EVEN), "even-numbered plates", "95%")


def by_tiles(sample, tiles):
    """The sample's distance to each tile, when each is described on its own."""
    features = omsfast.extract([sample, *(tile for row in tiles for tile in row)])
    logs = np.log(features + 1e-4)
    return omsfast.match(logs[:1], logs[1:], substeps=4).distance


def ranking(data):
    """Rank correlations with the scores of the same windows, cut out."""
    own, extracted = [], []
    for sample, image, _ in list(cases(brodatz(data, EVEN), 20, 128))[::5]:
        found = omsfast.locate(sample, image)
        tiles = windows_of(image, found, every=2)
        scores = found.distance[::2, ::2].ravel()
        crops = [omsfast.locate(sample, tile).distance.item() for row in tiles for tile in row]
        own.append(spearmanr(scores, crops).statistic)
        extracted.append(spearmanr(scores, by_tiles(sample, tiles)).statistic)
    report("median rank correlation with crops, by locate", f"{np.median(own):.2f}")
    report("  and by the logs of extract's features", f"{np.median(extracted):.2f}")


def speed(_):
    image = drawn_mosaic(2048)
    for side in 64, 128:
        sample = image[:side, :side]
        tiles = windows_of(image, omsfast.locate(sample, image))
        times = best_times(
            lambda sample=sample, tiles=tiles: by_tiles(sample, tiles),
            lambda sample=sample: omsfast.locate(sample, image),
            repeats=2,
        )
        ratio(f"2048x2048, windows of {side}, against the same tiles", *times, "4")


def memory(_):
    with tempfile.TemporaryDirectory() as folder:
        image = drawn_mosaic(10_240)[:10_000, :10_000]
        Image.fromarray(image).save(Path(folder, "large.tif"))
        for side in 64, 128:
            Image.fromarray(image[:side, :side]).save(Path(folder, "sample.png"))
            command("locate", "sample.png", "sample.png", cwd=folder)  # this compiles
            seconds, megabytes, _ = command("locate", "sample.png", "large.tif", cwd=folder)
            report(f"100 megapixels, windows of {side}", f"{seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main(__doc__, [tuning, held_out, ranking, speed, memory], needs_data=True)
