import errno
import json
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import omsfast
from omsfast import Index
from omsfast.index.storage.writer import writing
from tests.helpers import ROOT, python

# Commits after every file, so that most moments are in a commit or a compaction.
BUSY_WRITER = """
import sys, omsfast
from omsfast.index.ingest import describing
from omsfast.index.storage import writer
describing.COMMIT_SECONDS, writer.SEGMENT_ROWS = 0, 64
index = omsfast.Index.open(sys.argv[1])
index.add(sys.argv[2], progress=lambda report: print(report.done, flush=True))
"""


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """A folder of 300 images, and a clean index of it."""
    folder = tmp_path_factory.mktemp("noise")
    for number, pixels in enumerate(
        np.random.default_rng(0).integers(0, 256, (300, 40, 40), np.uint8)
    ):
        Image.fromarray(pixels).save(folder / f"{number:03}.png")
    clean = Index.create(tmp_path_factory.mktemp("clean"))
    clean.add(folder)
    return folder, clean


def start_writer(index, folder):
    command = [sys.executable, "-c", BUSY_WRITER, str(index.path), str(folder)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def assert_same(index, clean):
    (items, features), (clean_items, clean_features) = index.table(), clean.table()
    assert items == clean_items
    assert_allclose(features, clean_features, atol=1e-4)
    assert (
        len(list(index.path.iterdir())) <= index.info()["segments"] + 3
    )  # lock, manifest, weights


def test_kills_at_random_moments_lose_no_committed_row(tmp_path, noise, rng):
    (folder, clean), index = noise, Index.create(tmp_path / "index")
    for _ in range(6):
        before, files = len(index), rng.integers(2, 30)
        with start_writer(index, folder) as process:
            committed = [int(process.stdout.readline()) for _ in range(files)][-1]
            time.sleep(rng.uniform(0, 0.01))
            process.kill()
        index.verify()
        assert len(index) >= before + committed
    index.add(folder)
    assert_same(index, clean)


def test_kills_in_every_writing_command(tmp_path):
    code = """
        import pathlib, sys
        from tests.index.kills import kill
        print(kill(pathlib.Path(sys.argv[1]), 51).total())
    """
    options = {"NUMBA_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
    assert python(code, tmp_path, **options).split()[-1] == "51"


def test_ctrl_c_commits_what_is_done(tmp_path, noise):
    (folder, clean), index = noise, Index.create(tmp_path / "index")

    def interrupt(report):
        if report.done == 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.add(folder, progress=interrupt)
    assert len(index) == 100
    index.add(folder)
    assert_same(index, clean)


def test_a_full_disk_is_a_clean_error(tmp_path, noise):
    (folder, clean), index = noise, Index.create(tmp_path / "index")
    index.add(sorted(folder.iterdir())[:10])
    code = """
        import resource, sys
        from omsfast.cli import main
        resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000))
        try:
            main(["index", sys.argv[2], "-o", sys.argv[1]], standalone_mode=False)
        except Exception as error:
            print(type(error).__name__, error)
    """
    assert python(code, index.path, folder).startswith("ClickException")
    index.verify()
    assert len(index) == 10
    index.add(folder)
    assert_same(index, clean)


def test_searches_see_whole_commits_while_another_process_writes(tmp_path, noise):
    (folder, clean), index = noise, Index.create(tmp_path / "index")
    query, sizes = clean.table(normalised=False)[1][:1], []
    with start_writer(index, folder) as process:
        process.stdout.readline()
        with pytest.raises(omsfast.StorageError, match="is writing to"):
            index.compact()
        while process.poll() is None:
            (hits,) = index.search_features(query, k=300)
            assert sorted(hit.id for hit in hits) == list(range(len(hits)))
            sizes.append(len(hits))
    assert sizes == sorted(sizes)
    assert_same(index, clean)


def test_a_second_writer_in_the_same_process_is_refused(tmp_path):
    index = Index.create(tmp_path / "index")
    with writing(index.path), pytest.raises(omsfast.StorageError, match="is writing to"):
        index.compact()


def test_a_drive_without_locks_is_named_with_a_remedy(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.raises(omsfast.StorageError, match=r"store\.oms .* No locks available\. Keep"):
        Index.create(tmp_path / "store.oms")


def test_damage_is_an_error_never_a_wrong_hit(tmp_path, rng):
    index, X = Index.create(tmp_path / "index", preset="texture"), rng.random((5, 3, 3, 8))
    index.add_features(X, list("abcde"))
    (segment,), manifest = index.path.glob("*.h5"), index.path / "manifest.json"
    data, text = segment.read_bytes(), manifest.read_text()
    faults = [
        (
            lambda: segment.write_bytes(data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]),
            "h5 is damaged",
        ),
        (segment.unlink, "h5 is missing"),
        (
            lambda: manifest.write_text(text.replace('"low": 0.05', '"low": 0.06')),
            "json is damaged",
        ),
        (lambda: manifest.write_text(text[:50]), "json is damaged"),
        (
            lambda: manifest.write_text(json.dumps(json.loads(text) | {"format": 99})),
            "upgrade omsfast",
        ),
    ]
    for spoil, message in faults:
        spoil()
        with pytest.raises(omsfast.StorageError, match=message):
            Index.open(index.path).search_features(X)
        with pytest.raises(omsfast.StorageError, match=message):
            index.verify()
