"""The index's whitener: fitted on a sample of its rows, and stored as plain numbers."""

import datetime
from typing import Any

import numpy as np

from omsfast.errors import InputError
from omsfast.index.snapshot import Snapshot
from omsfast.matching.whitener import Whitener
from omsfast.runtime.memory import Array

SETTLES_AT = 1000  # rows

_SAMPLE_ROWS = 20_000
_STATE = "floor_", "centre_", "level_matrix_", "shape_matrix_"


def fit_normaliser(snapshot: Snapshot, use_labels: bool = False) -> dict[str, Any]:
    """What the manifest stores."""
    count, previous = snapshot.manifest.count, snapshot.manifest.normaliser
    if count == 0:
        raise InputError("the index is empty, so there is nothing to fit")
    positions = np.random.default_rng(0).choice(count, min(count, _SAMPLE_ROWS), replace=False)
    sample = snapshot.rows_at(np.sort(positions))
    if use_labels:
        sample = sample[sample.label != b""]
        if len(np.unique(sample.label)) < 2:
            raise InputError("fitting on labels needs an index with at least two of them")
    whitener = Whitener().fit(sample.gabor, sample.label if use_labels else None)
    return {
        "version": previous["version"] + 1 if previous else 1,
        "fitted_on": {
            "rows": count,
            "sample": len(sample),
            "labels": use_labels,
            "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        },
        **{name: np.asarray(getattr(whitener, name)).tolist() for name in _STATE},
    }


class Normaliser:
    """Takes raw features to those that one commit's distances are measured on."""

    def __init__(self, snapshot: Snapshot) -> None:
        manifest = snapshot.manifest
        self._state = None
        if manifest.settings.whiten and (manifest.normaliser or manifest.count):
            self._state = manifest.normaliser or fit_normaliser(snapshot)

    def __call__(self, features: Array, n_jobs: int | None = None) -> Array:
        if self._state is None:
            return features
        whitener = Whitener(n_jobs=n_jobs)
        vars(whitener).update({name: np.array(self._state[name]) for name in _STATE})
        return whitener.transform(features)
