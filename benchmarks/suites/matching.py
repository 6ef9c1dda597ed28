import numpy as np

import omsfast

from . import common

OPTIONS = {"whole steps": {}, "substeps": {"substeps": 2}, "mirror": {"mirror": True}}


class Cdist(common.Call):
    params = [4, 8, 16], list(OPTIONS)
    param_names = ["orientations", "turns"]

    def prepare(self, orientations, turns):
        X = common.rings(4096, orientations)
        return lambda: omsfast.cdist(X, X, **OPTIONS[turns])


class CdistOfDuplicates(common.Call):
    """Every pair needs repair."""

    def prepare(self):
        X = np.repeat(common.rings(1), 1000, 0)
        return lambda: omsfast.cdist(X, X)


class SkinnyCdist(common.Call):
    """Pair by pair, without packing."""

    def prepare(self):
        X = common.rings(500_000)
        return lambda: omsfast.cdist(X[:1], X)


class Pdist(common.Call):
    def prepare(self):
        X = common.rings(8192)
        return lambda: omsfast.pdist(X)


class Match(common.Call):
    def prepare(self):
        X, Y = common.rings(200_000), common.rings(200_000, seed=1)
        return lambda: omsfast.match(X, Y, substeps=2)


class Knn(common.Call):
    params = [1, 500], [10, 1000]
    param_names = ["queries", "k"]

    def prepare(self, queries, k):
        Q, X = common.rings(queries, seed=1), common.rings(200_000)
        return lambda: omsfast.knn(Q, X, k)


class Fit(common.Call):
    def prepare(self):
        X = common.rings(200_000)
        return lambda: omsfast.NearestNeighbors().fit(X)


class Kneighbors(common.Call):
    params = [1, 1000]
    param_names = ["queries"]

    def prepare(self, queries):
        Q = common.rings(queries, seed=1)
        model = omsfast.NearestNeighbors().fit(common.rings(200_000))
        return lambda: model.kneighbors(Q, 10)


class Whiten(common.Call):
    def prepare(self):
        X = np.abs(common.rings(100_000))
        return lambda: omsfast.Whitener().fit_transform(X)


class KMeans(common.Call):
    params = [8, 64, 500]
    param_names = ["clusters"]

    def prepare(self, clusters):
        X = common.rings(50_000)
        return lambda: omsfast.KMeans(clusters, n_init=1, max_iter=20, tol=0).fit(X)
