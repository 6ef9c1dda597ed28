"""Which preset an index gets, and what it keeps of it."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import omsfast
from omsfast import Index
from omsfast.features.surface.network import Network
from omsfast.index.storage.manifest import NETWORK
from tests import reference


def test_the_default_is_the_oms_distance_of_surface_rings(tmp_path, folder, crops):
    index = Index.create(tmp_path / "index")
    index.add(folder)
    rings = omsfast.embed(list(crops.images))
    assert_allclose(index.table()[1], rings, atol=1e-5)
    assert index.info()["normaliser"] == {"state": "none"}
    expected = reference.distances(rings[:1], rings, substeps=2)[0]
    for rerank in True, False:
        (hits,) = index.search(crops.images[0], 30, rerank=rerank)
        assert_allclose([hit.distance for hit in hits], expected[[h.id for h in hits]], atol=1e-4)
    assert index.search(crops.images[0], 30) == index.search(crops.images[0], 30, rerank=True)


@pytest.mark.parametrize(
    "option",
    [["--scales", 3], ["--no-polarity"], ["--low", 0.1], ["--exact"], ["--ignore-contrast"]],
)
def test_an_option_about_gabor_features_selects_them(run, folder, option):
    run("index", folder / "texture00", "-o", "index", *option)
    run("index", folder / "texture01", "-o", "index")  # an index never inherits a new default
    index = Index.open("index")
    assert index.settings.whiten
    assert index.table(normalised=False)[1].shape[:2] == (12, 3)


def test_a_bank_selects_gabor_features_and_surfaces_refuse_it(tmp_path, texture):
    bank = omsfast.GaborBank(scales=4)
    index = Index.create(tmp_path / "index", bank)
    assert_allclose(index.extract(texture), omsfast.extract(texture, bank))
    with pytest.raises(omsfast.InputError, match="texture preset"):
        Index.create(tmp_path / "other", bank, preset="surface")
    with pytest.raises(omsfast.InputError, match="colour is for surface"):
        Index.create(tmp_path / "other", preset="texture", colour=True)


@pytest.mark.parametrize("options", [[], ["--preset", "texture"]])
def test_zooms_are_refused_with_the_bank_to_use(run, folder, options):
    query = folder / "texture00/00.png"
    run("index", folder, "-o", "index", *options)
    assert "--scales 7" in run("search", "index", query, "--scale-shifts", 1, status=1).stderr
    run("index", folder, "-o", "fine", "--scales", 7)
    hit = json.loads(run("search", "fine", query, "--scale-shifts", 1, "-k", 1, "--json").stdout)
    assert (hit["path"], hit["zoom"]) == (str(query), 1)


def test_colour_tells_tints_of_one_texture_apart(run, tmp_path, textures):
    grey = textures["texture00"]
    for name, tint in ("red", (1, 0.5, 0.4)), ("green", (0.4, 1, 0.5)):
        Image.fromarray(np.uint8(grey[:96, :96, None] * tint)).save(tmp_path / f"{name}.png")
    run("index", "red.png", "green.png", "-o", "index", "--colour", "--max-side", 80)
    (hits,) = Index.open("index").search(np.uint8(grey[96:192, :96, None] * (0.4, 1, 0.5)))
    assert hits[0].path.endswith("green.png")
    assert hits[0].distance < 0.7 * hits[1].distance


def test_an_index_keeps_the_weights_that_made_it(run, folder, texture, monkeypatch):
    run("index", folder, "-o", "index")
    before = Index.open("index").search(texture)
    later = Network.from_bytes(Network.shipped().to_bytes() + b"\0")  # another digest
    monkeypatch.setattr(Network, "shipped", lambda: later)
    shutil.move("index", "moved")
    assert "30 unchanged" in run("index", folder, "-o", "moved", "--preset", "surface").stdout
    moved = Index.open("moved")
    assert moved.settings.recipe.network != later
    assert moved.search(texture) == before

    run("index", folder / "texture00", "-o", "newer")
    assert "network=" in run("merge", "moved", "newer", "-o", "both", status=1).stderr
    assert "different features" in run("distances", "moved", "newer", "-o", "d.h5", status=1).stderr
    (moved.path / NETWORK).write_bytes(b"cut short")
    assert NETWORK in run("verify", "moved", status=1).stderr
