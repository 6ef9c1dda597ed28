"""The choice of a number of clusters."""

import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score

from omsfast import Index
from omsfast.clustering import hierarchy
from omsfast.index.tasks.cluster import group


def test_silhouettes_are_scikit_learns(rng):
    distances = cdist(*[rng.normal(size=(30, 3))] * 2)
    borders = np.array([0, 1, 12, 30])
    running = np.pad(distances.cumsum(1), [(0, 0), (1, 0)])
    labels = np.repeat(range(3), np.diff(borders))
    expected = silhouette_score(distances, labels, metric="precomputed")
    assert hierarchy._silhouette(running, borders) == pytest.approx(expected)


@pytest.mark.parametrize("count", [2, 7, 25])
def test_turned_blobs_of_uneven_size_are_counted_from_a_sample(tmp_path, rng, monkeypatch, count):
    monkeypatch.setattr(hierarchy, "MOST_ITEMS", 400)
    labels = np.repeat(range(count), rng.integers(10, 60, count))
    rings = rng.normal(size=(count, 4, 8))[labels] + 0.2 * rng.normal(size=(len(labels), 4, 8))
    index = Index.create(tmp_path, shape=(4, 8))
    turned = [np.roll(each, rng.integers(8), 1) for each in rings]
    index.add_features(turned, list(map(str, range(len(labels)))))
    model = index.read(lambda searcher: group(searcher, None)).model
    assert model.n_clusters == count
    assert adjusted_rand_score(labels, model.labels_) == 1


@pytest.mark.parametrize(
    ("values", "count"), [([0], 1), ([0, 1], 1), ([0, 0.1, 5], 2), ([3] * 20, 1), ([0, 9] * 20, 2)]
)
def test_few_or_equal_items(values, count):
    assert len(hierarchy.choose_clusters(cdist(*[np.c_[values]] * 2)).medoids) == count


@pytest.mark.usefixtures("indexed")
def test_the_command_says_how_it_chose(run):
    result = run("cluster", "index", "--json")
    answer = json.loads(result.stdout)
    labels, clusters = ([item[key] for item in answer["items"]] for key in ("label", "cluster"))
    assert answer["clusters"] == 5
    assert adjusted_rand_score(labels, clusters) == 1
    assert f"mean silhouette: {answer['silhouettes']['5']:.2f}" in result.stderr
    assert "Chose 5 clusters, of 2 to 10 tried on 30 rows" in result.stderr
