"""The page's galleries and the time limit, as far as they can be tested without a browser."""

import mimetypes
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import omsfast
from omsfast.web import surveys
from omsfast.web.page import closeup
from omsfast.web.service import Service
from tests.web.conftest import serving


def test_scripts_are_scripts_whatever_the_system_calls_them(client, monkeypatch):
    mimetypes.init()
    for suffix in ".js", ".css", ".html":
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("page.js")[0] == "text/plain"
    for path, kind in ("", "html"), ("static/page.js", "javascript"), ("static/gallery.css", "css"):
        assert client.get(path).headers["Content-Type"].startswith(f"text/{kind}")


def test_an_upload_that_stalls_is_refused(index):
    with (
        serving(index, seconds=0.2) as client,
        socket.create_connection((client.base_url.host, client.base_url.port), 60) as connection,
    ):
        head = "POST /api/features HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n"
        connection.sendall(head.encode())
        with connection.makefile("rb") as stream:
            answer = stream.read()  # it ends when the server hangs up
    assert answer.startswith(b"HTTP/1.1 503")
    assert b"limit of 0.2 seconds" in answer


def test_late_work_keeps_its_turn_and_late_waiters_do_none(index, monkeypatch):
    may_end = threading.Event()
    begun = []

    def stuck(_, id):
        begun.append(id)
        may_end.wait(60)
        return b""

    monkeypatch.setattr(Service, "item_thumbnail", stuck)
    with serving(index, seconds=1) as client, ThreadPoolExecutor() as pool:
        answers = list(pool.map(client.get, [f"/api/items/{id}/image" for id in range(3)]))
        may_end.set()
    assert [answer.status_code for answer in answers] == [503] * 3
    assert len(begun) == 1


def test_galleries_refuse_what_is_out_of_bounds(client, monkeypatch):
    monkeypatch.setattr(surveys, "_MOST_COPY_PIXELS", 1000)
    monkeypatch.setattr(surveys, "_MOST_SCORED_BYTES", 1000)
    for path, status, cause in [
        ("duplicates", 422, "use `omsfast duplicates`"),
        ("outliers", 422, "use `omsfast outliers`"),
        ("cluster/5?k=5", 422, "no cluster 5"),
        ("region/0?box=0,0,20,90", 422, "20x90 is too small"),
        ("region/0?box=0,0,400,400", 422, "limit of 100,000 pixels"),
        ("region/0", 422, "query.box"),
        ("closeup/30", 404, "no row with the id 30"),
    ]:
        answer = client.get(f"/gallery/{path}")
        assert answer.status_code == status
        assert cause in answer.json()["detail"]
    assert "None of 30" in client.get(f"/gallery/cluster/0?k=1&start={2**62}").text


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_tiny_index_has_every_overview(tmp_path, index, count):
    tiny = omsfast.Index.create(tmp_path / "tiny")
    for id in range(count):
        tiny.add(index.item(id).path)
    with serving(tiny) as client:
        assert client.get("/gallery/clusters").text.count("<figure") == count
        assert "No image is a copy" in client.get("/gallery/duplicates").text
        assert "too few items" in client.get("/gallery/outliers").text


def test_features_without_an_image_never_show_the_file_of_their_name(
    client, index, texture, tmp_path
):
    Image.fromarray(texture).save(tmp_path / "private.png")
    (named,) = index.add_features(index.stored_features([0]), [str(tmp_path / "private.png")])
    assert "it was added as features" in client.get(f"/gallery/item/{named}").text
    for path in f"closeup/{named}", f"region/{named}?box=0,0,50,50":
        assert client.get(f"/gallery/{path}").status_code == 404
    assert "There is no map" in client.get(f"/gallery/closeup/0?of={named}").text


@pytest.mark.parametrize(("max_side", "side"), [(None, 100), (128, 100), (64, 64)])
def test_a_map_is_bounded_and_at_the_index_s_scale(tmp_path, textures, monkeypatch, max_side, side):
    monkeypatch.setattr(closeup, "_MOST_MAPPED", 100)
    Image.fromarray(textures["texture02"]).save(tmp_path / "large.png")
    index = omsfast.Index.create(tmp_path / "index", max_side=max_side)
    index.add(tmp_path / "large.png")
    with serving(index) as client:
        html = client.get("/gallery/closeup/0?of=0").text
    assert re.findall(r'viewBox="(.*?)"', html) == ["0 0 256 256", f"0 0 {side} {side}"]
