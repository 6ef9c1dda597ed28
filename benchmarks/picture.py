"""Draw the README's picture: the default's hits on CC0 textures, above the published method's.

Usage: python -m benchmarks.picture FOLDER OUT.png, where FOLDER holds `photos_1k`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import omsfast
from omsfast.evaluation.rotated import random_crops
from omsfast.report.sheet import write_sheet

SIDE, CROPS, SHOWN_HITS = 128, 8, 7
METHODS = {"surface": "omsfast", "paper": "published method"}


def views(textures, count, seed):
    """Crops at any angle, at zooms from 0.7 to 1.4, and at half to full contrast."""
    crops = random_crops(textures, count, SIDE, seed, most_zoom=1.4)
    contrasts = np.random.default_rng(seed).uniform(0.5, 1, (len(crops.images), 1, 1))
    return list(np.uint8(128 + contrasts * (crops.images - 128.0))), crops.labels


def halved(pixels):
    return np.asarray(Image.fromarray(pixels).reduce(2))


def cell(pixels, hit, label):
    if hit.label == label:
        return pixels, f"{hit.angle:.0f}°"
    inside = ImageOps.crop(Image.fromarray(pixels).convert("RGB"), 5)
    return np.asarray(ImageOps.expand(inside, 5, "red")), "another material"


def main(data, output):
    paths = [*sorted(Path("data/samples").glob("*.png")), *sorted(data.glob("photos_1k/*.jpg"))]
    textures = {path.stem: np.asarray(Image.open(path).convert("L")) for path in paths}
    textures |= {name: halved(pixels) for name, pixels in textures.items() if len(pixels) > 1000}
    images, labels = views(textures, CROPS, seed=0)
    queries, truths = views(textures, 1, seed=1)
    answers = {}
    for preset, title in METHODS.items():
        with tempfile.TemporaryDirectory() as folder:
            index = omsfast.Index.create(folder, preset=preset)
            index.add_features(index.extract(images), list(map(str, range(len(images)))), labels)
            answers[title] = index.search(queries, SHOWN_HITS)
        found = np.array([[hit.label for hit in hits] for hits in answers[title]])
        print(f"{title}: {(found == truths[:, None]).mean():.0%} of all queries' hits are right")
    rows = [
        [(queries[at], title), *(cell(images[hit.id], hit, truths[at]) for hit in hits[at])]
        for at in range(0, len(queries), 3)
        for title, hits in answers.items()
    ]
    write_sheet(output, rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
