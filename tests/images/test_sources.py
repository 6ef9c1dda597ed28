import io
import os

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import omsfast
from omsfast.errors import ImageError
from tests.images.test_decode import SAVERS


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_in_memory_is_decoded_as_on_disk(name, texture, tmp_path):
    SAVERS[name](tmp_path / name, texture)
    file = io.BytesIO((tmp_path / name).read_bytes())
    assert_array_equal(omsfast.extract(file), omsfast.extract(tmp_path / name))


def test_a_file_is_read_from_its_start_and_left_open(texture):
    file = io.BytesIO()
    Image.fromarray(texture).save(file, "BMP")
    assert_array_equal(omsfast.extract(file), omsfast.extract(texture))
    assert_array_equal(
        omsfast.extract(texture, masks=file), omsfast.extract(texture, masks=texture)
    )


def test_threads_can_share_a_file(folder):
    path = folder / "texture00/00.png"
    with path.open("rb") as file:
        assert_array_equal(omsfast.extract([file] * 500), omsfast.extract([path] * 500))


def test_a_pipe_is_a_source(texture):
    reader, writer = os.pipe()
    with open(writer, "wb") as file:
        Image.fromarray(texture[:48, :48]).save(file, "PNG")
    with open(reader, "rb") as file:
        assert_array_equal(omsfast.extract(file), omsfast.extract(texture[:48, :48]))


def test_a_generator_may_close_its_files(folder):
    def opened(paths):
        for path in paths:
            with path.open("rb") as file:
                yield file

    paths = sorted(folder.rglob("*.png"))
    assert_array_equal(omsfast.extract(opened(paths)), omsfast.extract(paths))
    paths[3].write_bytes(b"")
    with pytest.raises(ImageError, match=r"03\.png: the file is empty"):
        omsfast.extract(opened(paths))


@pytest.mark.parametrize("mode", ["r", "ab"])
def test_a_file_in_the_wrong_mode_is_refused_by_name(folder, mode):
    with (
        (folder / "texture00/00.png").open(mode) as file,
        pytest.raises(ImageError, match=r"00\.png: .* binary mode"),
    ):
        omsfast.extract(file)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((64, 64), {"tile": (1024, 1024)}, "1024x1024 is over the limit"),
        ((64, 64, 100), {"planarconfig": "contig"}, "it has 100 channels"),
    ],
)
def test_a_small_tiff_cannot_hide_much_data(shape, options, cause):
    file = io.BytesIO()
    tifffile.imwrite(file, np.zeros(shape, np.uint8), photometric="minisblack", **options)
    with pytest.raises(ImageError, match=cause):
        omsfast.extract(file, max_pixels=10_000)
