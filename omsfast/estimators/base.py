"""scikit-learn's conventions for input and output, for features of any shape."""

import math
from typing import Any, Self

import numpy as np
import scipy.sparse
import sklearn
import sklearn.exceptions
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from omsfast.errors import InputError
from omsfast.matching.model import Model
from omsfast.runtime.memory import Array


class NotFittedError(InputError, sklearn.exceptions.NotFittedError):
    """Both libraries' ways to catch it work."""


class Estimator(BaseEstimator, Model):
    """Records `n_features_in_`, an item's count of values, and a table's `feature_names_in_`."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._LEARNT)

    def _require_fit(self, error: type[InputError] = NotFittedError) -> None:
        super()._require_fit(error)

    def _to_fit(self, X: ArrayLike) -> Array:
        values = self._as_array(X, fitting=True)
        self.n_features_in_ = math.prod(values.shape[1:])
        return values

    def _to_use(self, X: ArrayLike) -> Array:
        self._require_fit()
        values = self._as_array(X, fitting=False)
        if (width := math.prod(values.shape[1:])) != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return values

    def _as_array(self, X: Any, fitting: bool) -> Array:
        """The algorithms check the values, so a plain array needs nothing, and is not copied."""
        plain = isinstance(X, np.ndarray) and X.dtype.kind in "buif" and X.ndim > 1 and X.size > 0
        if plain and not hasattr(self, "feature_names_in_"):
            return X
        if scipy.sparse.issparse(X):
            raise InputError("X is sparse, which is not supported; pass X.toarray()")
        try:
            validate_data(self, X, reset=fitting, skip_check_array=True, ensure_2d=False)  # names
            if plain:
                return X
            return check_array(
                X, allow_nd=True, ensure_all_finite=False, ensure_min_samples=int(fitting)
            )
        except ValueError as error:
            raise InputError(str(error)) from None


class Transformer(TransformerMixin):
    """One that gives float32, whatever it is given."""

    _container: str | None = None  # as given to `set_output`, which has no public getter

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose "default" arrays, or "pandas" or "polars" tables, whose rows are flat."""
        if transform is not None:
            self._container = transform
        return super().set_output(transform=transform)

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._container)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _as_output(self, features: Array, flat: bool = False) -> Array:
        """Flat rows if they are asked for, or if `set_output` is to make a table of them."""
        if flat or (self._container or sklearn.get_config()["transform_output"]) != "default":
            return features.reshape(len(features), math.prod(features.shape[1:]))
        return features
