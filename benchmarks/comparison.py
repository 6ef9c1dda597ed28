"""The tables of docs/evaluation.md: the presets, LBP and DINOv2-small on the standard sets.

WORK keeps the crops of Brodatz's plates and DINOv2's features for the next run.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from PIL import Image

import omsfast
from omsfast.evaluation.oms_paper import read_album
from omsfast.evaluation.results import title
from omsfast.evaluation.rotated import random_crops

METHODS = "paper", "texture", "surface", "surface+colour", "lbp"
TRAINING = 5, 20, 40
SCATTERING = 84.3, 98.3, 99.4  # on KTH-TIPS, from Sifre and Mallat (2013)
NAMES = {"lbp": "LBP", "dinov2": "DINOv2-small", "surface+colour": "`surface --colour`"}


def brodatz_crops(data, work):
    """16 blank-free crops of each plate, at random angles."""
    folder = work / "brodatz111"
    if not folder.exists():
        crops = random_crops(read_album(data / "brodatz"), 16, 128, seed=11)
        for number, (pixels, label) in enumerate(zip(crops.images, crops.labels, strict=True)):
            (folder / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / label / f"{number:04}.png")
    return folder


def dinov2(python, *arguments):
    """Its images a second."""
    script = Path(__file__).with_name("dinov2.py")
    return float(subprocess.check_output([python, script, *arguments], text=True).split()[0])


def evaluated(folder, arguments, **protocol):
    """The records by method, and then by whether they are re-ranked or by training images."""
    features = arguments.work / f"{folder.name}.npz"
    if not features.exists():
        dinov2(arguments.torch, folder, features)
    results = omsfast.evaluate(
        folder, arguments.methods, features=[(features, "cosine")], cluster=False, **protocol
    )
    for record in results:
        method = record["method"].replace(features.name, "dinov2")
        record["method"] = NAMES.get(method, f"`{method}`")
    return results


def print_table(heading, rows):
    print(f"\n| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the standard data sets")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--torch", default=sys.executable, help="a Python that has transformers")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    sets = {
        "Brodatz-111": brodatz_crops(arguments.data, arguments.work),
        "KTH-TIPS": arguments.data / "kth_tips",
        "USPTex": arguments.data / "usptex",
    }
    results = [evaluated(folder, arguments) for folder in sets.values()]
    speed = dinov2(arguments.torch, sets["Brodatz-111"])
    print(results[0].run["threads"], "threads;", results[0].run["versions"])
    print_table(
        ["Method", *sets, "Images a second", "Bytes an item", "Queries a second"],
        (
            [
                title(first),
                *(f"{100 * record['r_precision']:.1f}" for record in (first, *others)),
                f"{first['images_per_second'] or speed:,.0f}",
                f"{first['bytes_per_item']:,}",
                f"{first['queries_per_second']:,.0f}",
            ]
            for first, *others in zip(*results, strict=True)
        ),
    )
    splits = evaluated(sets["KTH-TIPS"], arguments, per_class=TRAINING, trials=20)
    classifiers = {"nearest_neighbour": "1-NN", "classifier": "Classifier"}
    print_table(
        ["Method", *(f"{name}, {n}" for name in classifiers.values() for n in TRAINING)],
        (
            [
                method,
                *(
                    f"{100 * record[score]:.1f} ± {100 * record[f'{score}_deviation']:.1f}"
                    for score in classifiers
                    for record in splits
                    if record["method"] == method
                ),
            ]
            for method in dict.fromkeys(record["method"] for record in splits)
        ),
    )
    print("| Scattering, as published | | | |", " | ".join(map(str, SCATTERING)), "|")


if __name__ == "__main__":
    main()
