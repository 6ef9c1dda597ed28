"""Score several methods on one set of queries and one gallery."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from omsfast.embedding.scheme import Normaliser
from omsfast.errors import ImageError, InputError
from omsfast.evaluation.methods import Method, baselines, by_embedding, by_features, by_matrix
from omsfast.evaluation.scores import Items, Scores, clustering_accuracy, retrieval_scores
from omsfast.features.descriptors import GABOR
from omsfast.features.records import by_name
from omsfast.index.arguments import checked_records
from omsfast.index.index import Index
from omsfast.index.presets import new_settings
from omsfast.index.searcher import Searcher
from omsfast.index.settings import Settings
from omsfast.index.storage.manifest import NAME
from omsfast.index.storage.rows import to_text
from omsfast.index.storage.writer import create
from omsfast.index.tasks.export import names_of
from omsfast.runtime.memory import Array
from omsfast.tables.labels import read_labels
from omsfast.tables.names import image_of
from omsfast.tables.numbers import Named, read_named

_MOST_CLUSTERS = 2000


@dataclass(frozen=True)
class Images:
    """The rows of an index, or of a folder that was just described."""

    items: Items
    records: Array
    settings: Settings
    normaliser: Normaliser | None
    skipped: list[ImageError]


@dataclass(frozen=True)
class Trial:
    queries: Items
    gallery: Items
    methods: list[Method]
    skipped: list[ImageError]
    has_seen_labels: bool = False  # the gallery has learnt from those of the queries


@dataclass(frozen=True)
class Result:
    method: str
    retrieval: Scores
    clustering_accuracy: float | None


def prepare(
    source: Path | None = None,
    labels: Path | None = None,
    queries: Path | None = None,
    query_labels: Path | None = None,
    chosen: Sequence[str] = (),
    features: Sequence[tuple[Path, str]] = (),
    matrices: Sequence[tuple[Path, str]] = (),
    orientations: int | None = None,
    scale_shifts: int | None = None,
    preset: str | None = None,
    weights: dict[str, float] | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Trial:
    """Read the items, and join every method to them. The arguments are `omsfast evaluate`'s."""
    tables = [(read_named(path, False, encoding), metric) for path, metric in features]
    grids = [(read_named(path, True, encoding), holds) for path, holds in matrices]
    if source:
        if preset and (source / NAME).exists():
            raise InputError(f"{source} is an index, which has its own preset")
        n_jobs = options.get("n_jobs")
        found = load_images(source, labels, new_settings(preset), n_jobs, encoding)
        asked = (
            load_images(queries, query_labels, found.settings, n_jobs, encoding)
            if queries
            else found
        )
        if asked.settings.recipe != found.settings.recipe:
            raise InputError(f"{queries} was indexed with other settings than the gallery")
        own = _own_methods(asked, found, scale_shifts, options | {"weights": weights or {}})
        if absent := set(chosen) - {method.name for method in own}:
            raise InputError(f"the method {min(absent)} is for the photo preset")
        trial = Trial(
            asked.items,
            found.items,
            [method for method in own if method.name in chosen or not chosen],
            found.skipped + (asked.skipped if queries else []),
            not queries and bool(found.normaliser and found.normaliser["fitted_on"]["labels"]),
        )
    else:
        first = (tables + grids)[0][0]
        gallery = _items_of_table(labels, first.columns or first.rows, not query_labels, encoding)
        separate = query_labels or first.columns not in (None, first.rows)
        trial = Trial(
            _items_of_table(query_labels, first.rows, False, encoding) if separate else gallery,
            gallery,
            [],
            [],
        )
    sides = trial.queries, trial.gallery
    theirs = [
        _features_method(table, *sides, metric, orientations=orientations, **options)
        for table, metric in tables
    ]
    theirs += [_matrix_method(grid, *sides, holds == "similarities") for grid, holds in grids]
    for number, method in enumerate(theirs, len(trial.methods) + 1):
        taken = any(other.name == method.name for other in trial.methods)
        trial.methods.append(replace(method, name=f"{method.name} ({number})") if taken else method)
    return trial


def load_images(
    source: Path,
    labels: Path | None,
    like: Settings,
    n_jobs: int | None,
    encoding: str | None = None,
) -> Images:
    """Classes are the index's labels or the folders' names, unless a table gives them."""

    def load(searcher: Searcher) -> Images:
        names, settings = names_of(searcher.rows, searcher.settings), searcher.settings
        classes = [*map(to_text, searcher.rows.label.tolist())]
        if labels:
            table = read_labels(labels, [*dict.fromkeys(map(image_of, names))], True, encoding)
            classes = [table[image_of(name)] for name in names]
        if not names:
            raise InputError(f"{source} holds no images")
        if "" in classes:
            raise InputError(f"{names[classes.index('')]} has no label; give a table of labels")
        return Images(
            Items(names, classes), searcher.rows.features, settings, searcher.normaliser, skipped
        )

    with _as_index(source, like, n_jobs) as (index, skipped):
        return index.read(load)


@contextmanager
def _as_index(
    source: Path, like: Settings, n_jobs: int | None
) -> Iterator[tuple[Index, list[ImageError]]]:
    if (source / NAME).exists():
        yield Index.open(source), []
        return
    with tempfile.TemporaryDirectory() as folder:
        create(Path(folder), like)
        index = Index.open(folder)
        yield index, index.add(source, n_jobs=n_jobs).skipped


def _items_of_table(
    table: Path | None, names: Sequence[str], complete: bool, encoding: str | None
) -> Items:
    """Rows known only by name. Without a table, the class is the folder in the name."""
    if table:
        labels = read_labels(table, [*dict.fromkeys(map(image_of, names))], complete, encoding)
        names = [name for name in names if image_of(name) in labels]
        return Items(names, [labels[image_of(name)] for name in names])
    folders = [os.path.basename(os.path.dirname(name.replace("\\", "/"))) for name in names]
    if "" in folders:
        raise InputError(f"{names[folders.index('')]} is in no folder; give a table of labels")
    return Items(names, folders)


def _own_methods(
    queries: Images, gallery: Images, scale_shifts: int | None, options: dict[str, Any]
) -> list[Method]:
    """The paper's two, and the index's own: for photos also without re-ranking."""
    settings, first, second = gallery.settings, queries.records, gallery.records
    if first.dtype != second.dtype:  # in their attached vectors
        first = checked_records(by_name(first), settings)
    variants: dict[str, Any] = {"fused": {"rerank": False}} if settings.rerank else {}
    variants["default"] = {}
    if scale_shifts:
        variants["zoom"] = {"scale_shifts": scale_shifts}
    return baselines(first[GABOR], second[GABOR], options.get("n_jobs")) + [
        by_embedding(
            name, settings.scheme.embedding(gallery.normaliser, options | variant), first, second
        )
        for name, variant in variants.items()
    ]


def _features_method(
    table: Named, queries: Items, gallery: Items, metric: str, **options: Any
) -> Method:
    first, second = table.positions([queries.names, gallery.names])
    return by_features(
        table.path.name, table.values[first], table.values[second], metric, **options
    )


def _matrix_method(table: Named, queries: Items, gallery: Items, similarities: bool) -> Method:
    if table.columns is None or table.columns == table.rows:
        rows, columns = table.positions([queries.names, gallery.names])
    else:
        (rows,) = table.positions([queries.names])
        (columns,) = table.positions([gallery.names], columns=True)
    return by_matrix(table.path.name, table.values, rows, columns, similarities)


def score_methods(
    trial: Trial,
    ks: Sequence[int],
    cluster: bool,
    n_jobs: int | None,
    progress: Callable[[int], object] = lambda _: None,
) -> Iterator[Result]:
    """`progress` is told of each block of queries."""
    queries, gallery, classes = trial.queries, trial.gallery, len(set(trial.gallery.labels))
    if classes < 2:
        raise InputError(
            f"every item is in the class {gallery.labels[0]!r}; "
            "put classes in folders, or give a table of labels"
        )
    for method in trial.methods:

        def distances(rows: slice, method: Method = method) -> Array:
            block = method.distances(rows)
            progress(len(block))
            return block

        retrieval, accuracy = retrieval_scores(distances, queries, gallery, ks, n_jobs), None
        if cluster and method.cluster and classes <= _MOST_CLUSTERS:
            accuracy = clustering_accuracy(gallery.labels, method.cluster(classes, n_init=10))
        yield Result(method.name, retrieval, accuracy)
