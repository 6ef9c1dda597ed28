"""The experiments of Hai, Kim and Park's paper on the Orientation Matching Scheme."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from omsfast.errors import ImageError, InputError
from omsfast.evaluation.catalogue import Catalogue
from omsfast.evaluation.methods import Entry
from omsfast.evaluation.retrieval import Gallery, Retrieval
from omsfast.evaluation.rotated import Crops, cut_crops
from omsfast.evaluation.scores import Relevance, clustering_accuracy
from omsfast.evaluation.trial import Trial
from omsfast.features.recipe import MAX_PIXELS
from omsfast.images.find import File, find_images
from omsfast.images.picture import size_limit
from omsfast.images.reading import read_page
from omsfast.index.ingest.listing import Track
from omsfast.runtime.memory import Array

TEXTURES = 1, 11, 20, 26, 49, 52, 56, 65, 76, 95
SIDE, DEPTH = 320, 64
METHODS = "plain", "paper", "default"

_ANGLES = range(0, 160, 20)
_CROPS_PER_ANGLE = 8
_QUERIES_PER_CLASS = 2
_PLATE = re.compile(r"(?:(?:.*[\W_])?d[-_ ]?)?0*(\d+)", re.IGNORECASE)


class Spread(NamedTuple):
    """Clustering accuracy over several trials, in per cent."""

    least: float
    greatest: float
    mean: float


PUBLISHED_OMS = {
    100: Spread(67.50, 87.50, 78.33),
    200: Spread(63.75, 75.00, 71.25),
    300: Spread(70.00, 75.00, 73.75),
    400: Spread(62.50, 75.00, 70.00),
    500: Spread(66.25, 76.25, 71.67),
    600: Spread(73.75, 76.25, 74.58),
    700: Spread(62.50, 72.50, 68.75),
    800: Spread(67.50, 76.25, 75.42),
    900: Spread(67.50, 82.50, 76.67),
    1000: Spread(71.25, 73.75, 72.92),
    2000: Spread(71.25, 86.25, 76.67),
    10000: Spread(63.75, 72.50, 69.58),
}
PUBLISHED_AVERAGE = Spread(67.29, 77.40, 73.30)
PUBLISHED_PLAIN = Spread(47.50, 53.75, 50.42)


@dataclass(frozen=True)
class Outcome:
    """One method's results, in per cent."""

    by_epochs: dict[int, Spread]  # Table 1 and Figure 4
    average: Spread
    precision_by_query: list[float]  # Figure 5: among each query's top 64
    precision_by_rank: list[float]  # the mean over those queries, at 1 to 64
    r_precision: float  # with every image as a query


def read_album(folder: Path, numbers: tuple[int, ...] | None = None) -> dict[str, Array]:
    """Brodatz's plates as uint8, from names such as D1.gif, d001.tif or 1.png; by default all."""
    paths: dict[int, list[str]] = {}
    for file in find_images([os.fspath(folder)]):
        if isinstance(file, File) and (plate := _PLATE.fullmatch(Path(file.path).stem)):
            paths.setdefault(int(plate[1]), []).append(file.path)
    if missing := [f"D{number}" for number in numbers or () if number not in paths]:
        raise InputError(
            f"{folder} lacks {', '.join(missing)}; plates are named like D1.gif or D001.png"
        )
    return {f"D{number}": _read_plate(paths[number]) for number in numbers or sorted(paths)}


def _read_plate(paths: list[str]) -> Array:
    plates = []
    for path in paths:
        try:
            picture = read_page(path, check=size_limit(MAX_PIXELS))
        except InputError as error:
            raise ImageError(path, str(error)) from None
        plates.append(
            np.rint(picture.luma() * (255 / (picture.white or 1))).clip(0, 255).astype(np.uint8)
        )
        if not np.array_equal(plates[0], plates[-1]):
            raise InputError(f"{paths[0]} and {path} name one plate, but differ; keep one of them")
    return plates[0]


def paper_set(textures: dict[str, Array], seed: int) -> Crops:
    views = [
        (name, -angle, 1.0)
        for name in textures
        for angle in _ANGLES
        for _ in range(_CROPS_PER_ANGLE)
    ]
    return cut_crops(textures, views, SIDE, np.random.default_rng(seed))


def reproduce(
    textures: dict[str, Array], trials: int, seed: int, n_jobs: int | None, track: Track
) -> dict[str, Outcome]:
    """Plain Gabor, the published OMS and the default, on the same crops, starts and queries."""
    crops = paper_set(textures, seed)
    trial = Trial.of_images(crops.images, crops.labels)
    methods = Catalogue(options={"n_jobs": n_jobs}).choose({name: name for name in METHODS})
    entries = trial.describe(methods, track)
    generator = np.random.default_rng(seed)
    queries = np.concatenate(
        [
            generator.choice(np.flatnonzero(crops.labels == name), _QUERIES_PER_CLASS, False)
            for name in textures
        ]
    )
    seeds = generator.integers(1 << 32, size=(len(PUBLISHED_OMS), trials))
    relevance = Relevance(trial.queries.items, trial.gallery.items)
    retrieval = Retrieval(relevance, n_jobs=n_jobs)
    return {entry.method.name: _run(entry, retrieval, queries, seeds) for entry in entries}


def _run(entry: Entry, retrieval: Retrieval, queries: Array, seeds: Array) -> Outcome:
    space = entry.method.space(entry.gallery, entry.queries)
    gallery = Gallery(space, entry.gallery)
    labels = retrieval.relevance.gallery_classes
    points = space.place(entry.queries)
    by_epochs = {}
    for epochs, row in zip(PUBLISHED_OMS, seeds.tolist(), strict=True):
        found = (
            space.clusters(points, len(set(labels)), max_iter=epochs, random_state=seed)
            for seed in row
        )
        accuracies = [100 * clustering_accuracy(labels, clusters) for clusters in found]
        by_epochs[epochs] = Spread(min(accuracies), max(accuracies), sum(accuracies) / len(row))
    # As in the paper, a query is in the database, so all 64 of its class can be found.
    top = np.argsort(gallery.distances(points[queries]), kind="stable")[:, :DEPTH]
    precision = 100 * np.cumsum(labels[top] == labels[queries, None], 1) / np.arange(1, DEPTH + 1)
    (scores,), _ = retrieval.rankings(gallery, entry.queries, rerank=False)
    return Outcome(
        by_epochs,
        Spread(*np.mean(list(by_epochs.values()), 0).tolist()),
        precision[:, -1].tolist(),
        precision.mean(0).tolist(),
        100 * scores.mean().r_precision,
    )
