"""Choose and weight a fusion's attributes by rough sets, from labelled records."""

from dataclasses import replace

import numpy as np

from omsfast import roughset
from omsfast.embedding.fusion import Fusion
from omsfast.embedding.scaling import Scaling
from omsfast.errors import InputError
from omsfast.features.records import is_present
from omsfast.runtime.memory import Array

# Chosen on 40 Corel CDs.
_INTERVALS = 3
_ENOUGH_TO_CHOOSE = 15  # examples a class; with fewer, dropping attributes costs accuracy
_DOUBT = 0.3  # of a descriptor's mean relevance; it is added to each, as few examples mislead


def emphasised(
    fusion: Fusion, records: Array, labels: Array, sample: Array, keep: float | None = None
) -> Fusion:
    """With the share `keep` of its attributes, weighted by how often reducts need each.

    Attributes compete by that relevance, times their part in the fused distance. `sample`
    is records of the whole collection, on which the new distances are normalised.
    """
    if keep is None:
        keep = 0.5 if len(labels) >= _ENOUGH_TO_CHOOSE * len(np.unique(labels)) else 1
    if not 0 < keep <= 1:
        raise InputError(f"keep must be above 0 and at most 1, not {keep!r}")
    relevance = _relevance(fusion, records, labels)
    merits = np.concatenate(
        [
            relevance[name] * _parts(scaling, records[name]) * fusion.weights[name]
            for name, scaling in fusion.scalings.items()
        ]
    )
    kept = np.zeros(len(merits), bool)
    kept[np.argsort(-merits, kind="stable")[: max(1, int(keep * len(merits)))]] = True
    scalings = dict(fusion.all_scalings)
    for name, own in _by_descriptor(fusion, kept).items():
        emphasis = (np.sqrt(relevance[name]) * own).astype(np.float32)
        scaling = replace(scalings[name], emphasis=emphasis)
        scalings[name] = scaling.fitted(sample[name], fusion.turns)
    return Fusion(scalings, fusion.weights, fusion.turns, fusion.threads)


def _relevance(fusion: Fusion, records: Array, labels: Array) -> dict[str, Array]:
    """Of each attribute, relative to the others of its descriptor. A ring counts as one."""
    invariants = [scaling.invariants(records[name]) for name, scaling in fusion.scalings.items()]
    table = np.hstack([values.reshape(len(records), -1) for values in invariants])
    widths = np.concatenate([np.full(values.shape[1], values.shape[2]) for values in invariants])
    groups = np.repeat(np.arange(len(widths)), widths)
    discrete = roughset.discretise(table, _INTERVALS)
    shares = roughset.relevance(discrete, labels, groups, n_jobs=fusion.threads) + 1e-9
    return {
        name: (own / own.mean() + _DOUBT) / (1 + _DOUBT)
        for name, own in _by_descriptor(fusion, shares).items()
    }


def _parts(scaling: Scaling, values: Array) -> Array:
    """Roughly, each attribute's share in its descriptor's distance. Z-scores have equal ones."""
    values = values[is_present(values)]
    if scaling.metric != "jeffrey" or len(values) == 0:
        return np.full(len(scaling.emphasis), 1 / len(scaling.emphasis))
    spreads = np.sqrt(values).std(0) + 1e-9
    return spreads / spreads.sum()


def _by_descriptor(fusion: Fusion, values: Array) -> dict[str, Array]:
    ends = np.cumsum([len(scaling.emphasis) for scaling in fusion.scalings.values()])
    return dict(zip(fusion.scalings, np.split(values, ends[:-1]), strict=True))
