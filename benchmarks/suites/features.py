import io
import itertools

import numpy as np
from PIL import Image

import omsfast

from . import common


class Extract(common.Call):
    params = [40, 64, 128, 320, 331, 1024, 3000]
    param_names = ["side"]

    def prepare(self, side):
        images = common.images(max(1, 8_000_000 // side**2), side)
        return lambda: omsfast.extract(images)


class ExtractExactly(common.Call):
    def prepare(self):
        images = common.images(16, 320)
        return lambda: omsfast.extract(images, exact=True)


class ExtractMasked(common.Call):
    def prepare(self):
        images, disc = common.images(16, 320), np.hypot(*np.mgrid[-160:160, -160:160]) < 140
        return lambda: omsfast.extract(images, masks=[disc] * len(images))


class ExtractJpeg(common.Call):
    params = [384, 4000]
    param_names = ["side"]

    def prepare(self, side):
        file = io.BytesIO()
        Image.fromarray(np.dstack(common.images(3, 384))).resize((side, side)).save(file, "JPEG")
        files = [file] * max(2, 16_000_000 // side**2)
        return lambda: omsfast.extract(files, max_side=384)


class ExtractShrunk(common.Call):
    params = [False, True]
    param_names = ["turned"]

    def prepare(self, turned):
        image = np.dstack(common.images(3, 3000))
        image = np.rot90(image) if turned else image
        return lambda: omsfast.extract(image, max_side=384)


class ExtractNewSizes(common.Call):
    """More sizes than the caches hold, so that every image builds its filters."""

    def prepare(self):
        sizes = itertools.product(range(300, 500, 20), range(301, 600, 29))
        images = [np.resize(common.images(1, 100), size) for size in sizes]
        return lambda: omsfast.extract(images)


class Embed(common.Call):
    params = [40, 128, 320, 1024]
    param_names = ["side"]

    def prepare(self, side):
        images = common.images(max(1, 4_000_000 // side**2), side)
        return lambda: omsfast.embed(images)


class EmbedMaskedColours(common.Call):
    def prepare(self):
        image, disc = (
            np.dstack(common.images(3, 320)),
            np.hypot(*np.mgrid[-160:160, -160:160]) < 140,
        )
        return lambda: omsfast.embed([image] * 16, [disc] * 16, colour=True)
