"""The definition of surface rings, slow and in float64. It imports nothing from omsfast."""

import io

import numpy as np

from tests import reference


def responses(grey, down, across):
    """(5, 8, down - 1, across - 1): at the inner corners of so many cells, with a gain of 1."""
    height, width = grey.shape
    bands = reference.periodic_spectrum(grey) * reference.frequency_responses(
        grey.shape, 5, 8, 0.025, 0.4, 1.5
    )

    def waves(length, points, centre):
        """Between pixels, a bin stands for that one of its frequencies which the filter passes."""
        frequencies = (np.fft.fftfreq(length) - 0.75 * centre + 0.5) % 1 + 0.75 * centre - 0.5
        places = np.arange(1, points) * length / points - 0.5
        return np.exp(2j * np.pi * np.outer(places, frequencies)) / length

    out = np.empty((5, 8, down - 1, across - 1), complex)
    for m, n in np.ndindex(5, 8):
        wave = 0.4 / 2**m * np.exp(-1j * np.pi * n / 8)
        rows, columns = waves(height, down, wave.imag), waves(width, across, wave.real)
        out[m, n] = rows @ bands[m, n] @ columns.T / 2**m
    return out


def covers(mask, down, across):
    """How much of the area nearest to each point is inside the mask."""

    def shares(length, points):
        edges = np.array([0, *(np.arange(1.5, points - 1) * length / points), length])[:, None]
        pixels = np.arange(length)
        overlaps = (np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)).clip(0)
        return overlaps / overlaps.sum(1, keepdims=True)

    return shares(len(mask), down) @ mask @ shares(mask.shape[1], across).T


def run_layers(arrays, stage, channels, rectify_last):
    """`channels` is (channels, 8, points). Each layer is a circular convolution, tap by tap."""
    count = sum(name.startswith(f"{stage}_gains") for name in arrays)
    for number in range(count):
        taps = np.fft.irfft(arrays[f"{stage}_gains_{number}"].astype(float), 8)
        latest = channels[-taps.shape[1] :]
        out = sum(np.tensordot(taps[..., n], np.roll(latest, n, 1), 1) for n in range(8))
        out += arrays[f"{stage}_biases_{number}"][:, None, None]
        if rectify_last or number < count - 1:
            out = out.clip(0)
        channels = np.concatenate([channels, out])
    return out


def rings(grey, file, grid, mask=None):
    """`file` holds the weights. A mask must reach all four borders."""
    arrays, grey = dict(np.load(io.BytesIO(file))), np.asarray(grey, float)
    if mask is None:
        rows, columns = np.indices(np.subtract(grid, 1))
        fine, coarse = np.ones(rows.size), ((rows + columns) % 2 == 0).ravel()
    else:
        grey = reference.filled(grey, mask)
        fine = coarse = covers(mask, *grid).ravel() ** 2
    z = responses(grey, *grid).reshape(5, 8, -1)
    z /= np.average(np.abs(z), 2, fine).mean()
    mean, energy, lean = (np.average(v, 2, fine) for v in (abs(z), abs(z) ** 2, abs(z) * z.real))
    polarity = (energy + 1e-6 + lean) / (energy + 1e-6 - lean)
    statistics = np.log([mean + 0.01, np.sqrt(energy - mean**2) + 0.01, polarity]).reshape(15, 8)
    averages = []
    for level, weights in enumerate([fine, coarse, coarse]):
        window = z[level : level + 3] / (mean[level : level + 3].mean() + 0.01)
        strength = np.abs(window).mean((0, 1)) + 0.25
        window /= strength
        edges = window.imag * np.roll(window.imag, -1, 0)
        level_ring = np.tile(2 * (strength - 1) / (strength + 1), (1, 8, 1))
        inputs = abs(window) - 0.8, window.real, edges / np.sqrt(abs(edges) + 0.01), level_ring
        outputs = run_layers(arrays, "point", np.concatenate(inputs), True)
        averages.append(np.sqrt(np.average(outputs, 2, weights) + 1e-3))
    out = run_layers(arrays, "image", np.concatenate([*averages, statistics])[..., None], False)
    return out[..., 0] / np.linalg.norm(out)


def colour_rings(pixels):
    """Of (pixels, 3) in red, green and blue."""
    red, green, blue = pixels.T / pixels.mean()
    brightness, axes = (red + green + blue) / 3, np.array([red - green, (red + green) / 2 - blue])
    tints = axes.mean(1)
    spread = np.cov(axes - np.outer(tints, brightness), bias=True) / 0.01**2 + np.eye(2)
    deviations = np.sqrt(np.diag(spread))
    values = [
        *0.9 * np.arcsinh(tints / 0.3),
        *0.6 * np.log(deviations),
        0.6 * spread[0, 1] / deviations.prod(),
    ]
    return np.outer(values, np.ones(8)) / np.sqrt(8)
