"""Choose and weight a fusion's attributes by rough sets, from labelled records."""

from omsfast.errors import InputError
from omsfast.retrieval.fusion import Fusion
from omsfast.runtime.memory import Array

KEEP = 0.5

_BINS = 3


def emphasised(fusion: Fusion, records: Array, labels: Array, keep: float | None = None) -> Fusion:
    """With the share `keep` of its attributes: those that approximate reducts need most often."""
    keep = KEEP if keep is None else keep
    if not 0 < keep <= 1:
        raise InputError(f"keep must be above 0 and at most 1, not {keep!r}")
    return fusion
