"""Rows of an index, column by column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from omsfast.images.picture import Box
from omsfast.runtime.memory import Array

NOT_A_FILE = -1  # the size of a row whose features were added under a name


@dataclass(frozen=True)
class Rows:
    id: Array
    path: Array  # bytes, as the file system holds them
    size: Array
    time: Array  # of the file's last change, in nanoseconds
    mask: Array  # a checksum of the mask file's name, size and time; 0 without one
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
        """From records and lists. Columns left out are 0, or empty."""
        count = len(features)

        def column(name: str, dtype: Any, *item: int) -> Array:
            values = columns[name] if name in columns else np.zeros((count, *item), dtype)
            return np.asarray(values, dtype).reshape(count, *item)

        numbers = {name: column(name, np.int64) for name in ("id", "size", "time", "mask", "page")}
        texts = {name: column(name, bytes) for name in ("path", "label")}
        return cls(**numbers, **texts, box=column("box", np.int64, 4), features=features)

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
