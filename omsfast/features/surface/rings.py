"""Surface rings of decoded pictures."""

import numpy as np

from omsfast.features.gabor.sampling import sampled_responses
from omsfast.features.surface.colour import colour_rings
from omsfast.features.surface.convolution import run_layers
from omsfast.features.surface.network import ORIENTATIONS, Layers, Network
from omsfast.features.surface.points import sampling_for, trimmed
from omsfast.features.surface.pooling import BANK, pooled
from omsfast.images.picture import Picture
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array, workspace
from omsfast.runtime.simd.vector import LANES
from omsfast.runtime.thread_pool import ThreadPool


def surface_rings(
    pictures: list[Picture], network: Network, colour: bool, pool: ThreadPool
) -> Array:
    """(pictures, *network.shape(colour)) in float32. They share one shape, and any mask.

    The learned rings of a picture have a length of 1 together. Those of colour follow them.
    """
    pictures = [trimmed(picture) for picture in pictures]
    parts = [pictures[first : first + LANES] for first in range(0, len(pictures), LANES)]
    averages = (pooled_features(part, network.point_layers, pool) for part in parts)
    rings = np.concatenate([projected(part, network.image_layers) for part in averages])
    return np.hstack([rings, colour_rings(pictures)]) if colour else rings


def pooled_features(pictures: list[Picture], layers: Layers, pool: ThreadPool) -> Array:
    """What the image layers read."""
    sampling = sampling_for(pictures[0])
    return pooled(sampled_responses(pictures, BANK, sampling.grid, pool), sampling, layers)


def projected(features: Array, layers: Layers) -> Array:
    """Up to sixteen images, each in a lane of its own."""
    images, given = features.shape[:2]
    channels = workspace("channels", (given + len(layers.biases), ORIENTATIONS, LANES), np.float32)
    channels[:given, :, images:] = 0
    channels[:given, :, :images] = features.transpose(1, 2, 0)
    rings = channels[_run_image_layers(layers, channels, given) :, :, :images]
    rings = rings.transpose(2, 0, 1).copy()
    return rings / np.sqrt(np.square(rings).sum((1, 2), keepdims=True) + 1e-30)


@kernel
def _run_image_layers(layers: Layers, channels: Array, given: int) -> int:
    return run_layers(layers, channels, given, -np.inf)
