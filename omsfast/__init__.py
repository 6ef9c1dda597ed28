"""Find and group textures however they are turned."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from omsfast.clustering.kmeans import KMeans as KMeans
    from omsfast.errors import ClusterError as ClusterError
    from omsfast.errors import ImageError as ImageError
    from omsfast.errors import InputError as InputError
    from omsfast.errors import OmsfastError as OmsfastError
    from omsfast.errors import StorageError as StorageError
    from omsfast.errors import TooLargeError as TooLargeError
    from omsfast.features.bank import GaborBank as GaborBank
    from omsfast.features.extract import extract as extract
    from omsfast.index.index import Index as Index
    from omsfast.matching.matrix import cdist as cdist
    from omsfast.matching.matrix import pdist as pdist
    from omsfast.matching.nearest_neighbors import NearestNeighbors as NearestNeighbors
    from omsfast.matching.neighbours import knn as knn
    from omsfast.matching.pairs import Match as Match
    from omsfast.matching.pairs import match as match
    from omsfast.matching.whitener import Whitener as Whitener

__version__ = "0.1.0"

# Each name is imported on first use, so that nobody waits for a library they do not need.
_HOMES = {
    "ClusterError": "errors",
    "GaborBank": "features.bank",
    "ImageError": "errors",
    "Index": "index.index",
    "InputError": "errors",
    "KMeans": "clustering.kmeans",
    "Match": "matching.pairs",
    "NearestNeighbors": "matching.nearest_neighbors",
    "OmsfastError": "errors",
    "StorageError": "errors",
    "TooLargeError": "errors",
    "Whitener": "matching.whitener",
    "cdist": "matching.matrix",
    "extract": "features.extract",
    "knn": "matching.neighbours",
    "match": "matching.pairs",
    "pdist": "matching.matrix",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'omsfast' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"omsfast.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
