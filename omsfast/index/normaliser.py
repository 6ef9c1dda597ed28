"""When an index fits its normaliser, on which rows, and what it records about that.

What is fitted is up to the index's `Scheme`.
"""

import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from omsfast.embedding.scheme import Normaliser
from omsfast.errors import InputError
from omsfast.index.storage.rows import Rows
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.memory import Array

if TYPE_CHECKING:
    from omsfast.index.storage.writer import Writer

_SETTLES_AT = 1000  # rows
_SAMPLE_ROWS = 20_000


def normaliser_of(snapshot: Snapshot) -> Normaliser | None:
    """The stored one, or else a provisional one; None where there is nothing to normalise."""
    manifest = snapshot.manifest
    if manifest.normaliser is None and manifest.settings.normalised and manifest.count:
        return fit_normaliser(snapshot)
    return manifest.normaliser


def settled(snapshot: Snapshot) -> Normaliser | None:
    """The one to store when a run ends. The first run to leave enough rows fixes it."""
    manifest = snapshot.manifest
    if (old := manifest.normaliser) is None:
        return normaliser_of(snapshot) if manifest.count >= _SETTLES_AT else None
    if manifest.count == 0:
        return old
    new = manifest.settings.scheme.completed(old, lambda: sample_of(snapshot).features)
    return old if new == old else new | {"version": old["version"] + 1}


def fit_normaliser(snapshot: Snapshot, use_labels: bool = False) -> Normaliser:
    """The next version."""
    scheme = snapshot.manifest.settings.scheme
    sample = sample_of(snapshot)
    if not use_labels:
        fitted = scheme.fitted(sample.features, snapshot.manifest.normaliser)
        return as_next_version(snapshot, fitted, len(sample), scheme.is_emphasised(fitted))
    examples = sample[sample.label != b""]
    if len(np.unique(examples.label)) < 2:
        raise InputError("fitting on labels needs an index with at least two of them")
    fitted = scheme.learnt(sample.features, examples.features, examples.label, None)
    return as_next_version(snapshot, fitted, len(examples), True)


def refit(writer: "Writer", use_labels: bool) -> None:
    """An index that needs no normaliser has none after this, unless labels give it one."""
    if use_labels or writer.manifest.settings.normalised:
        replace_normaliser(writer, fit_normaliser(writer.snapshot, use_labels))
    elif writer.manifest.normaliser is not None:
        replace_normaliser(writer, None)


def replace_normaliser(writer: "Writer", normaliser: Normaliser | None, **changes: Any) -> None:
    """Commit it with any other changes to the manifest, and make the layouts for it."""
    writer.commit(normaliser=normaliser, **changes)
    writer.settle()


def sample_of(snapshot: Snapshot) -> Rows:
    count = snapshot.manifest.count
    if count == 0:
        raise InputError("the index is empty, so there is nothing to fit")
    return snapshot.rows_at(sample_positions(count))


def sample_positions(count: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(count, min(count, _SAMPLE_ROWS), replace=False))


def as_next_version(
    snapshot: Snapshot, fitted: Normaliser, sample: int, has_seen_labels: bool
) -> Normaliser:
    previous = snapshot.manifest.normaliser
    return fitted | {
        "version": previous["version"] + 1 if previous else 1,
        "fitted_on": {
            "rows": snapshot.manifest.count,
            "sample": sample,
            "labels": has_seen_labels,
            "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        },
    }
