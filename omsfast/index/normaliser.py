"""What an index learns from a sample of its rows, to compare them. It is stored as plain numbers.

For textures that is a whitener; for photos, a scaling of each descriptor.
"""

import datetime
from typing import Any

import numpy as np

from omsfast.embedding.scaling import PAIRED_ROWS, Scaling
from omsfast.embedding.whitener import Whitener
from omsfast.errors import InputError
from omsfast.index.settings import Settings
from omsfast.index.storage.rows import Rows
from omsfast.index.storage.snapshot import Snapshot
from omsfast.matching.turns import Turns
from omsfast.runtime.memory import Array

State = dict[str, Any]

SETTLES_AT = 1000  # rows

_SAMPLE_ROWS = 20_000
_WHITENER = "floor_", "centre_", "level_matrix_", "shape_matrix_"


def normaliser_of(snapshot: Snapshot) -> State | None:
    """The stored one, or else a provisional one; None where there is nothing to normalise."""
    manifest = snapshot.manifest
    if manifest.normaliser is None and manifest.settings.normalised and manifest.count:
        return fit_normaliser(snapshot)
    return manifest.normaliser


def fit_normaliser(snapshot: Snapshot, use_labels: bool = False) -> State:
    """The next version. What training has chosen stays."""
    settings, sample = snapshot.manifest.settings, sample_of(snapshot)
    if settings.fused:
        if use_labels:
            raise InputError("a photo index learns from labels by `omsfast train`")
        old = scalings_of(snapshot.manifest.normaliser, settings)
        fitted = stored({name: _fitted(old[name], sample, name, settings) for name in old})
        use_labels = any((scaling.emphasis != 1).any() for scaling in old.values())
    else:
        if use_labels:
            sample = sample[sample.label != b""]
            if len(np.unique(sample.label)) < 2:
                raise InputError("fitting on labels needs an index with at least two of them")
        whitener = Whitener().fit(sample.gabor, sample.label if use_labels else None)
        fitted = {name: np.asarray(getattr(whitener, name)).tolist() for name in _WHITENER}
    return next_version(snapshot, len(sample), use_labels) | fitted


def completed(snapshot: Snapshot, state: State) -> State:
    """With new statistics for a descriptor that too few rows had, once twice as many have it."""
    settings = snapshot.manifest.settings
    scalings = scalings_of(state, settings) if settings.fused else {}
    if scarce := {name: s for name, s in scalings.items() if s.rows < PAIRED_ROWS}:
        sample = sample_of(snapshot)
        for name, old in scarce.items():
            if (new := _fitted(old, sample, name, settings)).rows > 2 * old.rows:
                state = with_scalings(state, {name: new})
    return state


def with_scalings(state: State, scalings: dict[str, Scaling]) -> State:
    descriptors = state["descriptors"] | stored(scalings)["descriptors"]
    return state | {"version": state["version"] + 1, "descriptors": descriptors}


def whitened(state: State | None, features: Array, n_jobs: int | None) -> Array:
    if state is None:
        return features
    whitener = Whitener(n_jobs=n_jobs)
    vars(whitener).update({name: np.array(state[name]) for name in _WHITENER})
    return whitener.transform(features)


def scalings_of(state: State | None, settings: Settings) -> dict[str, Scaling]:
    """One for every descriptor of the index, fitted or not."""
    known, none = state["descriptors"] if state else {}, np.empty(0, settings.record_type)
    return {
        name: Scaling.from_dict(known[name]) if name in known else Scaling.plain(metric, none[name])
        for name, metric in settings.metrics.items()
    }


def turns_of(settings: Settings) -> Turns:
    return Turns(settings.recipe.bank.orientations, settings.substeps)


def _fitted(scaling: Scaling, sample: Rows, name: str, settings: Settings) -> Scaling:
    return scaling.fitted(sample.features[name], turns_of(settings))


def stored(scalings: dict[str, Scaling]) -> State:
    return {"descriptors": {name: scaling.as_dict() for name, scaling in scalings.items()}}


def sample_of(snapshot: Snapshot) -> Rows:
    count = snapshot.manifest.count
    if count == 0:
        raise InputError("the index is empty, so there is nothing to fit")
    positions = np.random.default_rng(0).choice(count, min(count, _SAMPLE_ROWS), replace=False)
    return snapshot.rows_at(np.sort(positions))


def next_version(snapshot: Snapshot, sample: int, labels: bool) -> State:
    previous = snapshot.manifest.normaliser
    return {
        "version": previous["version"] + 1 if previous else 1,
        "fitted_on": {
            "rows": snapshot.manifest.count,
            "sample": sample,
            "labels": labels,
            "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        },
    }
