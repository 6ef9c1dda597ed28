"""What a capable user would write instead of omsfast. Speed targets are ratios to these.

Each is timed on as many threads as omsfast, after a warm-up.
"""

import threading

import numba
import numpy as np

from tests import reference


def _filters(shape):
    return reference.frequency_responses(shape).real.astype(np.float32).reshape(-1, *shape)


def scipy_bank(shape):
    """One image to features: cached float32 filters, one inverse FFT for each."""
    from scipy import fft

    filters = _filters(shape)

    def extract(image):
        spectrum = fft.fft2(image.astype(np.float32))
        magnitudes = (np.abs(fft.ifft2(spectrum * f, overwrite_x=True)) for f in filters)
        return [(m.mean(), m.std()) for m in magnitudes]

    return extract


@numba.njit(fastmath=True, nogil=True)
def _sums(pairs):
    total = energy = np.float32(0)
    for i in range(len(pairs) // 2):
        power = pairs[2 * i] ** 2 + pairs[2 * i + 1] ** 2
        total += np.sqrt(power)
        energy += power
    return total, energy


def pyfftw_bank(shape):
    """The same with measured FFTW plans, reused buffers and fused Numba statistics."""
    import pyfftw
    from scipy import fft

    filters, local = _filters(shape).astype(np.complex64), threading.local()

    def extract(image):
        if not hasattr(local, "plan"):
            buffers = [pyfftw.empty_aligned(shape, np.complex64) for _ in range(2)]
            local.plan = pyfftw.FFTW(*buffers, axes=(0, 1), direction="FFTW_BACKWARD")
        plan, spectrum, result = local.plan, fft.fft2(image.astype(np.float32)), []
        for f in filters:
            np.multiply(spectrum, f, out=plan.input_array)
            plan.execute()
            result.append(_sums(plan.output_array.view(np.float32).ravel()))
        return result

    return extract


def opencv_bank():
    """cv2.filter2D with cached kernels, cut at 3 sigma."""
    import cv2

    pairs = []
    for _, _, kernel in reference.kernels():
        margin = len(kernel) // 5
        kernel = kernel[margin:-margin, margin:-margin]
        pairs.append((kernel.real.astype(np.float32), kernel.imag.astype(np.float32)))

    def extract(image):
        image = image.astype(np.float32)
        parts = ([cv2.filter2D(image, -1, k) for k in pair] for pair in pairs)
        return [cv2.meanStdDev(cv2.magnitude(*part)) for part in parts]

    return extract


def shifted_copies(features):
    """(n, orientations, dimensions): every cyclic shift of every item."""
    shifts = range(features.shape[-1])
    return np.stack([np.roll(features, s, -1).reshape(len(features), -1) for s in shifts], 1)


def blas_cdist(first, second, rows=64, columns=2048):
    """Squared OMS distances: a cache-blocked float32 GEMM over the shifted copies."""
    copies, flat = shifted_copies(first), second.reshape(len(second), -1)
    first_norms, second_norms = (copies[:, 0] ** 2).sum(1), (flat**2).sum(1)
    copies *= -2
    result = np.empty((len(first), len(second)), np.float32)
    for i in range(0, len(first), rows):
        block = copies[i : i + rows].reshape(-1, flat.shape[1])
        for j in range(0, len(second), columns):
            tile = result[i : i + rows, j : j + columns]
            products = block @ flat[j : j + columns].T
            products.reshape(len(tile), -1, tile.shape[1]).min(1, out=tile)
            tile += first_norms[i : i + rows, None]
            tile += second_norms[j : j + columns]
    return result


def faiss_search(collection):
    """Exact top-k candidates: one IndexFlatL2 query for each shift. Merging is not timed."""
    import faiss

    index = faiss.IndexFlatL2(collection[0].size)
    index.add(collection.reshape(len(collection), -1))
    return lambda queries, k: index.search(shifted_copies(queries).reshape(-1, index.d), k)


def faiss_kmeans(features, centres, iterations):
    """Aligned OMS K-means, with FAISS finding the nearest shifted centre."""
    import faiss
    from scipy import sparse

    flat, size = features.reshape(len(features), -1), features.shape[-1]
    ones, items = np.ones(len(flat), np.float32), np.arange(len(flat))
    for _ in range(iterations):
        nearest = faiss.knn(flat, shifted_copies(centres).reshape(-1, flat.shape[1]), 1)[1][:, 0]
        members = sparse.coo_array((ones, (nearest, items)), (len(centres) * size, len(flat)))
        sums = (members @ flat).reshape(len(centres), size, -1, size)
        aligned = sum(np.roll(sums[:, s], -s, -1) for s in range(size))
        counts = np.bincount(nearest // size, minlength=len(centres)).clip(1)
        centres = (aligned / counts[:, None, None]).astype(np.float32).reshape(centres.shape)
    return centres, nearest // size
