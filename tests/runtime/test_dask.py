"""On a real cluster of worker processes, on loopback."""

import os
import signal
import socket
import sys

import distributed
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import omsfast
from omsfast.index.storage import writer
from omsfast.runtime import dask
from omsfast.search import full_scan

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**options) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


def kill_a_worker(client):
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


def test_matrices_and_neighbours(client, rng, monkeypatch):
    monkeypatch.setattr(dask, "_TASK_SIDE", 64)
    monkeypatch.setattr(full_scan, "TASK_VALUES", 48 * 70)
    X = rng.random((200, 3, 2, 8))
    for options in {"substeps": 2}, {"scale_shifts": 1}:
        assert_allclose(
            omsfast.cdist(X[:70], X, client=client, **options),
            omsfast.cdist(X[:70], X, **options),
            rtol=2e-4,
        )
        assert_allclose(
            omsfast.pdist(X, client=client, **options), omsfast.pdist(X, **options), rtol=2e-4
        )
        assert_array_equal(
            omsfast.knn(None, X, 80, client=client, **options), omsfast.knn(None, X, 80, **options)
        )


def test_k_means_survives_a_killed_worker(client, rng, monkeypatch):
    from omsfast.clustering import dask_partition

    X, calls = rng.random((50_000, 6, 8), np.float32), []

    def spread(*arguments):
        calls.append(len(calls) == 2 and kill_a_worker(client))
        return dask.spread(*arguments)

    monkeypatch.setattr(dask_partition, "spread", spread)
    local, far = (
        omsfast.KMeans(5, n_init=1, max_iter=5, client=where).fit(X) for where in (None, client)
    )
    assert_array_equal(far.labels_, local.labels_)
    assert_allclose(far.cluster_centers_, local.cluster_centers_, rtol=1e-6)


def test_indexing_survives_a_killed_worker(client, folder, tmp_path):
    local, far = (omsfast.Index.create(tmp_path / name) for name in ("local", "far"))
    local.add(folder)
    far.add(
        folder, client=client, progress=lambda report: report.done == 5 and kill_a_worker(client)
    )
    assert far.table()[0] == local.table()[0]
    assert_allclose(far.table()[1], local.table()[1], atol=1e-4)


@pytest.mark.parametrize("preset", ["paper", "photo"])
def test_commands_take_a_scheduler(client, run, folder, monkeypatch, preset):
    monkeypatch.setattr(writer, "LAYOUT_ROWS", (10, 20))
    there = "--scheduler", client.scheduler.address
    run("index", *folder.glob("texture0[01]"), "-o", "index", "--preset", preset, *there)
    run("index", folder / "texture02", "-o", "index", *there)
    for command in (
        ["search", "index", folder / "texture00/00.png", "--json"],
        ["cluster", "index", "-k", 3],
    ):
        assert run(*command, *there).stdout == run(*command).stdout
    run("distances", "index", "-o", "far.npy", *there)
    run("distances", "index", "-o", "near.npy")
    assert np.load("far.npy").shape == (18, 18)
    assert_allclose(np.load("far.npy"), np.load("near.npy"), rtol=2e-4)


def test_a_path_that_workers_cannot_see(client, folder, tmp_path):
    # This link leads to the folder only for the process that holds the descriptor.
    descriptor = os.open(folder / "texture00/00.png", os.O_RDONLY)
    private = os.dup2(descriptor, 987)
    (tmp_path / "link.png").symlink_to(f"/dev/fd/{private}")
    index = omsfast.Index.create(tmp_path / "index")
    with pytest.raises(omsfast.ClusterError, match="a worker cannot see"):
        index.add(tmp_path / "link.png", client=client)
    os.close(descriptor)
    os.close(private)


@pytest.mark.usefixtures("indexed")
def test_an_unreachable_scheduler_and_a_missing_extra(run, monkeypatch):
    monkeypatch.setattr(dask, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        command = (
            "cluster",
            "index",
            "-k",
            2,
            "--scheduler",
            f"tcp://127.0.0.1:{deaf.getsockname()[1]}",
        )
        assert "cannot reach" in run(*command, status=1).stderr
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "[dask]" in run(*command, status=1).stderr
