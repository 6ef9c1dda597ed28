import contextlib
import http.client
import io
import subprocess
import sys
from urllib.parse import urlsplit

from PIL import Image

from . import common, index


@contextlib.contextmanager
def server(path):
    """`omsfast serve` in a new process. Gives its process id and its address."""
    line = [sys.executable, "-m", "omsfast", "serve", path, "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.pid, urlsplit(process.stdout.readline().split()[-1]).netloc
        finally:
            process.terminate()


def ask(connection, path, body=None):
    """Send a request, read the whole answer, and return its status."""
    connection.request("POST" if body else "GET", path, body)
    response = connection.getresponse()
    response.read()
    return response.status


class Request(index.InFolder):
    """Over loopback, against 100,000 items."""

    params = ["search/image", "search/item/7", "features"]
    param_names = ["endpoint"]
    peakmem_call = None  # it would be the client's

    def prepare(self, endpoint):
        self.running = contextlib.ExitStack()
        _, address = self.running.enter_context(server(self.new_index(100_000).path))
        connection = http.client.HTTPConnection(address)
        self.running.callback(connection.close)
        upload = io.BytesIO()
        if "item" not in endpoint:
            Image.fromarray(common.images(1, 256)[0]).save(upload, "JPEG")

        def call():
            assert ask(connection, f"/api/{endpoint}", upload.getvalue()) == 200

        return call

    def teardown(self, *parameters):
        self.running.close()
        super().teardown(*parameters)
