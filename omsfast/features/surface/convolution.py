"""The network's one operation: a circular convolution along rings of eight orientations.

Its taps are symmetric, so it multiplies the cosine and the sine of each harmonic by one real
gain. That takes 8 multiply-adds for a pair of channels, where the taps themselves would take 64.
Every value is a vector, whose lanes are sixteen points of an image, or sixteen images.
"""

import math

import numpy as np

from omsfast.features.surface.network import ORIENTATIONS, Layers
from omsfast.runtime.codegen import vector_registers
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.simd.lanes import Lanes, fma, load, maximum, splat, store
from omsfast.runtime.simd.vector import LANES

# Values at the eight orientations; or the mean, cos 1, sin 1, cos 2, sin 2, cos 3, sin 3 and cos 4.
Ring = tuple[Lanes, ...]

_TWO_RINGS_FIT = vector_registers() > 2 * ORIENTATIONS


@step
def run_layers(layers: Layers, channels: Array, given: int, last_floor: float) -> int:
    """Append each layer's output to the first `given` of (channels, orientations, lanes).

    A layer reads the latest channels, as many as it has weights for. Outputs are rectified, and
    the last layer's kept above `last_floor`. Returns where those start.
    """
    start = 0
    stop = given
    done = 0
    for number in range(len(layers.shapes)):
        to_harmonics(channels[start:stop], channels[start:stop])
        after, before = layers.shapes[number, 0], layers.shapes[number, 1]
        floor = last_floor if number == len(layers.shapes) - 1 else 0
        gains, biases = layers.gains[done:], layers.biases[stop - given :]
        source, target = channels[stop - before : stop], channels[stop : stop + after]
        convolve(gains, biases, source, target, np.float32(floor))
        done += after * before
        start = stop
        stop += after
    return start


@step
def to_harmonics(source: Array, target: Array) -> None:
    for channel in range(len(source)):
        ring = _harmonics(_load_ring(source[channel]))
        for place in range(ORIENTATIONS):
            store(target[channel], place * LANES, ring[place])


@step
def convolve(gains: Array, biases: Array, source: Array, target: Array, floor: np.float32) -> None:
    """From harmonics to orientations. Two outputs at a time keep the multipliers busy."""
    zero = splat(np.float32(0))
    before = len(source)
    for out in range(0, len(target), 2):
        first_gains, second_gains = gains[out * before :], gains[(out + 1) * before :]
        if _TWO_RINGS_FIT:
            first = second = (zero, zero, zero, zero, zero, zero, zero, zero)
            for channel in range(before):
                ring = _load_ring(source[channel])
                first = _add_product(first, ring, first_gains[channel])
                second = _add_product(second, ring, second_gains[channel])
        else:
            outputs = target[out : out + 2]
            _sum_two_places(source, first_gains, second_gains, 0, 7, outputs)
            for place in range(1, ORIENTATIONS - 1, 2):
                _sum_two_places(source, first_gains, second_gains, place, place + 1, outputs)
            first, second = _load_ring(outputs[0]), _load_ring(outputs[1])
        _store_output(target[out], first, biases[out], floor)
        _store_output(target[out + 1], second, biases[out + 1], floor)


@step
def _sum_two_places(
    source: Array, first_gains: Array, second_gains: Array, one: int, other: int, outputs: Array
) -> None:
    """A quarter of the sums of two outputs, which is as many as AVX2 has registers for."""
    a = b = c = d = splat(np.float32(0))
    harmonic, other_harmonic = np.uint64((one + 1) // 2), np.uint64((other + 1) // 2)
    for channel in range(len(source)):
        x, y = load(source[channel], one * LANES), load(source[channel], other * LANES)
        a = fma(x, splat(first_gains[channel, harmonic]), a)
        b = fma(y, splat(first_gains[channel, other_harmonic]), b)
        c = fma(x, splat(second_gains[channel, harmonic]), c)
        d = fma(y, splat(second_gains[channel, other_harmonic]), d)
    store(outputs[0], one * LANES, a)
    store(outputs[0], other * LANES, b)
    store(outputs[1], one * LANES, c)
    store(outputs[1], other * LANES, d)


@step
def _add_product(sums: Ring, ring: Ring, gains: Array) -> Ring:
    one, two, three = splat(gains[1]), splat(gains[2]), splat(gains[3])
    return (
        fma(ring[0], splat(gains[0]), sums[0]),
        fma(ring[1], one, sums[1]),
        fma(ring[2], one, sums[2]),
        fma(ring[3], two, sums[3]),
        fma(ring[4], two, sums[4]),
        fma(ring[5], three, sums[5]),
        fma(ring[6], three, sums[6]),
        fma(ring[7], splat(gains[4]), sums[7]),
    )


@step
def _harmonics(ring: Ring) -> Ring:
    """The real DFT of length eight, by butterflies."""
    a, b, c, d, e, f, g, h = ring
    root = splat(np.float32(math.sqrt(0.5)))
    even, odd = (a + e) + (c + g), (b + f) + (d + h)
    cos, sin = root * ((b - f) - (d - h)), root * ((b - f) + (d - h))
    return (
        even + odd,
        (a - e) + cos,
        sin + (c - g),
        (a + e) - (c + g),
        (b + f) - (d + h),
        (a - e) - cos,
        sin - (c - g),
        even - odd,
    )


@step
def _orientations(ring: Ring) -> Ring:
    """The transpose of `_harmonics`. The gains hold the factors that make it the inverse."""
    mean, cos1, sin1, cos2, sin2, cos3, sin3, cos4 = ring
    root = splat(np.float32(math.sqrt(0.5)))
    even, odd = mean + cos4, mean - cos4
    cos, sin = root * (cos1 - cos3), root * (sin1 + sin3)
    a, b, c, d = even + cos2, odd + sin2, even - cos2, odd - sin2
    e, f, g, h = cos1 + cos3, sin + cos, sin1 - sin3, sin - cos
    return a + e, b + f, c + g, d + h, a - e, b - f, c - g, d - h


@step
def _load_ring(channel: Array) -> Ring:
    return (
        load(channel, 0),
        load(channel, LANES),
        load(channel, 2 * LANES),
        load(channel, 3 * LANES),
        load(channel, 4 * LANES),
        load(channel, 5 * LANES),
        load(channel, 6 * LANES),
        load(channel, 7 * LANES),
    )


@step
def _store_output(channel: Array, harmonics: Ring, bias: np.float32, floor: np.float32) -> None:
    ring = _orientations((harmonics[0] + splat(bias), *harmonics[1:]))
    for place in range(ORIENTATIONS):
        store(channel, place * LANES, maximum(ring[place], splat(floor)))
