"""Kernels load and store whole vectors unchecked. Here, a step outside an array is a crash."""

import sys

import pytest

from tests.helpers import python

GUARDED = """
import ctypes, math, mmap, sys
import numpy as np
from omsfast.runtime import memory

protect = ctypes.CDLL(None).mprotect
protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int

def guarded(shape, dtype, alignment=64):
    '''An array that ends at, or starts after, a page that cannot be touched.'''
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = size + -size % mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for guard in 0, mmap.PAGESIZE + room:
        assert protect(pages.ctypes.data + guard, mmap.PAGESIZE, 0) == 0
    skipped = (room - size) // alignment * alignment if sys.argv[1] == "end" else 0
    return np.ndarray(shape, dtype, pages, mmap.PAGESIZE + skipped)

def copied(values, dtype=None):
    values = np.ascontiguousarray(values, dtype)
    copy = guarded(values.shape, values.dtype, 1)
    copy[...] = values
    copy.flags.writeable = False
    return copy

# Before any module imports them, so that the package's own buffers are guarded as well.
memory.aligned = guarded
memory.workspace = lambda purpose, shape, dtype: guarded(shape, dtype)
memory.frozen = lambda values, dtype=np.float32: copied(values, dtype)

import omsfast
rng = np.random.default_rng(0)
"""

DISTANCES = """
for channels, size in (6, 8), (1, 3), (5, 9):
    for count in 1, 17, 131, 257:
        X = copied(rng.random((count, channels, size), np.float32))
        omsfast.cdist(X, X, out=guarded((count, count), np.float32, 1))
        omsfast.cdist(X[-1:], X, out=guarded((1, count), np.float32, 1))
        omsfast.cdist(X, X[count // 3 :], out=guarded((count, count - count // 3), np.float32, 1))
        omsfast.pdist(X, out=guarded((math.comb(count, 2),), np.float32, 1))
        omsfast.match(X, X[::-1])
        omsfast.knn(X, X, 3)
        omsfast.NearestNeighbors().fit(X).kneighbors(X)
        omsfast.KMeans(min(count, 3), n_init=1, substeps=1).fit(X)
        omsfast.Whitener().fit_transform(X)
        omsfast.jeffrey(X[:, 0], X[:, -1])
    distance = omsfast.pair_distance(size)
    distance(X[0], X[-1]), distance(X[-1], X[-1])
print("inside")
"""

IMAGES = """
for shape in (40, 40), (41, 67), (97, 53), (64, 128), (61, 47, 3):
    for dtype in np.uint8, np.uint16, np.float32:
        image = copied(rng.integers(0, 256, shape), dtype)
        omsfast.extract(image, omsfast.GaborBank(polarity=True))
        omsfast.extract(image, exact=True)
        omsfast.extract(copied(np.repeat(np.repeat(image, 3, 0), 3, 1)), max_side=100)
print("inside")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs mprotect")
@pytest.mark.parametrize("side", ["end", "start"])
@pytest.mark.parametrize("work", [DISTANCES, IMAGES], ids=["distances", "images"])
def test_no_kernel_touches_memory_outside_its_arrays(work, side):
    assert python(GUARDED + work, side, PYTHONFAULTHANDLER="1") == "inside\n"
