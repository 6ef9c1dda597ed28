"""The errors that a user can cause and mend."""

from numbers import Integral


class OmsfastError(Exception):
    """Base of every error that omsfast raises on purpose."""


class InputError(OmsfastError, ValueError):
    """An argument cannot be used as it is."""


class ImageError(InputError):
    """One image cannot be described; `name` says which and `cause` why."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name = name
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


class TooLargeError(OmsfastError, MemoryError):
    """The result would not fit in memory."""


class StorageError(OmsfastError):
    """An index is missing, damaged, busy, or made with other settings."""


class ClusterError(OmsfastError):
    """A Dask cluster is out of reach, or cannot do its part."""


class MissingExtraError(OmsfastError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, what: str, extra: str) -> None:
        super().__init__(
            f'{what} the {extra} extra: pip install ".[{extra}]" in a clone of omsfast'
        )


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """`value` as an int, or an error that says what `name` may be."""
    if isinstance(value, int | Integral) and not isinstance(value, bool):  # int is quicker to tell
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise InputError(f"{name} must be a whole number {allowed}, not {value!r}")
