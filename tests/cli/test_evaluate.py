import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import omsfast


def scores(run, *arguments):
    return json.loads(run("evaluate", *arguments, "--json").stdout)["methods"]


@pytest.fixture
def own(indexed):
    """The index's names, relative and shuffled, and its whitened features."""
    items, features = omsfast.Index.open("index").table()
    order = np.random.default_rng(0).permutation(30)
    return np.array(["/".join(Path(item.path).parts[-2:]) for item in items])[order], features[
        order
    ]


@pytest.mark.usefixtures("indexed")
def test_a_folder_and_its_index_score_alike(run, folder):
    found = scores(run, folder, "--plot", "scores.png")
    assert found == scores(run, "index")
    assert (
        found["plain"]["r_precision"]
        < found["paper"]["r_precision"]
        <= found["default"]["r_precision"]
    )
    assert Path("scores.png").stat().st_size > 10_000
    assert "P@3" in run("evaluate", "index", "-k", 3, "--scale-shifts", 1).stdout


def test_a_users_features_and_matrices_join_by_name(run, own):
    names, features = own
    matrix = omsfast.cdist(features, features, substeps=2)
    np.savez("features.npz", names=names, features=features)
    np.save("distances.npy", matrix)
    Path("distances.names.csv").write_text("\n".join(names))
    rows = [
        ["", *names],
        *([name, *map(str, 10 - row)] for name, row in zip(names, matrix, strict=True)),
    ]
    Path("similarities.csv").write_text("\n".join(map(";".join, rows)))
    theirs = ["--features", "features.npz", "--metric", "oms", "--substeps", 2, "--no-cluster"]
    theirs += ["--matrix", "distances.npy", "--holds", "distances"]
    theirs += ["--matrix", "similarities.csv", "--holds", "similarities"]
    found = scores(run, "index", "--method", "default", *theirs)
    assert len(found) == 4
    for result in [*found.values(), *scores(run, *theirs).values()]:
        assert result["mean_average_precision"] == pytest.approx(
            found["default"]["mean_average_precision"]
        )


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_metrics_rank_as_scipys(run, own, metric):
    from scipy.spatial.distance import cdist

    names, flat = own[0], own[1].reshape(30, -1)[:, :71]
    np.savez("a.npz", names=names, features=flat)
    np.savez("b.npz", names=names, matrix=cdist(flat, flat, metric))
    found = scores(
        run, "--features", "a.npz", "--metric", metric, "--matrix", "b.npz", "--holds", "distances"
    )
    assert found["a.npz"]["mean_average_precision"] == pytest.approx(
        found["b.npz"]["mean_average_precision"]
    )


def test_mismatches_and_unstated_meanings_are_errors(run, own):
    names, features = own
    np.savez("short.npz", names=names[1:], features=features[1:])
    np.savez("long.npz", names=[*names, "extra.png"], features=[*features, features[0]])
    assert (
        names[0]
        in run("evaluate", "index", "--features", "short.npz", "--metric", "oms", status=1).stderr
    )
    assert (
        "extra.png"
        in run("evaluate", "index", "--features", "long.npz", "--metric", "oms", status=1).stderr
    )
    assert "--metric" in run("evaluate", "index", "--features", "long.npz", status=2).stderr
    assert "--holds" in run("evaluate", "index", "--matrix", "long.npz", status=2).stderr


def test_separate_queries(run, folder):
    for number in range(0, 30, 6):
        Path(f"queries/texture0{number // 6}").mkdir(parents=True)
        shutil.move(
            folder / f"texture0{number // 6}/{number:02}.png", f"queries/texture0{number // 6}"
        )
    found = scores(run, folder, "--queries", "queries", "-k", 5)["default"]
    assert found["queries"] == 5
    assert found["precision"]["5"] == found["recall"]["5"] == found["r_precision"] > 0.9


def test_tiles_of_the_querys_own_image_do_not_count(run, folder):
    run(
        "index",
        *(folder / f"texture0{n}/{6 * n:02}.png" for n in range(5)),
        "-o",
        "tiles",
        "--tile",
        48,
    )
    assert "no query has another image" in run("evaluate", "tiles", status=1).stderr
