"""What an index is made with, and keeps for good."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from omsfast.errors import InputError
from omsfast.features.bank import GaborBank
from omsfast.features.recipe import Recipe
from omsfast.matching.turns import Turns


@dataclass(frozen=True)
class Settings:
    """How features are made, whether they are whitened, and the substeps that searches take."""

    recipe: Recipe
    whiten: bool
    substeps: int

    def __post_init__(self) -> None:
        turns = Turns(self.recipe.bank.orientations, self.substeps)
        object.__setattr__(self, "substeps", turns.substeps)
        object.__setattr__(self, "whiten", bool(self.whiten))

    def as_dict(self) -> dict[str, Any]:
        """Flat, under the names that `changed` takes."""
        recipe = asdict(self.recipe)
        return {**recipe.pop("bank"), **recipe, "whiten": self.whiten, "substeps": self.substeps}

    def changed(
        self, preset: str | None = None, bank: GaborBank | None = None, **options: Any
    ) -> Self:
        """With a preset's method, then a bank, then single settings in place of these."""
        if preset is not None and preset not in PRESETS:
            raise InputError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
        if bank is not None and not isinstance(bank, GaborBank):
            raise InputError(f"bank must be a GaborBank, not {type(bank).__name__}")
        options = {**PRESETS.get(preset or "", {}), **(asdict(bank) if bank else {}), **options}
        if unknown := options.keys() - self.as_dict().keys():
            raise InputError(f"an index has no setting called {min(unknown)}")

        def take(kind: type) -> dict[str, Any]:
            return {f.name: options[f.name] for f in fields(kind) if f.name in options}

        recipe = replace(
            self.recipe, bank=replace(self.recipe.bank, **take(GaborBank)), **take(Recipe)
        )
        return replace(self, recipe=recipe, **take(Settings))


PRESETS: dict[str, dict[str, Any]] = {
    "texture": {"polarity": True, "whiten": True, "substeps": 2},
    "paper": {"polarity": False, "whiten": False, "substeps": 1},
}
DEFAULT = Settings(Recipe(), whiten=False, substeps=1).changed("texture")
