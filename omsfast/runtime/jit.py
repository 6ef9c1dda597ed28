"""The one compilation policy: lazy, GIL-free, and cached on disk without going stale."""

from collections.abc import Callable
from typing import Any

from numba.extending import register_jitable

from omsfast.runtime.compiler import lazy_kernel, lazy_step
from omsfast.runtime.rounding import ceil_div, round_up

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    # Everything but "nnan" and "ninf": kernels test for NaN and use infinity as a sentinel.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """For Python to call. It allocates nothing, and so counts no references."""
    return lazy_kernel(function, _OPTIONS | {"_nrt": False})


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """For Python to call; it may create arrays."""
    return lazy_kernel(function, _OPTIONS | {"_nrt": True})


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """For kernels to call. It is compiled into them, and cached with them."""
    return lazy_step(function, _OPTIONS | {"_nrt": False, "forceinline": True})


def allocating_step[Function: Callable[..., Any]](function: Function) -> Function:
    """For kernels to call; it may create arrays."""
    return lazy_step(function, _OPTIONS | {"_nrt": True})


for _function in ceil_div, round_up:
    register_jitable(_nrt=False)(_function)
