"""Random numbers, with the few distributions that drawing needs."""

import math

import numpy as np


class Dice(np.random.Generator):
    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random()

    def factor(self, most: float) -> float:
        """Between 1 / `most` and `most`."""
        return self.log_uniform(1 / most, most)

    def angle(self) -> float:
        return self.uniform(-math.pi, math.pi)

    def stretch(self, most: float) -> float:
        """How much a pattern is drawn out in one direction. Most are not."""
        return 1 if self.chance(0.55) else self.log_uniform(1, most)
