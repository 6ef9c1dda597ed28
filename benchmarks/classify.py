"""Both rates of `classify`: known images that keep a label, and strangers that are refused.

python -m benchmarks.classify DATA [--tuning]

DATA holds the folders brodatz, corel1k, corel4k and kth_tips. The rule was chosen on every other
class; this scores the rest, unless it is given --tuning. In each trial, half of those classes are
indexed, and the others are the related strangers.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import omsfast
from omsfast.evaluation.rotated import random_crops

TRIALS = 4
QUERIES = 10  # of each class


def in_folders(folder, half):
    """Images and their labels, for every other class."""
    paths = [path for kind in sorted(folder.iterdir())[half::2] for path in sorted(kind.iterdir())]
    return paths, np.array([path.parent.name for path in paths])


def turned_crops(folder, half, count):
    plates = {path.stem: np.asarray(Image.open(path)) for path in sorted(folder.iterdir())[half::2]}
    crops = random_crops(plates, count, 128, seed=0)
    return crops.images, crops.labels


def collections(data, half):
    """Each one's name, settings, images and labels, and images of another kind altogether."""
    photos = in_folders(data / "corel1k", half)[0][::5]
    surfaces = in_folders(data / "usptex", half)[0][::6]
    yield "Brodatz", {}, *turned_crops(data / "brodatz", half, 50 + QUERIES), photos
    yield "KTH-TIPS", {}, *in_folders(data / "kth_tips", half), photos
    yield "Corel-4k", {"preset": "photo"}, *in_folders(data / "corel4k", half), surfaces


def part(features, rows):
    if isinstance(features, dict):
        return {name: values[rows] for name, values in features.items()}
    return features[rows]


def split(labels, examples, seed):
    """The rows of the examples, of known queries and of related strangers."""
    rng = np.random.default_rng(seed)
    classes = [
        rng.permutation(np.flatnonzero(labels == name))
        for name in rng.permutation(np.unique(labels))
    ]
    known, others = classes[len(classes) // 2 :], classes[: len(classes) // 2]
    return (
        np.concatenate([rows[:examples] for rows in known]),
        np.concatenate([rows[-QUERIES:] for rows in known]),
        np.concatenate([rows[-QUERIES:] for rows in others]),
    )


def new_index(folder, settings):
    return omsfast.Index.create(tempfile.mkdtemp(dir=folder), **settings)


def trial(index, features, labels, unrelated, examples, seed):
    taught, known, related = split(labels, examples, seed)
    index.add_features(part(features, taught), list(map(str, taught)), labels[taught])
    answers = [
        np.array([verdict.label or "" for verdict in index.classify_features(queries)])
        for queries in (part(features, known), part(features, related), unrelated)
    ]
    shares = answers[0] != "", answers[0] == labels[known], answers[1] == "", answers[2] == ""
    return [100 * share.mean() for share in shares]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    print("| Set | Examples | Known kept | Known right | Related refused | Unrelated refused |")
    for name, settings, images, labels, others in collections(
        arguments.data, int(not arguments.tuning)
    ):
        with tempfile.TemporaryDirectory() as folder:
            features, unrelated = map(new_index(folder, settings).extract, (images, others))
            for examples in 1, 5, 50:
                trials = [
                    trial(new_index(folder, settings), features, labels, unrelated, examples, seed)
                    for seed in range(TRIALS)
                ]
                rates = " | ".join(f"{rate:.0f}" for rate in np.mean(trials, 0))
                print(f"| {name} | {examples} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
