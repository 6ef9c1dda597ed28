"""The whitener as a scikit-learn transformer."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin

from omsfast.embedding import whitener
from omsfast.estimators.base import Estimator, Transformer
from omsfast.runtime.memory import Array


class Whitener(OneToOneFeatureMixin, Transformer, Estimator, whitener.Whitener):
    """Takes logs, then partly whitens across channels. It keeps the shape, and commutes with turns.

    A ring's level (its mean) and its shape (the rest) are whitened apart. Without labels, the
    scatter of the whole sample is evened out; with labels, that between members of one class,
    each pair turned to match.

    Args:
        log: Take logs first. Features that can be negative need False.
        power: Divide by the scatter to this power: 0.5 whitens fully. By default 0.25, or 0.42
            with labels.
        use_labels: Learn from `y`, which a pipeline hands to every step. Regression needs False.
        orientations: The ring size, for flat rows.
        n_jobs: The most threads to use; all by default.

    Attributes:
        floor_: What is added before the log.
        centre_: (channels,), the mean level.
        level_matrix_, shape_matrix_: (channels, channels).

    Example:
        >>> X = np.random.default_rng(0).random((100, 3, 2, 8))
        >>> omsfast.Whitener().fit_transform(X).shape
        (100, 3, 2, 8)
        >>> omsfast.Whitener(orientations=8).fit_transform(X.reshape(100, 48)).shape
        (100, 48)
    """

    def transform(self, X: ArrayLike) -> Array:
        """float32, in the shape of `X`. A row's result depends on no other row."""
        return self._as_output(super().transform(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = bool(self.log)
        return tags
