"""Which label a file gets."""

import os
from collections.abc import Mapping
from typing import Any

from omsfast.index.storage.paths import Resolver, split
from omsfast.index.storage.rows import to_bytes


class Labels:
    """A table's word comes first, then the label that a file has, and then its folder's name."""

    def __init__(self, table: Mapping[Any, Any] | None) -> None:
        self.has_table = table is not None
        self._resolve = Resolver()
        here = os.getcwd() if table else ""
        self._table = {
            self._resolve(to_bytes(os.path.join(here, os.fsdecode(path)))): to_bytes(str(label))
            for path, label in (table or {}).items()
        }

    def names(self, path: bytes) -> bool:
        """Whether the table has this file."""
        return self._resolve(path) in self._table

    def of_new(self, path: bytes) -> bytes:
        return self.of_indexed(path, b"") if self.has_table else _folder_name(path)

    def of_indexed(self, path: bytes, label: bytes) -> bytes:
        return self._table.get(self._resolve(path), label) if self._table else label

    def of_moved(self, path: bytes, label: bytes, old_path: bytes) -> bytes:
        """A label that was the name of its folder follows the file into another."""
        follows = label == _folder_name(old_path)
        return self.of_indexed(path, _folder_name(path) if follows else label)


def _folder_name(path: bytes) -> bytes:
    return split(split(path)[0][:-1])[1]
