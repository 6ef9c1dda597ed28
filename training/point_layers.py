"""The two point layers and their gradients, from the package's own kernels.

These layers are nearly all of the work of training, and PyTorch takes three times as long on them.
Their inputs are made once for a sample of each view's points, and kept as bytes.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
import torch

from omsfast.features.surface.convolution import convolve, to_harmonics
from omsfast.features.surface.network import HARMONICS, ORIENTATIONS, POINT_INPUTS
from omsfast.features.surface.pooling import point_inputs
from omsfast.runtime.memory import Array, aligned
from omsfast.runtime.simd.lanes import if_less, load, splat, store, total
from omsfast.runtime.simd.vector import LANES

HARMONIC_OF = [0, 1, 1, 2, 2, 3, 3, 4]  # each of a ring's cosines and sines

_RING = ORIENTATIONS * LANES
_STEP, _ZERO = np.float32(1 / 24), np.float32(128)  # a byte's worth, and the byte for 0

_compiled = numba.njit(fastmath=True, error_model="numpy", _nrt=False)


@numba.njit(fastmath=True)
def store_inputs(window: Array, gains: Array, places: Array, out: Array) -> None:
    """Fill (vectors, POINT_INPUTS, orientations, lanes) of bytes, for that many of `places`."""
    channels = np.empty((POINT_INPUTS, ORIENTATIONS, LANES), np.float32)
    values, codes = channels.reshape(-1), out.reshape(len(out), -1)
    for vector in range(len(out)):
        point_inputs(window, gains, places[vector * LANES :], channels)
        for at in range(len(values)):
            codes[vector, at] = min(max(values[at] / _STEP + _ZERO + np.float32(0.5), 0), 255)


class _Weights(NamedTuple):
    """Gains as `convolve` takes them."""

    first: Array
    first_biases: Array
    second: Array
    second_biases: Array
    backward: Array  # the second layer's, transposed
    zeros: Array


class _Values(NamedTuple):
    """Channels for one vector of points."""

    inputs: Array  # as harmonics
    hidden: Array
    hidden_harmonics: Array
    outputs: Array
    slopes: Array  # of the loss, by `hidden`
    sums: Array


class Averages(torch.autograd.Function):
    """(views, levels, outputs, orientations): the second layer's mean over each level's points."""

    @staticmethod
    def forward(
        context: Any, inputs: Array, rows: Array, *parameters: torch.Tensor
    ) -> torch.Tensor:
        """`parameters` are the gains and biases of both layers. `rows` choose among `inputs`."""
        first, first_biases, second, second_biases = (each.detach().numpy() for each in parameters)
        outputs, hidden = second.shape[:2]
        weights = _Weights(
            first.reshape(-1, HARMONICS).copy(),
            first_biases,
            second.reshape(-1, HARMONICS).copy(),
            second_biases,
            second.swapaxes(0, 1).reshape(-1, HARMONICS).copy(),
            np.zeros(hidden, np.float32),
        )
        widths = POINT_INPUTS, hidden, hidden, outputs, hidden, outputs
        values = _Values(*(aligned((width, ORIENTATIONS, LANES), np.float32) for width in widths))
        context.job = inputs, rows, weights, values
        averages = np.empty((len(rows), inputs.shape[1], outputs, ORIENTATIONS), np.float32)
        _average(*context.job, averages)
        return torch.from_numpy(averages)

    @staticmethod
    def backward(context: Any, slopes: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs, _, _, values = context.job
        points = inputs.shape[2] * LANES
        widths = POINT_INPUTS, len(values.hidden), len(values.hidden), len(values.outputs)
        records = tuple(aligned((ORIENTATIONS, width, points), np.float32) for width in widths)
        gains = tuple(
            np.zeros((ORIENTATIONS, widths[n + 1], widths[n]), np.float32) for n in (0, 2)
        )
        biases = tuple(np.zeros(width, np.float32) for width in widths[1::2])
        _add_slopes(*context.job, slopes.contiguous().numpy() / points, records, gains, biases)
        to_harmonic = np.eye(HARMONICS, dtype=np.float32)[HARMONIC_OF]
        first, second = (each.transpose(1, 2, 0) @ to_harmonic for each in gains)
        return None, None, *map(torch.from_numpy, (first, biases[0], second, biases[1]))


@_compiled
def _run(codes: Array, weights: _Weights, values: _Values) -> None:
    for at in range(0, codes.size, LANES):
        store(values.inputs, at, (load(codes, at) - splat(_ZERO)) * splat(_STEP))
    floor = np.float32(0)
    to_harmonics(values.inputs, values.inputs)
    convolve(weights.first, weights.first_biases, values.inputs, values.hidden, floor)
    to_harmonics(values.hidden, values.hidden_harmonics)
    convolve(weights.second, weights.second_biases, values.hidden_harmonics, values.outputs, floor)


@_compiled
def _average(inputs: Array, rows: Array, weights: _Weights, values: _Values, out: Array) -> None:
    sums, points = values.sums, inputs.shape[2] * LANES
    for view, level in np.ndindex(out.shape[:2]):
        for at in range(0, sums.size, LANES):
            store(sums, at, splat(np.float32(0)))
        for vector in range(inputs.shape[2]):
            _run(inputs[rows[view], level, vector], weights, values)
            for at in range(0, sums.size, LANES):
                store(sums, at, load(sums, at) + load(values.outputs, at))
        for channel, place in np.ndindex(out.shape[2:]):
            out[view, level, channel, place] = total(load(sums[channel], place * LANES)) / points


@numba.njit(fastmath=True)
def _add_slopes(
    inputs: Array,
    rows: Array,
    weights: _Weights,
    values: _Values,
    slopes: Array,
    records: tuple[Array, ...],
    gains: tuple[Array, ...],
    biases: tuple[Array, ...],
) -> None:
    """`records` hold the harmonics of each layer's inputs, and of the slopes by its outputs."""
    for view, level in np.ndindex(slopes.shape[:2]):
        for vector in range(inputs.shape[2]):
            _run(inputs[rows[view], level, vector], weights, values)
            _run_backwards(slopes[view, level], weights, values)
            kept = values.inputs, values.slopes, values.hidden_harmonics, values.outputs
            for number in range(len(kept)):
                _record(kept[number], records[number], vector)
        for layer in range(2):
            before, after = records[2 * layer], records[2 * layer + 1]
            for harmonic in range(ORIENTATIONS):
                gains[layer][harmonic] += after[harmonic] @ before[harmonic].T
            for channel in range(len(biases[layer])):
                biases[layer][channel] += after[0, channel].sum()


@_compiled
def _run_backwards(slopes: Array, weights: _Weights, values: _Values) -> None:
    """Leave the harmonics of the slopes by both layers' sums in `outputs` and `slopes`."""
    zero, outputs = splat(np.float32(0)), values.outputs
    for channel in range(len(outputs)):
        for place in range(ORIENTATIONS):
            at = channel * _RING + place * LANES
            store(
                outputs, at, if_less(zero, load(outputs, at), splat(slopes[channel, place]), zero)
            )
    to_harmonics(outputs, outputs)
    convolve(weights.backward, weights.zeros, outputs, values.slopes, np.float32(-1e30))
    for at in range(0, values.slopes.size, LANES):
        active = if_less(zero, load(values.hidden, at), load(values.slopes, at), zero)
        store(values.slopes, at, active)
    to_harmonics(values.slopes, values.slopes)


@_compiled
def _record(channels: Array, record: Array, vector: int) -> None:
    for harmonic in range(ORIENTATIONS):
        for channel in range(len(channels)):
            lanes = load(channels[channel], harmonic * LANES)
            store(record[harmonic, channel], vector * LANES, lanes)
