"""The photo preset, through the index and the commands."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial import distance

import omsfast
from omsfast.evaluation.rotated import random_crops
from omsfast.evaluation.scores import clustering_accuracy
from omsfast.features.descriptors import PHOTO_DESCRIPTORS, PHOTO_WEIGHTS
from omsfast.index.storage import writer
from tests import reference

TINTS = {"red": (1, 0.5, 0.4), "green": (0.4, 1, 0.5)}


@pytest.fixture(scope="module")
def photos(tmp_path_factory, textures):
    """Three textures in two tints: 6 classes of 8, which need both colour and texture."""
    root, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for seed, (name, tint) in enumerate(TINTS.items()):
        crops = random_crops(dict(list(textures.items())[:3]), 8, 96, seed)
        for number, (pixels, label) in enumerate(zip(crops.images, crops.labels, strict=True)):
            (root / f"{name}_{label}").mkdir(exist_ok=True)
            rgb = pixels[..., None] * np.multiply(tint, rng.uniform(0.98, 1))
            Image.fromarray(rgb.astype(np.uint8)).save(
                root / f"{name}_{label}/{name}{number:02}.png"
            )
    return root


@pytest.fixture
def paths(photos):
    return sorted(photos.rglob("*.png"))


@pytest.fixture
def index(run, photos):
    run("index", photos, "-o", "index", "--preset", "photo")
    return omsfast.Index.open("index")


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def fused(features, weights):
    """Equations 9 to 11 in float64, measured from 0. Each term: (descriptors, items, items)."""
    terms, means = [], []
    for name in weights:
        values = features[name].astype(float)
        if name == "gabor":
            logs = np.log(values + 1e-5)
            scores = (logs - logs.mean((0, 3), keepdims=True)) / logs.std((0, 3), keepdims=True)
            own = reference.distances(scores, scores)
        elif name == "surface":
            own = distance.cdist(values, values)
        elif PHOTO_DESCRIPTORS[name].metric == "jeffrey":
            own = reference.jeffrey(values, values)
        else:
            scores = (values - np.nanmean(values, 0)) / np.nanstd(values, 0)
            own = distance.cdist(scores, scores)
        pairs = own[np.triu_indices(len(own), 1)]
        gain = weights[name] / (6 * np.nanstd(pairs)) / sum(weights.values())
        terms.append(gain * own)
        means.append(gain * np.nanmean(pairs))
    shared = np.tensordot(means, ~np.isnan(terms), 1)
    return np.nan_to_num(terms) * sum(means) / shared


@pytest.mark.parametrize("weights", [{}, {"edges": 2, "colour": 0, "tamura": 0.5}])
def test_fused_distances_and_their_parts_follow_the_equations(index, paths, tmp_path, weights):
    for number in range(5):  # incomplete rows
        Image.open(paths[9 * number]).convert("L").save(tmp_path / f"scan{number}.png")
    index.add(tmp_path.glob("scan*.png"))
    features = index.table(normalised=False)[1]
    used = {name: weight for name, weight in (PHOTO_WEIGHTS | weights).items() if weight}
    terms = fused(features, used)
    assert_allclose(index.distances(features, features, weights=weights), terms.sum(0), atol=1e-4)
    answers = index.search_features(features, 60, weights=weights, rerank=False)
    for query, hits in enumerate(answers):
        assert hits == sorted(hits, key=lambda hit: (hit.distance, hit.id))
        found = [[hit.parts[name] for hit in hits] for name in used]
        assert_allclose(found, terms[:, query, [hit.id for hit in hits]], atol=1e-4)


def test_reranked_hits_are_explained_and_do_not_depend_on_k_or_threads(index, paths):
    for path, hits in zip(paths, index.search(paths, 8), strict=True):
        assert hits[0].path == str(path)
        assert hits[1].label == path.parent.name
        assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)
        assert all(sum(h.parts.values()) == pytest.approx(h.distance, abs=1e-6) for h in hits)
        assert hits[1].parts["neighbours"] < 0
    features = index.extract(paths[5])
    assert (
        index.search_features(features, 3, n_jobs=1)[0]
        == index.search_features(features, 40)[0][:3]
    )


def test_segments_change_no_hit(index, paths, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_ROWS", 10)
    pieces = omsfast.Index.create(tmp_path / "pieces", preset="photo")
    pieces.add_features(index.table(normalised=False)[1], list(map(str, paths)))
    features = index.extract(paths[:3])
    whole, split = (
        [[(hit.id, hit.distance) for hit in hits] for hits in each.search_features(features, 30)]
        for each in (index, pieces)
    )
    assert (pieces.info()["segments"], split) == (5, whole)


def test_a_grey_scan_finds_its_texture_in_either_tint(index, paths):
    hits = index.search(Image.open(paths[0]).convert("L"), 5)[0]
    assert hits[0].path == str(paths[0])
    assert {hit.label[-9:] for hit in hits} == {"texture00"}
    assert {hit.parts["colour"] for hit in hits} == {0}
    no_gabor = dict.fromkeys(("gabor", "lbp", "surface"), 0)
    unknown = index.search(Image.open(paths[0]).convert("L"), 3, weights=no_gabor, rerank=False)[0]
    assert [hit.id for hit in unknown] == [0, 1, 2]
    features = index.table(normalised=False)[1]
    usual = index.distances(features, features, weights=no_gabor)[np.triu_indices(48, 1)].mean()
    assert [hit.distance for hit in unknown] == pytest.approx([usual] * 3, rel=1e-4)


@pytest.mark.parametrize("coloured", [1, 2, 5, 47])
@pytest.mark.parametrize("rerank", [True, False])
def test_every_picture_finds_itself_first_at_zero(tmp_path, paths, coloured, rerank):
    pictures = [Image.open(p).convert("RGB" if n < coloured else "L") for n, p in enumerate(paths)]
    index = omsfast.Index.create(tmp_path / "index", preset="photo")
    index.add_features(index.extract(pictures), list(map(str, paths)))
    for id, (own, other) in enumerate(index.search(pictures, 2, rerank=rerank)):
        assert (own.id, own.distance, set(own.parts.values())) == (id, 0, {0})
        assert other.distance > 0
        assert min(part for name, part in other.parts.items() if name != "neighbours") >= 0


def test_empty_and_tiny_indexes(tmp_path, paths):
    index = omsfast.Index.create(tmp_path / "index", preset="photo")
    for count, path in enumerate(paths[:20:8]):
        hits = index.search(paths[0])[0]
        assert [hit.id for hit in hits][:1] == [0][:count]
        assert len(hits) == count
        assert np.isfinite([hit.distance for hit in hits]).all()
        index.add(path)
    assert index.search([]) == []


def test_colour_counts_once_it_arrives_in_a_settled_index_of_scans(index, paths, tmp_path):
    scans = omsfast.Index.create(tmp_path / "scans", preset="photo")
    features = index.stored_features(np.arange(1000) % 48)
    scans.add_features(
        {name: features[name] for name in ("gabor", "lbp")}, list(map(str, range(1000)))
    )
    assert scans.info()["normaliser"]["state"] == "fixed"
    scans.add(paths)
    assert any(hit.parts["colour"] for hit in scans.search(paths[0], 100)[0])


@pytest.mark.parametrize("preset", ["photo", "texture"])
def test_feedback_draws_hits_to_the_liked_and_from_the_unliked(run, photos, paths, preset):
    run("index", photos, "-o", "index", "--preset", preset)

    def ranks(*options):
        hits = lines(run("search", "index", paths[0], "-k", 48, "--json", *options))
        assert all(
            sum(h["parts"].values()) == pytest.approx(h["distance"], abs=1e-5)
            for h in hits
            if h["parts"]
        )
        return {hit["id"]: hit["rank"] for hit in hits}

    plain, liked = ranks(), ranks("--like", 40, "--like", paths[41])
    assert {liked[id] for id in (0, 40, 41)} == {1, 2, 3}
    assert sum(liked[id] for id in range(42, 48)) < sum(plain[id] for id in range(42, 48))
    unliked = ranks("--unlike", 24)
    assert 24 not in unliked
    assert sum(unliked[id] + 1 for id in range(25, 32)) > sum(plain[id] for id in range(25, 32))
    assert "id 99" in run("search", "index", paths[0], "--like", 99, status=1).stderr


def test_descriptors_are_chosen_and_weighted(run, photos, paths):
    options = "--preset", "photo", "--descriptor", "colour", "--descriptor", "edges"
    for _ in range(2):
        run("index", photos, "-o", "index", *options, "--weight", "edges=0.25")
    assert omsfast.Index.open("index").settings.weights == {
        "gabor": 0,
        "colour": 1.5,
        "edges": 0.25,
    }
    (hit,) = lines(run("search", "index", paths[0], "-k", 1, "--json", "--no-rerank"))
    assert list(hit["parts"]) == ["colour", "edges"]
    assert "neighbours" in run("search", "index", paths[0]).stdout
    assert (
        "no descriptor 'lbp'"
        in run("search", "index", paths[0], "--weight", "lbp=1", status=1).stderr
    )
    assert (
        "weight must be"
        in run("search", "index", paths[0], "--weight", "edges=-1", status=1).stderr
    )
    assert (
        "choose among"
        in run("index", photos, "-o", "other", "--descriptor", "color", status=2).stderr
    )
    assert "scale_shifts" in run("search", "index", paths[0], "--scale-shifts", 1, status=1).stderr


def test_attached_vectors_rank_and_survive(run, index, photos, paths, tmp_path, rng):
    vectors = np.eye(4)[np.arange(48) % 4] + 0.01 * rng.normal(size=(48, 4))
    np.savez("own.npz", names=[path.name for path in paths[:40]], features=vectors[:40])
    run("attach", "index", "net", "own.npz", "--weight", 1000)
    hits = lines(run("search", "index", paths[1], "--json", "--vectors", "net", "own.npz"))
    assert all(hit["id"] % 4 == 1 or hit["id"] >= 40 for hit in hits)
    assert index.search(paths[1], 1)[0][0].parts["net"] == 0
    index.attach("net", vectors[40:], range(40, 48))
    assert [h.id % 4 for h in index.search_features({"net": vectors[[2]]}, 12)[0]] == [2] * 12

    index.add(photos, labels=dict.fromkeys(paths, "relabelled"))
    run("index", photos, "-o", "index", "--preset", "photo")
    index.compact()
    index.verify()
    assert_allclose(index.table(normalised=False)[1]["net"], vectors, rtol=1e-6)
    before = (index.path / "manifest.json").read_bytes()
    for name, values, rows, cause in [
        ("net", vectors[:1, :3], paths[:1], "already holds 4"),
        ("colour", vectors[:1], paths[:1], "taken"),
        ("new", vectors[:2], [paths[0], paths[0].name], "more than one"),
        ("new", vectors[:1], ["absent.png"], "no row absent.png"),
        ("new", [[1, np.nan]], paths[:1], "NaN"),
    ]:
        with pytest.raises(omsfast.InputError, match=cause):
            index.attach(name, values, rows)
    assert (index.path / "manifest.json").read_bytes() == before


def test_training_is_stored_used_and_forgotten(run, index, paths, tmp_path):
    before = index.search(paths[0], 5)
    table = "".join(f"{path.name},{path.parent.name[-9:]}\n" for path in paths[::2])
    (tmp_path / "labels.csv").write_text(table)
    assert (
        "24 images in 3 classes"
        in run("train", "index", "--labels", "labels.csv", "--keep", 0.5).stdout
    )
    kept = sum(values.shape[1] for name, values in index.table()[1].items() if name != "gabor")
    assert 314 < kept <= 334
    assert index.search(paths[0], 5) != before
    assert "too high" in run("evaluate", "index", "--no-cluster", "--method", "default").stderr

    shutil.move("index", "moved")
    run("refit", "moved")
    run("remove", "moved", "--id", 0)
    run("verify", "moved")
    verdicts = lines(run("classify", "moved", *paths[1::2], "--json", "--coverage", 1))
    right = [v["label"] == p.parent.name[-9:] for v, p in zip(verdicts, paths[1::2], strict=True)]
    assert np.mean(right) > 0.7
    Image.new("RGB", (64, 64), "blue").save("blue.png")
    assert lines(run("classify", "moved", "blue.png", "--json"))[0]["known"] is False

    run("train", "moved", "--forget")
    assert len(list((tmp_path / "moved").glob("*.h5"))) == 1
    assert lines(run("classify", "moved", paths[3], "--json"))[0]["label"] == paths[3].parent.name


def test_training_names_what_it_lacks(run, folder, index, paths):
    run("index", folder, "-o", "textures")
    assert "for the photo preset" in run("train", "textures", "--keep", 0.5, status=1).stderr
    with pytest.raises(omsfast.InputError, match="from 2 to"):
        index.train({paths[0]: "a", paths[1]: "a"})
    with pytest.raises(omsfast.InputError, match="does not hold"):
        index.train({"absent.png": "a"})


def test_the_other_commands_use_the_fused_distance(run, index, photos, paths):
    items, features = index.table(normalised=False)
    run("distances", "index", "-o", "matrix.npy")
    assert_array_equal(np.load("matrix.npy"), index.distances(features, features))
    clusters = json.loads(run("cluster", "index", "-k", 6, "--json").stdout)["items"]
    assert (
        clustering_accuracy([i.label for i in items], np.array([c["cluster"] for c in clusters]))
        > 0.7
    )
    for suffix in "npz", "npy", "csv", "h5":
        run("export", "index", "-o", f"all.{suffix}")
    with np.load("all.npz") as saved:
        assert_array_equal(saved["features_colour"], features["colour"])
    assert np.load("all.npy").shape == (48, sum(values[0].size for values in features.values()))

    scores = json.loads(run("evaluate", photos, "--preset", "photo", "-k", 7, "--json").stdout)
    searched = [
        [hit.label == item.label for hit in index.search(item.path, 7, ids=others)[0]]
        for item in items
        for others in [[other.id for other in items if other is not item]]
    ]
    precision = {name: method["precision"]["7"] for name, method in scores["methods"].items()}
    assert precision["default"] == pytest.approx(np.mean(searched))
    assert precision["default"] > precision["paper"] + 0.2


def test_the_fusion_paper_is_reproduced(run, photos, tmp_path):
    run("reproduce", "fusion", "--data", photos, "--trials", 2)
    results = json.loads((tmp_path / "omsfast-fusion/results.json").read_text())
    assert results["accuracy"]["48"]["5"]["mean"] > 90
    ablation = results["ablation"]
    assert len(ablation) == 7 + len(PHOTO_WEIGHTS)
    assert ablation["default"]["accuracy"]["5"] > ablation["moments alone"]["accuracy"]["5"]
    assert (tmp_path / "omsfast-fusion/hits.html").read_text().count("<img") == 6 * 21
