"""A fitted `Whitener` as the plain numbers that an index stores."""

from typing import Any

import numpy as np

from omsfast.embedding.whitener import Whitener
from omsfast.runtime.memory import Array

Whitening = dict[str, Any]

_LEARNT = "floor_", "centre_", "level_matrix_", "shape_matrix_"
_FULL_POWER = 0.42
_EXAMPLES_A_CHANNEL = 6  # that whiten at half of that power


def fit_whitening(rings: Array, log: bool, labels: Array | None) -> Whitening:
    power = None
    if labels is not None and not log:
        # Such rings are spread well already, and few examples would be drawn closer to each other
        # than any new image is to them.
        power = _FULL_POWER * len(rings) / (len(rings) + _EXAMPLES_A_CHANNEL * rings.shape[1])
    whitener = Whitener(log=log, power=power, orientations=rings.shape[-1]).fit(rings, labels)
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
