"""The gallery and queries of one evaluation, and every method's records of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from omsfast.errors import ImageError, InputError
from omsfast.evaluation.collection import (
    Collection,
    Column,
    Records,
    Stored,
    checksum,
    grouped,
    labelled,
    load,
    named,
)
from omsfast.evaluation.describing import Describer, Description, described
from omsfast.evaluation.methods import Entry, Matrix, Method
from omsfast.evaluation.splits import Lists
from omsfast.index.ingest.listing import Track
from omsfast.tables.names import image_of
from omsfast.tables.numbers import Named


@dataclass
class Trial:
    """Without separate queries, `queries` is `gallery`."""

    gallery: Collection
    queries: Collection
    is_part: bool = False  # of the items that were given, so that a user's file may have more

    @classmethod
    def of_images(
        cls,
        source: Any,
        labels: Any = None,
        queries: Any = None,
        query_labels: Any = None,
        groups: Any = None,
        encoding: str | None = None,
    ) -> Self:
        gallery = load(source, streamed=queries is not None)
        gallery = labelled(grouped(gallery, groups, encoding), labels, encoding)
        if queries is None:
            return cls(gallery, gallery)
        asked = labelled(load(queries, "query"), query_labels, encoding)
        if gallery.stored and asked.stored:
            own, theirs = gallery.stored.settings, asked.stored.settings
            shared = own.descriptors.keys() & theirs.descriptors.keys()
            if (
                own.recipe != theirs.recipe
                or own.main not in shared
                or any(own.descriptors[name] != theirs.descriptors[name] for name in shared)
            ):
                raise InputError(f"{queries} was indexed with other settings than the gallery")
        return cls(gallery, asked)

    @classmethod
    def of_table(
        cls, table: Named, labels: Any, query_labels: Any, groups: Any, encoding: Any
    ) -> Self:
        """Items known only by name. Two tables of labels divide them into gallery and queries."""
        gallery = grouped(named(table.columns or table.rows), groups, encoding)
        gallery = labelled(gallery, labels, encoding, complete=query_labels is None)
        if query_labels is None and table.columns in (None, table.rows):
            return cls(gallery, gallery)
        return cls(gallery, labelled(named(table.rows), query_labels, encoding, complete=False))

    @property
    def is_separate(self) -> bool:
        return self.queries is not self.gallery

    @property
    def skipped(self) -> list[ImageError]:
        return [*self.gallery.skipped, *(self.queries.skipped if self.is_separate else ())]

    @property
    def fitted_on(self) -> str:
        """What a normaliser has seen in retrieval, where the gallery may hold the queries."""
        images = "the gallery" if self.is_separate else "all images"
        return f"{images}, with labels" if self._has_seen_labels else images

    @property
    def _has_seen_labels(self) -> bool:
        normaliser = self.gallery.stored and self.gallery.stored.normaliser
        return bool(normaliser and normaliser["fitted_on"]["labels"])

    def caveats(self, scored: int) -> Iterator[str]:
        """About retrieval, in which so many queries had something to find."""
        if self._has_seen_labels and not self.is_separate:
            yield "This index has learnt from labels, so it scores too high on the same images."
        if lonely := len(self.queries.items.names) - scored:
            yield f"Left out {lonely:,} of the queries, which have no other image of their class."

    def facts(self) -> dict[str, Any]:
        items = self.gallery.items
        return {
            "items": len(items.names),
            "groups": items.groups and len({*items.groups}),
            "checksum": checksum(items),
            "query_checksum": checksum(self.queries.items) if self.is_separate else None,
            "skipped": [*map(str, self.skipped)],
        }

    def index(self, refitted: bool) -> Stored | None:
        """The one whose settings describe the items. Only a gallery's normaliser is used."""
        stored = self.gallery.stored or self.queries.stored
        if stored and (refitted or not self.gallery.stored):
            return stored._replace(normaliser=None)
        return stored

    def keep_listed(self, lists: Lists, take_classes: bool) -> None:
        gallery = self.gallery.among(lists.labels)
        if take_classes:
            pairs = zip(gallery.items.names, gallery.items.labels, strict=True)
            gallery = gallery.with_items(
                labels=[lists.labels[image_of(n)] or old for n, old in pairs]
            )
        self.gallery = self.queries = replace(gallery, skipped=())
        self.is_part = True

    def count_classes(self) -> int:
        """The gallery's. Every item must have one."""
        for items in self.queries.items, self.gallery.items:
            if "" in (classes := {*items.labels}):
                name = next(
                    n for n, label in zip(items.names, items.labels, strict=True) if not label
                )
                raise InputError(f"{name} has no label; give a table of labels")
        if len(classes) < 2:
            raise InputError(
                f"every item is in the class {classes.pop()!r}; "
                "put classes in folders, or give a table of labels"
            )
        return len(classes)

    def describe(self, methods: Sequence[Method], track: Track) -> list[Entry]:
        """From here on, the items are the pages of those images that every method can use."""
        describers = {m.describer: m.name for m in methods if m.describer}
        is_separate = self.is_separate
        self.gallery, found = described(self.gallery, describers, track)
        self.queries, asked = (
            described(self.queries, describers, track) if is_separate else (self.gallery, found)
        )
        self.is_part |= bool(self.skipped)
        entries = []
        for method in methods:
            gallery = _records(method, self.gallery, found)
            queries: Any = _records(method, self.queries, asked) if is_separate else gallery
            timed = (found | asked).get(method.describer)  # type: ignore[arg-type]
            entries.append(Entry(method, queries, gallery, timed and timed.images_per_second))
        return entries

    def join(self, method: Method, table: Named) -> Entry:
        """A user's features or matrix, by the names of its rows."""
        sides = self.queries.items.names, self.gallery.items.names
        if isinstance(method, Matrix) and table.columns not in (None, table.rows):
            (rows,) = table.positions(sides[:1], whole=not self.is_part)
            (columns,) = table.positions(sides[1:], columns=True, whole=not self.is_part)
        else:
            rows, columns = table.positions(sides, whole=not self.is_part)
        if isinstance(method, Matrix):
            return Entry(method, rows, columns)
        return Entry(method, table.values[rows], table.values[columns])


def _records(method: Method, items: Collection, found: dict[Describer, Description]) -> Records:
    if items.stored is None:
        assert method.describer is not None
        return method.own(found[method.describer].records)
    if isinstance(records := items.stored.records, Column):
        return replace(records, of=lambda rows: method.own(rows.features))
    return method.own(records)
