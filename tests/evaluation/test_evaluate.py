import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

import omsfast
from omsfast.evaluation import collection
from omsfast.evaluation.perturbations import PERTURBATIONS, perturbed
from omsfast.evaluation.scores import Items
from omsfast.evaluation.splits import random_split
from omsfast.images.picture import Picture

LABELS = np.repeat(["a", "b", "c"], [14, 20, 26])
ITEMS = Items([f"{label}/{n}.png" for n, label in enumerate(LABELS)], LABELS.tolist())


def chi2(first, second):
    return ((first - second) ** 2 / (first + second)).sum() / 2


@pytest.fixture
def values(tmp_path, monkeypatch, rng):
    """Positive features of overlapping classes, in f.npz; and their first halves in half.npz."""
    monkeypatch.chdir(tmp_path)
    values = rng.random((60, 6)) + 0.4 * np.tile(LABELS[:, None] == ["a", "b", "c"], 2)
    np.savez("f.npz", names=ITEMS.names, features=values)
    np.savez("half.npz", names=ITEMS.names, features=values[:, :2])
    return values


def spread(images):
    return [[image.std(), np.abs(np.diff(image.astype(float))).mean()] for image in images]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock", "chi2"])
def test_classification_agrees_with_scikit_learn(values, metric):
    files = [("f.npz", metric), ("half.npz", metric)]
    results = omsfast.evaluate(features=files, per_class=4, trials=5, seed=3)
    splits = [random_split(ITEMS, 4, 3, trial) for trial in range(5)]
    true = np.concatenate([LABELS[split.test] for split in splits])
    accuracies = {}
    for record, X in zip(results, (values, values[:, :2]), strict=True):
        model = KNeighborsClassifier(1, metric=chi2 if metric == "chi2" else metric)
        guesses = [model.fit(X[s.train], LABELS[s.train]).predict(X[s.test]) for s in splits]
        own = accuracies[record["method"]] = [
            metrics.accuracy_score(LABELS[split.test], guess)
            for split, guess in zip(splits, guesses, strict=True)
        ]
        assert record["nearest_neighbour"] == pytest.approx(np.mean(own))
        assert record["nearest_neighbour_deviation"] == pytest.approx(np.std(own, ddof=1))
        mine = f"method == '{record['method']}'"
        recalls = pd.DataFrame(results.classes).query(mine).nearest_neighbour
        assert_allclose(recalls, metrics.recall_score(true, np.hstack(guesses), average=None))
        counts = pd.DataFrame(results.confusion).query(f"{mine} and by == 'nearest_neighbour'")
        matrix = counts.pivot_table("count", "class", "predicted", fill_value=0)
        assert_array_equal(matrix, metrics.confusion_matrix(true, np.hstack(guesses)))
    pair = results.differences[0]
    test = stats.ttest_rel(accuracies[pair["method"]], accuracies[pair["other"]])
    assert_allclose([pair["low"], pair["high"]], test.confidence_interval())
    assert pair["differs"] == (test.pvalue < 0.05)
    assert metric == "cityblock" or results[0]["classifier"] > 0.6


def test_retrieval_agrees_with_scikit_learn(values):
    results = omsfast.evaluate(features=[("f.npz", "euclidean")])
    distances, others = cdist(values, values), ~np.eye(60, dtype=bool)
    precisions = [
        metrics.average_precision_score(LABELS[rest] == label, -row[rest])
        for label, row, rest in zip(LABELS, distances, others, strict=True)
    ]
    plain, reranked = results
    assert plain["mean_average_precision"] == pytest.approx(np.mean(precisions))
    assert results.classes[1]["mean_average_precision"] == pytest.approx(np.mean(precisions[14:34]))
    assert reranked["reranked"]
    assert reranked["mean_average_precision"] != plain["mean_average_precision"]


def test_random_splits_keep_groups_apart_and_follow_their_seed():
    groups = np.arange(60) // 2 % 5 + 5 * np.unique(LABELS, return_inverse=True)[1]
    items = Items(ITEMS.names, ITEMS.labels, [*map(str, groups)])
    for trial in range(10):
        split = random_split(items, 5, 0, trial)
        assert np.unique(LABELS[split.train], return_counts=True)[1].tolist() == [5, 5, 5]
        assert_array_equal(split.test, np.flatnonzero(~np.isin(groups, groups[split.train])))
    assert_array_equal(random_split(items, 5, 0, 9).train, split.train)
    assert random_split(items, 5, 1, 9).train.tolist() != split.train.tolist()
    with pytest.raises(omsfast.InputError, match="class 'a' leaves none"):
        random_split(ITEMS, 14, 0, 0)


def test_a_group_does_not_find_itself(values):
    np.savez(
        "twice.npz", names=[f"{n}{x}" for x in "12" for n in ITEMS.names], features=[*values] * 2
    )
    twice = {"features": [("twice.npz", "euclidean")], "rerank": False}
    assert omsfast.evaluate(**twice)[0]["nearest_neighbour"] == 1
    once = omsfast.evaluate(features=[("f.npz", "euclidean")])[0]["nearest_neighbour"]
    assert omsfast.evaluate(**twice, groups=[*range(60)] * 2)[0]["nearest_neighbour"] == once < 1


@pytest.mark.parametrize("line", ["{name}", "{name} class-{label}", "{name},{label}"])
def test_fixed_splits(values, line):
    for path, rows in {
        "train": slice(0, 60, 3),
        "1": slice(1, 60, 3),
        "2": slice(2, 50, 3),
    }.items():
        pairs = [*zip(ITEMS.names, LABELS, strict=True)][rows]
        lines = [line.format(name=name, label=label) for name, label in pairs]
        Path(path).write_text("\n".join([str(len(lines))] * (" " in line) + lines))
    results = omsfast.evaluate(features=[("f.npz", "euclidean")], train="train", test=["1", "2"])
    model = KNeighborsClassifier(1).fit(values[::3], LABELS[::3])
    expected = [model.score(values[rows], LABELS[rows]) for rows in (np.s_[1::3], np.s_[2:50:3])]
    assert_allclose([record["nearest_neighbour"] for record in results.splits], expected)


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        ("a/0.png\nb/14.png", "a/1.png\nb/99.png", "lists b/99.png, but there is no such image"),
        ("2\n0.png x\n14.png y", "2\n99.png x\n1.png x", "lists 99.png, but there is no such"),
        ("a/0.png\nb/14.png", "a/1.png\n14.png", "b/14.png is on both sides"),
        ("a/0.png\nb/14.png", "c/40.png", "trains on no image of class 'c'"),
        ("0.png x\n14.png y", "0.png y", "a/0.png is 'y' in test, but 'x'"),
    ],
)
@pytest.mark.usefixtures("values")
def test_bad_splits_are_errors_that_name_the_image(train, test, message):
    Path("train").write_text(train)
    Path("test").write_text(test)
    with pytest.raises(omsfast.InputError, match=message):
        omsfast.evaluate(features=[("f.npz", "cosine")], train="train", test="test")


def test_a_split_scores_as_an_index_of_its_training_images_alone(crops, tmp_path, rng):
    noisy = crops.images + rng.normal(size=crops.images.shape) * rng.uniform(0, 150, (30, 1, 1))
    images = noisy.clip(0, 255).astype(np.uint8)
    results = omsfast.evaluate(images, "texture", labels=crops.labels, per_class=2, trials=1)
    split = random_split(Items([*map(str, range(30))], crops.labels.tolist()), 2, 0, 0)
    index = omsfast.Index.create(tmp_path / "index", preset="texture")
    features, true = index.extract(images), crops.labels[split.test]
    index.add_features(features[split.train], split.train.tolist(), crops.labels[split.train])
    nearest = [hits[0].label for hits in index.search_features(features[split.test], 1)]
    assert results[0]["nearest_neighbour"] == np.mean(nearest == true) < 1
    assert results[0]["fitted_on"] == "training images"


def test_every_method_side_by_side_with_its_cost(folder):
    (folder / "texture00/broken.png").write_bytes(b"no picture")
    results = omsfast.evaluate(folder, ["all", (spread, "cityblock")], cluster=False)
    table = pd.DataFrame(results).query("not reranked").set_index("method")
    assert {"plain", "paper", "texture", "photo", "lbp", "spread"} <= {*table.index}
    assert table.bytes_per_item[["paper", "lbp", "spread"]].tolist() == [192, 216, 8]
    assert (table[["images_per_second", "queries_per_second"]] > 0).all(axis=None)
    assert (table.queries == 30).all()
    assert table.r_precision["lbp"] > 0.6
    assert [Path(error.name).name for error in results.skipped] == ["broken.png"]
    with pytest.raises(omsfast.InputError, match="a row of finite numbers for each"):
        omsfast.evaluate(folder, [lambda images: np.ones(3)])


def test_the_checksum_follows_the_files_and_not_their_place(folder):
    def checksum(source):
        return omsfast.evaluate(source, [spread], rerank=False, cluster=False).run["checksum"]

    copy = shutil.copytree(folder, folder.parent / "copy")
    assert checksum(copy) == checksum(folder)
    (copy / "texture00/00.png").unlink()
    assert checksum(copy) != checksum(folder)


def test_only_the_queries_are_perturbed(crops):
    results = omsfast.evaluate(
        crops.images, ["plain", "paper"], labels=crops.labels, perturb="contrast,turn", rerank=False
    )
    curves = pd.DataFrame(results.robustness).set_index(["method", "perturbation", "strength"])
    assert curves.r_precision["paper", "contrast", 1] == results[1]["r_precision"]
    assert curves.r_precision["paper", "contrast", 0.25] < results[1]["r_precision"] - 0.2
    assert curves.r_precision["paper", "turn", 90] == pytest.approx(
        curves.r_precision["paper", "turn", 0], abs=0.03
    )


@pytest.mark.parametrize("colour", [False, True])
def test_perturbations_do_what_they_say(textures, colour):
    grey = textures["texture00"][:99, :99]
    image = np.dstack([grey] * 3) if colour else grey

    def changed(name, strength):
        return perturbed(Picture.from_samples(image), name, strength, [0]).samples

    for name, perturbation in PERTURBATIONS.items():
        same = image[16:82, 16:82] if name == "turn" else image
        assert_array_equal(changed(name, perturbation.strengths[0]), same)
    assert_array_equal(changed("turn", 90), np.rot90(image)[16:82, 16:82])
    white = Picture.from_samples(np.full_like(image, 200))
    assert perturbed(white, "turn", 45, [0]).samples.min() == 200
    assert changed("zoom", 2).shape[:2] == (198, 198)
    assert changed("contrast", 0.5).std() == pytest.approx(image.std() / 2, rel=0.01)
    assert (changed("noise", 10) - image.astype(float)).std() == pytest.approx(10, rel=0.03)
    assert changed("blur", 2).std() < changed("blur", 1).std() < image.std()
    errors = [np.abs(changed("jpeg", quality) - image.astype(float)).mean() for quality in (75, 10)]
    assert 0 < errors[0] < errors[1]


def test_a_large_gallery_is_streamed_with_the_same_scores(crops, tmp_path, monkeypatch):
    index = omsfast.Index.create(tmp_path / "index", preset="texture")
    for part in np.array_split(np.flatnonzero(np.arange(30) % 6), 3):
        index.add_features(index.extract(crops.images[part]), part.tolist(), crops.labels[part])
    for at in range(0, 30, 6):
        (tmp_path / "q" / crops.labels[at]).mkdir(parents=True)
        Image.fromarray(crops.images[at]).save(tmp_path / "q" / crops.labels[at] / "0.png")
    in_memory = omsfast.evaluate(index.path, queries=tmp_path / "q", cluster=False)
    monkeypatch.setattr(collection, "STREAMED_FROM", 1)
    monkeypatch.setattr("omsfast.index.searcher.Searcher.rows", None)
    streamed = omsfast.evaluate(index.path, queries=tmp_path / "q")
    assert streamed.rankings == in_memory.rankings
    assert streamed.run == in_memory.run


def test_outex_lists_give_the_classes_and_must_be_readable(folder, tmp_path):
    (flat := tmp_path / "outex").mkdir()
    for path in folder.glob("*/*"):
        shutil.copy(path, flat)
    lists = {"train": tmp_path / "train.txt", "test": tmp_path / "test.txt"}
    for start, path in enumerate(lists.values()):
        path.write_text("15\n" + "".join(f"{n:02}.png {n // 6}\n" for n in range(start, 30, 2)))
    (flat / "unlisted.png").write_bytes(b"no picture")
    results = omsfast.evaluate(flat, "default", **lists)
    assert (results[0]["nearest_neighbour"], results[0]["classifier"]) == (1, 1)
    assert [record["class"] for record in results.classes] == [*"01234"]
    (flat / "07.png").write_bytes(b"no picture")
    with pytest.raises(omsfast.InputError, match=r"listed image cannot be used: .*07\.png"):
        omsfast.evaluate(flat, "default", **lists)
