"""What a manifest says about each file of an index."""

import base64
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from omsfast.runtime.memory import Array


@dataclass(frozen=True)
class StoredFile:
    remedy: ClassVar[str] = ""  # ends the message if the file is missing or damaged

    file: str
    size: int
    crc32: int
    # The size and CRC-32 of the footer, in a file that can be read in part.
    footer: tuple[int, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class FileEntry(StoredFile):
    """A segment of rows, a search tree over them, or a model that was trained on them."""

    rows: int  # removed ones included
    first_id: int
    stop_id: int
    home: str  # where the index was when the segment's paths were written
    # The ids that the file holds but the index does not. They are packed as text, so that opening
    # an index does not pay for them.
    removed: str = ""
    removed_count: int = 0
    # For a search tree, each array's [offset, type, shape].
    arrays: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def count(self) -> int:
        return self.rows - self.removed_count

    @property
    def removed_ids(self) -> Array:
        return unpacked(self.removed)

    def own(self, ids: Array) -> Array:
        """Those of some sorted ids that lie in this file's range."""
        return ids[slice(*np.searchsorted(ids, [self.first_id, self.stop_id]))]

    def without(self, ids: Array) -> Self:
        """With its own among these sorted, live ids removed too."""
        if len(own := self.own(ids)) == 0:
            return self
        removed = np.union1d(self.removed_ids, own)
        return replace(self, removed=packed(removed), removed_count=len(removed))


@dataclass(frozen=True)
class LookupEntry(StoredFile):
    """A table from paths and checksums to the segments that hold them."""

    remedy = "; `omsfast compact` makes it again"

    home: str  # where the index was when the table was made
    segments: tuple[str, ...]  # some may since have been replaced


def packed(ids: Array) -> str:
    """Sorted ids as text: their gaps, deflated."""
    gaps = np.diff(ids, prepend=0).astype("<u4")
    return base64.b64encode(zlib.compress(gaps.tobytes())).decode() if len(ids) else ""


def unpacked(text: str) -> Array:
    data = zlib.decompress(base64.b64decode(text)) if text else b""
    return np.frombuffer(data, "<u4").cumsum(dtype=np.int64)
