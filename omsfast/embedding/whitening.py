"""A fitted `Whitener` as the plain numbers that an index stores."""

from typing import Any

import numpy as np

from omsfast.embedding.whitener import Whitener
from omsfast.runtime.memory import Array

Whitening = dict[str, Any]

_LEARNT = "floor_", "centre_", "level_matrix_", "shape_matrix_"


def fit_whitening(rings: Array, log: bool, labels: Array | None) -> Whitening:
    whitener = Whitener(log=log, orientations=rings.shape[-1]).fit(rings, labels)
    return {"log": log} | {name: np.asarray(getattr(whitener, name)).tolist() for name in _LEARNT}


def whitening_in(normaliser: dict[str, Any] | None) -> Whitening | None:
    """The part of a normaliser that whitens, if it has one."""
    if normaliser is None or _LEARNT[0] not in normaliser:
        return None
    # Format 1 whitened only Gabor features, and always took their logs.
    return {"log": normaliser.get("log", True)} | {name: normaliser[name] for name in _LEARNT}


def whitened(rings: Array, whitening: Whitening | None, n_jobs: int | None) -> Array:
    if whitening is None:
        return rings
    whitener = Whitener(log=whitening["log"], orientations=rings.shape[-1], n_jobs=n_jobs)
    vars(whitener).update({name: np.array(whitening[name]) for name in _LEARNT})
    return whitener.transform(rings)
