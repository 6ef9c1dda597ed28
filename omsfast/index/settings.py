"""What an index is made with, and keeps for good."""

import copy
import functools
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from omsfast.embedding.weights import changed_weights, checked_weights
from omsfast.errors import InputError, whole_number
from omsfast.features.descriptors import PHOTO_WEIGHTS, Descriptor, Metric
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.recipe import Recipe
from omsfast.features.records import record_type
from omsfast.matching.turns import Turns
from omsfast.runtime.memory import Array

if TYPE_CHECKING:
    from omsfast.embedding.scheme import Scheme

_OWN_RINGS = "rings"
_ATTACHED_METRICS = "cosine", "euclidean", "jeffrey"
_RESERVED = *PHOTO_WEIGHTS, "feedback", "neighbours", "unknown"  # the names of a hit's parts


class Attached(NamedTuple):
    """A descriptor of the user's own, beside those of the recipe."""

    metric: Metric
    size: int
    weight: float


@dataclass(frozen=True)
class Settings:
    """A setting that format 1 lacks must default to what format 1 did.

    Attributes:
        recipe: How images are described.
        whiten: Whether the main descriptor is whitened.
        substeps: The default of searches.
        weights: Of the recipe's descriptors in the fused distance; None for OMS on the main one.
        attached: The user's own vectors.
        rerank: Whether searches re-rank by default; None stands for whether there are weights.
        shape: (channels, orientations) of the user's own rings, which replace the recipe's.
        period: The degrees that those span.
    """

    recipe: Recipe
    whiten: bool
    substeps: int
    weights: dict[str, float] | None = None
    attached: dict[str, Attached] = field(default_factory=dict)
    rerank: bool | None = None
    shape: tuple[int, ...] | None = None
    period: float = 180

    def __post_init__(self) -> None:
        def store(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        is_fused = self.weights is not None
        store("whiten", bool(self.whiten) and not is_fused)
        store("rerank", is_fused if self.rerank is None else bool(self.rerank))
        store("attached", {name: Attached(*each) for name, each in self.attached.items()})
        if self.shape is not None:
            store("shape", _checked_shape(self.shape))
        elif self.period != 180:
            raise InputError("period is for rings of your own, so it needs shape")
        if taken := self.attached.keys() & self.recipe.computed.keys():
            raise InputError(f"this preset has a descriptor of its own called {min(taken)}")
        store("substeps", self.turns.substeps)
        if self.weights is not None:
            store("weights", checked_weights(self.weights, self.recipe.computed))
            changed_weights(self.all_weights, {})

    @classmethod
    def from_dict(cls, flat: Mapping[str, Any]) -> Self:
        def take(kind: type) -> dict[str, Any]:
            return {each.name: flat[each.name] for each in fields(kind) if each.name in flat}

        return cls(Recipe(GaborBank(**take(GaborBank)), **take(Recipe)), **take(cls))

    def flattened(self) -> dict[str, Any]:
        """What `from_dict` takes: the fields of the recipe and its bank stand in its place."""
        flat = {
            each.name: getattr(part, each.name)
            for part in (self.recipe.bank, self.recipe, self)
            for each in fields(part)
        }
        del flat["bank"], flat["recipe"]
        return flat

    def as_dict(self) -> dict[str, Any]:
        """For JSON, without what has no use. A network is named by its digest."""
        flat = self.flattened() | {"network": self.recipe.network and self.recipe.network.digest}
        unused = [*asdict(self.recipe.bank), "exact", "ignore_contrast"] * self.recipe.is_surface
        return copy.deepcopy({name: value for name, value in flat.items() if name not in unused})

    def clashes(self, other: "Settings") -> str:
        """How these settings differ from the other ones, in words; nothing if they do not."""
        if self.main != other.main:
            return f"{self.main} features, not {other.main}"
        own, theirs = self.as_dict(), other.as_dict()
        return "; ".join(f"{n}={own[n]}, not {theirs[n]}" for n in own if own[n] != theirs[n])

    @functools.cached_property
    def descriptors(self) -> dict[str, Descriptor]:
        """Every stored one. The first is the main one, of rings, which every row has."""
        attached = {name: Descriptor((a.size,), a.metric) for name, a in self.attached.items()}
        if self.shape is None:
            return self.recipe.computed | attached
        return {_OWN_RINGS: Descriptor(self.shape, "rings")} | attached

    @property
    def main(self) -> str:
        return next(iter(self.descriptors))

    @property
    def record_type(self) -> np.dtype[np.void]:
        return record_type({name: each.shape for name, each in self.descriptors.items()})

    @property
    def turns(self) -> Turns:
        return Turns(self.descriptors[self.main].shape[-1], self.substeps, period=self.period)

    @property
    def all_weights(self) -> dict[str, float]:
        """Every descriptor's weight, attached ones included."""
        attached = {name: each.weight for name, each in self.attached.items()}
        return dict.fromkeys(self.descriptors, 0.0) | self._own_weights | attached

    @property
    def normalised(self) -> bool:
        """Whether distances depend on statistics of the collection, even without labels."""
        return self.whiten or self._has_several

    @functools.cached_property
    def scheme(self) -> "Scheme":
        from omsfast.embedding.scheme import Scheme  # reading settings need not load Numba

        return Scheme(
            self.descriptors,
            self.all_weights,
            list(self.attached),
            self.turns,
            self.whiten,
            bool(self.rerank),
            always_fused=self.weights is not None,
        )

    def as_features(self, descriptors: dict[str, Array]) -> Any:
        """As users get them: a plain array where there can be only one descriptor."""
        return descriptors if self._has_several else descriptors[self.main]

    def image_recipe(self) -> Recipe:
        """The recipe, for whoever has an image to describe."""
        if self.shape is not None:
            raise InputError(
                "this index holds rings of your own, so it cannot describe an image; "
                "use add_features and search_features"
            )
        return self.recipe

    def query_recipe(self, weights: Mapping[str, float] | None = None) -> Recipe:
        """A query is described whole, even where the index holds tiles.

        Given a search's weights, descriptors that would have none are left out.
        """
        wanted = self.image_recipe().descriptors
        if wanted and weights is not None:
            # With none at all, the picture would be prepared as a texture is.
            wanted = tuple(filter(changed_weights(self.all_weights, weights).get, wanted)) or wanted
        return replace(self.recipe, tile=None, stride=None, descriptors=wanted)

    def differs(self, other: "Settings") -> bool:
        """Whether their features mean different things. How images are cut up does not matter."""
        own, theirs = (
            (each.descriptors, each.recipe.ignore_contrast, each.recipe.network, each.period)
            for each in (self, other)
        )
        return own != theirs

    def with_attached(self, name: str, size: int, metric: Any, weight: float | None) -> Self:
        """A new name is by default compared by cosine, and weighs as much as all built-in ones."""
        is_word = re.fullmatch(r"[A-Za-z]\w{0,63}", name, re.ASCII)
        if not is_word or name in {*_RESERVED, self.main} - self.attached.keys():
            raise InputError(
                f"{name!r} is taken, or no word of letters and digits; choose another name"
            )
        default = Attached("cosine", size, sum(self._own_weights.values()) or 1)
        old = self.attached.get(name, default)
        weight = old.weight if weight is None else checked_weights({name: weight}, [name])[name]
        new = Attached(metric or old.metric, size, weight)
        if new.metric not in _ATTACHED_METRICS:
            raise InputError(
                f"metric must be one of {', '.join(_ATTACHED_METRICS)}, not {metric!r}"
            )
        if name in self.attached and (new.metric, new.size) != (old.metric, old.size):
            raise InputError(
                f"{name} already holds {old.size} values under the {old.metric} metric"
            )
        return replace(self, attached=self.attached | {name: new})

    @property
    def _own_weights(self) -> dict[str, float]:
        return {self.main: 1.0} if self.weights is None else self.weights

    @property
    def _has_several(self) -> bool:
        return self.weights is not None or bool(self.attached)


def _checked_shape(shape: object) -> tuple[int, int]:
    match shape:
        case channels, orientations:
            return (
                whole_number("the count of channels in shape", channels, 1, 4096),
                whole_number("the count of orientations in shape", orientations, 2, 64),
            )
    raise InputError(f"shape must be (channels, orientations), not {shape!r}")
