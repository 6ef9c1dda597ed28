"""What an index is made with, and keeps for good."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from omsfast.errors import InputError
from omsfast.features.descriptors import GABOR, PHOTO_DESCRIPTORS, PHOTO_WEIGHTS, Descriptor, Metric
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.recipe import Recipe
from omsfast.features.records import record_type
from omsfast.matching.turns import Turns

_OWN_METRICS = "cosine", "euclidean", "jeffrey"
_RESERVED = *PHOTO_WEIGHTS, "feedback", "neighbours", "unknown"  # the names of a hit's parts


@dataclass(frozen=True)
class Settings:
    """
    Attributes:
        recipe: How features are made.
        whiten: Whether Gabor features are whitened.
        substeps: The default of searches.
        weights: Of the recipe's descriptors in the fused distance; None for OMS on Gabor alone.
        attached: The user's own vectors.
    """

    recipe: Recipe
    whiten: bool
    substeps: int
    weights: dict[str, float] | None = None
    attached: dict[str, Descriptor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        plain = {
            "substeps": Turns(self.recipe.bank.orientations, self.substeps).substeps,
            "whiten": bool(self.whiten) and not self.fused,
            "attached": {name: Descriptor(*each) for name, each in self.attached.items()},
        }
        if self.weights is not None:
            plain["weights"] = _checked_weights(self.weights, self.recipe.shapes)
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        if self.fused:
            self.weighed({})

    @property
    def fused(self) -> bool:
        return self.weights is not None

    @property
    def normalised(self) -> bool:
        """Whether distances depend on statistics of the collection."""
        return self.whiten or self.fused

    @property
    def metrics(self) -> dict[str, Metric]:
        """How each stored descriptor is compared."""
        photo = {name: PHOTO_DESCRIPTORS[name] for name in self.recipe.descriptors}
        return {GABOR: "oms", **{name: d.metric for name, d in (photo | self.attached).items()}}

    @property
    def record_type(self) -> np.dtype[np.void]:
        attached = {name: (each.size,) for name, each in self.attached.items()}
        return record_type(self.recipe.shapes | attached)

    def query_recipe(self, weights: Mapping[str, float] | None = None) -> Recipe:
        """A query is described whole, even where the index holds tiles.

        Given a search's weights, descriptors that would have none are left out.
        """
        wanted = self.recipe.descriptors
        if wanted and weights is not None:
            # With none at all, the picture would be prepared as a texture is.
            wanted = tuple(filter(self.weighed(weights).get, wanted)) or wanted
        return replace(self.recipe, tile=None, stride=None, descriptors=wanted)

    def differs(self, other: "Settings") -> bool:
        """Whether their features mean different things. How images are cut up does not matter."""
        own, theirs = (
            (each.recipe.bank, each.recipe.ignore_contrast, each.metrics, each.record_type)
            for each in (self, other)
        )
        return own != theirs

    def weighed(self, changes: Mapping[str, float]) -> dict[str, float]:
        """Every descriptor's weight, with these in place of the stored ones."""
        attached = {name: each.weight for name, each in self.attached.items()}
        weights = (self.weights or {}) | attached | _checked_weights(changes, self.metrics)
        if not any(weights.values()):
            raise InputError("at least one descriptor needs a weight above 0")
        return weights

    def with_attached(self, name: str, size: int, metric: Any, weight: float | None) -> Self:
        """A new name is by default compared by cosine, and weighs as much as all built-in ones."""
        if self.weights is None:
            raise InputError("only an index of the photo preset takes vectors of your own")
        if not re.fullmatch(r"[A-Za-z]\w{0,63}", name, re.ASCII) or name in _RESERVED:
            raise InputError(
                f"{name!r} is taken, or no word of letters and digits; choose another name"
            )
        old = self.attached.get(name, Descriptor("cosine", size, sum(self.weights.values()) or 1))
        weight = old.weight if weight is None else _checked_weights({name: weight}, [name])[name]
        new = Descriptor(metric or old.metric, size, weight)
        if new.metric not in _OWN_METRICS:
            raise InputError(f"metric must be one of {', '.join(_OWN_METRICS)}, not {metric!r}")
        if name in self.attached and new[:2] != old[:2]:
            raise InputError(
                f"{name} already holds {old.size} values under the {old.metric} metric"
            )
        return replace(self, attached=self.attached | {name: new})

    def as_dict(self) -> dict[str, Any]:
        """Flat, under the names that `changed` takes."""
        flat = asdict(self)
        recipe = flat.pop("recipe")
        return {**recipe.pop("bank"), **recipe, **flat}

    def changed(
        self, preset: str | None = None, bank: GaborBank | None = None, **options: Any
    ) -> Self:
        """With a preset's method, then a bank, then single settings in place of these."""
        if preset is not None and preset not in PRESETS:
            raise InputError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
        if bank is not None and not isinstance(bank, GaborBank):
            raise InputError(f"bank must be a GaborBank, not {type(bank).__name__}")
        if unknown := options.keys() - self.as_dict().keys():
            raise InputError(f"an index has no setting called {min(unknown)}")
        base = {"weights": self.weights, **PRESETS.get(preset or "", {})}
        if isinstance(chosen := options.get("descriptors"), str):
            raise InputError(f"descriptors must be a list of names, not {chosen!r}")
        if chosen:  # what is chosen counts, even if the preset gives it no weight
            base["weights"] = {GABOR: 0} | {name: PHOTO_WEIGHTS.get(name) or 1 for name in chosen}
        weights = base["weights"]
        if changes := options.get("weights"):
            if weights is None and "descriptors" not in options:
                raise InputError("weights are for an index of the photo preset")
            weights = (weights or {}) | _checked_weights(changes, PHOTO_WEIGHTS)
        options = {**base, **(asdict(bank) if bank else {}), **options, "weights": weights}

        def take(kind: type) -> dict[str, Any]:
            return {f.name: options[f.name] for f in fields(kind) if f.name in options}

        filters = replace(self.recipe.bank, **take(GaborBank))
        recipe = replace(self.recipe, bank=filters, **take(Recipe))
        return replace(self, recipe=recipe, **take(Settings))


def _checked_weights(weights: Mapping[str, float], names: Any) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        raise InputError(f"weights must map descriptors' names to numbers, not {weights!r}")
    for name, weight in weights.items():
        if name not in names:
            raise InputError(f"the index has no descriptor {name!r}; it has {', '.join(names)}")
        if not (isinstance(weight, Real) and (weight == 0 or 1e-6 <= float(weight) <= 1e6)):
            raise InputError(f"{name}'s weight must be 0, or from 1e-6 to 1e6, not {weight!r}")
    return {name: float(weight) for name, weight in weights.items()}


_GABOR_ALONE = {"descriptors": (), "weights": None}
PRESETS: dict[str, dict[str, Any]] = {
    "texture": {"polarity": True, "whiten": True, "substeps": 2, **_GABOR_ALONE},
    "paper": {"polarity": False, "whiten": False, "substeps": 1, **_GABOR_ALONE},
    "photo": {
        "polarity": True,
        "substeps": 1,
        "max_side": 384,
        "descriptors": tuple(PHOTO_DESCRIPTORS),
        "weights": PHOTO_WEIGHTS,
    },
}
DEFAULT = Settings(Recipe(), whiten=False, substeps=1).changed("texture")
