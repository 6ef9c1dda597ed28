"""Draw surfaces, train the surface network on them, and write its weights."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch

from omsfast.features.surface.network import POINT_INPUTS, Network, packed
from omsfast.runtime.memory import Array
from training.dice import Dice
from training.stages import IMAGE_STAGE, POINT_STAGE, train_image_layers, train_point_layers
from training.views import draw_views, features_of

_BATCH = 6000  # surfaces
# The point layers have few weights, and their inputs take much memory, so they see fewer batches.
_POINT_BATCHES, _BATCHES = 3, 5


def train(seed: int) -> Network:
    def batch(number: int) -> list[Array]:
        print(f"drawing batch {number + 1} of {_BATCHES}", flush=True)
        return draw_views(Dice(seed, number), _BATCH)

    views = [view for number in range(_POINT_BATCHES) for view in batch(number)]
    point_layers = train_point_layers(seed, views, POINT_STAGE)
    layers = packed(point_layers, POINT_INPUTS)
    features = [features_of(views, layers)]
    features += [features_of(batch(number), layers) for number in range(_POINT_BATCHES, _BATCHES)]
    image_layers = train_image_layers(seed, np.concatenate(features), IMAGE_STAGE)
    return Network.from_layers(point_layers, image_layers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("output", type=Path, help="the .npz file to write")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if not arguments.output.parent.is_dir():
        parser.error(f"there is no folder {arguments.output.parent}")
    torch.set_num_threads(1)  # so that a seed gives the same weights on any number of cores
    cv2.setNumThreads(1)
    arguments.output.write_bytes(train(arguments.seed).to_bytes())
