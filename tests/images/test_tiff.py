"""Which of a TIFF file's images are pages, and what its tags say of their pixels."""

import io
import struct
import sys

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import omsfast
from omsfast.errors import InputError
from omsfast.features.batch import Limits
from omsfast.features.extract import describe
from omsfast.features.pieces import Request
from omsfast.features.recipe import Recipe
from omsfast.images.pages import Decoding
from omsfast.images.reading import open_pages, read_page, read_part


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.fixture
def stack(rng):
    return rng.integers(1, 256, (6, 64, 80), np.uint8)


@pytest.fixture
def slide(rng):
    return rng.integers(1, 256, (512, 640), np.uint8)


def write(path, *images, **options):
    """Each image is its pixels and its own options."""
    with tifffile.TiffWriter(path, **options) as tiff:
        for pixels, own in images:
            tiff.write(pixels, **{"metadata": None, **own})


def assert_pages(path, expected, lost=False):
    with open_pages(path, Decoding(lambda *_: None)) as pages:
        assert (pages.count, bool(pages.lost)) == (len(expected), lost)
        for number, pixels in enumerate(expected):
            assert_array_equal(read_part(pages.at(number), None, None).samples, pixels)


def decoded_sizes(path, **options):
    sizes = []
    read_page(path, check=lambda *size: sizes.append(size), **options)
    return sizes


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"truncate": True},
        {"ome": True},
    ],
)
def test_every_plane_of_a_stack_is_a_page(path, stack, options):
    deep = stack.astype(np.uint16)
    tifffile.imwrite(path, deep.reshape(3, 2, 64, 80), photometric="minisblack", **options)
    assert_pages(path, deep)


def test_a_stack_that_is_cut_short_keeps_its_whole_planes(path, stack):
    tifffile.imwrite(path, stack, imagej=True, truncate=True)
    path.write_bytes(path.read_bytes()[:-6000])
    assert_pages(path, stack[:4], lost=True)


def test_a_plane_may_keep_the_description_of_its_stack(path, stack):
    write(path, (stack[0], {"description": "ImageJ=1.54\nimages=6\nslices=6\n"}))
    assert_pages(path, stack[:1])


@pytest.mark.parametrize("count", [3, 9, 40])
@pytest.mark.parametrize("points_on", [False, True])
def test_a_whole_scanimage_file_gives_every_frame(path, rng, count, points_on):
    frames = rng.integers(0, 4096, (count, 48, 48), np.uint16)
    write(path, *((frame, {"description": "state.configPath=''"}) for frame in frames))
    if points_on:
        with tifffile.TiffFile(path, is_scanimage=False) as tiff:
            place = tiff.pages.next_page_offset
        data = bytearray(path.read_bytes())
        struct.pack_into("<I", data, place, len(data))
        path.write_bytes(data)
    assert_pages(path, frames)


@pytest.mark.parametrize("marked", [0, 1])
def test_the_full_image_behind_a_thumbnail_is_the_page(path, slide, marked):
    write(path, (slide[::5, ::5], {"subifds": 1, "subfiletype": marked}), (slide, {}))
    assert_pages(path, [slide])


def test_pictures_of_other_sizes_are_pages_in_the_files_order(path, slide):
    pages = [slide, slide[:256, :320], slide[::-1], slide[:128, :160]]
    write(path, *((page, {}) for page in pages))
    assert_pages(path, pages)


def pyramid(path, slide, kind):
    tiled = {"tile": (64, 64), "compression": "zlib"}
    levels = [slide[::2, ::2], slide[::4, ::4], slide[::8, ::8]]
    label = slide[:100, :90]
    if kind == "svs":
        write(
            path,
            (slide, {**tiled, "description": "Aperio Image Library v12\n640x512|AppMag = 20"}),
            (slide[::5, ::5], {}),
            *((level, tiled) for level in levels),
            (label, {"description": "Aperio Image Library v12\nlabel 90x100"}),
            (label.T, {"description": "Aperio Image Library v12\nmacro 100x90"}),
        )
    elif kind == "ome":
        write(
            path,
            (slide, {**tiled, "subifds": 3, "metadata": {"Name": "scan"}}),
            *((level, {**tiled, "subfiletype": 1}) for level in levels),
            (label, {"metadata": {"Name": "label image"}}),
            ome=True,
        )
    else:
        reduced = {**tiled, "subfiletype": int(kind == "marked")}
        write(path, (slide, tiled), *((level, reduced) for level in levels))


@pytest.mark.parametrize("kind", ["svs", "ome", "marked", "unmarked"])
def test_a_slide_is_one_page_that_is_read_no_finer_than_needed(path, slide, kind):
    pyramid(path, slide, kind)
    assert_pages(path, [slide])
    assert decoded_sizes(path, max_side=80) == [(128, 160)]
    assert decoded_sizes(path, max_side=300) == [(256, 320)]
    assert decoded_sizes(path, box=(100, 100, 70, 90)) == [(90, 70)]
    assert decoded_sizes(path, box=(0, 256, 320, 256), max_side=40) == [(64, 80)]
    found = omsfast.extract(path, max_side=80, max_pixels=30_000)
    assert_array_equal(found, omsfast.extract(slide[::4, ::4], max_side=80))


@pytest.mark.parametrize("metadata", [None, {}])
def test_levels_may_be_any_number_of_times_smaller(path, slide, metadata):
    tiled = {"tile": (32, 32), "metadata": metadata}
    levels = slide[::5, ::5], slide[::16, ::16], slide[:100, :60]
    write(path, (slide, tiled), *((level, {**tiled, "subfiletype": 1}) for level in levels))
    assert_pages(path, [slide])
    assert decoded_sizes(path, max_side=45) == [(103, 128)]
    assert decoded_sizes(path, max_side=20) == [(32, 40)]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tile": (32, 48)},
        {"rowsperstrip": 7, "compression": "lzw", "predictor": True},
        {"planarconfig": "separate"},
        {"planarconfig": "separate", "tile": (16, 16), "compression": "zlib"},
    ],
)
def test_a_box_holds_the_pixels_of_the_upright_page(path, rng, orientation, options):
    pixels = rng.integers(0, 60_000, (75, 100, 3), np.uint16)
    stored = np.moveaxis(pixels, 2, 0) if "planarconfig" in options else pixels
    tags = [(274, "H", 1, orientation, True)]
    tifffile.imwrite(path, stored, photometric="rgb", extratags=tags, byteorder=">", **options)
    whole = read_page(path).samples
    assert_array_equal(np.sort(whole, None), np.sort(pixels, None))
    assert_array_equal(read_page(path, box=(20, 31, 55, 40)).samples, whole[31:71, 20:75])


@pytest.mark.parametrize(
    ("dtype", "text", "value_range"),
    [
        ("u1", "0", None),
        ("u2", "65535", None),
        ("i2", "-32768", (0, 255)),
        ("f4", "nan", (0, 255)),
        ("f4", "-9999", (0, 255)),
        ("f4", "-3.40282e+38", (0, 255)),
    ],
)
def test_no_data_is_masked(path, slide, dtype, text, value_range):
    pixels = slide[:96, :96].astype(dtype)
    inside = np.tri(96, k=40, dtype=bool)
    absent = np.finfo("f4").min if "e+38" in text else np.array(text).astype(dtype)
    tifffile.imwrite(path, np.where(inside, pixels, absent), extratags=[(42113, "s", 0, text)])
    expected = omsfast.extract(pixels, masks=inside, value_range=value_range)
    assert_allclose(omsfast.extract(path, value_range=value_range), expected, rtol=1e-5)


def test_a_pure_colour_is_data(path):
    pixels = np.array([[[0, 0, 0], [0, 0, 200], [9, 9, 9]]], np.uint8)
    tifffile.imwrite(path, pixels, photometric="rgb", extratags=[(42113, "s", 0, "0")])
    assert_array_equal(read_page(path).inside, [[False, True, True]])


def test_internal_masks_mask_their_own_level(path, slide):
    inside = np.tri(*slide.shape, k=100, dtype=bool)
    mask = {"photometric": "mask", "tile": (64, 64)}
    write(
        path,
        (slide, {"tile": (64, 64)}),
        (inside, {**mask, "subfiletype": 4}),
        (slide[::2, ::2], {"tile": (64, 64), "subfiletype": 1}),
        (inside[::2, ::2], {**mask, "subfiletype": 5}),
    )
    assert_pages(path, [slide])
    assert_array_equal(read_page(path, box=(90, 10, 99, 80)).inside, inside[10:90, 90:189])
    assert_array_equal(read_page(path, max_side=320).inside, inside[::2, ::2])


@pytest.mark.parametrize(("declared", "white"), [(4095, 4095), (3060, 65535), (255, 65535)])
def test_max_sample_value_is_a_depth_if_it_can_be_one(path, stack, declared, white):
    tifffile.imwrite(path, stack[0] * np.uint16(12), extratags=[(281, "H", 1, declared)])
    assert read_page(path).white == white


@pytest.mark.parametrize(
    ("tag", "rows"),
    [
        ((34682, "s", 0, "[Image]\r\nResolutionX=80\r\nResolutionY=56\r\n"), 56),
        ((34682, "s", 0, "[Image]\r\nResolutionX=1024\r\nResolutionY=56\r\n"), 64),
        ((34682, "s", 0, "[Image]\r\nResolutionX=80\r\nResolutionY=\r\n"), 64),
        ((50431, "B", 21, b"\0\xffImageStripSize=10\r\n"), 54),
        ((34683, "s", 0, "<FeiImage><databarHeight>6</databarHeight></FeiImage>"), 58),
    ],
)
def test_a_microscopes_information_bar_is_cut_off(path, stack, tag, rows):
    tifffile.imwrite(path, stack[0], extratags=[tag])
    assert_pages(path, [stack[0, :rows]])


def test_a_bad_page_costs_only_itself(path, stack, tmp_path):
    pages = [stack[0], stack[1], stack[2, :8, :8], stack[3]]
    write(path, *((page, {"compression": "zlib"}) for page in pages))
    with tifffile.TiffFile(path) as tiff:
        start = tiff.pages[1].dataoffsets[0]
    data = bytearray(path.read_bytes())
    data[start : start + 50] = bytes(50)
    path.write_bytes(data)
    index = omsfast.Index.create(tmp_path / "index", preset="texture")
    damaged, small = index.add(path).skipped
    assert damaged.cause.startswith("page 1: damaged")
    assert small.cause.startswith("page 2: ")
    assert len(index) == 2
    assert index.search(stack[3], k=1)[0][0].page == 3


def test_one_page_of_many_is_found_without_parsing_the_others(monkeypatch):
    file = io.BytesIO()
    pages = np.arange(3000, dtype=np.uint16)[:, None, None] + np.zeros((2, 8), np.uint16)
    tifffile.imwrite(file, pages, photometric="minisblack")
    parsed = []
    parse = tifffile.TiffPage.__init__
    monkeypatch.setattr(
        tifffile.TiffPage, "__init__", lambda *a, **k: parsed.append(1) or parse(*a, **k)
    )
    assert read_page(file, 2998, most_headers=100).samples[0, 0] == 2998
    with pytest.raises(omsfast.ImageError, match="3000 pages"):
        omsfast.extract(file)
    assert len(parsed) < 20


def test_many_unlike_pages_can_be_refused(path):
    write(path, *((np.zeros((1, 5 + n % 3), np.uint8), {}) for n in range(120)))
    with pytest.raises(InputError, match="120 pages are over the limit of 100"):
        read_page(path, most_headers=100)
    assert read_page(path, 119).shape == (1, 7)


def test_a_chain_that_runs_in_a_long_circle_gives_each_page_once(path):
    write(path, *((np.zeros((1, 5), np.uint8), {}) for _ in range(120)))
    with tifffile.TiffFile(path) as tiff:
        first, place = tiff.pages[0].offset, tiff.pages.next_page_offset
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, place, first)
    path.write_bytes(data)
    assert read_page(path, 119).shape == (1, 5)
    with pytest.raises(InputError, match="damaged"):
        read_page(path, 120)


def test_a_query_may_be_as_large_as_an_indexed_image(path, slide, tmp_path, monkeypatch):
    tifffile.imwrite(path, slide)
    index = omsfast.Index.create(tmp_path / "index", preset="texture", tile=128)
    index.add(path)
    monkeypatch.setattr(Limits.checked.__func__, "__defaults__", (1000, False))
    assert index.search(slide, k=1, box=(128, 0, 128, 128))[0][0].box == (128, 0, 128, 128)
    with pytest.raises(omsfast.ImageError, match="over the limit of 327,680"):
        index.search(np.tile(slide, 2))


@pytest.mark.parametrize(("pages", "tile"), [(1, None), (1, 256), (3, None)])
def test_a_large_image_reports_its_progress(path, slide, monkeypatch, pages, tile):
    monkeypatch.setattr(sys.modules[Limits.__module__], "_LARGE_PIXELS", 1000)
    tifffile.imwrite(path, np.stack([slide] * pages), photometric="minisblack")
    shares = []
    limits = Limits.checked(1)._replace(progress=lambda _, share: shares.append(share))
    list(describe([Request("a", path)], 1, Recipe(tile=tile), limits))
    assert min(shares) == 0
    assert 0.5 <= shares[-1] < 1
