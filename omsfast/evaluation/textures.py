"""Seeded textures for when there is no data set: filtered noise, bent into patterns."""

import numpy as np

from omsfast.runtime.memory import Array


def draw_textures(count: int, side: int, seed: int = 0) -> dict[str, Array]:
    """uint8 images by name. All have one mean and contrast, and most have a grain."""
    return {
        f"texture{number:02}": _texture(np.random.default_rng([seed, number]), number, side)
        for number in range(count)
    }


def _texture(generator: np.random.Generator, number: int, side: int) -> Array:
    # Steps of the golden ratio keep the textures of one kind apart in fineness.
    frequency = 0.05 * 3 ** ((number % 5 * 0.15 + number // 5 * 0.618) % 1)

    def grain(angle: float, spread: float, coarser: float = 1) -> Array:
        return _band_noise(generator, side, frequency / coarser, angle, spread)

    angle = generator.uniform(0, np.pi)
    match number % 5:
        case 0:  # wood
            pattern = np.tanh(grain(angle, 0.1)) + 0.5 * grain(angle, 0.3)
        case 1:  # cloth
            pattern = np.maximum(grain(angle, 0.05), grain(angle + np.pi / 2, 0.05))
        case 2:  # cracks
            pattern = np.sqrt(np.abs(grain(angle, 0.4, coarser=2)))
        case 3:  # mesh
            pattern = grain(angle, 0.08) * grain(angle + generator.uniform(0.6, 1.2), 0.08)
        case _:  # flecks
            pattern = np.maximum(grain(angle, 0.5), 0.3)
    pattern = (pattern - pattern.mean()) / pattern.std()
    dust = _band_noise(generator, side, 0.15, 0, np.inf)
    return (128 + 42 * pattern + 8 * dust).clip(0, 255).astype(np.uint8)


def _band_noise(
    generator: np.random.Generator, side: int, frequency: float, angle: float, spread: float
) -> Array:
    """Noise of deviation 1 around a frequency, and within `spread` radians of a direction."""
    bins = np.fft.rfftfreq(side) + 1j * np.fft.fftfreq(side)[:, None]
    octaves = np.log2(np.abs(bins) / frequency + 1e-9)
    gain = np.exp(-4 * octaves**2 - 0.5 * (np.sin(np.angle(bins) - angle) / spread) ** 2)
    noise = np.fft.irfft2(np.fft.rfft2(generator.normal(size=(side, side))) * gain, (side, side))
    return noise / noise.std()
