"""The labelled items of a folder, an index, a list of images, or a table of features."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from omsfast.embedding.scheme import Normaliser
from omsfast.errors import ImageError, InputError
from omsfast.evaluation.scores import Items
from omsfast.features.pieces import Request
from omsfast.images.find import absolute, find_images
from omsfast.images.sources import PATHS, each_source, is_path
from omsfast.index.index import Index
from omsfast.index.searcher import Searcher
from omsfast.index.settings import Settings
from omsfast.index.storage.manifest import NAME
from omsfast.index.storage.rows import Rows, to_bytes, to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.tasks.export import names_of
from omsfast.runtime.memory import Array
from omsfast.tables.labels import GROUP_HEADINGS, read_labels
from omsfast.tables.names import image_of

STREAMED_FROM = 100_000  # rows; a smaller gallery is kept in memory


@dataclass(frozen=True)
class Column[Values]:
    """Something of every row of a large index, which is read again whenever it is needed."""

    snapshot: Snapshot
    of: Callable[[Rows], Values]
    needs_features: bool

    def __len__(self) -> int:
        return self.snapshot.manifest.count

    def __iter__(self) -> Iterator[Any]:
        for block in self.blocks():
            yield from block  # type: ignore[misc]

    def __getitem__(self, positions: Array) -> Values:
        """They must be in rising order."""
        return self.of(self.snapshot.rows_at(positions))

    def blocks(self) -> Iterator[Values]:
        return map(self.of, self.snapshot.scan(features=self.needs_features))


Records = Array | Column[Array]


class Stored(NamedTuple):
    """What an index holds."""

    records: Records
    settings: Settings
    normaliser: Normaliser | None


@dataclass(frozen=True)
class Collection:
    items: Items
    requests: Sequence[Request] | None = None  # one for each item, where there are images
    stored: Stored | None = None
    skipped: Sequence[ImageError] = ()

    @property
    def files(self) -> list[str]:
        """The names of the items' images, each once."""
        return [*dict.fromkeys(map(image_of, self.items.names))]

    def __getitem__(self, positions: Array) -> "Collection":
        def chosen(values: Any) -> Any:
            return values and [values[at] for at in positions]

        items = Items(*map(chosen, (self.items.names, self.items.labels, self.items.groups)))
        stored = self.stored and self.stored._replace(records=self.stored.records[positions])
        return Collection(items, chosen(self.requests), stored, self.skipped)

    def among(self, files: Any) -> "Collection":
        """Only the items of these images."""
        return self[np.flatnonzero([image_of(name) in files for name in self.items.names])]

    def with_items(self, **columns: Sequence[str]) -> "Collection":
        return replace(self, items=replace(self.items, **columns))


def load(source: Any, kind: str = "image", streamed: bool = False) -> Collection:
    """With the index's labels or the folders' names. A large index may stay `streamed` on disk.

    Images in memory are named by `kind` and their position.
    """
    if not isinstance(source, PATHS):
        sources = [*each_source(source)]
        names = [
            absolute(os.fsdecode(each)) if is_path(each) else f"{kind} {at}"
            for at, each in enumerate(sources)
        ]
        requests = [*map(Request, names, sources, strict=True)]
        return replace(named(names), requests=requests)
    folder = os.fsdecode(source)
    if os.path.exists(os.path.join(folder, NAME)):
        return Index.open(folder).read(lambda searcher: _of_index(searcher, streamed))
    if not os.path.isdir(folder):
        raise InputError(f"{folder} is neither a folder nor an index")
    found = [*find_images([folder])]
    paths = [file.path for file in found if not isinstance(file, ImageError)]
    if not paths:
        raise InputError(f"{folder} holds no images")
    skipped = [error for error in found if isinstance(error, ImageError)]
    return replace(named(paths), requests=[Request(p, p) for p in paths], skipped=skipped)


def named(names: Sequence[str]) -> Collection:
    """Items whose class is the folder in their name."""
    paths = (name if os.sep in name else name.replace("\\", "/") for name in names)
    folders = [os.path.basename(os.path.dirname(path)) for path in paths]
    return Collection(Items(names, folders))


def labelled(
    collection: Collection, labels: Any, encoding: str | None, complete: bool = True
) -> Collection:
    """By a table, or a label for each item. An incomplete table chooses the items that it lists."""
    if labels is None:
        return collection
    if not isinstance(labels, PATHS):
        return collection.with_items(labels=_one_each(labels, collection, "labels"))
    table = read_labels(Path(os.fsdecode(labels)), collection.files, complete, encoding)
    collection = collection if complete else collection.among(table)
    return collection.with_items(labels=[table[image_of(name)] for name in collection.items.names])


def grouped(collection: Collection, groups: Any, encoding: str | None) -> Collection:
    """By a table, a group for each item, or "folders" for a layout of class/sample/image."""
    names = collection.items.names
    if groups is None:
        return collection
    if not isinstance(groups, PATHS):
        return collection.with_items(groups=_one_each(groups, collection, "groups"))
    if groups == "folders":
        folders = [os.path.dirname(name) for name in names]
        return collection.with_items(groups=folders, labels=named(folders).items.labels)
    path = Path(os.fsdecode(groups))
    table = read_labels(path, collection.files, True, encoding, GROUP_HEADINGS)
    return collection.with_items(groups=[table[image_of(name)] for name in names])


def checksum(items: Items) -> str:
    """SHA-256 of a line `folder/file<tab>class` for each item, so that moving a set keeps it."""
    digest = hashlib.sha256()
    for name, label in zip(items.names, items.labels, strict=True):
        digest.update(to_bytes(f"{'/'.join(name.split(os.sep)[-2:])}\t{label}\n"))
    return digest.hexdigest()


def _of_index(searcher: Searcher, streamed: bool) -> Collection:
    snapshot, settings = searcher.snapshot, searcher.settings
    if snapshot.manifest.count == 0:
        raise InputError(f"{snapshot.folder} holds no images")

    def column(of: Callable[[Rows], Any], needs_features: bool = False) -> Any:
        is_large = streamed and snapshot.manifest.count >= STREAMED_FROM
        return Column(snapshot, of, needs_features) if is_large else of(searcher.rows)

    items = Items(
        column(lambda rows: names_of(rows, settings)),
        column(lambda rows: [*map(to_text, rows.label.tolist())]),
    )
    records = column(lambda rows: rows.features, needs_features=True)
    return Collection(items, stored=Stored(records, settings, searcher.normaliser))


def _one_each(values: Any, collection: Collection, what: str) -> list[str]:
    texts = [*map(str, values)]
    if len(texts) != len(collection.items.names):
        raise InputError(
            f"there are {len(collection.items.names):,} items, but {len(texts):,} {what}"
        )
    return texts
