import pytest
import xxhash
from PIL import Image

from omsfast.features.batch import Limits
from omsfast.features.extract import describe
from omsfast.features.pieces import Request
from omsfast.features.recipe import Recipe
from omsfast.images import checksums


@pytest.mark.parametrize("held", [0, 1 << 20])
def test_describing_a_file_gives_its_checksum(tmp_path, texture, monkeypatch, held):
    monkeypatch.setattr(checksums, "_HELD_BYTES", held)
    path, gone = tmp_path / "a.png", tmp_path / "gone.png"
    Image.fromarray(texture).save(path)
    requests = [Request(str(file), str(file), checksummed=True) for file in (path, gone)]
    described, error = describe(requests, 2, Recipe(), Limits.checked(1))
    assert described.checksum % 2**64 == xxhash.xxh3_64_intdigest(path.read_bytes())
    assert described.checksum == checksums.checksum_of(str(path))
    assert error.cause == "no such file or directory"
