import itertools

import numpy as np

import omsfast

from . import common


class Extract(common.Call):
    params = [64, 128, 320, 331, 1024, 3000]
    param_names = ["side"]

    def prepare(self, side):
        images = common.images(max(1, 8_000_000 // side**2), side)
        return lambda: omsfast.extract(images)


class ExtractExactly(common.Call):
    def prepare(self):
        images = common.images(16, 320)
        return lambda: omsfast.extract(images, exact=True)


class ExtractNewSizes(common.Call):
    """More sizes than the caches hold, so that every image builds its filters."""

    def prepare(self):
        sizes = itertools.product(range(300, 500, 20), range(301, 600, 29))
        images = [np.resize(common.images(1, 100), size) for size in sizes]
        return lambda: omsfast.extract(images)
