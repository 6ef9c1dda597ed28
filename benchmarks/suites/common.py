import abc
import inspect
import itertools

import numpy as np


def rings(count, orientations=8, seed=0):
    """Features with the structure of real ones: a few directions hold most of the variance."""
    rng, channels = np.random.default_rng(seed), 6
    mixing = np.random.default_rng(0).normal(size=(8, channels * orientations))
    values = rng.normal(size=(count, 8)).astype(np.float32) @ mixing.astype(np.float32)
    values += 0.3 * rng.standard_normal(values.shape, np.float32)
    return values.reshape(count, channels, orientations)


def images(count, height, width=None):
    """A list, since an array of three or four could be one image in colour."""
    shape = count, height, width or height
    return list(np.random.default_rng(0).integers(0, 256, shape, np.uint8))


class Call(abc.ABC):
    """Measures the time and peak memory of a call, after one run to warm up."""

    @abc.abstractmethod
    def prepare(self, *parameters):
        """Returns the call to measure."""

    def setup_cache(self):
        """In a process of its own, compile every suite's kernels, which would swell a peak."""
        kinds = Call.__subclasses__()
        for kind in kinds:
            kinds += kind.__subclasses__()
            grid = getattr(kind, "params", ())
            for parameters in itertools.product(*([grid] if isinstance(grid, list) else grid)):
                if not inspect.isabstract(kind):
                    suite = kind()
                    suite.setup(*parameters)
                    suite.teardown(*parameters)

    def teardown(self, *_):
        del self.call

    def setup(self, *parameters):
        self.call = self.prepare(*parameters)
        self.call()

    def time_call(self, *_):
        self.call()

    def peakmem_call(self, *_):
        self.call()
