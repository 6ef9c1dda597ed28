"""Surface rings: accuracy on whole sets and on their unseen halves, and the time to index."""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import omsfast
from benchmarks.accuracy import BANK, SEEDS, listed, r_precision
from benchmarks.indexing import fill
from benchmarks.measure import command, main, report
from omsfast.evaluation import oms_paper
from omsfast.evaluation.rotated import random_crops
from omsfast.evaluation.scores import clustering_accuracy


def files(folder):
    paths = sorted(folder.glob("*/*"))
    return paths, np.array([path.parent.name for path in paths])


def whole_and_unseen(X, labels):
    """Choices were made on the first class and every other one after it."""
    unseen = np.isin(labels, list(dict.fromkeys(labels))[1::2])
    return [r_precision(X[rows], labels[rows], substeps=2) for rows in (slice(None), unseen)]


def texture(images):
    return omsfast.Whitener().fit_transform(omsfast.extract(images, BANK))


def retrieval(data):
    album = oms_paper.read_album(data / "brodatz")

    def brodatz(seeds, most_zoom):
        sets = (random_crops(album, 16, 128, seed, most_zoom) for seed in seeds)
        return [(crops.images, crops.labels) for crops in sets]

    print("R-precision of texture: whole / unseen half; then the same of surface rings")
    for name, sets, colour, target in (
        ("Brodatz-111", brodatz(SEEDS, 1), False, "84"),
        ("Brodatz-111 at zooms from 0.5 to 2", brodatz(SEEDS[:1], 2), False, ""),
        ("KTH-TIPS", [files(data / "kth_tips")], False, "66"),
        ("USPTex", [files(data / "usptex")], False, ""),
        ("USPTex with colour", [files(data / "usptex")], True, "94"),
    ):
        scores = [
            whole_and_unseen(texture(images), labels)
            + whole_and_unseen(omsfast.embed(images, colour=colour), labels)
            for images, labels in sets
        ]
        report(name, listed(np.mean(scores, 0)), target)


def as_jpeg(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=50)
    return file


def changed_queries(data):
    """Each changed crop is a query against the other crops, unchanged."""
    crops = random_crops(oms_paper.read_album(data / "brodatz"), 16, 128, SEEDS[0])
    images, rng = crops.images, np.random.default_rng(0)
    deep = images.astype(np.uint16) * 16 + rng.integers(16, size=images.shape, dtype=np.uint16)
    blurred = [Image.fromarray(image).filter(ImageFilter.GaussianBlur(0.7)) for image in images]
    noisy = (images + rng.normal(0, 5, images.shape)).clip(0, 255).astype(np.uint8)
    rings = omsfast.embed(images)
    for name, queries, gallery, target in (
        ("unchanged", images, rings, ""),
        ("half the contrast", images // 2 + 64, rings, "within 1 point"),
        ("8 bits against 12 in 16", images, omsfast.embed(deep), "within 1 point"),
        ("JPEG of quality 50", map(as_jpeg, images), rings, ""),
        ("a blur of 0.7 pixels", blurred, rings, ""),
        ("noise of 5 grey levels", noisy, rings, ""),
        ("the middle 64x64 pixels", images[:, 32:96, 32:96], rings, ""),
    ):
        distances = omsfast.cdist(omsfast.embed(queries), gallery, substeps=2)
        np.fill_diagonal(distances, np.inf)
        right = crops.labels[distances.argmin(1)] == crops.labels
        report(f"Brodatz-111, 1-NN of queries: {name}", f"{100 * right.mean():.1f}", target)


def paper_set(data):
    plates, accuracies = oms_paper.read_album(data / "brodatz", oms_paper.TEXTURES), []
    for seed in range(10):
        crops = oms_paper.paper_set(plates, seed)
        clusters = omsfast.KMeans(10, random_state=seed).fit_predict(omsfast.embed(crops.images))
        accuracies.append(100 * clustering_accuracy(crops.labels, clusters))
    report("paper set, worst of 10 seeds: clustering", f"{min(accuracies):.1f}", "100")


def angles(data):
    album = oms_paper.read_album(data / "brodatz")
    crops = random_crops(album, 5, 256, SEEDS[0])
    queries, plates = omsfast.embed(crops.images), omsfast.embed(album.values())
    sources = omsfast.cdist(queries, plates, substeps=2).argmin(1)
    right = np.array(list(album))[sources] == crops.labels
    found = omsfast.match(queries, plates[sources], substeps=2).angle
    error = np.median(np.abs((found + crops.angles + 90) % 180 - 90)[right])
    result = f"{100 * right.mean():.1f}; median angle off {error:.1f}"
    report("256-pixel crops, source first", result, "under 4 degrees")
    turned = omsfast.embed(np.rot90(crops.images, axes=(1, 2))) - np.roll(queries, 4, 2)
    worst = np.linalg.norm(turned, axis=(1, 2)).max()
    report("the same after a quarter turn: worst distance", f"{worst:.4f}", "0.02")


def indexing(_):
    for count, width, height in (30_000, 128, 128), (10_000, 384, 256):
        with tempfile.TemporaryDirectory() as name:
            fill(Path(name) / "images", count, width, height, "jpeg")
            times = [
                command("index", "images", "-o", f"{preset}{n}", "--preset", preset, cwd=name)[0]
                for n in range(3)
                for preset in ("surface", "texture")
            ]
        own, plain = np.reshape(times, (-1, 2)).min(0)
        work = f"index, {count:,} JPEG files of {width}x{height}, against texture"
        report(work, f"{own / plain:.2f}x the time ({own:.1f} s)", "at most 2.5x")


if __name__ == "__main__":
    main(__doc__, [retrieval, changed_queries, paper_set, angles, indexing], needs_data=True)
