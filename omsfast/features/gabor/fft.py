"""The one FFT: a strip of eight complex rows, run by pyFFTW's plan from inside a kernel.

FFTW's estimated plans take no time to make, and on short contiguous rows they are nearly as
fast as measured ones. Lengths with a large prime factor are ten times slower, so those go through
Bluestein's chirp convolution at a fast length.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from omsfast.features.gabor.fftw import estimated_plan
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array, aligned
from omsfast.runtime.native import address, call, pointer
from omsfast.runtime.simd.complex_lanes import WIDTH, clear, conjugate, multiply
from omsfast.runtime.simd.lanes import load, store

STRIP = WIDTH

# The lengths at which FFTW's estimated plans are quickest.
FAST_LENGTHS = np.array(
    [8, 10, 12, 14, 16, 20, 32, 48, 64, 80, 96, 120, 144, 160, 192, 240, 256, 320, 384, 400]
    + [512, 640, 800, 960]
    + [length << doublings for doublings in range(18) for length in (1024, 1280, 1536, 1920)]
)

TRANSFORM = np.dtype(
    [
        ("length", np.intp),
        ("pitch", np.intp),  # from one row of a strip to the next
        ("execute", np.intp),
        ("plan", np.intp),
        ("padded", np.intp),  # the convolution's length, or 0 if FFTW takes the rows as they are
        ("padded_pitch", np.intp),
        ("chirp", np.intp),
        ("chirp_spectrum", np.intp),
    ]
)
Transform = Any  # a record of that type


@dataclass(frozen=True)
class Plan:
    """Any number of threads may use `record`, for as long as this object lives."""

    record: Transform
    owned: tuple[object, ...]

    @property
    def pitch(self) -> int:
        return int(self.record["pitch"])

    @property
    def scratch(self) -> int:
        """How many complex numbers `transform` needs for itself."""
        return 2 * STRIP * int(self.record["padded_pitch"])


def relative_cost(length: int) -> int:
    """Time per point, in units of that at a fast length."""
    if length in FAST_LENGTHS:
        return 1
    return 2 if pow(2 * 3 * 5 * 7 * 11 * 13, 64, length) == 0 else 6


@functools.lru_cache(1024)
def plan_for(length: int) -> Plan:
    # Room for two vectors past the end, in an odd count of cache lines, which keeps columns apart.
    pitch = ((length + 3 * WIDTH - 1) // WIDTH | 1) * WIDTH
    if relative_cost(length) <= 2:
        source, target = (aligned((STRIP, pitch), np.complex64)[:, :length] for _ in range(2))
        entry, fftw = estimated_plan(source, target)
        return _plan((length, pitch, entry.execute, entry.plan, 0, 0, 0, 0), fftw)
    padded = int(FAST_LENGTHS[np.searchsorted(FAST_LENGTHS, 2 * length - 1)])
    inner, steps = plan_for(padded), np.arange(length)
    chirp, response = np.zeros(pitch, complex), np.zeros(padded, complex)
    chirp[:length] = np.exp(-1j * np.pi * (steps**2 % (2 * length)) / length)
    response[steps] = response[-steps] = chirp[:length].conj()
    tables = [table.astype(np.complex64) for table in (chirp, np.fft.fft(response) / padded)]
    fields = length, pitch, inner.record["execute"], inner.record["plan"], padded, inner.pitch
    return _plan((*fields, *(table.ctypes.data for table in tables)), inner, tables)


def _plan(fields: tuple[int, ...], *owned: object) -> Plan:
    return Plan(np.array([fields], TRANSFORM)[0], owned)


@step
def transform(how: Transform, source: Array, target: Array, scratch: Array) -> None:
    """The forward DFT of a strip. All three buffers start on a cache line, and do not overlap."""
    if how.padded:
        _convolve(how, source, target, scratch)
    else:
        _execute(how, source, target)


@step
def _convolve(how: Transform, source: Array, target: Array, scratch: Array) -> None:
    """Times the chirp, convolved with its conjugate, and times the chirp again."""
    chirp, response = pointer(how.chirp, np.complex64), pointer(how.chirp_spectrum, np.complex64)
    # Locals, because the record's fields would be read again after every store.
    length, pitch, padded, padded_pitch = how.length, how.pitch, how.padded, how.padded_pitch
    signal = scratch
    spectrum = scratch[STRIP * padded_pitch :]
    for row in range(STRIP):
        for at in range(0, length, WIDTH):
            value = multiply(load(source, row * pitch + at), load(chirp, at))
            store(signal, row * padded_pitch + at, value)
        clear(signal[row * padded_pitch + length :], padded - length)
    _execute(how, signal, spectrum)
    for row in range(STRIP):
        for at in range(0, padded, WIDTH):
            value = multiply(load(spectrum, row * padded_pitch + at), load(response, at))
            store(spectrum, row * padded_pitch + at, conjugate(value))  # so that forward inverts
    _execute(how, spectrum, signal)
    for row in range(STRIP):
        for at in range(0, length, WIDTH):
            value = multiply(conjugate(load(signal, row * padded_pitch + at)), load(chirp, at))
            store(target, row * pitch + at, value)


@step
def _execute(how: Transform, source: Array, target: Array) -> None:
    call(how.execute, (how.plan, address(source, 0), address(target, 0)))
