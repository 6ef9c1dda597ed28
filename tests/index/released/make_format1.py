"""Make `format1.zip`: small indexes, their images, and what each answered when it was made.

Run it in an empty folder, with omsfast as of commit 8926cb4.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image

import omsfast
from omsfast.evaluation.rotated import random_crops
from omsfast.evaluation.textures import draw_textures
from omsfast.index import writer


def draw_images():
    crops = random_crops(draw_textures(3, 192), 5, 64, seed=0)
    tints = np.random.default_rng(0).uniform(0.5, 1, (len(crops.images), 3))
    y, x = np.mgrid[:64, :64]
    disc = np.uint8(255) * (np.hypot(x - 32, y - 32) < 28)
    for number, (grey, label) in enumerate(zip(crops.images, crops.labels, strict=True)):
        pixels = (grey[..., None] * tints[number]).astype(np.uint8)
        for folder, picture, suffix in ("images", pixels, "jpg"), ("masks", disc, "png"):
            Path(folder, label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(f"{folder}/{label}/{number:02}.{suffix}")
    shutil.move("images/texture00/00.jpg", "query.jpg")


def indexed(name, masks=None, **settings):
    index = omsfast.Index.create(name, **settings)
    index.add("images", masks=masks)
    return index


def make_indexes():
    indexed("texture").remove([3, 4])
    indexed("paper", preset="paper")
    indexed("photo", preset="photo").remove(2)
    indexed("masked", masks="masks")
    indexed("labelled", scales=4, orientations=6, ignore_contrast=True).refit(use_labels=True)

    trained = indexed("trained", preset="photo")
    trained.attach("net", np.random.default_rng(1).normal(size=(10, 5)), range(10))
    trained.train()

    writer.LAYOUT_ROWS = 100, 1000  # so that a small index gets a search tree
    tiles = indexed("tiles", tile=40, stride=12)
    tiles.refit()
    tiles.remove([5, 6])
    tiles.add_features(tiles.extract("query.jpg") * 1.1, ["a name"], ["named"])
    assert tiles.info()["layouts"] == 1


def record_answers(folder):
    index = omsfast.Index.open(folder)
    items, features = index.table(normalised=False)
    is_photo = isinstance(features, dict)
    (hits,) = index.search("query.jpg", 8, **({"rerank": False} if is_photo else {}))
    (verdict,) = index.classify_features(index.extract("query.jpg"), coverage=1)
    answers = {
        "settings": index.info()["settings"],
        "items": [asdict(item) for item in items],
        "hits": [asdict(hit) for hit in hits],
        "label": verdict.label,
    }
    Path(f"{folder}.json").write_text(json.dumps(answers).replace(f"{Path.cwd()}/", ""))
    np.savez(f"{folder}.npz", **(features if is_photo else {"gabor": features}))


if __name__ == "__main__":
    draw_images()
    make_indexes()
    for manifest in Path().glob("*/manifest.json"):
        record_answers(manifest.parent)
    shutil.make_archive(str(Path(__file__).with_name("format1")), "zip")
