"""The methods that names and functions stand for."""

import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from omsfast.errors import InputError
from omsfast.evaluation.collection import Stored
from omsfast.evaluation.describing import Describer, by_function, by_recipe, lbp_histograms
from omsfast.evaluation.methods import Features, Matrix, Method, Preset
from omsfast.features.descriptors import GABOR
from omsfast.features.recipe import Recipe
from omsfast.index.presets import DEFAULT_PRESET, PRESETS, new_settings
from omsfast.index.settings import Settings
from omsfast.runtime.blocks import thread_count
from omsfast.tables.numbers import Named

METRICS = (
    *("oms", "euclidean", "cosine", "chi2", "cityblock"),
    *("chebyshev", "correlation", "hamming", "jensenshannon"),
)
_COLOURED = "surface+colour"
_ZOOM_SCALES = 7
_TURNS = "substeps", "mirror", "max_angle", "n_jobs"


@dataclass
class Catalogue:
    """`index` is what the gallery or the queries come from, if either is an index.

    `options` are those of a search, and `orientations` for a user's flat rings.
    """

    index: Stored | None = None
    preset: str | None = None
    colour: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    _describers: dict[Recipe, Describer] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = *_TURNS, "scale_shifts", "weights", "orientations"
        if unknown := self.options.keys() - {*known}:
            raise InputError(f"evaluate has no option called {min(unknown)}")
        if self.index and (self.preset or self.colour):
            raise InputError("an index has its own preset, so it takes neither preset nor colour")
        if self.colour and self.preset not in (None, "surface"):
            raise InputError("colour is for the surface preset")
        new_settings(self.preset)  # which refuses an unknown one

    @property
    def default(self) -> str:
        """The name of the method that "default" stands for."""
        if self.index or self.colour:
            return "index" if self.index else _COLOURED
        return self.preset or DEFAULT_PRESET

    def choose(self, wanted: Sequence[Any] | Mapping[str, Any] | None) -> list[Method]:
        """Each is a name, a function, or a function and its metric."""
        if wanted is None:
            has_gabor = not self.index or GABOR in self.index.settings.descriptors
            wanted = [*["plain", "paper"] * has_gabor, "default"]
            wanted += ["zoom"] * bool(self.options.get("scale_shifts"))
        if isinstance(wanted, Mapping):
            return [replace(self._one(each), name=name) for name, each in wanted.items()]
        wanted = [wanted] if isinstance(wanted, str) or callable(wanted) else wanted
        surface = _COLOURED if self.colour else "surface"
        meanings: dict[Any, list[Any]] = {
            "all": ["plain", *(surface if name == "surface" else name for name in PRESETS), "lbp"],
            "default": [self.default],
            "fused": [self.default],
            "surface": [surface],
        }
        expanded = (each for given in wanted for each in meanings.get(given, [given]))
        return [*map(self._one, dict.fromkeys(expanded))]

    def of_files(self, tables: list[Named], kinds: list[str], matrices_from: int) -> list[Method]:
        """For files of features with their metrics, and then matrices with what they hold."""
        if unknown := {*kinds[matrices_from:]} - {"distances", "similarities"}:
            raise InputError(f"a matrix holds distances or similarities, not {min(unknown)!r}")
        return [
            self.features(table.path.name, kind)
            if at < matrices_from
            else Matrix(name=table.path.name, values=table.values, holds=kind)
            for at, (table, kind) in enumerate(zip(tables, kinds, strict=True))
        ]

    def features(self, name: str, metric: str, describer: Describer | None = None) -> Features:
        if metric not in METRICS:
            raise InputError(f"the metric must be one of {', '.join(METRICS)}, not {metric!r}")
        options = (
            self._options(*_TURNS, "orientations") if metric == "oms" else self._options("n_jobs")
        )
        return Features(name=name, describer=describer, metric=metric, options=options)

    def _one(self, wanted: Any) -> Method:
        if not isinstance(wanted, str):
            function, metric = wanted if isinstance(wanted, tuple) else (wanted, "euclidean")
            name = getattr(function, "__name__", type(function).__name__)
            if not callable(function):
                raise InputError(f"a method must be a name or a function, not {function!r}")
            self._require_images(name)
            return self.features(name, metric, by_function(function, name))
        if wanted in (self.default, "default"):
            return self._own(self.default, self._options(*_TURNS, "weights"))
        if wanted in ("plain", "paper"):
            return self._baseline(wanted)
        if wanted == "zoom":
            if not self.options.get("scale_shifts"):
                raise InputError("the method zoom needs scale_shifts")
            return self._own(wanted, self._options(*_TURNS, "scale_shifts"))
        if wanted not in (names := [*PRESETS, _COLOURED, "lbp"]):
            known = ", ".join(["default", "plain", *names, "zoom", "all"])
            raise InputError(f"there is no method called {wanted!r}; choose among {known}")
        self._require_images(wanted)
        if wanted != "lbp":
            return self._own(wanted, self._options(*_TURNS, *["weights"] * (wanted == "photo")))
        if importlib.util.find_spec("skimage") is None:
            raise InputError('the method lbp needs scikit-image; in a clone: pip install ".[lbp]"')
        threads = thread_count(self.options.get("n_jobs"))
        return self.features(wanted, "chi2", by_function(lbp_histograms, wanted, threads))

    def _own(self, name: str, options: Any) -> Preset:
        if self.index:
            settings = self.index.settings
        elif name == "zoom":
            settings = new_settings("texture", scales=_ZOOM_SCALES)
        else:
            settings = (
                new_settings(name) if name in PRESETS else new_settings("surface", colour=True)
            )
        return Preset(
            name=name,
            describer=self._describer(settings),
            settings=settings,
            options=options,
            normaliser=self.index and self.index.normaliser,
        )

    def _baseline(self, name: str) -> Preset:
        """The first paper's two methods. For an index, they take its own Gabor features."""
        source = settings = new_settings("paper")
        if self.index:
            source = self.index.settings
            if GABOR not in source.descriptors:
                raise InputError(f"this index holds no Gabor features; for {name}, give its folder")
            settings = new_settings("paper", replace(source.recipe.bank, polarity=False))
        return Preset(
            name=name,
            describer=self._describer(source),
            can_rerank=name == "paper",
            settings=settings,
            options=self._options("n_jobs") | ({"max_angle": 0} if name == "plain" else {}),
        )

    def _describer(self, settings: Settings) -> Describer:
        """Methods of one recipe share one, so that each image is described once for them all."""
        recipe = settings.recipe
        n_jobs = self.options.get("n_jobs")
        return self._describers.setdefault(recipe, by_recipe(recipe, n_jobs))

    def _options(self, *names: str) -> Any:
        """Those that were given; a false flag was not."""
        given = {name: self.options.get(name) for name in names}
        return {
            name: value for name, value in given.items() if value is not None and value is not False
        }

    def _require_images(self, name: str) -> None:
        if self.index:
            raise InputError(
                f"the method {name} needs images, so give folders rather than an index"
            )
