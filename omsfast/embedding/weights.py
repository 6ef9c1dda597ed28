"""Check the weights that users give to descriptors."""

from collections.abc import Collection, Mapping
from numbers import Real

from omsfast.errors import InputError


def checked_weights(weights: Mapping[str, float], names: Collection[str]) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        raise InputError(f"weights must map descriptors' names to numbers, not {weights!r}")
    for name, weight in weights.items():
        if name not in names:
            raise InputError(f"the index has no descriptor {name!r}; it has {', '.join(names)}")
        if not (isinstance(weight, Real) and (weight == 0 or 1e-6 <= float(weight) <= 1e6)):
            raise InputError(f"{name}'s weight must be 0, or from 1e-6 to 1e6, not {weight!r}")
    return {name: float(weight) for name, weight in weights.items()}


def changed_weights(weights: Mapping[str, float], changes: Mapping[str, float]) -> dict[str, float]:
    changed = {**weights, **checked_weights(changes, weights)}
    if not any(changed.values()):
        raise InputError("at least one descriptor needs a weight above 0")
    return changed
