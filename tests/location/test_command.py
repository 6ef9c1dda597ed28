import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from omsfast import locate
from omsfast.location.drawing import heat_map


@pytest.fixture(autouse=True)
def files(run, sample, scene, drawn):
    """The scene is the second page of scans/book.tif."""
    Path("scans").mkdir()
    Image.fromarray(sample).save("sample.png")
    other = Image.fromarray(drawn["texture01"][:200, :200])
    other.save("scans/a.png")
    other.save("scans/book.tif", save_all=True, append_images=[Image.fromarray(scene)])


def test_regions_of_all_pages_come_nearest_first(run, sample, scene):
    lines = run("locate", "sample.png", "scans", "--json", "-k", 2).stdout.splitlines()
    rows = [json.loads(line) for line in lines]
    best = locate(sample, scene).regions[0]
    assert rows[0] == {
        "rank": 1,
        "path": str(Path("scans/book.tif").resolve()),
        "page": 1,
        "box": list(best.box),
        "distance": best.distance,
        "angle": best.angle,
        "mirrored": False,
    }
    assert [row["distance"] for row in rows] == sorted(row["distance"] for row in rows)
    assert len({(row["path"], row["page"]) for row in rows}) == 3
    table = run("locate", "sample.png", "scans").stdout.splitlines()
    assert table[1].split()[3:5] == ["1", ",".join(map(str, best.box))]
    with Image.open("sample-located.png") as picture:
        assert picture.mode == "RGB"
        assert picture.width > 2 * scene.shape[1]


def test_a_second_run_ignores_the_first_one_s_picture(run):
    assert run("locate", "sample.png", ".").stdout == run("locate", "sample.png", ".").stdout


def test_bad_files_are_skipped_and_named(run):
    Path("scans/broken.png").write_text("no picture")
    result = run("locate", "sample.png", "scans", status=3)
    assert "broken.png: not a PNG" in result.stderr
    assert "book.tif" in result.stdout
    assert "absent.png" in run("locate", "sample.png", "absent.png", status=1).stderr
    assert "broken.png: not a PNG" in run("locate", "scans/broken.png", "scans", status=1).stderr
    Path("empty").mkdir()
    assert "no images" in run("locate", "sample.png", "empty", status=1).stderr
    run("locate", "sample.png", "scans", "--window", 8, status=2)


def test_users_files_are_safe(run):
    before = Path("scans/a.png").read_bytes()
    run("locate", "sample.png", "scans/book.tif", "--picture", "scans/a.png", status=1)
    run("locate", "sample.png", "scans", "--picture", "scans/a.png", "--overwrite", status=2)
    assert Path("scans/a.png").read_bytes() == before


def test_the_heat_map_is_bright_on_the_texture_alone(sample, scene):
    heat = np.asarray(heat_map(locate(sample, scene), (305, 200), 610).convert("L"))
    assert np.median(heat[85:115, 185:215]) > 180
    assert heat[:, :100].max() < 100
