"""Find an index's images after the index has moved, alone or with them."""

import functools
import os
from dataclasses import replace

import numpy as np

from omsfast.index.storage.rows import NOT_A_FILE, Rows


def relocated(rows: Rows, old_home: str, home: str) -> Rows:
    """Each file where it lies relative to the index, if it is there; else where it was."""
    if old_home == home:
        return rows

    @functools.cache
    def moved(folder: bytes) -> bytes:
        relative = os.path.relpath(folder, os.fsencode(old_home))
        return os.path.normpath(os.path.join(os.fsencode(home), relative))

    def locate(path: bytes) -> bytes:
        folder, name = os.path.split(path)
        beside = os.path.join(moved(folder), name)
        return beside if os.path.lexists(beside) else path

    pairs = zip(rows.path.tolist(), rows.size.tolist(), strict=True)
    paths = [path if size == NOT_A_FILE else locate(path) for path, size in pairs]
    return replace(rows, path=np.array(paths, bytes))
