"""Read the items, give every method its records of them, and run one protocol."""

import os
import platform
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from omsfast import __version__
from omsfast.errors import InputError, whole_number
from omsfast.evaluation.catalogue import Catalogue
from omsfast.evaluation.classification import Classification
from omsfast.evaluation.describing import ChangedQueries
from omsfast.evaluation.methods import Entry, Method, Preset
from omsfast.evaluation.perturbations import PERTURBATIONS
from omsfast.evaluation.results import Record, Results, title
from omsfast.evaluation.retrieval import Retrieval
from omsfast.evaluation.scores import Relevance
from omsfast.evaluation.splits import Lists, Split, random_split
from omsfast.evaluation.trial import Trial
from omsfast.index.ingest.listing import Track
from omsfast.runtime.blocks import thread_count
from omsfast.tables.numbers import read_named

Location = str | os.PathLike[str]

_LIBRARIES = "numpy", "scipy", "numba", "pyfftw", "pillow", "scikit-learn", "scikit-image"


def evaluate(
    source: Any = None,
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    labels: Any = None,
    groups: Any = None,
    queries: Any = None,
    query_labels: Any = None,
    train: Location | Sequence[Location] = (),
    test: Location | Sequence[Location] = (),
    per_class: int | Sequence[int] = (),
    trials: int = 10,
    seed: int = 0,
    perturb: str | Sequence[str] = (),
    features: Sequence[tuple[Location, str]] = (),
    matrices: Sequence[tuple[Location, str]] = (),
    k: int | Sequence[int] = 10,
    rerank: bool = True,
    cluster: bool = True,
    preset: str | None = None,
    colour: bool = False,
    encoding: str | None = None,
    track: Track = lambda items, *_: items,
    **options: Any,
) -> Results:
    """Score methods side by side: on retrieval, or with splits on classification.

    Args:
        source: An index, a folder with a folder for each class, or a list of images.
        methods: Names such as "surface" or "lbp"; functions that take a list of images, as arrays,
            and give a row of features for each; or pairs of a function and its metric, which is
            otherwise "euclidean". A dict names them. By default "plain", "paper" and "default".
        labels, groups: A table, or a value for each item. A group is one physical sample.
        queries, query_labels: Separate ones; by default each item is a query against the rest.
        train, test: Lists of images, for one fixed split or several.
        per_class, trials, seed: Training images a class, for so many random splits.
        perturb: Any of "turn", "zoom", "contrast", "blur", "noise" and "jpeg".
        features, matrices: Files of your own, each with its metric, or with whether it holds
            "distances" or "similarities".
        k: The depths for precision and recall.
        rerank, cluster: Whether retrieval also scores re-ranking, and K-means.
        preset, colour: What the method "default" is for images.
        encoding: That of the tables.
        track: Shows progress. It wraps an iterable, given a name and a count.
        options: `substeps`, `mirror`, `max_angle`, `scale_shifts`, `weights` and `n_jobs`, as in a
            search; and `orientations`, for flat features under the "oms" metric.

    Returns:
        A list with a record for each method. Its attributes hold the other tables.

    Example:
        >>> images = np.random.default_rng(0).integers(256, size=(8, 64, 64), dtype=np.uint8)
        >>> images[4:] //= 8
        >>> omsfast.evaluate(images, ["paper"], labels=[*"aaaabbbb"])[0]["r_precision"]
        1.0
    """
    sizes = sorted({whole_number("per_class", n, 1) for n in _several(per_class)})
    ks = sorted({whole_number("k", depth, 1) for depth in _several(k)})
    changes = perturb.split(",") if isinstance(perturb, str) else [*perturb]
    trials, seed = whole_number("trials", trials, 1), whole_number("seed", seed, 0)
    lists = [[*map(Path, _several(side))] for side in (train, test)]
    if unknown := {*changes} - PERTURBATIONS.keys():
        raise InputError(f"perturb takes {', '.join(PERTURBATIONS)}, not {min(unknown)!r}")
    if any(lists) and sizes:
        raise InputError("give either lists to train and test on, or per_class")

    is_split = any(lists) or bool(sizes)
    tables = [read_named(Path(path), False, encoding) for path, _ in features]
    tables += [read_named(Path(path), True, encoding) for path, _ in matrices]
    if source is not None:
        trial = Trial.of_images(source, labels, queries, query_labels, groups, encoding)
    elif tables and queries is None and methods is None:
        trial = Trial.of_table(tables[0], labels, query_labels, groups, encoding)
        methods = []
    else:
        raise InputError("give a source, or else only features or matrices")
    if trial.is_separate and (is_split or groups is not None):
        raise InputError("splits and groups are for one set of images, without separate queries")
    if changes and trial.queries.requests is None:
        raise InputError("perturb changes images, so give a folder of them as the queries")
    fixed = Lists(lists[0], lists[1], trial.gallery.files, encoding) if any(lists) else None
    if fixed:
        trial.keep_listed(fixed, take_classes=labels is None)
    classes = trial.count_classes()

    def drawn(count: int) -> list[Split]:
        items = trial.gallery.items
        at_random = [random_split(items, n, seed, number) for n in sizes for number in range(count)]
        return fixed.splits(items) if fixed else at_random

    drawn(1)  # a bad split is refused before the work starts
    catalogue = Catalogue(trial.index(refitted=is_split), preset, colour, options)
    entries = trial.describe(catalogue.choose(methods), track)
    if fixed and trial.skipped:  # without it, the split would not be the published one
        raise InputError(f"a listed image cannot be used: {trial.skipped[0]}")
    own = catalogue.of_files(tables, [kind for _, kind in (*features, *matrices)], len(features))
    entries = _named_apart([*entries, *map(trial.join, own, tables, strict=False)])

    results = Results()
    protocol: Classification | Retrieval
    if is_split:
        protocol = Classification(np.array(trial.gallery.items.labels), drawn(trials))
    else:
        relevance = Relevance(trial.queries.items, trial.gallery.items)
        protocol = Retrieval(relevance, ks, rerank, cluster, trial.fitted_on, options.get("n_jobs"))
    changed = ChangedQueries(trial.queries, changes, seed, results.notes, track)
    for entry in track(entries, "Scoring", len(entries)):
        protocol.run(
            entry,
            [
                (row, entry.method.own(records))
                for row, records in changed.by(entry.method.describer)
            ],
            results,
        )
        if entry.method.name == catalogue.default and not is_split:
            _name_default(entry.method, results.rankings)

    results.skipped = trial.skipped
    if not is_split:
        results.notes += trial.caveats(results[0]["queries"])
    results.run = trial.facts() | {
        "classes": classes,
        "protocol": "fixed splits" if fixed else "random splits" if sizes else "retrieval",
        **({"per_class": sizes, "trials": trials} if sizes else {}),
        "seed": seed,
        "perturb": changes,
        "threads": thread_count(options.get("n_jobs")),
        "versions": _versions(),
        "methods": {entry.method.name: entry.method.facts() for entry in entries},
    }
    return results


def _named_apart(entries: list[Entry]) -> list[Entry]:
    """Two files, or two lambdas, may have one name."""
    if not entries:
        raise InputError("there is no method to score")
    for number, entry in enumerate(entries):
        if any(other.method.name == entry.method.name for other in entries[:number]):
            entry.method.name += f" ({number + 1})"
    return entries


def _name_default(method: Method, rankings: dict[str, Record]) -> None:
    """The ranking that a search gives is also called "default", and a photo's plain one "fused"."""
    if isinstance(method, Preset):
        row = title({"method": method.name, "reranked": method.settings.rerank})
        if method.settings.scheme.always_fused:
            rankings["fused"] = rankings[method.name]
        rankings["default"] = rankings.get(row, rankings[method.name])


def _several(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | os.PathLike | int | np.integer) else [*values]


def _versions() -> dict[str, str]:
    installed = {name: [*metadata.distributions(name=name)] for name in _LIBRARIES}
    libraries = {name: found[0].version for name, found in installed.items() if found}
    return {"omsfast": __version__, "python": platform.python_version(), **libraries}
