import os

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import omsfast
from omsfast.features import processes
from omsfast.features.batch import Batch, Limits
from omsfast.features.pieces import Request
from omsfast.features.recipe import Recipe
from omsfast.runtime.memory import Budget
from omsfast.runtime.thread_pool import ThreadPool


@pytest.fixture(autouse=True)
def every_job_is_worthwhile(monkeypatch):
    monkeypatch.setattr(processes, "_LEAST_FILES", 0)
    monkeypatch.setattr(processes, "_SMALL_FILE_SECONDS", np.inf)
    earlier = {*psutil.Process().children()}
    yield
    assert {*psutil.Process().children()} <= earlier


@pytest.fixture
def started(folder):
    """With one worker ready. Also the requests, and the names that it has since left to us."""
    recipe, limits, here = Recipe(), Limits.checked(1), []

    def describe_here(batch):
        here.extend(os.path.basename(request.name) for request in batch)
        with ThreadPool(1) as pool:
            return Batch(recipe, limits, pool, Budget()).describe(batch)

    Image.new("L", (1100, 1000)).save(folder / "large.png")
    (folder / "damaged.png").write_bytes(b"\x89PNG")
    requests = [Request(p, p, checksummed=True) for p in sorted(map(str, folder.rglob("*.png")))]
    workers = processes.Processes(describe_here, recipe, limits)
    expected = workers.describe(requests)
    here.clear()
    yield workers, requests, expected, here
    workers.close()


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        if isinstance(other, omsfast.ImageError):
            assert str(one) == str(other)
        else:
            assert one._replace(features=None) == other._replace(features=None)
            assert_allclose(one.features[0]["gabor"], other.features[0]["gabor"], rtol=1e-5)


def test_a_worker_leaves_only_bad_and_large_files(started):
    workers, requests, expected, here = started
    assert_same(workers.describe(requests), expected)
    assert here == ["damaged.png", "large.png"]


def test_a_dead_worker_costs_no_file(started):
    workers, requests, expected, here = started
    workers._workers[0].kill()
    assert_same(workers.describe(requests), expected)
    assert len(here) == len(requests)


def test_a_worker_ends_with_its_input(started):
    (worker,) = started[0]._workers
    worker.stdin.close()
    assert worker.wait(60) is not None


def test_an_index_is_the_same_with_workers(folder, tmp_path):
    tables = []
    for n_jobs in 1, 2:
        index = omsfast.Index.create(tmp_path / str(n_jobs))
        index.add(folder, n_jobs=n_jobs)
        tables.append(index.table())
    assert tables[0][0] == tables[1][0]
    assert_allclose(tables[0][1], tables[1][1], atol=1e-5)
