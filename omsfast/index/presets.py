"""The methods that an index can be made with, and how users' options change one."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from omsfast.embedding.weights import checked_weights
from omsfast.errors import InputError
from omsfast.features.descriptors import PHOTO_DESCRIPTORS, PHOTO_WEIGHTS
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.recipe import Recipe
from omsfast.index.settings import Settings

_UNFUSED = {"descriptors": (), "weights": None, "rerank": None}
PRESETS: dict[str, dict[str, Any]] = {
    "texture": _UNFUSED | {"polarity": True, "whiten": True, "substeps": 2},
    "paper": _UNFUSED | {"polarity": False, "whiten": False, "substeps": 1},
    "photo": {
        "polarity": True,
        "substeps": 1,
        "max_side": 384,
        "descriptors": tuple(PHOTO_DESCRIPTORS),
        "weights": PHOTO_WEIGHTS,
        "rerank": None,
    },
}


def new_settings(
    preset: str | None = None, bank: GaborBank | None = None, **options: Any
) -> Settings:
    """Those of a new index."""
    if preset is None and options.get("shape") is None:
        preset = "texture"
    return changed(Settings(Recipe(), whiten=False, substeps=2), preset, bank, **options)


def changed(
    settings: Settings, preset: str | None = None, bank: GaborBank | None = None, **options: Any
) -> Settings:
    """With a preset's method, then a bank, then single settings in place of these."""
    if preset is not None and preset not in PRESETS:
        raise InputError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    if bank is not None and not isinstance(bank, GaborBank):
        raise InputError(f"bank must be a GaborBank, not {type(bank).__name__}")
    if unknown := options.keys() - settings.as_dict().keys():
        raise InputError(f"an index has no setting called {min(unknown)}")
    if options.get("shape") is not None:
        for_images = options.keys() & {each.name for each in fields(Recipe) + fields(GaborBank)}
        if preset or bank or for_images:
            raise InputError("shape is for rings of your own, and takes no preset or image setting")
    method = settings.as_dict() | PRESETS.get(preset or "", {}) | (asdict(bank) if bank else {})
    weights = _weights(method["weights"], options)
    if weights != method["weights"]:
        method["rerank"] = None
    return Settings.from_dict(method | options | {"weights": weights})


def _weights(
    weights: dict[str, float] | None, options: Mapping[str, Any]
) -> dict[str, float] | None:
    if isinstance(chosen := options.get("descriptors"), str):
        raise InputError(f"descriptors must be a list of names, not {chosen!r}")
    if chosen:  # what is chosen counts, even if the preset gives it no weight
        main = next(iter(PHOTO_WEIGHTS))
        weights = {main: 0} | {name: PHOTO_WEIGHTS.get(name) or 1 for name in chosen}
    if changes := options.get("weights"):
        if weights is None and "descriptors" not in options:
            raise InputError("weights are for an index of the photo preset")
        weights = (weights or {}) | checked_weights(changes, PHOTO_WEIGHTS)
    return weights
