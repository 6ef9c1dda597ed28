"""How one index compares its rows: what it fits on a sample of them, and what a search uses."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from omsfast.clustering.kmeans import PUBLISHED
from omsfast.embedding.base import Embedding, SearchOptions
from omsfast.embedding.fused import FusedEmbedding
from omsfast.embedding.fusion import Fusion
from omsfast.embedding.rings import RingEmbedding, ZoomEmbedding
from omsfast.embedding.scaling import PAIRED_ROWS, Scaling
from omsfast.embedding.weights import changed_weights
from omsfast.embedding.whitening import fit_whitening, whitened, whitening_in
from omsfast.errors import InputError
from omsfast.features.descriptors import Descriptor
from omsfast.matching.turns import Turns
from omsfast.matching.zoom import require_fine_scales
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array

# What was fitted, as plain numbers: any whitening, and any scalings under "descriptors".
Normaliser = dict[str, Any]


@dataclass(frozen=True)
class Scheme:
    """
    Attributes:
        descriptors: The main one, which is of rings, and then any others.
        weights: Of each in the fused distance.
        attached: The names of those that the user attached.
        turns: Those that a search tries by default.
        whiten: Whether the main descriptor is whitened, even without labels.
        rerank: Whether a search re-ranks by default.
        always_fused: If not, the distance is the main descriptor's OMS distance, unless both
            sides have other descriptors to add to it.
    """

    descriptors: Mapping[str, Descriptor]
    weights: Mapping[str, float]
    attached: Sequence[str]
    turns: Turns
    whiten: bool
    rerank: bool
    always_fused: bool

    @property
    def main(self) -> str:
        return next(iter(self.descriptors))

    def embedding(
        self,
        normaliser: Normaliser | None,
        options: SearchOptions,
        present: Collection[str] | None = None,
    ) -> Embedding:
        """`present` names the descriptors that the queries have, if they are known."""
        if unknown := options.keys() - SearchOptions.__annotations__.keys():
            raise InputError(f"a search has no option called {min(unknown)}")
        keywords: dict[str, Any] = {**asdict(self.turns), **options}
        weights = changed_weights(self.weights, keywords.pop("weights", None) or {})
        common = self.main, keywords, bool(keywords.pop("rerank", self.rerank))
        in_use = {name for name in present or weights if weights[name]}
        is_fused = self.always_fused or in_use != {self.main}
        if keywords.get("scale_shifts"):
            keywords["bank"] = self.descriptors[self.main].bank
            if is_fused or keywords["bank"] is None:
                raise InputError(
                    "scale_shifts needs Gabor features alone: use --preset texture --scales 7"
                )
            require_fine_scales(keywords["bank"])
            return ZoomEmbedding(*common)
        if is_fused:
            turns = Turns(**{name: keywords[name] for name in asdict(self.turns)})
            fusion = self.fusion(normaliser, keywords.get("n_jobs"), weights, turns)
            fused = FusedEmbedding(*common, fusion)
            fused.uses_layouts = self.always_fused and _weighed(weights) == _weighed(self.weights)
            return fused
        whitening = whitening_in(normaliser)
        is_as_published = whitening is None and self.descriptors[self.main].metric == "oms"
        return RingEmbedding(*common, whitening, PUBLISHED if is_as_published else None)

    def layout_embedding(
        self, normaliser: Normaliser | None, n_jobs: int | None
    ) -> Embedding | None:
        """The one whose points layouts hold, given the index's fixed normaliser, if any."""
        if normaliser is None and (self.whiten or self.always_fused):
            return None
        embedding = self.embedding(normaliser, {"n_jobs": n_jobs}, [self.main])
        return embedding if embedding.placement else None  # the rows may lack all that it weighs

    def layout_basis(self, normaliser: Normaliser | None) -> object:
        """All that those points depend on. When it changes, the layouts must be made again."""
        if self.always_fused:
            return _weighed(self.weights), (normaliser or {}).get("descriptors")
        return whitening_in(normaliser)

    def fusion(
        self,
        normaliser: Normaliser | None,
        n_jobs: int | None,
        weights: Mapping[str, float] | None = None,
        turns: Turns | None = None,
    ) -> Fusion:
        return Fusion(
            self.scalings(normaliser),
            weights or self.weights,
            turns or self.turns,
            thread_count(n_jobs),
            whitening_in(normaliser),
            self.attached,
        )

    def scalings(self, normaliser: Normaliser | None) -> dict[str, Scaling]:
        """One for every descriptor, fitted or not."""
        stored = (normaliser or {}).get("descriptors", {})
        plain = {name: Scaling.plain(d.metric, d.shape) for name, d in self.descriptors.items()}
        if not self.always_fused:  # its rings are compared just as they are without fusion
            plain[self.main] = Scaling.plain("rings", self.descriptors[self.main].shape)
        return plain | {name: Scaling.from_dict(each) for name, each in stored.items()}

    def fitted(self, sample: Array, previous: Normaliser | None = None) -> Normaliser:
        """On a sample of records. The attributes that training chose stay as they are."""
        normaliser = self._whitening(sample, None) if self.whiten else {}
        if self.always_fused or len(self.descriptors) > 1:
            return self._with_fitted(normaliser, self.scalings(previous), sample)
        return normaliser

    def learnt(
        self, sample: Array, examples: Array, labels: Array, keep: float | None
    ) -> Normaliser:
        """From labelled records too: a whitening of rings, or else rough sets' attributes."""
        if self.always_fused:
            from omsfast.embedding.selection import emphasised

            fusion = self.fusion(self.fitted(sample), None)
            if not fusion.scalings:
                raise InputError("no image of the index has any of the descriptors that it weighs")
            return with_scalings(
                {}, emphasised(fusion, examples, labels, sample, keep).all_scalings
            )
        if keep is not None:
            raise InputError("keep is for the photo preset, whose attributes rough sets choose")
        if len(np.unique(labels)) == len(labels):
            raise InputError("learning from labels needs a label that several rows share")
        return self._with_fitted(self._whitening(examples, labels), self.scalings(None), sample)

    def is_emphasised(self, normaliser: Normaliser) -> bool:
        """Whether rough sets have weighted its attributes."""
        return any((scaling.emphasis != 1).any() for scaling in self.scalings(normaliser).values())

    def completed(self, normaliser: Normaliser, sample: Callable[[], Array]) -> Normaliser:
        """With new statistics for each descriptor that too few rows had, if twice as many do."""
        scarce = {name: s for name, s in self.scalings(normaliser).items() if s.rows < PAIRED_ROWS}
        if not scarce or not (self.always_fused or len(self.descriptors) > 1):
            return normaliser
        new = self.scalings(self._with_fitted(normaliser, scarce, sample()))
        better = {name: new[name] for name, old in scarce.items() if new[name].rows > 2 * old.rows}
        return with_scalings(normaliser, better)

    def with_vectors(self, normaliser: Normaliser, name: str, vectors: Array) -> Normaliser:
        """Fitted on a descriptor's new vectors, unless it was fitted on more and these are few."""
        old = self.scalings(normaliser)[name]
        if old.rows >= len(vectors) < PAIRED_ROWS:
            return normaliser
        return with_scalings(normaliser, {name: old.fitted(vectors, self.turns)})

    def _whitening(self, records: Array, labels: Array | None) -> Normaliser:
        return fit_whitening(
            records[self.main], self.descriptors[self.main].metric == "oms", labels
        )

    def _with_fitted(
        self, normaliser: Normaliser, scalings: dict[str, Scaling], sample: Array
    ) -> Normaliser:
        values = {name: sample[name] for name in scalings}
        if self.main in values:
            values[self.main] = whitened(values[self.main], whitening_in(normaliser), None)
        fitted = {name: old.fitted(values[name], self.turns) for name, old in scalings.items()}
        return with_scalings(normaliser, fitted)


def _weighed(weights: Mapping[str, float]) -> set[str]:
    return {name for name, weight in weights.items() if weight}


def with_scalings(normaliser: Normaliser, scalings: Mapping[str, Scaling]) -> Normaliser:
    stored = {name: scaling.as_dict() for name, scaling in scalings.items()}
    return normaliser | {"descriptors": normaliser.get("descriptors", {}) | stored}
