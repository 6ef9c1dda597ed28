"""Extraction on inputs that nothing was tuned to, beside what a user would write instead.

Set NUMBA_NUM_THREADS=1 for one thread.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import fft

import omsfast
from benchmarks import peers
from benchmarks.measure import THREADS, best_times, main, ratio

GRAVEL = Path(__file__).parents[1] / "data/samples/gravel.png"
CAMERA = 4000, 6000
PHOTO_SIDE = 384


def texture(height, width):
    gravel = np.asarray(Image.open(GRAVEL))
    return np.pad(gravel, ((0, height), (0, width)), "symmetric")[:height, :width].copy()


def photo(height, width):
    """In colour, and as a JPEG about as large as a camera's."""
    rng = np.random.default_rng(0)
    tints = Image.fromarray(rng.integers(0, 256, (30, 40, 3), np.uint8)).resize((width, height))
    grain = Image.fromarray(texture(height, width)).convert("RGB")
    return Image.blend(tints, grain, 0.4)


def peer(bank, shape, filters=24):
    """A bank from `peers`. Gains do not affect its time, so one flat filter stands for all."""
    flat = np.broadcast_to(np.ones(shape, np.float32), (filters, *shape))
    with mock.patch.object(peers, "_filters", return_value=flat):
        return bank(shape)


def compare(work, own, rival, items, share=1):
    """The rival describes one item a call. It gets one in `share`, and its time is scaled up."""
    with ThreadPoolExecutor(THREADS) as pool:
        own_time, theirs = best_times(own, lambda: list(pool.map(rival, items[::share])), repeats=2)
    ratio(work, share * theirs, own_time, "over 1x")


def compare_arrays(count, shape, label="", bank=None, share=1, **options):
    images, bank = [texture(*shape)] * count, bank or omsfast.GaborBank()
    filters = bank.scales * bank.orientations
    compare(
        f"{count:,} of {shape[1]}x{shape[0]} {label}",
        partial(omsfast.extract, images, bank, **options),
        peer(peers.pyfftw_bank, shape, filters),
        images,
        share,
    )


def shapes(_):
    for count, shape in (16, (331, 331)), (2, (1009, 1013)):
        compare_arrays(count, shape, "(prime)")
        compare_arrays(count, shape, "(prime), exact", exact=True)
    compare_arrays(32, (320, 320), "exact", exact=True)
    for shape in (40, 20_000), (20_000, 40), (41, 10_007):
        compare_arrays(2, shape)


def patches(_):
    for side in 40, 64:
        image, bank = texture(side, side), peer(peers.pyfftw_bank, (side, side))
        singly = [
            lambda call=call, image=image: [call(image) for _ in range(200)]
            for call in (bank, omsfast.extract)
        ]
        ratio(f"200 calls for one of {side}x{side}", *best_times(*singly, repeats=2), "over 1x")
        compare_arrays(100_000, (side, side), share=200)


def banks(_):
    choices = [{"scales": 2}, {"scales": 7}, {"low": 0.01}]
    choices += [{"orientations": count} for count in (5, 7, 12, 16, 64)]
    for options in choices:
        compare_arrays(32, (320, 320), str(options), omsfast.GaborBank(**options), share=4)


def masks_and_tiles(_):
    disc = np.hypot(*np.mgrid[-160:160, -160:160]) < 140
    compare_arrays(32, disc.shape, "masked; the peer ignores it", masks=[disc] * 32)
    sheet = texture(2048, 2048)
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(sheet).save(path := f"{folder}/sheet.png")

        def index_tiles():
            index = omsfast.Index.create(
                tempfile.mkdtemp(dir=folder), preset="texture", tile=64, stride=32
            )
            index.add(path)

        windows = sliding_window_view(sheet, (64, 64))[::32, ::32].reshape(-1, 64, 64)
        rival = peer(peers.pyfftw_bank, (64, 64))
        compare(f"indexing {len(windows):,} tiles of 64x64", index_tiles, rival, windows, 7)


def new_sizes(_):
    """Measured plans would cost far more than they save, so the peer is SciPy's."""
    rng, sheet = np.random.default_rng(0), texture(700, 700)
    rounds = [[sheet[:h, :w] for h, w in rng.integers(200, 701, (60, 2))] for _ in range(3)]
    fresh = iter(rounds)
    compare(
        "60 sizes never seen before; the peer's filters are free",
        lambda: omsfast.extract(next(fresh)),
        lambda image: peer(peers.scipy_bank, image.shape)(image),
        rounds[1],
        share=6,
    )


def large(_):
    """The peer has 4 filters, which are counted 6 times."""
    image, bank = photo(*CAMERA), peer(peers.scipy_bank, CAMERA, filters=4)
    with tempfile.TemporaryDirectory() as folder, fft.set_workers(THREADS):
        image.save(path := f"{folder}/photo.jpg", quality=92)
        grey = np.asarray(image.convert("L"))
        filtering, decoding, array, file = best_times(
            partial(bank, grey),
            lambda: np.asarray(Image.open(path).convert("L")),
            partial(omsfast.extract, grey),
            partial(omsfast.extract, path),
            repeats=1,
        )
    ratio("24 megapixels as an array", 6 * filtering, array, "over 1x")
    ratio("24 megapixels as a JPEG", 6 * filtering + decoding, file, "over 1x")


def files(_):
    """The peer shrinks as `Image.thumbnail` does, in draft mode, and takes only Gabor features."""
    bank = cache(partial(peer, peers.pyfftw_bank))

    def describe(path, mode):
        with Image.open(path) as image:
            image.draft(mode, (2 * PHOTO_SIDE, 2 * PHOTO_SIDE * image.height // image.width))
            image.thumbnail((PHOTO_SIDE, PHOTO_SIDE), Image.Resampling.LANCZOS)
            grey = np.asarray(image.convert("L"))
        return bank(grey.shape)(grey)

    with tempfile.TemporaryDirectory() as folder:
        index = omsfast.Index.create(f"{folder}/index", preset="photo")
        for count, shape in (1, CAMERA), (4, CAMERA), (4, (3024, 4032)), (100, (256, 384)):
            paths, work = [f"{folder}/photo.jpg"] * count, f"{count} JPEG of {shape[1]}x{shape[0]}"
            photo(*shape).save(paths[0], quality=92)
            shrunk = partial(omsfast.extract, paths, max_side=PHOTO_SIDE)
            compare(f"{work}, max_side=384", shrunk, partial(describe, mode="L"), paths)
            rings = partial(omsfast.embed, paths, max_side=PHOTO_SIDE)
            compare(f"{work}, surface rings", rings, partial(describe, mode="L"), paths)
            preset = partial(index.extract, paths)
            compare(f"{work}, photo preset", preset, partial(describe, mode="RGB"), paths)


if __name__ == "__main__":
    main(__doc__, [shapes, patches, banks, masks_and_tiles, new_sizes, large, files])
