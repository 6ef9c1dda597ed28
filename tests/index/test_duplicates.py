"""Groups of copies in an index, from the library and the command."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from omsfast import Index, InputError
from omsfast.copies import grouping
from omsfast.index.presets import PRESETS
from omsfast.index.tasks import duplicates
from tests.copies.test_proof import BILINEAR, form, grain, in_bytes, zoomed


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "pictures").mkdir()
    return tmp_path / "pictures"


def indexed(pictures, **settings):
    index = Index.create(pictures.parent / "index", **settings)
    index.add(pictures)
    return index


def names(index):
    return [[Path(copy.path).name for copy in group] for group in index.duplicates().groups]


@pytest.mark.parametrize("preset", PRESETS)
def test_each_group_has_its_best_copy_first(folder, preset):
    with (
        Image.open(folder / "texture00/01.png") as first,
        Image.open(folder / "texture02/14.png") as second,
    ):
        first.rotate(25, BILINEAR, expand=True).save(folder / "a.png")
        ImageOps.mirror(first).save(folder / "b.jpg", quality=95)
        zoomed(second, 0.6).save(folder / "c.bmp")
    first, second = names(indexed(folder, preset=preset))
    assert first[0] == "01.png"
    assert sorted(first[1:]) == ["a.png", "b.jpg"]
    assert second == ["14.png", "c.bmp"]


def test_the_command_gives_sizes_and_counts_what_it_cannot_check(run, pictures):
    image = in_bytes(grain(0))
    for name in "whole.png", "gone.png", "spoilt.png":
        image.save(pictures / name)
    zoomed(image, 0.5).save(pictures / "half.jpg")
    index = indexed(pictures)
    index.add_features(index.extract([image]), ["only features"])
    (pictures / "gone.png").unlink()
    (pictures / "spoilt.png").write_bytes(b"no picture")

    result = run("duplicates", "index", "--json", "--html", "copies.html", status=3)
    group = json.loads(result.stdout)
    half = pictures / "half.jpg"
    assert group["group"] == 0
    assert [item["path"] for item in group["items"]] == [str(pictures / "whole.png"), str(half)]
    assert group["items"][1] == {
        **{"id": 1, "path": str(half), "page": 0, "box": [0, 0, 130, 100], "label": "pictures"},
        **{"width": 130, "height": 100, "size": half.stat().st_size},
    }
    assert "3 rows could not be checked" in result.stderr
    assert "gone.png" in result.stderr
    assert "130x100" in Path("copies.html").read_text()
    line = run("duplicates", "index", status=3).stdout.splitlines()[1]
    assert line.strip() == f"130x100, {half.stat().st_size:,} bytes  {half}"
    assert run("duplicates", "index", "--within", 0, status=3).stdout == ""
    with pytest.raises(InputError, match="within"):
        index.duplicates(-1)


def test_a_file_is_no_copy_of_itself(pictures):
    for seed, name in enumerate(["linked.png", "copied.png"]):
        in_bytes(grain(seed)).save(pictures / name)
        in_bytes(grain(seed)).save(pictures / f"a-soft-{name}")
        in_bytes(grain(seed)).save(pictures / f"hard-{name}")
    in_bytes(grain(1)).save(pictures / "copy.jpg")
    in_bytes(grain(2)).save(pictures / "film.tif", append_images=[in_bytes(grain(2))])
    index = indexed(pictures)
    # Links that are made later reach the index whatever its rule for them.
    for name in "linked.png", "copied.png":
        for link, make in (f"a-soft-{name}", os.symlink), (f"hard-{name}", os.link):
            (pictures / link).unlink()
            make(pictures / name, pictures / link)
    assert names(index) == [["copied.png", "copy.jpg"]]


def test_pages_are_told_apart(pictures):
    forms = [form(str(amount)) for amount in range(1000, 1900, 100)]
    forms[0].save(pictures / "forms.tif", append_images=forms[1:])
    forms[3].transpose(Image.Transpose.ROTATE_90).save(pictures / "one.jpg", quality=60)
    (group,) = indexed(pictures).duplicates().groups
    assert [(Path(copy.path).name, copy.page) for copy in group] == [
        ("forms.tif", 3),
        ("one.jpg", 0),
    ]


def test_a_cut_copy_does_not_join_two_pictures(pictures):
    first = grain(0)
    second = first.copy()
    second[:20, :20] = 255
    in_bytes(first).save(pictures / "first.png")
    in_bytes(second).save(pictures / "second.png")
    zoomed(in_bytes(first).rotate(45, BILINEAR), 1.5).save(pictures / "turned.png")
    (group,) = names(indexed(pictures))
    assert group[1:] == ["turned.png"]


def test_tiles_match_across_files_and_blank_ones_need_no_proof(pictures, monkeypatch):
    page = np.full((640, 640), 255.0)
    page[:64, :64] = grain(0)[:64, :64]
    in_bytes(page).save(pictures / "a.png")
    in_bytes(page[::-1]).save(pictures / "b.png")
    proofs, compare = [], duplicates.compare
    monkeypatch.setattr(duplicates, "compare", lambda *pair: proofs.append(pair) or compare(*pair))
    groups = indexed(pictures, tile=64).duplicates().groups
    boxes = [{Path(copy.path).name: copy.box[:2] for copy in group} for group in groups]
    assert boxes == [{"a.png": (0, 0), "b.png": (0, 576)}, {"a.png": (64, 0), "b.png": (0, 0)}]
    assert len(proofs) == 1


def test_many_copies_form_one_group_through_a_small_window(pictures, monkeypatch):
    monkeypatch.setattr(grouping, "WINDOW", 48)
    for seed in range(40):
        image = in_bytes(grain(seed, 15)[:64, :64] + 3 * seed - 60)
        image.save(pictures / f"{seed}-original.png")
        for quality in range(55, 95) if seed == 20 else [80]:
            image.save(pictures / f"{seed}-{quality}.jpg", quality=quality)
    groups = names(indexed(pictures))
    assert sorted(map(len, groups)) == [2] * 39 + [41]
    assert all(len({name.split("-")[0] for name in group}) == 1 for group in groups)


def test_large_pages_are_compared_at_a_bounded_size(pictures, monkeypatch):
    monkeypatch.setattr(duplicates, "_MAX_SIDE", 200)
    form("1300").save(pictures / "a.png")
    form("1300").rotate(10, BILINEAR, expand=True, fillcolor="white").save(pictures / "b.png")
    form("1800").save(pictures / "c.png")
    (group,) = indexed(pictures).duplicates().groups
    assert [Path(copy.path).name for copy in group] == ["a.png", "b.png"]
    assert (group[0].width, group[0].height) == (260, 200)
