"""Run one of this package's modules in a process of its own."""

import os
import subprocess
import sys
from collections.abc import Mapping

_ONE_THREAD = {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def start_child(
    module: str,
    *arguments: str,
    environment: Mapping[str, str] = _ONE_THREAD,
    stderr: int = subprocess.DEVNULL,
) -> subprocess.Popen[bytes]:
    """It imports the same files as this process, and talks only through pipes."""
    # Without -P, a clone in the current folder would stand in for the installed package.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env={**os.environ, **environment, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
