"""The public face of an index."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from omsfast.embedding.base import SearchOptions
from omsfast.errors import InputError
from omsfast.features.batch import Limits
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.recipe import MAX_PIXELS
from omsfast.features.records import by_name
from omsfast.images.sources import Source, Sources, each_source
from omsfast.index.arguments import (
    Features,
    checked_ids,
    checked_records,
    described,
    named_rows,
    query_limits,
)
from omsfast.index.normaliser import refit, replace_normaliser
from omsfast.index.presets import new_settings
from omsfast.index.restriction import RestrictedOptions, Restriction
from omsfast.index.searcher import Hit, Searcher
from omsfast.index.settings import Settings
from omsfast.index.storage.column_file import MissingFileError
from omsfast.index.storage.manifest import read_manifest, summary
from omsfast.index.storage.rows import Item, items_of
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.dask import Client
from omsfast.runtime.memory import Array
from omsfast.search.feedback import Examples

if TYPE_CHECKING:
    from omsfast.index.ingest.job import Report
    from omsfast.index.ingest.merge import Merged
    from omsfast.index.storage.writer import Writer
    from omsfast.index.tasks.classify import Verdict
    from omsfast.index.tasks.duplicates import Duplicates
    from omsfast.index.tasks.outliers import Outlier
    from omsfast.index.tasks.train import Training

Location = str | os.PathLike[str]
Targets = int | Location | Iterable[int | Location]


class Index:
    """A collection of described images on disk. Get one from `create` or `open`.

    It holds no file open. Every call sees the last commit, whichever process made it.
    """

    def __init__(self, path: Location) -> None:
        self.path = Path(path).resolve()
        self._searcher = Searcher(Snapshot(self.path, read_manifest(self.path)))

    @classmethod
    def create(
        cls,
        path: Location,
        bank: GaborBank | None = None,
        *,
        preset: str | None = None,
        **settings: Any,
    ) -> Self:
        """Make an empty index in a new or empty folder.

        Args:
            bank: Gabor filters, in place of the preset's.
            preset: "surface" (learned rings, re-ranked); "texture" (Gabor features, whitened);
                "paper", as published; or "photo", which fuses colour, texture and shape. The
                default is "surface", or "texture" if a setting is about Gabor features.
            settings: `tile`, `stride`, `max_side`, `value_range` and `substeps`. For surfaces,
                `colour`. For Gabor features, `ignore_contrast`, `exact`, `whiten`, or a single
                field of the bank. For photos also `descriptors`, a list of those to take, and
                `weights` by descriptor. For rings of your own,
                `shape=(channels, orientations)`, and `period=360` if they span the whole circle.
        """
        from omsfast.index.storage.folder import create

        create(Path(path).resolve(), new_settings(preset, bank, **settings))
        return cls(path)

    @classmethod
    def open(cls, path: Location) -> Self:
        return cls(path)

    @property
    def settings(self) -> Settings:
        return read_manifest(self.path).settings

    def __len__(self) -> int:
        return read_manifest(self.path).count

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r})"

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)

    def add(
        self,
        sources: Location | Iterable[Location],
        *,
        labels: Mapping[Any, str] | None = None,
        masks: Location | None = None,
        prune: bool = False,
        rehash: bool = False,
        dry_run: bool = False,
        max_pixels: int = MAX_PIXELS,
        n_jobs: int | None = None,
        client: Client | None = None,
        progress: Callable[["Report"], None] = lambda _: None,
    ) -> "Report":
        """Index the new and changed images among files, folders and glob patterns.

        A file that was touched, copied with the index, renamed or moved keeps its ids and vectors.
        A file that cannot be used is skipped, and named in the report.

        Args:
            labels: Files' labels by path; an indexed file that is left out keeps its own. By
                default, a new file's label is the name of its folder.
            masks: A folder that mirrors the sources, with a mask image for each file.
            prune: Also remove the files that were deleted from these sources.
            rehash: Check every file's content, even if the drive says that it has not changed.
            dry_run: Only report what would be done.
            client: A Dask client, whose workers read the files. This process commits.
            progress: Called with the report so far, after each file.
        """
        from omsfast.index.ingest.job import Job
        from omsfast.index.ingest.listing import Listing
        from omsfast.index.ingest.sync import foresee, update

        self.settings.image_recipe()  # which refuses an index that takes no images
        given = list(each_source(sources))
        if not all(isinstance(source, str | bytes | os.PathLike) for source in given):
            raise InputError(
                "add takes paths; "
                "for images in memory, use add_features(index.extract(images), names)"
            )
        limits = Limits.checked(n_jobs, max_pixels, strict=True)._replace(client=client)
        job = Job(
            limits, labels, None if masks is None else os.fspath(masks), prune, rehash, progress
        )
        with Listing(list(map(os.fsdecode, given))) as listing:
            if dry_run:
                return self.read(lambda searcher: foresee(searcher.snapshot, listing, job))
            with self._writing(n_jobs) as writer:
                return update(writer, listing, job)

    def add_features(
        self, features: Features, names: Sequence[str], labels: Sequence[Any] | None = None
    ) -> Array:
        """Add raw features, as `extract` gives them, computed elsewhere. Returns their ids.

        A name that is already there gets the new features, under a new id.
        """
        from omsfast.index.ingest.targets import ids_named

        rows = named_rows(features, names, labels, self.settings)
        with self._writing() as writer:
            with writer.changing():
                writer.stage_removal(ids_named(writer.snapshot, rows.path))
                ids = writer.stage(rows)
            writer.settle()
        return ids

    def attach(
        self,
        name: str,
        vectors: ArrayLike,
        rows: Sequence[int | Location],
        *,
        metric: Literal["cosine", "euclidean", "jeffrey"] | None = None,
        weight: float | None = None,
    ) -> None:
        """Give rows a descriptor of your own, such as a network's embeddings.

        Args:
            name: What the descriptor is called. Attaching it again adds to it, or replaces.
            vectors: (len(rows), size).
            rows: For each vector an id, a path, or an ending of a path.
            metric: "cosine" by default. "euclidean" takes z-scores first.
            weight: By default that of all built-in descriptors together.
        """
        from omsfast.index.ingest.attach import attach

        with self._writing() as writer:
            attach(writer, name, vectors, rows, metric, weight)

    def train(
        self,
        labels: Mapping[Any, str] | None = None,
        *,
        keep: float | None = None,
        n_jobs: int | None = None,
    ) -> "Training":
        """Learn from the labelled rows, for every later search and classification.

        Args:
            labels: Files' labels by path, in place of the index's own, which stay as they are.
            keep: For photos, the share of attributes that rough sets keep. By default half, or
                all where a class has fewer than 15 examples on average.
        """
        from omsfast.index.tasks.train import train

        with self._writing(n_jobs) as writer:
            return train(writer, labels, keep)

    def untrain(self) -> None:
        """Forget what `train` has learnt."""
        with self._writing() as writer:
            if writer.manifest.model is None:
                raise InputError("this index is not trained")
            replace_normaliser(writer, None, model=None)

    def remove(self, targets: Targets) -> int:
        """Remove rows by id, or all those of a file, folder or name. Returns how many.

        If any target matches nothing, nothing is removed. Image files are never touched.
        """
        from omsfast.index.ingest.targets import as_targets, remove

        with self._writing() as writer:
            return remove(writer, as_targets(targets))

    def relabel(self, labels: Mapping[Any, str | None]) -> int:
        """Change labels by id, file, folder or name, without an image. Returns how many changed.

        None takes a label away. If any key matches nothing, nothing is changed.
        """
        from omsfast.index.ingest.targets import relabel

        with self._writing() as writer:
            return relabel(writer, labels)

    def merge(self, other: "Index | Location") -> "Merged":
        """Add the rows of an index of equal settings, in one commit and without reading an image.

        A path that both hold appears once. The result maps the other's ids to their new ones.
        """
        from omsfast.index.ingest.merge import merge

        folder = other.path if isinstance(other, Index) else Path(other).resolve()
        with self._writing() as writer:
            return merge(writer, [folder])[0]

    def convert(
        self,
        path: Location,
        *,
        masks: Location | None = None,
        max_pixels: int = MAX_PIXELS,
        n_jobs: int | None = None,
        client: Client | None = None,
        progress: Callable[["Report"], None] = lambda _: None,
        **settings: Any,
    ) -> "Report":
        """Describe every file afresh, into a new index with the same ids, labels and vectors.

        It takes a `preset` and other settings as `create` does, and the rest as `add` does.
        """
        from omsfast.index.ingest.convert import convert, converted_settings
        from omsfast.index.ingest.job import Job

        limits = Limits.checked(n_jobs, max_pixels, strict=True)._replace(client=client)
        job = Job(limits, masks=None if masks is None else os.fspath(masks), progress=progress)
        new = converted_settings(self.settings, **settings)
        return convert(self.path, Path(path).resolve(), new, job)

    def compact(self) -> None:
        """Merge small segments, free the space of removed rows, and make the search trees again."""
        with self._writing() as writer:
            writer.compact(thorough=True)
            writer.update_lookups(afresh=True)
            writer.lay_out(afresh=True)

    def refit(self, use_labels: bool = False) -> None:
        """Fit the normaliser on the present rows, and fix it. This changes every distance."""
        with self._writing() as writer:
            refit(writer, use_labels)

    def extract(
        self,
        images: Sources,
        masks: Any = None,
        *,
        box: Sequence[int] | None = None,
        page: int | None = None,
        channel_axis: int | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """Raw features with the index's settings, of each image or of its box.

        Returns:
            An array, as from `omsfast.extract`. For photos, and once vectors are attached, a
            dict of arrays by descriptor, with a row of NaN where an image has none.
        """
        settings = self.settings
        limits = query_limits(self.read, n_jobs)
        records = described(images, settings.query_recipe(), masks, box, page, channel_axis, limits)
        return settings.as_features(by_name(records))

    def search(
        self,
        images: Sources,
        k: int | None = None,
        *,
        masks: Any = None,
        box: Sequence[int] | None = None,
        page: int | None = None,
        channel_axis: int | None = None,
        like: Iterable[int | Source] = (),
        unlike: Iterable[int | Source] = (),
        client: Client | None = None,
        **options: Unpack[RestrictedOptions],
    ) -> list[list[Hit]]:
        """For each image, the `k` best rows; fewer if there are fewer.

        They come by (distance, id), unless the search re-ranks them.

        Args:
            k: 10 by default; with `within`, all that are so near.
            box: (x, y, width, height) of the query.
            channel_axis: As in `omsfast.extract`.
            like, unlike: Ids or images that the hits should, or should not, resemble.
            options: `labels`, `under`, `ids`, `within` and `per_image` restrict the search.
                `substeps`, `mirror`, `max_angle`, `scale_shifts` and `n_jobs` are as in
                `omsfast.cdist`. `rerank` and `weights` stand in for the index's own.
        """
        recipe = self.settings.query_recipe(options.get("weights") or {})
        limits = query_limits(self.read, options.get("n_jobs"))
        features = by_name(described(images, recipe, masks, box, page, channel_axis, limits))
        return self.search_features(features, k, like=like, unlike=unlike, client=client, **options)

    def search_features(
        self,
        features: Features,
        k: int | None = None,
        *,
        like: Iterable[int | Source] = (),
        unlike: Iterable[int | Source] = (),
        client: Client | None = None,
        **options: Unpack[RestrictedOptions],
    ) -> list[list[Hit]]:
        """`search` for raw features, as `extract` gives them. Attached vectors go in the dict."""
        queries = checked_records(features, self.settings)
        matching, restriction = Restriction.taken_from(options)
        how: dict[str, Any] = {"feedback": self._feedback(like, unlike), "client": client}
        return self.read(lambda s: s.search(queries, k, matching, restriction, **how))

    def search_stored(
        self,
        queries: int | Iterable[int],
        k: int | None = None,
        *,
        like: Iterable[int | Source] = (),
        unlike: Iterable[int | Source] = (),
        client: Client | None = None,
        **options: Unpack[RestrictedOptions],
    ) -> list[list[Hit]]:
        """`search` for rows of the index, by id. None finds itself; nor, `per_image`, its image."""
        ids = checked_ids(queries if isinstance(queries, Iterable) else [queries])
        matching, restriction = Restriction.taken_from(options)
        how: dict[str, Any] = {"feedback": self._feedback(like, unlike), "client": client}
        return self.read(
            lambda s: s.search(
                s.rows_with(ids).features, k, matching, restriction, own_ids=ids, **how
            )
        )

    def classify_features(
        self,
        features: Features,
        k: int = 5,
        coverage: float | None = None,
        **options: Unpack[SearchOptions],
    ) -> list["Verdict"]:
        """Label raw features by the trained model, or a vote of their `k` nearest labelled rows.

        The label is None past a threshold, which by default weighs known images against strangers.

        Args:
            coverage: The share of known images that the threshold is to keep.
        """
        from omsfast.index.tasks.classify import classify

        queries = checked_records(features, self.settings)
        return self.read(lambda searcher: classify(searcher, queries, k, coverage, options))

    def duplicates(self, within: float = 0.025, *, n_jobs: int | None = None) -> "Duplicates":
        """Groups of turned, mirrored, resized or recompressed copies, proved on their pixels.

        Args:
            within: How much the fingerprints of a pair may differ for its pixels to be checked.
        """
        from omsfast.index.tasks.duplicates import find_duplicates

        found = self.read(lambda searcher: find_duplicates(searcher.snapshot, within, n_jobs))
        found.groups = list(found.groups)
        return found

    def outliers(
        self, images: Sources | None = None, k: int | None = 20, **options: Unpack[SearchOptions]
    ) -> list["Outlier"]:
        """The `k` images of the index that are least like the rest, or with None all, oddest first.

        Args:
            images: Score these instead, in their order and page by page, against the index.
        """
        from omsfast.index.tasks.outliers import Scorer

        if images is None:
            return self.read(lambda searcher: Scorer(searcher, options).oddest(k))
        scorer = self.read(lambda searcher: Scorer(searcher, options))
        return scorer.of_images(images, query_limits(self.read, options.get("n_jobs")))

    def item(self, id: int) -> Item:
        """The row with this id."""
        return self.read(lambda searcher: items_of(searcher.rows_with(checked_ids([id])))[0])

    def items(self, targets: Targets) -> list[Item]:
        """The rows that ids, files, folders and names stand for, in order of id."""
        from omsfast.index.ingest.targets import as_targets, find

        wanted = as_targets(targets)
        return self.read(lambda searcher: find(searcher.snapshot, wanted))

    def stored_features(self, ids: Iterable[int]) -> Any:
        """The raw features of the rows with these ids, as `extract` gives them."""
        wanted = checked_ids(ids)
        return self.read(lambda s: s.settings.as_features(by_name(s.rows_with(wanted).features)))

    def distances(
        self, first: Features, second: Features, **options: Unpack[SearchOptions]
    ) -> Array:
        """The matrix between two sets of raw features, as searches measure it before refining."""

        def measure(searcher: Searcher) -> Array:
            embedding = searcher.embedding(options)
            rows, columns = (checked_records(side, searcher.settings) for side in (first, second))
            return embedding.matrix(embedding.place(rows), embedding.place(columns))

        return self.read(measure)

    def table(self, normalised: bool = True) -> tuple[list[Item], Any]:
        """Every row and its features, as distances see them or raw, in order of id."""

        def table(searcher: Searcher) -> tuple[list[Item], Any]:
            named = {name: a.copy() for name, a in searcher.descriptors(normalised).items()}
            return items_of(searcher.rows), searcher.settings.as_features(named)

        return self.read(table)

    def info(self) -> dict[str, Any]:
        """Counts and settings, from the manifest alone."""
        return summary(self.path)

    def export(self, path: Location, *, normalised: bool = False, overwrite: bool = False) -> int:
        """Write every row to a .h5, .npz, .npy or .csv file. Returns how many."""
        from omsfast.index.tasks.export import export

        return self.read(lambda searcher: export(searcher, Path(path), normalised, overwrite))

    def verify(self) -> None:
        """Read every byte, and raise a `StorageError` that names each damaged or missing file."""
        self.read(lambda searcher: searcher.verify())

    def read[Result](self, reader: Callable[[Searcher], Result]) -> Result:
        """Run `reader` on the last commit, again if a writer replaces a file from under it."""
        while True:
            searcher = self._searcher
            manifest = read_manifest(self.path)
            if manifest != searcher.snapshot.manifest:
                searcher = self._searcher = Searcher(Snapshot(self.path, manifest), searcher)
            try:
                return reader(searcher)
            except MissingFileError:
                if read_manifest(self.path) == manifest:
                    raise

    def _writing(self, n_jobs: int | None = None) -> AbstractContextManager["Writer"]:
        from omsfast.index.storage.writer import writing

        return writing(self.path, n_jobs)

    def _feedback(self, like: Any, unlike: Any) -> Examples | None:
        examples = Examples(self._examples(like), self._examples(unlike))
        return examples if any(map(len, examples)) else None

    def _examples(self, examples: Any) -> Array:
        """The records of ids and images."""
        given: Any = [examples] if isinstance(examples, Integral) else examples
        if not (isinstance(given, np.ndarray) and given.ndim == 1):
            given = each_source(given)
        features = [
            self.stored_features([int(each)]) if isinstance(each, Integral) else self.extract(each)
            for each in given
        ]
        settings = self.settings
        records = [checked_records(each, settings) for each in features]
        return np.concatenate([np.empty(0, settings.record_type), *records])
