import io
import os

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence
from tqdm import tqdm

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


def test_encoded_bytes_are_an_image_and_other_bytes_a_path(tmp_path, texture):
    path = tmp_path / "a.png"
    Image.fromarray(texture).save(path)
    data = path.read_bytes()
    for source in data, bytearray(data), memoryview(data), [data], os.fsencode(path):
        assert_array_equal(omsfast.extract(source), omsfast.extract(texture))
    with pytest.raises(ImageError, match=r"^image 0: not a PNG"):
        omsfast.extract(b"<html>\n" * 5000)


class Tensor:
    """As little of one as NumPy needs."""

    dtype = "a type of its own"

    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __iter__(self):
        return map(Tensor, self.values)


@pytest.fixture
def frames(rng):
    return rng.integers(0, 256, (30, 48, 56), np.uint8)


def test_an_iterator_with_a_length_may_reuse_its_image(tmp_path, frames):
    tifffile.imwrite(tmp_path / "a.tif", frames)
    with Image.open(tmp_path / "a.tif") as stack:
        found = omsfast.extract(tqdm(ImageSequence.Iterator(stack), total=30, disable=True))
    assert_allclose(found, omsfast.extract(frames), rtol=1e-5)


@pytest.mark.parametrize("wrap", [np.asarray, Tensor, memoryview])
def test_a_generator_may_reuse_any_kind_of_buffer(frames, wrap):
    def reusing():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[...] = frame
            yield wrap(buffer)

    found = omsfast.extract(tqdm(reusing(), total=30, disable=True))
    assert_allclose(found, omsfast.extract(frames), rtol=1e-5)


@pytest.mark.parametrize("wrap", [np.asarray, Tensor])
def test_channels_first_need_to_be_declared(frames, wrap):
    batch = frames[:6].reshape(2, 3, 48, 56)
    expected = omsfast.extract(np.moveaxis(batch, 1, -1))
    for ambiguous in frames[:3], frames[:4], batch, list(batch):
        with pytest.raises(omsfast.InputError, match="channel_axis=0"):
            omsfast.extract(ambiguous if isinstance(ambiguous, list) else wrap(ambiguous))
    assert_allclose(omsfast.extract(wrap(batch[0]), channel_axis=0), expected[:1], rtol=1e-5)
    for images, axis in (wrap(batch), 1), (wrap(batch), -3), (map(wrap, batch), 0):
        assert_allclose(omsfast.extract(images, channel_axis=axis), expected, rtol=1e-5)
    assert len(omsfast.extract(list(frames[:3]), masks=frames[:3] > 9)) == 3


@pytest.mark.parametrize("value_range", [(0, 4095), (-160, 240)])
def test_a_range_beyond_a_pictures_depth_does_not_apply(texture, value_range):
    assert_array_equal(omsfast.extract(texture, value_range=value_range), omsfast.extract(texture))


def test_an_index_refuses_bytes_under_a_range_for_floats(tmp_path, texture):
    index = omsfast.Index.create(tmp_path / "index", preset="texture", value_range=(0, 1))
    with pytest.raises(ImageError, match="far outside 0 to 1"):
        index.extract(texture)
