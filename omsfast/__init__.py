"""Find and group textures however they are turned."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from omsfast.errors import ClusterError as ClusterError
    from omsfast.errors import ImageError as ImageError
    from omsfast.errors import InputError as InputError
    from omsfast.errors import OmsfastError as OmsfastError
    from omsfast.errors import StorageError as StorageError
    from omsfast.errors import TooLargeError as TooLargeError
    from omsfast.estimators.features import GaborFeatures as GaborFeatures
    from omsfast.estimators.features import SurfaceFeatures as SurfaceFeatures
    from omsfast.estimators.kmeans import KMeans as KMeans
    from omsfast.estimators.neighbors import KNeighborsClassifier as KNeighborsClassifier
    from omsfast.estimators.neighbors import KNeighborsTransformer as KNeighborsTransformer
    from omsfast.estimators.neighbors import NearestNeighbors as NearestNeighbors
    from omsfast.estimators.whitener import Whitener as Whitener
    from omsfast.evaluation.evaluate import evaluate as evaluate
    from omsfast.features.extract import embed as embed
    from omsfast.features.extract import extract as extract
    from omsfast.features.gabor.bank import GaborBank as GaborBank
    from omsfast.index.index import Index as Index
    from omsfast.location.locator import locate as locate
    from omsfast.matching.distances import cdist as cdist
    from omsfast.matching.distances import pdist as pdist
    from omsfast.matching.invariants import invariants as invariants
    from omsfast.matching.kernels.divergence import jeffrey as jeffrey
    from omsfast.matching.pair_distance import pair_distance as pair_distance
    from omsfast.matching.pairs import Match as Match
    from omsfast.matching.pairs import match as match
    from omsfast.search.full_scan import knn as knn
    from omsfast.segmentation.methods import segment as segment

__version__ = "0.1.0"

# Each name is imported on first use, so that nobody waits for a library they do not need.
_HOMES = {
    "ClusterError": "errors",
    "GaborBank": "features.gabor.bank",
    "GaborFeatures": "estimators.features",
    "ImageError": "errors",
    "Index": "index.index",
    "InputError": "errors",
    "KMeans": "estimators.kmeans",
    "KNeighborsClassifier": "estimators.neighbors",
    "KNeighborsTransformer": "estimators.neighbors",
    "Match": "matching.pairs",
    "NearestNeighbors": "estimators.neighbors",
    "OmsfastError": "errors",
    "StorageError": "errors",
    "SurfaceFeatures": "estimators.features",
    "TooLargeError": "errors",
    "Whitener": "estimators.whitener",
    "cdist": "matching.distances",
    "evaluate": "evaluation.evaluate",
    "embed": "features.extract",
    "extract": "features.extract",
    "invariants": "matching.invariants",
    "jeffrey": "matching.kernels.divergence",
    "knn": "search.full_scan",
    "locate": "location.locator",
    "match": "matching.pairs",
    "pair_distance": "matching.pair_distance",
    "pdist": "matching.distances",
    "segment": "segmentation.methods",
}
__all__ = list(_HOMES)
_MODULES = "plots", "roughset"


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return import_module(f"omsfast.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'omsfast' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"omsfast.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "roughset", "__version__"]  # `help` would import the plots, an extra
