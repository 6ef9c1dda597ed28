import omsfast

from . import common
from .segmentation import drawn_mosaic


class Locate(common.Call):
    params = [64, 128], [512, 2048]
    param_names = ["window", "side"]

    def prepare(self, window, side):
        image = drawn_mosaic(side)
        return lambda: omsfast.locate(image[:window, :window], image)
