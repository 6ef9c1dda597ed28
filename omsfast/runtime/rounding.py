"""Whole-number division that rounds up. Kernels can call these too."""

from typing import Any


def ceil_div(count: Any, size: Any) -> Any:
    """How many groups of `size` hold `count`. Either may be an array."""
    return -(-count // size)


def round_up(count: Any, size: Any) -> Any:
    """The least multiple of `size` that is at least `count`."""
    return -(-count // size) * size
