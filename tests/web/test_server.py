import io
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import httpx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import omsfast
from omsfast.web import schemas
from omsfast.web.service import Service
from tests.helpers import ROOT
from tests.web.conftest import LIMITS, serving

JSON = {"Content-Type": "application/json"}


def encoded(pixels, format="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def answer(response, model):
    """The content, which must be all that the OpenAPI description promises and no more."""
    assert response.status_code == 200, response.text
    assert model.model_validate_json(response.text).model_dump(mode="json") == response.json()
    return response.json()


def hits(response):
    return answer(response, schemas.Hits)["hits"]


def as_json(found):
    return json.loads(json.dumps([asdict(hit) for hit in found]))


def refusal(response, status=422):
    assert response.status_code == status, response.text
    return response.json()["detail"]


@pytest.mark.parametrize(
    "options", [{}, {"k": 3, "mirror": True}, {"max_angle": 0}, {"rerank": False, "substeps": 1}]
)
def test_every_search_agrees_with_the_library(client, index, texture, options):
    expected = as_json(index.search(texture, **options)[0])
    upload = encoded(texture)
    assert hits(client.post("/api/search/image", content=upload, params=options)) == expected
    described = answer(client.post("/api/features", content=upload), schemas.Described)
    assert hits(client.post("/api/search/features", json=described, params=options)) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"labels": ["texture01", "texture03"], "k": 9},
        {"ids": [3, 4, 5, 20], "per_image": True},
        {"within": 1e6, "rerank": True},
        {"like": [7, 8], "unlike": [1]},
    ],
)
def test_restrictions_and_feedback_agree_with_the_library(client, index, folder, texture, options):
    options = options | {"under": [str(folder)]}
    found = hits(client.post("/api/search/image", content=encoded(texture), params=options))
    assert found == as_json(index.search(texture, **options)[0]) != []
    found = hits(client.get("/api/search/item/4", params=options))
    assert found == as_json(index.search_stored(4, **options)[0])


def test_ids_may_come_in_the_body_and_mistakes_are_named(client):
    body = client.get("/api/items/0/features").json() | {"ids": list(range(20, 50_000))}
    found = hits(client.post("/api/search/features?k=99", json=body))
    assert sorted(hit["id"] for hit in found) == list(range(20, 30))
    assert hits(client.post("/api/search/features", json=body | {"ids": []})) == []
    assert "has the label" in refusal(client.get("/api/search/item/0?labels=oak"))
    assert "id 99" in refusal(client.get("/api/search/item/0?like=99"))
    assert "under" in refusal(client.get("/api/search/item/0?under=a%00b"))


def test_a_photo_index_takes_and_gives_features_by_descriptor(photos, texture):
    upload = encoded(texture)
    with serving(photos) as client:
        expected = as_json(photos.search(texture)[0])
        assert hits(client.post("/api/search/image", content=upload)) == expected
        described = answer(client.post("/api/features", content=upload), schemas.Described)
        assert hits(client.post("/api/search/features", json=described)) == expected

        features = described["features"]
        missing = next(name for name in features if name != "gabor")
        features[missing] = [None] * len(features[missing])
        (best,) = hits(client.post("/api/search/features?k=1&rerank=false", json=described))
        assert best["parts"].get(missing, 0) == 0
        pairs = {"first": {"features": [features]}, "second": {"ids": [best["id"]]}}
        matrix = answer(client.post("/api/distances", json=pairs), schemas.Distances)["distances"]
        assert_allclose(matrix, [[best["distance"]]], 1e-4)

        features[missing][0] = 1
        assert "holds NaN" in refusal(client.post("/api/search/features", json=described))
        assert "<td>grain" in client.get("/gallery/item/0").text
        assert len(answer(client.get("/api/clusters?k=3"), schemas.Clusters)["clusters"]) == 3


def test_an_upload_has_pages_and_boxes(client, index, texture):
    turned = Image.fromarray(texture[::-1])
    upload = encoded(texture, "TIFF", save_all=True, append_images=[turned])
    found = client.post("/api/search/image?page=1&box=8,4,64,80", content=upload)
    assert hits(found) == as_json(index.search(turned, box=(8, 4, 64, 80))[0])


def test_a_search_by_id_leaves_out_that_item_but_not_its_copies(client, index):
    index.add_features(index.stored_features([7, 7]), ["copy", "another"])
    assert [hit["id"] for hit in hits(client.get("/api/search/item/30?k=2"))] == [7, 31]
    assert [hit["id"] for hit in hits(client.get("/api/search/item/31?k=1"))] == [7]


def test_distances_are_those_of_searches(client):
    found = hits(client.get("/api/search/item/3?k=5"))
    features = answer(client.get("/api/items/3/features"), schemas.Described)["features"]
    pairs = {"first": {"features": [features]}, "second": {"ids": [hit["id"] for hit in found]}}
    matrix = answer(client.post("/api/distances", json=pairs), schemas.Distances)["distances"]
    assert_allclose(matrix, [[hit["distance"] for hit in found]], 1e-4)


def test_clusters_follow_the_classes_and_the_commits(client, index):
    def clusters():
        return answer(client.get("/api/clusters?k=5&members=4"), schemas.Clusters)["clusters"]

    for cluster in clusters():
        assert (cluster["size"], len(cluster["members"])) == (6, 4)
        assert len({member["label"] for member in cluster["members"]}) == 1
    index.remove(0)
    assert sum(cluster["size"] for cluster in clusters()) == 29


def test_a_large_index_is_not_clustered(client, monkeypatch):
    monkeypatch.setattr("omsfast.web.surveys._MOST_CLUSTERED_BYTES", 1000)
    assert "omsfast cluster" in refusal(client.get("/api/clusters"))


@pytest.mark.parametrize("preset", ["texture", "paper", "photo"])
def test_an_empty_index_is_served_and_its_commits_are_seen(tmp_path, folder, texture, preset):
    index = omsfast.Index.create(tmp_path / "index", preset=preset)
    Service(index, LIMITS).warm_up()
    with serving(index) as client:
        assert hits(client.post("/api/search/image", content=encoded(texture))) == []
        assert "is empty" in client.get("/gallery/sample").text
        assert client.get("/api/clusters").status_code == 422
        index.add(folder)
        assert answer(client.get("/api/info"), schemas.Info)["count"] == 30
        assert len(hits(client.post("/api/search/image", content=encoded(texture)))) == 10


def test_clients_meet_no_error_while_the_index_changes(client, index, texture):
    def search(_):
        return len(hits(client.post("/api/search/image", content=encoded(texture))))

    with ThreadPoolExecutor(8) as pool:
        counts = pool.map(search, range(80))
        for number in range(12):
            index.add_features(index.stored_features([number]), [f"new {number}"])
        assert list(counts) == [10] * 80


def test_only_indexed_images_are_served(client, index, texture, tmp_path):
    shown = Image.open(io.BytesIO(client.get("/api/items/4/image").content))
    with Image.open(client.get("/api/items/4").json()["path"]) as original:
        assert np.abs(np.subtract(shown, original, dtype=float)).mean() < 5
    Image.fromarray(texture).save(tmp_path / "private.png")
    (named,) = index.add_features(index.stored_features([0]), [str(tmp_path / "private.png")])
    assert "has no image" in refusal(client.get(f"/api/items/{named}/image"), 404)
    os.remove(index.item(5).path)
    assert "no such file" in refusal(client.get("/api/items/5/image"), 404)
    index.remove(4)
    assert "no row with the id 4" in refusal(client.get("/api/items/4/image"), 404)
    assert client.get("/static/%2e%2e/server.py").status_code == 404


def test_names_stay_text_even_when_they_are_not_utf8(client, index, texture, tmp_path):
    path = tmp_path / os.fsdecode(b'"><b>\xff.png')
    Image.fromarray(texture).save(path)
    index.add(path)
    best = client.post("/api/search/image", content=encoded(texture)).json()["hits"][0]
    assert best["path"] == str(path)
    assert client.get(f"/api/items/{best['id']}/image").status_code == 200
    gallery = client.get(f"/gallery/item/{best['id']}").text
    assert r"&quot;&gt;&lt;b&gt;\udcff.png" in gallery
    assert "<b>" not in gallery


def test_bad_uploads_are_refused_with_the_cause(client, texture):
    frames = [Image.fromarray(np.roll(texture, shift)) for shift in range(1, 10)]
    film = encoded(texture, "GIF", save_all=True, append_images=frames)
    for upload, query, cause in [
        (b"", "", "body: Field required"),
        (b"\xff\xfe text", "", "the upload: not a PNG"),
        (b"--boundary\r\n", "", "not a form"),
        (encoded(texture)[:500], "", "damaged"),
        (encoded(texture[:20]), "", "the upload: 128x20 is too small"),
        (encoded(np.full((64, 64), np.nan, np.float32), "TIFF"), "", "NaN"),
        (encoded(np.zeros((400, 400), np.uint8)), "", "limit of 100,000 pixels"),
        (encoded(np.zeros((40, 1000), np.uint8)), "", "632 a side"),
        (film, "page=9", "100,000 pixels in all"),
        (encoded(texture), "page=1", "no page 1"),
        (encoded(texture), "box=100,0,64,64", "not within 128x96"),
        (encoded(texture), "box=1,2,3", "query.box"),
    ]:
        for path in "/api/search/image", "/api/features", "/gallery/image":
            assert cause in refusal(client.post(f"{path}?{query}", content=upload))


def test_bad_queries_are_refused_with_the_cause(client):
    for path, cause in [
        ("search/item/0?k=0", "query.k"),
        ("search/item/0?k=1001", "less than or equal to 1000"),
        ("search/item/0?substeps=5", "query.substeps"),
        ("search/item/0?max_angle=nan", "finite"),
        ("search/item/0?scale_shifts=" + "9" * 30, "--scales 7"),
        ("search/item/0?n_jobs=9", "query.n_jobs"),
        ("search/item/0?%ff=%ff", "not permitted"),
        ("search/item/-1", "path.id"),
        ("items/" + "9" * 30, "path.id"),
        ("clusters?k=65", "query.k"),
        ("clusters?k=31", "at least as many items"),
        ("clusters?members=49", "query.members"),
    ]:
        assert cause in refusal(client.get(f"/api/{path}"))
    assert "no row with the id 30" in refusal(client.get("/api/search/item/30"), 404)


def test_bad_features_are_refused_with_the_cause(client, index):
    rest = ", 1" * (index.stored_features([0]).size - 1)

    def vector(first):
        return f'{{"features": [{first}{rest}]}}'

    for body, cause in [
        (vector("NaN"), "holds NaN"),
        (vector("null"), "holds NaN"),
        (vector("-Infinity"), "beyond 1e+12"),
        (vector("3e38"), "beyond 1e+12"),
        (vector("9" * 400), "too large"),
        (vector('"\\udcff"'), "arrays of numbers"),
        (vector("[1]"), "of one shape"),
        ('{"features": [[1, 1, 1, 1, 1, 1, 1, 1]]}', "takes features of shape"),
        ('{"features": []}', "shape"),
        ('{"features": {"colour": [1]}}', "features"),
        ('{"features": NaN}', "body.features"),
        ('{"\\udcff": 1}', "body"),
        ('{"features": [1', "JSON"),
        (json.dumps(dict.fromkeys(range(1000))), "too many keys"),
        (json.dumps({"features": dict.fromkeys(range(1000))}), "at most 256"),
    ]:
        assert cause in refusal(client.post("/api/search/features", content=body, headers=JSON))
    assert "application/json" in refusal(client.post("/api/search/features", content=vector("1")))
    for body in b"\xff", b"[" * 100_000:
        unread = client.post("/api/search/features", content=body, headers=JSON)
        assert "parsing the body" in refusal(unread, 400)
    for first, cause in [
        ({}, "either ids or features"),
        ({"ids": [0] * 501}, "at most 500"),
        ({"ids": [2**63]}, "first.ids.0"),
        ({"features": [{"a": [1]}, [1]]}, "the same descriptors"),
    ]:
        pairs = {"first": first, "second": {"ids": [0]}}
        assert cause in refusal(client.post("/api/distances", json=pairs))


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_upload_is_refused_before_it_has_all_arrived(client, chunked):
    size = LIMITS.max_upload_bytes + 1
    rest = f"Transfer-Encoding: chunked\r\n\r\n{size:x}\r\n{'x' * size}\r\n"
    if not chunked:
        rest = f"Content-Length: {size}\r\n\r\n"
    with socket.create_connection((client.base_url.host, client.base_url.port), 60) as connection:
        connection.sendall(f"POST /api/features HTTP/1.1\r\nHost: localhost\r\n{rest}".encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


def test_other_host_names_are_refused(index):
    with serving(index, ["textures.example"]) as client:
        for host, status in ("localhost:80", 200), ("textures.example", 200), ("example.org", 400):
            assert client.get("/api/info", headers={"Host": host}).status_code == status


def test_a_damaged_index_is_not_the_requests_fault(client, index):
    (index.path / "manifest.json").write_text("{")
    assert "is damaged" in refusal(client.get("/api/info"), 503)


def test_the_description_is_there_and_the_pages_from_a_cdn_are_not(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {method for methods in paths.values() for method in methods} == {"get", "post"}
    upload = paths["/api/search/image"]["post"]
    assert list(upload["requestBody"]["content"]) == ["application/octet-stream"]
    assert {"k", "mirror", "box"} < {parameter["name"] for parameter in upload["parameters"]}
    assert [client.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]


@pytest.mark.skipif(not shutil.which("curl"), reason="the examples use curl")
def test_the_manuals_requests_work(client):
    examples = re.findall(
        r"^curl (?:.*\\\n)*.*", (ROOT / "docs/server.md").read_text("utf-8"), re.M
    )
    assert len(examples) == 4
    for example in examples:
        line = example.replace("http://127.0.0.1:8000", str(client.base_url).rstrip("/"))
        output = subprocess.check_output(f"{line} --silent --noproxy '*'", shell=True, cwd=ROOT)
        assert json.loads(output).keys() <= {"hits", "distances"}


def test_the_command_serves_on_loopback_until_it_is_interrupted(index):
    command = [sys.executable, "-m", "omsfast", "serve", index.path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.fullmatch(r"Ready: 30 items at (.*)\n", process.stdout.readline())[1]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, trust_env=False) as client:
                assert len(hits(client.get("/api/search/item/0"))) == 10
                assert client.get("/", headers={"Host": "example.org"}).status_code == 400
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def test_the_command_names_what_is_in_its_way(run, index, monkeypatch):
    assert "is not an index" in run("serve", "absent", status=1).stderr
    assert "a name alone" in run("serve", index.path, "--allow-host", "a:80", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "already in use" in run("serve", index.path, "--port", port, status=1).stderr
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install ".[serve]"' in run("serve", index.path, status=1).stderr
