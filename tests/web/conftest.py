import contextlib
import threading

import httpx
import pytest

import omsfast
from omsfast.web.server import listen, server_for, url_of
from omsfast.web.service import Service, UploadLimits

collect_ignore = ["in_browser"]

LIMITS = UploadLimits(max_upload_bytes=200_000, max_pixels=100_000)


@contextlib.contextmanager
def serving(index, names=(), seconds=600):
    """A client of a real server, which runs on a thread and a free loopback port."""
    with listen("127.0.0.1", 0) as listener:
        server = server_for(
            Service(omsfast.Index.open(index.path), LIMITS), listener, names, seconds
        )
        thread = threading.Thread(target=server.run, args=[[listener]])
        with httpx.Client(base_url=url_of(listener), timeout=120, trust_env=False) as client:
            thread.start()
            try:
                yield client
            finally:
                server.should_exit = True
                thread.join()


@pytest.fixture
def index(folder, tmp_path):
    index = omsfast.Index.create(tmp_path / "index")
    index.add(folder)
    return index


@pytest.fixture
def photos(folder, tmp_path):
    index = omsfast.Index.create(tmp_path / "photos", preset="photo")
    index.add(folder)
    return index


@pytest.fixture
def client(index):
    with serving(index) as client:
        yield client
