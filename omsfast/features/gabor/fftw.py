"""Plans from pyFFTW, in the form in which compiled code can run them."""

import ctypes
import importlib.machinery
import importlib.util
import sys
import threading
from typing import Any

from omsfast.runtime.forks import held_across_forks
from omsfast.runtime.memory import Array

_EXTENSION = "pyfftw.pyfftw"

_planning = held_across_forks(threading.Lock())


class EntryPoint(ctypes.Structure):
    """pyFFTW's `fftw_exe`."""

    _fields_ = tuple((name, ctypes.c_void_p) for name in ("execute", "plan", "source", "target"))


def estimated_plan(source: Array, target: Array) -> tuple[EntryPoint, object]:
    """For the forward DFT of each row. The entry point is valid while the other object lives."""
    with _planning:
        fftw = _extension.FFTW(source, target, flags=["FFTW_ESTIMATE"])
    # `get_fftw_exe` is the fourth method that pyFFTW's header declares for C callers.
    unwrap = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    methods = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(fftw.__pyx_vtable__, None)
    return ctypes.PYFUNCTYPE(EntryPoint, ctypes.py_object)(methods[3])(fftw), fftw


def _load_extension() -> Any:
    """Without its package, whose wrappers of SciPy and Dask would double a command's start-up.

    The package prepares nothing for it. On Windows, FFTW's DLLs lie beside it, where Python looks.
    """
    if "pyfftw" in sys.modules or not (package := importlib.util.find_spec("pyfftw")):
        return importlib.import_module(_EXTENSION)
    spec = importlib.machinery.PathFinder.find_spec(_EXTENSION, package.submodule_search_locations)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return sys.modules.pop(_EXTENSION, module)  # so that a later `import pyfftw` is as usual


_extension = _load_extension()
