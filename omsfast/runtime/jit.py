"""The one compilation policy: lazy, GIL-free, and cached on disk without going stale."""

import contextlib
import functools
import hashlib
import logging
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, ccallback, compiler_lock, runtime
from numba.extending import register_jitable

from omsfast.runtime.forks import held_across_forks
from omsfast.runtime.rounding import ceil_div, round_up

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

# Everything but "nnan" and "ninf": kernels test for NaN and use infinity as a sentinel.
_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"fastmath": _FASTMATH, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^\s*(?:from|import) (omsfast[\w.]*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """For Python to call. It allocates nothing, and so counts no references."""
    return _cached(numba.njit(function, _nrt=False, **_OPTIONS))


def allocating_kernel(function: Function) -> Function:
    """For Python to call; it may create arrays."""
    return _cached(numba.njit(function, _nrt=True, **_OPTIONS))


def step(function: Function) -> Function:
    """For kernels to call. It is compiled into them, and cached with them."""
    return numba.njit(function, _nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def allocating_step(function: Function) -> Function:
    """For kernels to call; it may create arrays."""
    return numba.njit(function, _nrt=True, no_cpython_wrapper=True, **_OPTIONS)


def compile_callback(function: Callable[..., None], *arguments: Any, parallel: bool = False) -> Any:
    """Compile now to a C function, which kernels call by its `address`."""
    callback = ccallback.CFunc(function, (arguments, numba.void), {}, {"parallel": parallel})
    _cached(callback).compile()
    return callback


def _cached(compiler: Any) -> Any:
    """The cache goes by name, so a closure must be named after all that it closes over."""
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process
        compiler._cache = _Cache(compiler.__wrapped__)
    return compiler


class _Cache(caching.FunctionCache):
    """Numba's cache, but valid only while every source that the kernel imports is unchanged."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba's own name goes by the source file, which all block kernels share.
        name = f"{function.__module__}.{self._impl.filename_base}"
        self._cache_file = _Entries(self._cache_path, name, _source_digest(function.__module__))

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba would add the closure's pickle, which differs in every process, and would pickle
        # the signature's classes, which an edit may since have removed.
        return str(signature), codegen.magic_tuple()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, which a cached kernel does not need.
        runtime.rtsys.initialize(context)
        with contextlib.suppress(OSError):
            if (compiled := self._load_overload(signature, context)) is not None:
                return compiled
        log.info("compiling %s", self._py_func.__qualname__)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the cache, not the result
            super().save_overload(signature, compiled)


class _Entries(caching.IndexDataCacheFile):
    """Numba lists an entry before it writes it, under a name that an older entry may still hold.

    So each carries a label, for when a rival process, a kill or a full disk comes between the two.
    """

    def save(self, key: Any, compiled: Any) -> None:
        super().save(key, ((self._source_stamp, key), self._dump(compiled)))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return pickle.loads(entry[1]) if entry and entry[0] == (self._source_stamp, key) else None


@functools.cache
def _source_digest(module: str) -> str:
    """A hash of a module of this package, and of all those it imports, however indirectly."""
    sources: dict[Path, bytes] = {}
    waiting = [module]
    while waiting:
        base = _ROOT.joinpath(*waiting.pop().split("."))
        for path in base.rglob("*.py") if base.is_dir() else [base.with_suffix(".py")]:
            if path not in sources:
                sources[path] = path.read_bytes()
                waiting += map(bytes.decode, _IMPORT.findall(sources[path]))
    return hashlib.sha256(b"".join(sources[path] for path in sorted(sources))).hexdigest()


held_across_forks(compiler_lock.global_compiler_lock)
for _function in ceil_div, round_up:
    register_jitable(_nrt=False, forceinline=True)(_function)
