import numba
import numpy as np

import omsfast

from . import common, matching


@numba.njit
def all_pairs(distance, rows, out):
    """A user's loop."""
    for i in range(len(rows)):
        for j in range(len(rows)):
            out[i, j] = distance(rows[i], rows[j])


class PairDistance(common.Call):
    params = [4, 8, 16], list(matching.OPTIONS)
    param_names = ["orientations", "turns"]

    def prepare(self, orientations, turns):
        rows = common.rings(1000, orientations).reshape(1000, -1)
        out = np.empty((1000, 1000), np.float32)
        distance = omsfast.pair_distance(orientations, **matching.OPTIONS[turns])
        return lambda: all_pairs(distance, rows, out)
