import numpy as np

import omsfast

from . import index


class Evaluate(index.InFolder):
    params = ["retrieval", "reranked", "splits"]
    param_names = ["protocol"]

    def prepare(self, protocol):
        target = omsfast.Index.create(self.folder, shape=(16, 8))
        rng, labels = np.random.default_rng(0), np.arange(1000) % 20
        rings = rng.normal(size=(20, 16, 8))[labels] + rng.normal(size=(1000, 16, 8))
        target.add_features(rings, list(map(str, range(1000))), labels)
        options = {"rerank": protocol == "reranked", "per_class": [10] * (protocol == "splits")}
        return lambda: omsfast.evaluate(self.folder, cluster=False, **options)
