"""From sampled responses to averages: of plain statistics, and of the network's point layers.

Nothing here depends on contrast, or changes under a half turn, which conjugates a response.
"""

import numpy as np

from omsfast.features.gabor.bank import GaborBank
from omsfast.features.surface.convolution import run_layers
from omsfast.features.surface.network import (
    LEVELS,
    OCTAVES,
    ORIENTATIONS,
    POINT_INPUTS,
    WINDOW,
    Layers,
)
from omsfast.features.surface.points import Points, Sampling
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array, frozen, workspace
from omsfast.runtime.simd.complex_lanes import WIDTH, magnitudes, real_parts
from omsfast.runtime.simd.lanes import absolute, fma, load, splat, sqrt, store, total
from omsfast.runtime.simd.vector import LANES


class _OverlappingBank(GaborBank):
    """Its filters are wider in angle, so that a turn between two of them changes the rings less."""

    @property
    def bandwidths(self) -> tuple[float, float]:
        along, across = super().bandwidths
        return along, 1.5 * across


BANK = _OverlappingBank(OCTAVES, ORIENTATIONS, low=0.025)
AVERAGE_FLOOR = 1e-3  # under the square root of an average

_RING = ORIENTATIONS * LANES  # the floats in one channel
_OCTAVE_GAINS = 0.5 ** np.arange(OCTAVES)  # the bank's own gains double from octave to octave
_FAINT = 0.01  # of the mean magnitude: a fainter response is mostly noise
_QUIET = 0.25  # of the mean magnitude: quieter places are not brought up to full strength
_WEAK_EDGE = 0.01  # below this, the root of a product becomes linear, so that its slope is finite


def statistics_and_gains(responses: Array, sampling: Sampling) -> tuple[Array, Array]:
    """The logs of each response's mean, deviation and polarity, as (images, STATISTICS, 8).

    Also (images, LEVELS, WINDOW): the factors that give each level a mean magnitude of about 1.
    """
    moments = np.empty((len(responses), 3, OCTAVES * ORIENTATIONS))
    _moments(responses, sampling.weights, moments)
    mean, energy, lean = moments.reshape(-1, 3, OCTAVES, ORIENTATIONS).swapaxes(0, 1)
    unit = (mean.mean(2) * _OCTAVE_GAINS).mean(1)[:, None, None] + 1e-30
    gains = _OCTAVE_GAINS[:, None] / unit
    deviation = np.sqrt(np.maximum(energy - mean**2, 0)) * gains + _FAINT
    energy += (0.1 * _FAINT / gains) ** 2
    mean = mean * gains + _FAINT
    statistics = np.log(np.hstack([mean, deviation, (energy + lean) / (energy - lean)]))
    windows = np.arange(LEVELS)[:, None] + np.arange(WINDOW)
    strengths = mean.mean(2)[:, windows].mean(2, keepdims=True)
    return statistics, frozen(gains[:, windows, 0] / strengths)


def pooled(responses: Array, sampling: Sampling, layers: Layers) -> Array:
    """(images, channels, 8): each level's averages of the point layers, then the statistics."""
    statistics, gains = statistics_and_gains(responses, sampling)
    outputs = layers.shapes[-1, 0]
    averages = np.empty((len(responses), LEVELS, outputs, ORIENTATIONS), np.float32)
    shape = POINT_INPUTS + len(layers.biases) + outputs, ORIENTATIONS, LANES
    channels = workspace("channels", shape, np.float32)
    _average(responses, gains, sampling.fine, sampling.coarse, layers, channels, averages)
    roots = np.sqrt(averages + AVERAGE_FLOOR).reshape(len(responses), -1, ORIENTATIONS)
    return np.hstack([roots, statistics], dtype=np.float32)


@kernel
def _moments(responses: Array, weights: Array, out: Array) -> None:
    """The weighted means of |z|, |z|^2 and |z| Re z."""
    for image in range(len(responses)):
        for number in range(responses.shape[1]):
            response = responses[image, number]
            mean = energy = lean = splat(np.float32(0))
            for at in range(0, len(weights), LANES):
                z, w = load(response, at), load(response, at + WIDTH)
                sizes = magnitudes(z, w)
                weighted = sizes * load(weights, at)
                mean = mean + weighted
                energy = fma(weighted, sizes, energy)
                lean = fma(weighted, real_parts(z, w), lean)
            out[image, 0, number] = total(mean)
            out[image, 1, number] = total(energy)
            out[image, 2, number] = total(lean)


@kernel
def _average(
    responses: Array,
    gains: Array,
    fine: Points,
    coarse: Points,
    layers: Layers,
    channels: Array,
    out: Array,
) -> None:
    """The last of `channels` hold the running sums."""
    outputs = out.shape[2]
    sums = channels[len(channels) - outputs :]
    for image in range(len(responses)):
        for level in range(LEVELS):
            places, weights = coarse if level else fine
            window = responses[image, level * ORIENTATIONS :]
            for at in range(0, outputs * _RING, LANES):
                store(sums, at, splat(np.float32(0)))
            for first in range(0, len(places), LANES):
                point_inputs(window, gains[image, level], places[first:], channels)
                results = channels[run_layers(layers, channels, POINT_INPUTS, 0.0) :]
                shares = load(weights, first)
                for at in range(0, outputs * _RING, LANES):
                    store(sums, at, fma(load(results, at), shares, load(sums, at)))
            for channel in range(outputs):
                for place in range(ORIENTATIONS):
                    out[image, level, channel, place] = total(load(sums[channel], place * LANES))


@step
def point_inputs(window: Array, gains: Array, places: Array, channels: Array) -> None:
    """Fill the first `POINT_INPUTS` channels, for the first sixteen places.

    For each octave they hold the magnitude, the real part, and whether the next octave sees the
    same edge, all relative to the local strength. The last channel holds that strength.
    """
    sizes = channels
    reals = channels[WINDOW:]
    edges = channels[2 * WINDOW :]
    for octave in range(WINDOW):
        for place in range(ORIENTATIONS):
            response, gain = window[octave * ORIENTATIONS + place], gains[octave]
            for lane in range(LANES):
                reals[octave, place, lane] = gain * response[places[lane]].real
                edges[octave, place, lane] = gain * response[places[lane]].imag
    strength = splat(np.float32(_QUIET))
    for at in range(0, WINDOW * _RING, LANES):
        real, imaginary = load(reals, at), load(edges, at)
        size = sqrt(real * real + imaginary * imaginary)
        store(sizes, at, size)
        strength = fma(size, splat(np.float32(1 / (WINDOW * ORIENTATIONS))), strength)
    one = splat(np.float32(1))
    scale = one / strength
    for start in range(0, _RING, LANES):
        finest = load(edges, start)
        for octave in range(WINDOW):
            at = octave * _RING + start
            store(sizes, at, load(sizes, at) * scale - splat(np.float32(0.8)))  # about their mean
            store(reals, at, load(reals, at) * scale)
            other = load(edges, at + _RING) if octave < WINDOW - 1 else finest
            product = (load(edges, at) * scale) * (other * scale)
            store(edges, at, product / sqrt(absolute(product) + splat(np.float32(_WEAK_EDGE))))
        # This is near the log of the strength, but cheaper, and bounded.
        store(channels[3 * WINDOW], start, (one + one) * (strength - one) / (strength + one))
