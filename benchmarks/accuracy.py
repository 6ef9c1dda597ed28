"""Accuracy on the standard data sets. No default was chosen on the held-out half of Brodatz."""

import tempfile

import numpy as np
from PIL import Image

import omsfast
from benchmarks.measure import best_times, main, report
from omsfast.evaluation import oms_paper
from omsfast.evaluation.rotated import random_crops
from omsfast.evaluation.scores import Items, clustering_accuracy, retrieval_scores
from omsfast.index.presets import new_settings

BANK, SEEDS = new_settings("texture").recipe.bank, (11, 12, 13)
FINE_BANK = omsfast.GaborBank(scales=7)


def r_precision(X, labels, **options):
    items = Items(list(map(str, range(len(X)))), labels)
    return (
        100
        * retrieval_scores(
            lambda rows: omsfast.cdist(X[rows], X, **options), items, items, []
        ).r_precision
    )


def methods(X, labels):
    """Plain, published, whitened, and whitened with polarity, which is the texture preset."""
    whitened = [omsfast.Whitener().fit_transform(part) for part in (X[:, :, :2], X)]
    return [r_precision(X[:, :, :2], labels, max_angle=angle) for angle in (0, None)] + [
        r_precision(Z, labels, substeps=2) for Z in whitened
    ]


def listed(values):
    return " / ".join(f"{value:.1f}" for value in values)


def kth_tips(data):
    paths = sorted((data / "kth_tips").glob("*/*"))
    return paths, [path.parent.name for path in paths]


def paper_set(data):
    plates, accuracies, precisions = (
        oms_paper.read_album(data / "brodatz", oms_paper.TEXTURES),
        [],
        [],
    )
    for seed in range(10):
        crops = oms_paper.paper_set(plates, seed)
        Z = omsfast.Whitener().fit_transform(omsfast.extract(crops.images, BANK))
        accuracies.append(
            100
            * clustering_accuracy(
                crops.labels, omsfast.KMeans(10, random_state=seed).fit_predict(Z)
            )
        )
        precisions.append(r_precision(Z, crops.labels, substeps=2))
    report(
        "paper set, worst of 10 seeds: clustering, R-precision",
        listed([min(accuracies), min(precisions)]),
        "99 / 99.5",
    )


def retrieval(data):
    album = oms_paper.read_album(data / "brodatz")
    print("R-precision of plain / published / whitened / texture")
    for name, plates in (
        ("Brodatz-111", album),
        ("its held-out half", dict(list(album.items())[1::2])),
    ):
        sets = [random_crops(plates, 16, 128, seed) for seed in SEEDS]
        report(
            name,
            listed(np.mean([methods(omsfast.extract(s.images, BANK), s.labels) for s in sets], 0)),
            "75" * (plates is album),
        )
    paths, labels = kth_tips(data)
    report("KTH-TIPS", listed(methods(omsfast.extract(paths, BANK), labels)))
    plain, own = best_times(
        lambda: omsfast.extract(sets[0].images), lambda: omsfast.extract(sets[0].images, BANK)
    )
    report("extraction with polarity", f"{own / plain:.2f}x the time", "under 1.5x")


def labelled(data):
    album = oms_paper.read_album(data / "brodatz")
    for name, bank in ("with", BANK), ("without", omsfast.GaborBank()):
        scores = []
        for seed in SEEDS:
            taught, fresh = (
                random_crops(album, 8, 128, seed + 100),
                random_crops(album, 16, 128, seed),
            )
            X, Y = (omsfast.extract(crops.images, bank) for crops in (taught, fresh))
            whiteners = omsfast.Whitener().fit(Y), omsfast.Whitener().fit(X, taught.labels)
            scores.append(
                [r_precision(w.transform(Y), fresh.labels, substeps=2) for w in whiteners]
            )
        report(
            f"Brodatz-111 {name} polarity: unlabelled / 8 labelled a class",
            listed(np.mean(scores, 0)),
            "+3",
        )


def sources(data):
    album = oms_paper.read_album(data / "brodatz")
    crops = random_crops(album, 5, 256, SEEDS[0])
    for preset, target in ("paper", "70"), ("texture", "92"):
        with tempfile.TemporaryDirectory() as folder:
            index = omsfast.Index.create(folder, preset=preset)
            index.add_features(index.extract(album.values()), list(album))
            hits = [hits[0] for hits in index.search(crops.images, k=1)]
        right = np.array([hit.path for hit in hits]) == crops.labels
        errors = np.abs((np.array([hit.angle for hit in hits]) + crops.angles + 90) % 180 - 90)[
            right
        ]
        report(
            f"256-pixel crops, source first, {preset} preset",
            f"{100 * right.mean():.1f}; median angle off {np.median(errors):.1f}",
            target,
        )


def zooms(data):
    crops = random_crops(oms_paper.read_album(data / "brodatz"), 16, 128, SEEDS[0], most_zoom=2)
    print("R-precision of texture / 7 scales: whitened / logs / logs with scale_shifts=2")
    for name, images, labels in (
        ("Brodatz at zooms from 0.5 to 2", crops.images, crops.labels),
        ("KTH-TIPS", *kth_tips(data)),
    ):
        X, fine = omsfast.extract(images, BANK), omsfast.extract(images, FINE_BANK)
        scores = [
            r_precision(omsfast.Whitener().fit_transform(part), labels, substeps=2)
            for part in (X, fine)
        ]
        report(
            name,
            listed(
                [
                    *scores,
                    r_precision(np.log(fine), labels, substeps=2),
                    r_precision(fine, labels, substeps=2, scale_shifts=2, bank=FINE_BANK),
                ]
            ),
            "+10" * (images is crops.images),
        )


def tolerance(data):
    """The default against `exact=True`, on whole images and crops of random sizes."""
    rng, worst, count = np.random.default_rng(SEEDS[0]), np.zeros(2), 0
    for path in sorted(
        p
        for name in ("brodatz", "kth_tips", "corel1k", "photos_1k")
        for p in (data / name).rglob("*.*")
    ):
        grey = np.asarray(Image.open(path).convert("L"))
        height, width = rng.integers(40, np.add(grey.shape, 1))
        images = [grey, grey[-height:, -width:]]
        for fast, exact in zip(
            omsfast.extract(images), omsfast.extract(images, exact=True), strict=True
        ):
            gap, count = np.abs(fast - exact), count + 1
            shares = (
                np.linalg.norm(gap) / (0.003 * np.linalg.norm(exact) + 1e-30),
                (gap / (0.015 * exact + 0.0005 * exact.max() + 1e-30)).max(),
            )
            worst = np.maximum(worst, shares)
    report(
        f"worst of {count:,} images, % of the tolerance: norm / value", listed(100 * worst), "100"
    )


if __name__ == "__main__":
    main(
        __doc__,
        [paper_set, retrieval, labelled, sources, zooms, tolerance],
        needs_data=True,
    )
