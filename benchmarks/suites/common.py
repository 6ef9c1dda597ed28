import abc

import numpy as np


def rings(count, orientations=8, seed=0):
    """Features with the structure of real ones: a few directions hold most of the variance."""
    rng, channels = np.random.default_rng(seed), 6
    mixing = np.random.default_rng(0).normal(size=(8, channels * orientations))
    values = rng.normal(size=(count, 8)).astype(np.float32) @ mixing.astype(np.float32)
    values += 0.3 * rng.standard_normal(values.shape, np.float32)
    return values.reshape(count, channels, orientations)


def images(count, height, width=None):
    return np.random.default_rng(0).integers(0, 256, (count, height, width or height), np.uint8)


class Call(abc.ABC):
    """Times `self.call`, and its peak memory. `setup` runs it once, so nothing compiles later."""

    @abc.abstractmethod
    def prepare(self, *parameters):
        """Returns the call to measure."""

    def setup(self, *parameters):
        self.call = self.prepare(*parameters)
        self.call()

    def time_call(self, *_):
        self.call()

    def peakmem_call(self, *_):
        self.call()
