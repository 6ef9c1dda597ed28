"""Restricted and re-ranked searches, through trees and scans, against the full matrix."""

import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import omsfast
from omsfast import Index, InputError
from omsfast.index.storage import writer
from omsfast.search import subset
from omsfast.search.reranking import Reranker

ROWS = 2700


@pytest.fixture(scope="module")
def features():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(ROWS + 5, 4))
    return np.exp(hidden @ rng.normal(size=(4, 72)) / 3).reshape(-1, 3, 3, 8)


@pytest.fixture(scope="module")
def large(tmp_path_factory, features):
    """Two trees and some newer rows, with removals from each."""
    labels = np.where(features[:ROWS, 0, 0, 0] > 2, "bright", np.arange(ROWS) % 3).tolist()
    names = [f"part{n % 7}/{n}" for n in range(ROWS)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "SEGMENT_ROWS", 256)
        patch.setattr(writer, "LAYOUT_ROWS", (700, 1000))
        index = Index.create(tmp_path_factory.mktemp("large"), preset="texture")
        index.add_features(features[:ROWS], names, labels)
        index.remove(range(5, ROWS, 40))
    assert index.info()["layouts"] == 2
    return index


@pytest.fixture
def tiled(folder, tmp_path):
    index = Index.create(tmp_path / "tiled", tile=48, stride=8, preset="texture")
    index.add(folder)
    return index


def ranked(index, queries, is_chosen=lambda item: True, **options):
    """For each query, (distance, item) for all chosen rows, nearest first."""
    items, table = index.table(normalised=False)
    return [
        [(row[at], items[at]) for at in np.argsort(row, kind="stable") if is_chosen(items[at])]
        for row in index.distances(queries, table, **options)
    ]


def assert_hits(answers, expected):
    for hits, pairs in zip(answers, expected, strict=True):
        assert [hit.id for hit in hits] == [item.id for _, item in pairs]
        assert_allclose([hit.distance for hit in hits], [d for d, _ in pairs], 1e-4, 1e-5)


CHOICES = [
    ({"labels": "bright"}, lambda item: item.label == "bright"),
    ({"labels": [0, "2"]}, lambda item: item.label in "02"),
    ({"under": ["part1", "part3/"]}, lambda item: item.id % 7 in (1, 3)),
    ({"ids": range(0, 10**4, 2)}, lambda item: item.id % 2 == 0),
    ({"ids": [2699, 7, 7, 5, 1500, -1]}, lambda item: item.id in (2699, 7, 1500)),
    ({"ids": set(range(900)), "labels": "1"}, lambda item: item.id < 900 and item.label == "1"),
    ({"under": "part2", "labels": "1"}, lambda item: item.id % 7 == 2 and item.label == "1"),
    ({"ids": []}, lambda item: False),
    ({"labels": []}, lambda item: False),
]


@pytest.mark.parametrize("gather_cost", [0, 10**9], ids=["copied", "masked"])
@pytest.mark.parametrize(("restriction", "is_chosen"), CHOICES)
def test_a_restriction_applies_before_k(
    large, features, restriction, is_chosen, gather_cost, monkeypatch
):
    monkeypatch.setattr(subset, "_GATHER_COST", gather_cost or -5)
    expected = [pairs[:12] for pairs in ranked(large, features[ROWS:], is_chosen)]
    assert_hits(large.search_features(features[ROWS:], 12, **restriction), expected)
    assert_hits(large.search_features(features[-1:], 12, **restriction), expected[-1:])


def test_zoomed_searches_are_restricted_too(tmp_path, rng):
    index = Index.create(tmp_path, scales=4)
    features = rng.random((61, 4, 3, 8))
    index.add_features(features[:60], list(map(str, range(60))), np.arange(60) % 3)
    expected = ranked(index, features[-1:], lambda item: item.label == "1", scale_shifts=1)
    found = index.search_features(features[-1:], 5, labels="1", scale_shifts=1)
    assert_hits(found, [expected[0][:5]])


@pytest.mark.parametrize("count", [1, 64, 700])
def test_within_gives_all_that_are_so_near_unless_k_is_given(large, features, count):
    (hits,) = large.search_features(features[-1:], ROWS, labels=["0", "1"])
    near = {"labels": ["0", "1"], "within": hits[count - 1].distance}
    assert large.search_features(features[-1:], **near) == [hits[:count]]
    assert large.search_features(features[-1:], 30, **near) == [hits[: min(count, 30)]]
    assert large.search_features(features[-1:], within=0) == [[]]


def test_reranking_orders_the_chosen_rows_and_keeps_their_distances(large, features):
    query, chosen = features[-1:], {"labels": ["0", "bright"]}
    (plain,) = large.search_features(query, 300, **chosen)
    stored = large.stored_features([hit.id for hit in plain])
    among = large.distances(stored[:256], stored[:256])
    pulled = Reranker().pulled([hit.distance for hit in plain], lambda _: among)
    expected = [plain[at] for at in np.argsort(pulled, kind="stable")]
    assert expected != plain
    for k in 1, 10, 255, 256, 257, 300:
        assert large.search_features(query, k, rerank=True, **chosen) == [expected[:k]]
    (near,) = large.search_features(query, rerank=True, within=plain[99].distance, **chosen)
    assert sorted(near, key=lambda hit: hit.distance) == plain[:100] != near


@pytest.mark.parametrize("options", [{}, {"rerank": True}, {"like": [8], "unlike": [9]}])
def test_a_stored_row_is_a_query_against_the_others(large, options):
    others = [item.id for item in large.table()[0] if item.id != 1200]
    expected = large.search_features(large.stored_features([1200]), ids=others, **options)
    assert large.search_stored(1200, **options) == expected
    assert large.search_stored([]) == []
    with pytest.raises(InputError, match="no row with the id 5"):
        large.search_stored([4, 5])


def test_feedback_keeps_to_a_restriction(large, features):
    radius = large.search_features(features[-1:], 40, labels="1")[0][-1].distance
    near = {"labels": "1", "within": radius}
    (plain,) = large.search_features(features[-1:], **near)
    (hits,) = large.search_features(features[-1:], like=[0, 300], unlike=plain[3].id, **near)
    assert {hit.id for hit in hits} == {hit.id for hit in plain} - {plain[3].id}


def test_per_image_gives_each_files_nearest_tile(tiled, texture):
    query = tiled.extract(texture[:48, :48])
    (pairs,) = ranked(tiled, query)
    best = list({item.path: (d, item) for d, item in pairs[::-1]}.values())
    best.sort(key=lambda pair: pair[0])
    for k in 1, 7, 100:
        assert_hits(tiled.search_features(query, k, per_image=True), [best[:k]])
    assert_hits(tiled.search_features(query, per_image=True, within=best[8][0] + 1e-3), [best[:9]])
    for options in {}, {"rerank": True}, {"like": [600]}:
        (hits,) = tiled.search_stored(60, 100, per_image=True, **options)
        assert len({hit.path for hit in hits} - {tiled.item(60).path}) == len(hits) == 29


@pytest.mark.parametrize(
    ("restriction", "message"),
    [
        ({"labels": ["1", "Bright"]}, "has the label 'Bright'"),
        ({"under": "part"}, "nothing under part"),
        ({"under": [3]}, "takes folders"),
        ({"ids": [1.5]}, "whole numbers"),
        ({"ids": np.ones(4, bool)}, "whole numbers"),
        ({"within": -1}, "at least 0"),
        ({"within": np.nan}, "at least 0"),
        ({"label": "1"}, "no option called label"),
    ],
)
def test_a_mistaken_restriction_is_an_error(large, features, restriction, message):
    with pytest.raises(InputError, match=message):
        large.search_features(features[:1], **restriction)


def test_a_restriction_sees_each_commit(folder, tmp_path, texture):
    index = omsfast.Index.create(tmp_path / "index", preset="photo")
    index.add(folder)
    for count, path in zip(itertools.count(6, -1), sorted(folder.glob("texture01/*"))[:2]):
        (hits,) = index.search(texture, under=folder / "texture01", labels="texture01")
        assert len(hits) == count
        index.remove(path)


def test_the_command_takes_every_restriction(run, tiled, folder, tmp_path):
    def found(*arguments):
        lines = run("search", "tiled", "--json", *arguments).stdout.splitlines()
        return [json.loads(line)["id"] for line in lines]

    def ids(answers):
        return [hit.id for hit in answers[0]]

    (tmp_path / "ids.csv").write_text("id\r\n" + "\r\n".join(map(str, range(0, 900, 3))), "utf-16")
    flags = [
        "--label",
        "texture01",
        "--label",
        "texture02",
        "--under",
        "images/texture01",
        "--per-image",
    ]
    chosen = {"labels": "texture01", "per_image": True, "ids": range(0, 900, 3)}
    assert found("--id", 3, "--ids", "ids.csv", *flags) == ids(tiled.search_stored(3, **chosen))
    image = folder / "texture00/00.png"
    hits = tiled.search(image, 25)[0]
    assert found(image, "--within", hits[-1].distance) == ids([hits])
    assert found(image, "--rerank") == ids(tiled.search(image, rerank=True))
    assert "no hits" in run("search", "tiled", "--id", 3, "--within", 0, "--html", "a.html").stdout

    (tmp_path / "ids.csv").write_text("3\n4.5\n")
    assert "line 2" in run("search", "tiled", image, "--ids", "ids.csv", status=1).stderr
    for wrong in [], [image, "--id", 3], ["--id", 3, "--page", 0]:
        run("search", "tiled", *wrong, status=2)
