"""What a sheet says where it has less to show than was asked for."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("indexed")


def sheet():
    return Path("sheet.html").read_text("utf-8")


def test_no_groups(run):
    run("duplicates", "index", "--html", "sheet.html")
    assert "No image is a copy of another." in sheet()


def test_skipped_queries(run, folder):
    run(
        "search",
        "index",
        folder / "texture00/00.png",
        "<gone>.png",
        "--html",
        "sheet.html",
        status=3,
    )
    assert "Skipped &lt;gone&gt;.png: no such file" in sheet()
    assert sheet().count("<figure") == 11
    run("search", "index", "gone.png", "--html", "sheet.html", status=1)
    assert "No query could be used." in sheet()
    assert "<figure" not in sheet()


def test_no_hits(run):
    run("search", "index", "--id", 0, "--within", 0, "--html", "sheet.html")
    assert "00.png has no hits" in sheet()


def test_a_moved_file(run, folder):
    os.remove(folder / "texture00/01.png")
    run("search", "index", "--id", 0, "--html", "sheet.html")
    assert sheet().count("No picture: the file has been moved or deleted.") == 1
    assert sheet().count("<img") == 10


def test_photos_have_no_angle(run, folder):
    run("index", folder, "-o", "photos", "--preset", "photo")
    run("search", "photos", "--id", 0, "--html", "sheet.html")
    assert "°" not in sheet()
    assert 'id="turn"' not in sheet()
