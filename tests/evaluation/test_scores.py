import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import omsfast
from omsfast.evaluation import scores
from omsfast.evaluation.oms_paper import read_album
from omsfast.evaluation.rotated import cut_crops


def test_streamed_scores_agree_with_a_full_ranking(rng, monkeypatch):
    monkeypatch.setattr(scores, "_BLOCK_DISTANCES", 300)
    labels, images = rng.integers(4, size=60), np.arange(60) // 2
    matrix = rng.integers(-5, 9, (60, 60)) - 3.0 * (labels[:, None] == labels)
    items = scores.Items(
        [f"{image}.png#0:{n},0,9,9" for n, image in enumerate(images)], labels.tolist()
    )
    expected = []
    for query in range(60):
        order = [
            row for row in np.argsort(matrix[query], kind="stable") if images[row] != images[query]
        ]
        hits = labels[order] == labels[query]
        precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        total = hits.sum()
        expected.append(
            [
                precisions[4],
                hits[:5].sum() / total,
                precisions[total - 1],
                precisions[hits].mean(),
                hits[0],
            ]
        )
    found = scores.retrieval_scores(matrix.__getitem__, items, items, [5])
    overall = found.r_precision, found.mean_average_precision, found.nearest_neighbour
    assert_allclose([found.precision[5], found.recall[5], *overall], np.mean(expected, 0))


def test_clustering_accuracy_maps_one_to_one():
    assert scores.clustering_accuracy(list("aaaabb"), np.array([1, 1, 0, 0, 2, 1])) == 3 / 6


def test_crops_are_turned_counter_clockwise_and_have_no_blanks(textures, rng):
    views = [("texture00", angle, 1) for angle in (0, 45)]
    X = omsfast.extract(cut_crops(textures, views, 160, rng).images)
    assert_allclose(omsfast.match(X[:1], X[1:], substeps=4).angle, 45, atol=6)
    white = {"white": np.full((200, 200), 255, np.uint8)}
    assert (
        cut_crops(white, [("white", angle, 1) for angle in range(90)], 128, rng).images.min() == 255
    )


def test_the_albums_usual_names(tmp_path, texture):
    for name in "D1.gif", "d011.TIF", "20.png", "Brodatz_D26.bmp", "1.1.49.tiff":
        Image.fromarray(texture).save(tmp_path / name)
    plates = read_album(tmp_path)
    assert list(plates) == ["D1", "D11", "D20", "D26"]
    assert all(np.array_equal(plate, texture) for plate in plates.values())
    with pytest.raises(omsfast.InputError, match="lacks D49"):
        read_album(tmp_path, (1, 49))
