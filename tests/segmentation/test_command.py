from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from omsfast.segmentation.methods import segment


@pytest.fixture(autouse=True)
def image(run, texture):
    """in.png, in the folder where commands run. Its top rows are transparent."""
    alpha = np.full_like(texture, 255)
    alpha[:10] = 0
    Image.fromarray(np.dstack([texture, alpha])).save("in.png")


@pytest.mark.parametrize("method", ["texture", "prewitt", "threshold", "fuzzy"])
def test_it_writes_labels_and_a_picture(run, method):
    run("segment", "in.png", "-m", method)
    table = run("segment", "in.png", "-m", method).stdout  # its own files may be replaced
    expected = segment("in.png", method)
    with Image.open(f"in-{method}-labels.png") as labels, Image.open(f"in-{method}.png") as picture:
        assert np.array_equal(labels, expected)
        assert np.array_equal(np.asarray(labels.convert("RGBA"))[..., 3] == 0, expected == 255)
        assert picture.width > 2 * labels.width
    areas = [int(line.split()[1]) for line in table.splitlines()[1:]]
    assert areas == np.unique(expected, return_counts=True)[1].tolist()


def test_users_files_are_safe(run):
    Path("mine.png").write_text("mine")
    assert "--overwrite" in run("segment", "in.png", "--picture", "mine.png", status=1).stderr
    run("segment", "in.png", "-o", "./in.png", "--overwrite", status=2)
    run("segment", "in.png", "-o", "labels.jpg", status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["in.png", "mine.png"]
    assert Path("mine.png").read_text() == "mine"


def test_mistakes_end_in_one_line(run):
    assert (
        "takes no clusters" in run("segment", "in.png", "-m", "prewitt", "-k", 3, status=2).stderr
    )
    assert "too small" in run("segment", "in.png", "--max-side", 30, status=1).stderr
    Image.new("L", (64, 64)).save("blank.png")
    assert "Warning: found only 1" in run("segment", "blank.png").stderr
