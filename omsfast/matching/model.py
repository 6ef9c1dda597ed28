"""What the algorithms with a `fit` method share. `omsfast.estimators` adds scikit-learn's ways."""

from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.matching.options import keywords_of


class Model:
    """Features enter through `_to_fit` and `_to_use`, for a subclass to check and convert."""

    _LEARNT: ClassVar[str]  # an attribute that only a successful fit sets

    def _to_fit(self, X: ArrayLike) -> ArrayLike:
        return X

    def _to_use(self, X: ArrayLike) -> ArrayLike:
        self._require_fit()
        return X

    def _require_fit(self, error: type[InputError] = InputError) -> None:
        if not hasattr(self, self._LEARNT):
            raise error(f"this {type(self).__name__} is not fitted yet; call fit first")


@dataclass(kw_only=True, eq=False, repr=False)
class MatchingModel(Model):
    """A model under the OMS distance, whose `Options` scikit-learn needs as its parameters."""

    substeps: int = 1
    mirror: bool = False
    max_angle: float | None = None
    period: float = 180
    scale_shifts: int = 0  # only to be refused, with the reason
    orientations: int | None = None
    n_jobs: int | None = None

    def _options(self) -> dict[str, Any]:
        return keywords_of(self)
