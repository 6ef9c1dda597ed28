import numpy as np

from omsfast.evaluation.rotated import cut_crops
from omsfast.evaluation.textures import draw_textures
from omsfast.segmentation.methods import segment

from . import common


def mosaic(textures, seed, side=512, count=5):
    """Random textures, each in two polygons that are turned 30 to 150 degrees from each other.

    Returns the image and each pixel's texture.
    """
    rng = np.random.default_rng(seed)
    names = rng.choice(sorted(textures), count, replace=False)
    regions = _polygons(side, 2 * count, rng)
    first = rng.uniform(0, 360, count)
    image = np.empty((side, side), np.uint8)
    for region, angle in enumerate([*first, *(first + rng.uniform(30, 150, count))]):
        y, x = np.nonzero(regions == region)
        name, size = names[region % count], max(np.ptp(y), np.ptp(x)) + 1
        crop = cut_crops({name: textures[name]}, [(name, angle, 1)], size, rng).images[0]
        image[y, x] = crop[y - y.min(), x - x.min()]
    return image, regions % count


def _polygons(side, count, rng):
    """Voronoi cells of random sites, evened out by Lloyd's method."""

    def nearest(points):
        return ((sites**2).sum(1) - 2 * points @ sites.T).argmin(1)

    pixels, sites = np.indices((side, side)).reshape(2, -1).T, rng.uniform(0, side, (count, 2))
    sample = pixels[::101]
    for _ in range(10):
        owners = nearest(sample)
        sites = np.array([sample[owners == site].mean(0) for site in range(count)])
    return nearest(pixels).reshape(side, side)


def drawn_mosaic(side):
    return np.tile(mosaic(draw_textures(5, 512), 0)[0], (side // 512, side // 512))


class Segment(common.Call):
    params = ["texture", "prewitt", "threshold", "fuzzy"], [512, 2048]
    param_names = ["method", "side"]

    def prepare(self, method, side):
        image = drawn_mosaic(side)
        return lambda: segment(image, method)
