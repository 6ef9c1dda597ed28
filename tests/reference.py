"""The definitions, slow and in float64. This module imports nothing from omsfast."""

import functools

import numpy as np
from scipy import special


def kernels(scales=3, orientations=8, low=0.05, high=0.4, widening=1):
    """Yield (scale, orientation, sampled complex kernel), centred, cut at 5 sigma."""
    a = (high / low) ** (1 / (scales - 1))
    z = 2 * np.log(2)
    sigma_u = (a - 1) * high / ((a + 1) * np.sqrt(z))
    sigma_v = np.tan(np.pi / (2 * orientations)) * (high - z * sigma_u**2 / high)
    sigma_v *= widening / np.sqrt(z - (z * sigma_u / high) ** 2)
    sigma_x, sigma_y = 1 / (2 * np.pi * sigma_u), 1 / (2 * np.pi * sigma_v)
    for m in range(scales):
        half = int(np.ceil(5 * a**m * max(sigma_x, sigma_y)))
        row, x = np.mgrid[-half : half + 1, -half : half + 1]
        y = -row  # y points up, so angles run counter-clockwise on screen
        for n in range(orientations):
            theta = n * np.pi / orientations
            u = (x * np.cos(theta) + y * np.sin(theta)) / a**m
            v = (-x * np.sin(theta) + y * np.cos(theta)) / a**m
            envelope = np.exp(-0.5 * ((u / sigma_x) ** 2 + (v / sigma_y) ** 2))
            envelope /= 2 * np.pi * sigma_x * sigma_y * a**m
            wave = np.exp(2j * np.pi * high * u)
            yield m, n, envelope * (wave - (envelope * wave).sum() / envelope.sum())


@functools.lru_cache(8)
def frequency_responses(shape, scales=3, orientations=8, low=0.05, high=0.4, widening=1):
    """The DFT of every kernel, wrapped onto an image of this shape."""
    bank = np.zeros((scales, orientations, *shape), complex)
    for m, n, kernel in kernels(scales, orientations, low, high, widening):
        offsets = np.arange(len(kernel)) - len(kernel) // 2
        np.add.at(bank[m, n], np.ix_(offsets % shape[0], offsets % shape[1]), kernel)
    return np.fft.fft2(bank)


def periodic_spectrum(image):
    """The DFT of the image's periodic part: the jumps between opposite borders are gone."""
    jumps = np.zeros(image.shape)
    jumps[0] += image[-1] - image[0]
    jumps[-1] -= image[-1] - image[0]
    jumps[:, 0] += image[:, -1] - image[:, 0]
    jumps[:, -1] -= image[:, -1] - image[:, 0]
    rows, columns = (2 * np.cos(2 * np.pi * np.fft.fftfreq(n)) for n in image.shape)
    laplacian = rows[:, None] + columns - 4
    laplacian[0, 0] = 1
    return np.fft.fft2(image) - np.fft.fft2(jumps) / laplacian


def _hats(points, intervals):
    """(points, intervals + 1): linear interpolation between evenly spread nodes."""
    places = np.linspace(0, intervals, points)
    return np.maximum(0, 1 - abs(places[:, None] - np.arange(intervals + 1)))


def filled(image, inside):
    """Outside, the plane that fits the inside's local means, corrected from coarse to fine."""
    down, across = (_hats(n, min(int(np.ceil(n / 12)), 256)) for n in image.shape)
    weights = down.T @ inside @ across
    y, x = np.indices(image.shape)
    rows, columns, means = (
        down.T @ np.where(inside, values, 0) @ across / np.maximum(weights, 1e-300)
        for values in (y, x, image)
    )
    design = np.stack([np.ones(rows.size), rows.ravel(), columns.ravel()], 1)
    weighted = design.T * weights.ravel()
    ridge = np.diag([0, 1, 1]) * inside.sum() / 4
    plane = np.linalg.solve(weighted @ design + ridge, weighted @ means.ravel())
    rest, correction = means - (design @ plane).reshape(means.shape), 0
    intervals = np.array(means.shape) - 1
    for halvings in reversed(range(int(np.ceil(np.log2(intervals.max()))))):
        a, b = (_hats(n + 1, int(np.ceil(n / 2**halvings))) for n in intervals)
        cover = a.T @ weights @ b + 0.02 * 4**halvings * image.size / intervals.prod()
        correction = correction + a @ (a.T @ (weights * (rest - correction)) @ b / cover) @ b.T
    light = plane[0] + plane[1] * y + plane[2] * x + down @ (correction + 0 * means) @ across.T
    return np.where(inside, image, light)


def features(image, bank=(3, 8, 0.05, 0.4), mask=None, polarity=False):
    """(scales, 2 or 3, orientations): the statistics of each response, for grey values in 0..1."""
    image = np.asarray(image, float)
    inside = np.ones(image.shape, bool) if mask is None else mask
    image = image if mask is None else filled(image, mask)
    spectrum = periodic_spectrum(image) * frequency_responses(image.shape, *bank)
    response = np.fft.ifft2(spectrum)[:, :, inside]
    size = np.abs(response)
    energy, lean = (size**2).mean(2), (size * response.real).mean(2)
    energy += 2e-3**2 * energy.max()
    ratio = (energy + lean) / (energy - lean)
    return np.stack([size.mean(2), size.std(2), ratio][: 2 + polarity], axis=1)


def resample(rings, substeps):
    """Embed each ring in `substeps` times as many points, keeping lengths and inner products."""
    rings = np.asarray(rings, float)
    if substeps == 1:
        return rings
    size = rings.shape[-1]
    spectrum = np.fft.rfft(rings, norm="ortho")
    if size % 2 == 0:
        spectrum[..., -1] /= np.sqrt(2)
    return np.fft.irfft(spectrum, size * substeps, norm="ortho")


def squared_by_turn(first, second, substeps=1, mirror=False, max_angle=None, period=180):
    """(views, turns, first, second): squared distances, infinite for turns that are not allowed."""
    first, second = resample(first, substeps), resample(second, substeps)
    size = first.shape[-1]
    views = [first, np.roll(first[..., ::-1], 1, axis=-1)] if mirror else [first]
    flat = second.reshape(len(second), -1)
    squared = np.full((len(views), size, len(first), len(second)), np.inf)
    for flipped, view in enumerate(views):
        for shift in range(size):
            angle = (shift * period / size + 180 * flipped) % period
            if max_angle is None or min(angle, period - angle) <= max_angle + 1e-9:
                turned = np.roll(view, shift, axis=-1).reshape(len(view), 1, -1)
                squared[flipped, shift] = ((turned - flat) ** 2).sum(2)
    return squared


def distances(first, second, **options):
    return np.sqrt(squared_by_turn(first, second, **options).min((0, 1)))


def zoomed_distances(first, second, ratio, shifts, **options):
    """(2 shifts + 1, first, second): scale m of the first against scale m + shift of the second."""
    scales = first.shape[1]
    gain = ratio ** np.arange(scales)[:, None, None]
    first, second = (np.log(side / gain + 1e-5) for side in (first, second))
    result = []
    for shift in range(-shifts, shifts + 1):
        own = [m for m in range(scales) if 0 <= m + shift < scales]
        pair = first[:, own], second[:, np.add(own, shift)]
        result.append(distances(*pair, **options) / np.sqrt(len(own)))
    return np.array(result)


def kmeans(items, centres, iterations, aligned=True, substeps=1, **options):
    """Lloyd's algorithm, comparing everything each time. Returns (centres, labels, inertia)."""
    size = items.shape[-1]
    for iteration in range(iterations + 1):
        squared = squared_by_turn(items, centres, substeps=substeps, **options)
        labels = squared.min((0, 1)).argmin(1)
        own = squared[:, :, np.arange(len(items)), labels]
        if iteration == iterations:
            break
        members = np.array(items, float)
        for row, best in enumerate(own.reshape(-1, len(items)).argmin(0) if aligned else []):
            flipped, turn = divmod(best, size * substeps)
            ring = np.roll(members[row, ..., ::-1], 1, axis=-1) if flipped else members[row]
            phases = np.exp(-2j * np.pi * np.arange(size // 2 + 1) * turn / (size * substeps))
            members[row] = np.fft.irfft(np.fft.rfft(ring) * phases, size)
        centres = np.array([members[labels == label].mean(0) for label in range(len(centres))])
    return centres, labels, own.min((0, 1)).sum()


def whiten(gabor_features, fitted_on=None, power=0.25, ridge=1e-4):
    """Log, then partial whitening across channels. Keeps the shape; commutes with every shift."""
    sample = np.asarray(gabor_features if fitted_on is None else fitted_on, float)
    floor = 1e-3 * (np.median(sample[sample > 0]) if sample.any() else 1)

    def split(values):
        rings = np.log(np.asarray(values, float) + floor).reshape(len(values), -1, sample.shape[-1])
        level = np.broadcast_to(rings.mean(2, keepdims=True), rings.shape)
        return level, rings - level

    (level, shape), (sample_level, sample_shape) = split(gabor_features), split(sample)
    centre = sample_level.mean(0)
    covariances = [
        np.einsum("ncr,ndr->cd", part, part) / len(sample)
        for part in (sample_level - centre, sample_shape)
    ]
    shrinkage = ridge * np.linalg.eigvalsh(covariances[0])[-1] + 1 / len(sample)
    result = np.zeros(level.shape)
    for part, covariance in zip((level - centre, shape), covariances, strict=True):
        values, vectors = np.linalg.eigh(covariance)
        matrix = (vectors * (values + shrinkage) ** -power) @ vectors.T
        result += np.einsum("cd,ndr->ncr", matrix, part)
    return result.reshape(np.shape(gabor_features))


def jeffrey(first, second):
    """The fusion paper's equation 11, for every pair of rows."""
    p, q = np.asarray(first, float)[:, None], np.asarray(second, float)
    mean = (p + q) / 2
    return (special.rel_entr(p, mean) + special.rel_entr(q, mean)).sum(2)
