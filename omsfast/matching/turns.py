"""Which turns and flips a comparison tries."""

import functools
import hashlib
from dataclasses import dataclass
from numbers import Real

import numpy as np

from omsfast.errors import InputError, whole_number
from omsfast.runtime.memory import Array

MOST_SUBSTEPS = 16


@dataclass(frozen=True)
class Turns:
    """Turn t of view v shifts the rings by t / substeps orientations, after a flip if v is 1."""

    orientations: int
    substeps: int = 1
    mirror: bool = False
    max_angle: float | None = None
    period: float = 180

    def __post_init__(self) -> None:
        substeps = whole_number("substeps", self.substeps, 1, MOST_SUBSTEPS)
        object.__setattr__(self, "substeps", substeps)
        object.__setattr__(self, "mirror", bool(self.mirror))
        limit = self.max_angle
        if limit is not None and not (isinstance(limit, Real) and limit >= 0):
            raise InputError(f"max_angle must be None or at least 0 degrees, not {limit!r}")
        if self.period not in (180, 360):
            raise InputError(f"period must be 180 or 360 degrees, not {self.period!r}")

    @property
    def count(self) -> int:
        """Turns in a whole period."""
        return self.orientations * self.substeps

    @functools.cached_property
    def angles(self) -> Array:
        """(views, count): each turn in degrees, counter-clockwise."""
        # Reversing a ring flips top to bottom. Left to right is that and half a circle.
        offsets = np.array([[0], [180]] if self.mirror else [[0]])
        return (np.arange(self.count) * self.period / self.count + offsets) % self.period

    @functools.cached_property
    def key(self) -> str:
        """A name that is the same for options that allow the same turns, however they are spelt."""
        allowed = hashlib.sha256(self.allowed.tobytes()).hexdigest()[:16]
        return f"{self.orientations}x{self.substeps}_{allowed}"

    def describe(self, turns: Array) -> tuple[Array, Array]:
        """Turns, counted over views, as (degrees, mirrored)."""
        return self.angles.ravel()[turns], turns >= self.count

    def undo(self, turns: Array) -> Array:
        """The turns that lead back. A flip and a turn make a reflection, which undoes itself."""
        return np.where(turns < self.count, -turns % self.count, turns)

    @functools.cached_property
    def allowed(self) -> Array:
        """(views, count): which turns lie within `max_angle`, either way round."""
        limit = np.inf if self.max_angle is None else self.max_angle + 1e-9
        return np.minimum(self.angles, self.period - self.angles) <= limit
