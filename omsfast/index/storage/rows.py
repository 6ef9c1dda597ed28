"""Rows of an index, column by column."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from omsfast.features.records import by_name, is_present
from omsfast.images.picture import Box
from omsfast.runtime.memory import Array

NOT_A_FILE = -1  # the size of a row whose features were added under a name
NEW_ID = -1  # the id of a row that is yet to be given one
# Raise this when a correction changes the pictures that some files give. Format 1 counts as 0.
READING = 1
NO_FEATURES = np.dtype([])  # the type of records that were not read


@dataclass(frozen=True)
class Rows:
    """The rows of one file repeat what is said of the file. Format 1 left some columns at 0."""

    id: Array
    path: Array  # bytes, as the file system holds them
    size: Array
    time: Array  # of the file's last change, in nanoseconds
    stamp: Array  # a hash of those two, the inode and the change time
    checksum: Array  # of the file's bytes
    mask: Array  # the mask file's stamp; 0 without one
    mask_checksum: Array
    reading: Array  # the version of the rules by which the file was read
    page: Array
    box: Array  # (rows, 4): x, y, width, height
    label: Array  # bytes, empty without one
    features: Array  # a record of raw descriptors for each

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, which: Array | slice) -> Self:
        return type(self)(**{name: column[which] for name, column in vars(self).items()})

    @classmethod
    def of(cls, features: Array, **columns: Sequence[Any] | Array) -> Self:
        """From records and lists. Columns left out are 0 or empty, and ids are new."""
        count = len(features)
        columns.setdefault("id", np.full(count, NEW_ID))
        arrays = {}
        for name in COLUMNS:
            dtype = bytes if name in ("path", "label") else np.int64
            shape = (count, 4) if name == "box" else (count,)
            values = columns[name] if name in columns else np.zeros(shape, dtype)
            arrays[name] = np.asarray(values, dtype).reshape(shape)
        return cls(**arrays, features=features)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            **{
                name: np.concatenate([vars(part)[name] for part in parts])
                for name in vars(parts[0])
            }
        )

    def datasets(self) -> dict[str, Array]:
        """As a segment stores them."""
        datasets = {name: getattr(self, name) for name in COLUMNS}
        for name, values in by_name(self.features).items():
            datasets[dataset_of(name)] = values
            datasets[dataset_of(name, "present")] = is_present(values).astype(np.uint8)
        return datasets


COLUMNS = tuple(each.name for each in fields(Rows) if each.name != "features")


class FileFacts(NamedTuple):
    """The fields of `Rows` that speak of a whole file."""

    path: bytes
    size: int
    time: int
    stamp: int
    checksum: int
    mask: int
    mask_checksum: int
    reading: int
    label: bytes

    @classmethod
    def in_rows(cls, rows: Rows) -> list[Self]:
        return [*map(cls, *(getattr(rows, name).tolist() for name in cls._fields), strict=True)]

    @classmethod
    def columns(cls, files: Sequence[Self], counts: Sequence[int] | Array) -> dict[str, Array]:
        """For rows of which each file has so many."""
        by_field = zip(cls._fields, zip(*files, strict=True), strict=False)
        return {name: np.repeat(values, counts) for name, values in by_field}


def dataset_of(descriptor: str, part: str = "values") -> str:
    return f"descriptors/{descriptor}/{part}"


@dataclass(frozen=True)
class Item:
    """A row of an index. `box` is None for features that were added under a name."""

    id: int
    path: str
    page: int
    box: Box | None
    label: str | None


def items_of(rows: Rows) -> list[Item]:
    columns = (c.tolist() for c in (rows.id, rows.path, rows.size, rows.page, rows.box, rows.label))
    return [
        Item(
            id,
            to_text(path),
            page,
            None if size == NOT_A_FILE else Box(*box),
            to_text(label) or None,
        )
        for id, path, size, page, box, label in zip(*columns, strict=True)
    ]


def to_bytes(text: str) -> bytes:
    """Names that are not UTF-8 survive this and `to_text`."""
    return text.encode(errors="surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
