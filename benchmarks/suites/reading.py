import io

import numpy as np
import tifffile
from PIL import Image

import omsfast
from omsfast.images.picture import Picture
from omsfast.images.reading import read_page

from . import common


class ExtractSmallFiles(common.Call):
    """Where opening a file costs as much as describing it."""

    params = ["PNG", "JPEG", "TIFF", "BMP"]
    param_names = ["format"]

    def prepare(self, format):
        file = io.BytesIO()
        Image.fromarray(common.images(1, 64)[0]).save(file, format)
        return lambda: omsfast.extract([file] * 1000)


class ReadSlide(common.Call):
    params = ["box", "thumbnail"]
    param_names = ["part"]

    def prepare(self, part):
        file = io.BytesIO()
        pixels = np.tile(common.images(1, 256)[0], (16, 16))
        with tifffile.TiffWriter(file) as tiff:
            for step in 1, 4, 16:
                level = pixels[::step, ::step]
                tiff.write(level, tile=(256, 256), compression="zlib", subfiletype=int(step > 1))
        wanted = {"box": (1000, 1000, 512, 512)} if part == "box" else {"max_side": 320}
        return lambda: read_page(file, **wanted)


class ReadLastPage(common.Call):
    def prepare(self):
        file = io.BytesIO()
        tifffile.imwrite(file, common.images(80_000, 8), photometric="minisblack")
        return lambda: read_page(file, 79_999)


class FillOutsideMask(common.Call):
    params = [64, 2000]
    param_names = ["side"]

    def prepare(self, side):
        return Picture(common.images(1, side)[0], 255, np.tri(side, dtype=bool)).luma
