"""Run one of this package's modules in a process of its own."""

import os
import subprocess
import sys

_ONE_THREAD = {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def start_child(module: str, *arguments: str) -> subprocess.Popen[bytes]:
    """It imports the same files as this process, uses one thread, and talks only through pipes."""
    # Without -P, a file in the user's current folder could stand in for a library.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
