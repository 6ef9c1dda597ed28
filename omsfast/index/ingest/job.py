"""What a sync is asked to do, and what it reports."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from omsfast.errors import ImageError
from omsfast.features.batch import Limits
from omsfast.index.ingest.listing import Track, untracked

NAMED_MISSING = 1000  # a report names this many of the files that are gone


@dataclass
class Report:
    """Counts of files.

    Attributes:
        updated: Described again, because the file, its mask or the rules for reading it changed.
        moved: Found under another path, with their ids.
        relabelled: Given a new label, and otherwise as they were.
        removed: Deleted from the sources, and pruned.
        missing: Deleted from the sources, but left in the index because it was not pruned.
        missing_files: The first thousand of the removed or missing ones.
        kept: Not found, but perhaps only unmounted, and so never pruned.
        rows: How many rows were described.
        total, done: How many files need describing, and how many of those are read.
    """

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: list[ImageError] = field(default_factory=list)
    kept: int = 0
    rows: int = 0
    total: int = 0
    done: int = 0
    moved: int = 0
    relabelled: int = 0
    missing: int = 0
    missing_files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """The options of `Index.add`."""

    limits: Limits
    labels: Mapping[str, str] | None = None
    masks: str | None = None
    prune: bool = False
    rehash: bool = False
    progress: Callable[[Report], None] = lambda _: None
    track: Track = untracked


class Fate(enum.IntEnum):
    """What becomes of a listed file. If its rows lie in several segments, the greatest counts."""

    NEW = 0
    UNCHANGED = enum.auto()
    RELABELLED = enum.auto()
    MOVED = enum.auto()
    READ_AGAIN = enum.auto()  # under the same ids, unless its content proves to be another
    CHANGED = enum.auto()
    LEFT_OUT = enum.auto()  # a mask, a second name of a listed file, or a file that is skipped
