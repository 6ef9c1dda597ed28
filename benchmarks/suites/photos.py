import numpy as np
from scipy import ndimage

import omsfast

from . import common, index


def photos(count):
    noise = np.random.default_rng(0).normal(size=(count, 64, 96, 3))
    smooth = ndimage.gaussian_filter(noise, (0, 1, 1, 0)).repeat(4, 1).repeat(4, 2)
    return (128 + 200 * smooth).clip(0, 255).astype(np.uint8)


class Jeffrey(common.Call):
    def prepare(self):
        X = np.random.default_rng(0).dirichlet(np.full(192, 0.2), 2000)
        return lambda: omsfast.jeffrey(X, X)


class Photos(index.InFolder):
    params = ["extract", "search", "train"]
    param_names = ["call"]

    def prepare(self, call):
        target, images = omsfast.Index.create(self.folder, preset="photo"), photos(50)
        rows = np.arange(1000 if call == "train" else 30_000)
        features = {name: values[rows % 50] for name, values in target.extract(images).items()}
        target.add_features(features, list(map(str, rows)), rows % 10)
        return {
            "extract": lambda: target.extract(images),
            "search": lambda: target.search(images[0]),
            "train": target.train,
        }[call]
