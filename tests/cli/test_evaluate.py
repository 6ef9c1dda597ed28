import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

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
def test_a_folder_and_its_index_score_alike(run, folder, monkeypatch):
    from omsfast.report import score_plots

    drawn_bars, save = [], score_plots.save_figure

    def record(figure, path):
        drawn_bars.extend(bars[0].get_height() for bars in figure.axes[1].containers)
        save(figure, path)

    monkeypatch.setattr(score_plots, "save_figure", record)
    answer = json.loads(run("evaluate", folder, "--plot", "scores.png", "--json").stdout)
    found, indexed = answer["methods"], scores(run, "index")
    assert found["default"] == indexed["default"]
    assert (
        found["plain"]["r_precision"]
        < found["paper"]["r_precision"]
        <= found["default"]["r_precision"]
    )
    assert drawn_bars == pytest.approx([100 * s["r_precision"] for s in answer["scores"]])
    assert Image.open("scores.png").text["Software"] == "made by omsfast"
    assert "P@3" in run("evaluate", "index", "-k", 3).stdout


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
    theirs = [
        "--features",
        "features.npz",
        "--metric",
        "oms",
        "--substeps",
        2,
        "--no-cluster",
        "--no-rerank",
    ]
    theirs += ["--matrix", "distances.npy", "--holds", "distances"]
    theirs += ["--matrix", "similarities.csv", "--holds", "similarities"]
    found = scores(run, "index", "--method", "default", *theirs)
    alone = scores(run, *theirs)
    assert [*alone] == ["features.npz", "distances.npy", "similarities.csv"]
    assert [*found] == ["index", "default", *alone]
    for result in [*found.values(), *alone.values()]:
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


def test_every_format_keeps_class_names_as_text(run, folder):
    odd = "=1+1 $_&%|<b>[x]\\"
    (folder / "texture00").rename(folder / odd)
    outputs = [part for suffix in ("csv", "md", "tex", "json") for part in ("-o", f"t.{suffix}")]
    outputs += ["--plot", "t.svg", "--plot", "t.pdf", "--show", "classes", "--show", "confusion"]
    protocol = "--per-class", "2,3", "--trials", 3, "--seed", 7, "--perturb", "blur"
    text = run("evaluate", folder, "--method", "paper,lbp", *protocol, *outputs).stdout
    saved = json.loads(Path("t.json").read_text())
    best = saved["scores"][0]
    cell = f"{100 * best['classifier']:.1f} ± {100 * best['classifier_deviation']:.1f}"
    assert cell in text
    assert cell in Path("t.md").read_text("utf-8")
    assert r"=1+1 \$\_\&%\|\<b\>\[x\]\\" in Path("t.md").read_text("utf-8")
    latex = Path("t.tex").read_text()
    assert cell.replace("±", r"$\pm$") in latex
    assert r"=1+1 \$\_\&\%\textbar{}\textless{}b\textgreater{}{[}x{]}\textbackslash{}" in latex
    rows = [*csv.DictReader(Path("t.csv").read_text().splitlines())]
    assert float(rows[0]["classifier"]) == best["classifier"]
    assert next(row["class"] for row in rows if row["table"] == "classes") == f"'{odd}"
    assert "blur: deviation in pixels" in Path("t.svg").read_text("utf-8")
    assert Path("t.pdf").read_bytes().startswith(b"%PDF")
    assert (saved["run"]["seed"], saved["run"]["versions"]["numpy"]) == (7, np.__version__)
    assert saved["run"]["methods"]["paper"]["settings"]["substeps"] == 1


def test_samples_in_folders_stay_on_one_side(run, folder):
    for path in [*folder.glob("*/*.png")]:
        (sample := path.parent / "abc"[int(path.stem) % 3]).mkdir(exist_ok=True)
        path.rename(sample / path.name)
    arguments = folder, "--method", "paper", "--groups", "folders", "--per-class", 1, "--json"
    saved = json.loads(run("evaluate", *arguments).stdout)
    assert (saved["run"]["classes"], saved["run"]["groups"]) == (5, 15)
    assert {(split["train"], split["test"]) for split in saved["splits"]} == {(5, 20)}
