"""The methods that an index can be made with, and how users' options change one."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from omsfast.embedding.weights import checked_weights
from omsfast.errors import InputError
from omsfast.features.descriptors import GABOR, PHOTO_WEIGHTS, SURFACE
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.recipe import Recipe
from omsfast.features.surface.network import Network
from omsfast.index.settings import Settings

DEFAULT_PRESET = "surface"

_GABOR = {"colour": False, "rerank": None}
_UNFUSED = {"descriptors": (), "weights": None}
PRESETS: dict[str, dict[str, Any]] = {
    "surface": _UNFUSED | {"whiten": False, "substeps": 2, "rerank": True},
    "texture": _GABOR | _UNFUSED | {"polarity": True, "whiten": True, "substeps": 2},
    "paper": _GABOR | _UNFUSED | {"polarity": False, "whiten": False, "substeps": 1},
    "photo": _GABOR
    | {
        "polarity": True,
        "substeps": 1,
        "max_side": 384,
        "descriptors": tuple(PHOTO_WEIGHTS),
        "weights": PHOTO_WEIGHTS,
    },
}

_FOR_IMAGES = {each.name for each in fields(Recipe) + fields(GaborBank)}
_FOR_GABOR = {each.name for each in fields(GaborBank)} | {"bank", "exact", "descriptors"}


def new_settings(
    preset: str | None = None, bank: GaborBank | None = None, **options: Any
) -> Settings:
    """Those of a new index."""
    if preset is None and options.get("shape") is None:
        preset = implied_preset(options | {"bank": bank})
    return changed(Settings(Recipe(), whiten=False, substeps=2), preset, bank, **options)


def implied_preset(options: Mapping[str, Any]) -> str:
    """An option that shapes Gabor features asks for them."""
    switches = "exact", "ignore_contrast"
    is_given = any(options.get(name) is not None for name in {*_FOR_GABOR, "whiten"} - {*switches})
    return "texture" if is_given or any(map(options.get, switches)) else DEFAULT_PRESET


def changed(
    settings: Settings, preset: str | None = None, bank: GaborBank | None = None, **options: Any
) -> Settings:
    """With a preset's method, then a bank, then single settings in place of these."""
    if preset is not None and preset not in PRESETS:
        raise InputError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    if bank is not None and not isinstance(bank, GaborBank):
        raise InputError(f"bank must be a GaborBank, not {type(bank).__name__}")
    method = settings.flattened()
    if unknown := options.keys() - method.keys():
        raise InputError(f"an index has no setting called {min(unknown)}")
    if options.get("shape") is not None and (preset or bank or options.keys() & _FOR_IMAGES):
        raise InputError("shape is for rings of your own, and takes no preset or image setting")
    method |= _method_of(preset, settings) | (asdict(bank) if bank else {})
    is_surface = preset == "surface" if preset else settings.recipe.is_surface
    if is_surface:
        _refuse_gabor_options(options | {"bank": bank})
        options["ignore_contrast"] = False  # the network does so in any case
    if (weights := _weights(method["weights"], options)) != method["weights"]:
        method["rerank"] = None
    method |= options | {"weights": weights}
    if is_surface or SURFACE in method["descriptors"]:  # an index keeps the weights that made it
        method["network"] = method["network"] or Network.shipped()
    elif options.get("network"):
        raise InputError("network is for surface rings")
    else:
        method["network"] = None
    return Settings.from_dict(method)


def _method_of(preset: str | None, settings: Settings) -> dict[str, Any]:
    method = PRESETS.get(preset or "", {})
    if preset == "photo" and settings.weights is not None and SURFACE not in settings.weights:
        # Naming the preset of a photo index that was made without surface rings is no clash.
        weights = {name: weight for name, weight in PHOTO_WEIGHTS.items() if name != SURFACE}
        return method | {"descriptors": tuple(weights), "weights": weights}
    return method


def _refuse_gabor_options(options: Mapping[str, Any]) -> None:
    for name in sorted(_FOR_GABOR):
        if options.get(name):
            raise InputError(
                f"the surface preset takes no {name}; that needs a new index of the "
                f"{'photo' if name == 'descriptors' else 'texture'} preset"
            )


def _weights(
    weights: dict[str, float] | None, options: Mapping[str, Any]
) -> dict[str, float] | None:
    if isinstance(chosen := options.get("descriptors"), str):
        raise InputError(f"descriptors must be a list of names, not {chosen!r}")
    if chosen:  # what is chosen counts, even if the preset gives it no weight
        weights = {GABOR: 0} | {name: PHOTO_WEIGHTS.get(name) or 1 for name in chosen}
    if changes := options.get("weights"):
        if weights is None and "descriptors" not in options:
            raise InputError("weights are for an index of the photo preset")
        weights = (weights or {}) | checked_weights(changes, PHOTO_WEIGHTS)
    return weights
