import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from omsfast.evaluation.scores import clustering_accuracy


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_demo_shows_what_oms_adds(run):
    without, with_oms = map(float, re.findall(r"([\d.]+)%", run("demo").stdout))
    assert with_oms > 80 > 50 > without
    with Image.open("omsfast-demo.png") as picture:
        assert picture.width > 1000
    run("demo")  # it may replace its own picture


@pytest.mark.usefixtures("indexed")
def test_index_search_and_maintain(run, folder):
    query = folder / "texture02/13.png"
    hits = json_lines(run("search", "index", query, "-k", 3, "--json", "--mirror"))
    assert hits[0] == {
        **{"query": str(query), "rank": 1, "id": 13, "path": str(query), "page": 0},
        **{"box": [0, 0, 96, 96], "label": "texture02", "distance": 0, "angle": 0},
        **{"mirrored": False, "zoom": 1, "parts": {}},
    }
    assert "0 added, 0 updated, 30 unchanged" in run("index", folder, "-o", "index").stdout
    assert "7 rows" in run("remove", "index", folder / "texture00", "--id", 13).stdout
    for command in ["compact"], ["refit", "--use-labels"], ["verify"], ["export", "-o", "a.h5"]:
        run(command[0], "index", *command[1:])
    assert json.loads(run("info", "index", "--json").stdout)["count"] == 23


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\0"])
def test_a_list_on_standard_input(run, folder, separator):
    names = separator.join(map(str, (folder / "texture01").iterdir())) + separator
    assert "6 added" in run("index", "-", "-o", "index", input=names).stdout


@pytest.mark.usefixtures("indexed")
def test_exit_statuses(run, folder):
    (folder / "bad.png").write_text("no image")
    assert "bad.png: not a PNG" in run("index", folder, "-o", "index", status=3).stderr
    assert (
        "rank"
        in run("search", "index", folder / "bad.png", folder / "texture00/00.png", status=3).stdout
    )
    assert "no such file" in run("search", "index", "absent.png", status=1).stderr
    assert "not an index" in run("search", "nowhere", "absent.png", status=1).stderr
    assert "texture preset" in run("index", folder, "-o", "index", "--scales", 4, status=2).stderr
    assert "tile=None, not 64" in run("index", folder, "-o", "index", "--tile", 64, status=1).stderr
    assert "is not an index" in run("index", folder, "-o", folder, status=1).stderr
    assert "no such file" in run("index", "absent", "-o", "other", status=1).stderr
    assert "0 < low < high" in run("index", folder, "-o", "other", "--low", 0.5, status=2).stderr
    assert "too small" in run("index", folder, "-o", "other", "--tile", 16, status=2).stderr
    assert not Path("other").exists()


@pytest.mark.usefixtures("indexed")
def test_a_users_file_is_not_overwritten(run, folder):
    Path("mine.html").write_text("mine")
    command = "search", "index", folder / "texture00/00.png", "--html", "mine.html"
    assert "--overwrite" in run(*command, status=1).stderr
    assert Path("mine.html").read_text() == "mine"
    run(*command, "--overwrite")


def test_names_stay_text_in_pages_and_terminals(run, texture):
    name = '<img src=x onerror="a">\x1b[31m.png'
    Image.fromarray(texture).save(name)
    run("index", name, "-o", "index")
    assert "\x1b" not in run("search", "index", name, "--html", "hits.html").stdout
    page = Path("hits.html").read_text()
    assert "<img src=x" not in page
    assert page.count("data:image/jpeg") == 2


@pytest.mark.usefixtures("indexed")
def test_cluster(run):
    rows = list(csv.DictReader(io.StringIO(run("cluster", "index", "-k", 5).stdout)))
    clusters = np.array([int(row["cluster"]) for row in rows])
    assert clustering_accuracy([row["label"] for row in rows], clusters) == 1
    run("cluster", "index", "-k", 5, "-o", "c.json", "--html", "c.html")
    assert [item["cluster"] for item in json.loads(Path("c.json").read_text())["items"]] == list(
        clusters
    )
    assert Path("c.html").read_text().count("<figure>") == 30
    assert "at least as many" in run("cluster", "index", "-k", 31, status=1).stderr


def test_classify_with_labels_from_a_table(run, folder, rng):
    Path("labels.csv").write_text("".join(f"{n:02}.png;kind {n // 6}\n" for n in range(30)))
    run("index", folder, "-o", "index", "--labels", "labels.csv")
    Image.fromarray(rng.integers(0, 256, (96, 96), "uint8")).save("noise.png")
    known, unknown = json_lines(
        run("classify", "index", folder / "texture03/20.png", "noise.png", "--json")
    )
    assert (known["label"], len(known["neighbours"]), unknown["label"]) == ("kind 3", 5, None)
    assert "noise.png: unknown" in run("classify", "index", "noise.png").stdout


def test_reproduce_without_data_says_so(run):
    assert "drawn textures" in run("reproduce", "oms", "--trials", 1).stdout
    methods = json.loads(Path("omsfast-oms/results.json").read_text())["methods"]
    assert (
        methods["plain"]["r_precision"] + 20
        < methods["paper"]["r_precision"]
        < methods["default"]["r_precision"]
    )
    assert len(methods["paper"]["by_epochs"]) == 12
    assert sorted(path.name for path in Path("omsfast-oms").glob("*.png")) == [
        "figure4.png",
        "figure5.png",
    ]
