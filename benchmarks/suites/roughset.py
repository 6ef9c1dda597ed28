import numpy as np

from omsfast import roughset

from . import common


def random_table(rows, width, values=4, gaps=0):
    """A table and a decision that has nothing to do with it, so that reducts are long."""
    rng = np.random.default_rng(0)
    table = rng.integers(0, values, (rows, width), np.int8)
    if gaps:
        table = np.where(rng.random(table.shape, np.float32) < gaps, np.float32("nan"), table)
    return table, rng.integers(0, 5, rows)


def measurements(rows, width, classes=10):
    """Continuous columns that say more and more about the class, and the class."""
    rng, decision = np.random.default_rng(0), np.arange(rows) % classes
    centres = rng.normal(size=(classes, width)) * np.linspace(0, 1.5, width)
    return centres[decision] + rng.normal(size=(rows, width)), decision


class Reduct(common.Call):
    params = [0, 0.1]
    param_names = ["missing"]

    def prepare(self, gaps):
        table, decision = random_table(100_000, 200, gaps=gaps)
        return lambda: roughset.reduct(table, decision)


class AllReducts(common.Call):
    def prepare(self):
        table, decision = random_table(200, 16)
        return lambda: roughset.reducts(table, decision)


class Discretise(common.Call):
    def prepare(self):
        numbers, _ = measurements(3000, 400)
        return lambda: roughset.discretise(numbers)


class Relevance(common.Call):
    params = [50, 3000]
    param_names = ["rows"]

    def prepare(self, rows):
        numbers, decision = measurements(rows, 400)
        table = roughset.discretise(numbers)
        return lambda: roughset.relevance(table, decision)
