"""Vectors read as eight complex numbers, each a real part followed by an imaginary one."""

import numpy as np

from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.simd.lanes import Lanes, lanewise, load, splat, store
from omsfast.runtime.simd.vector import FLOATS, LANES, Vector

WIDTH = LANES // 2

_EVEN, _ODD = range(0, 2 * LANES, 2), range(1, 2 * LANES, 2)


def _pick(numbers: list[int], first: Vector, second: Vector | None = None) -> Vector:
    return first.shuffle([2 * number + part for number in numbers for part in (0, 1)], second)


def _signs(z: Vector, real: int, imaginary: int) -> Vector:
    return z * Vector(z.builder, FLOATS([real, imaginary] * WIDTH))


def _swap_parts(z: Vector) -> Vector:
    return z.shuffle([lane ^ 1 for lane in range(LANES)])


@lanewise
def conjugate(z: Vector) -> Vector:
    return _signs(z, 1, -1)


@lanewise
def times_i(z: Vector) -> Vector:
    return _signs(_swap_parts(z), -1, 1)


@lanewise
def multiply(z: Vector, w: Vector) -> Vector:
    real, imaginary = (w.shuffle([lane & ~1 | part for lane in range(LANES)]) for part in (0, 1))
    return z.fma(real, times_i(z) * imaginary)


@lanewise
def mirrored(z: Vector) -> Vector:
    """Conjugated and in reverse order, as a real signal's negative frequencies are."""
    return conjugate(_pick(list(reversed(range(WIDTH))), z))


@lanewise
def power(z: Vector) -> Vector:
    """|z|^2 in both parts of each number."""
    squares = z * z
    return squares + _swap_parts(squares)


@lanewise
def magnitudes(z: Vector, w: Vector) -> Vector:
    """Sixteen absolute values from two vectors."""
    real, imaginary = z.shuffle(_EVEN, w), z.shuffle(_ODD, w)
    return real.fma(real, imaginary * imaginary).sqrt()


@lanewise
def real_parts(z: Vector, w: Vector) -> Vector:
    return z.shuffle(_EVEN, w)


@lanewise
def from_parts(real: Vector, imaginary: Vector) -> Vector:
    """Complex numbers from the first eight lanes of two real vectors."""
    return real.shuffle([lane // 2 + LANES * (lane % 2) for lane in range(LANES)], imaginary)


@lanewise
def _evens(z: Vector, w: Vector) -> Vector:
    return _pick(list(range(0, LANES, 2)), z, w)


@lanewise
def _odds(z: Vector, w: Vector) -> Vector:
    return _pick(list(range(1, LANES, 2)), z, w)


@step
def clear(numbers: Array, count: int) -> None:
    """Zero the first `count`, rounded up to eight."""
    for at in range(0, count, WIDTH):
        store(numbers, at, splat(np.float32(0)))


@step
def _unzip(rows: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    a, b, c, d, e, f, g, h = rows
    evens = _evens(a, b), _evens(c, d), _evens(e, f), _evens(g, h)
    return (*evens, _odds(a, b), _odds(c, d), _odds(e, f), _odds(g, h))


@step
def transpose_strip(
    strip: Array, pitch: int, length: int, target: Array, target_pitch: int
) -> None:
    """Write eight rows as the first eight columns of `target`, rounding `length` up to eight."""
    for at in range(0, length, WIDTH):
        a, b = load(strip, at), load(strip, at + pitch)
        c, d = load(strip, at + 2 * pitch), load(strip, at + 3 * pitch)
        e, f = load(strip, at + 4 * pitch), load(strip, at + 5 * pitch)
        g, h = load(strip, at + 6 * pitch), load(strip, at + 7 * pitch)
        columns = _unzip(_unzip(_unzip((a, b, c, d, e, f, g, h))))
        for column in range(WIDTH):
            store(target, (at + column) * target_pitch, columns[column])
