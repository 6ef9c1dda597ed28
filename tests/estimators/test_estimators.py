import pickle
import threading
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import SpectralClustering
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import omsfast
from tests import reference
from tests.helpers import ROOT, python

MODELS = [
    omsfast.Whitener(),
    omsfast.KMeans(3),
    omsfast.KNeighborsTransformer(),
    omsfast.KNeighborsClassifier(),
]


def answer(model, X):
    """As flat, dense rows."""
    result = model.predict_proba(X) if hasattr(model, "classes_") else model.transform(X)
    return result.toarray() if hasattr(result, "toarray") else result.reshape(len(X), -1)


@pytest.fixture
def X(rng):
    return rng.random((60, 3, 2, 8), np.float32)


@pytest.fixture
def y():
    return np.arange(60) % 3


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_descriptors_flat_rows_and_tables_give_one_answer(model, X, y):
    fitted = clone(model).fit(X, y)
    assert fitted.n_features_in_ == 48
    flat = X.reshape(60, 48)
    for rows in flat, flat.tolist(), pd.DataFrame(flat, columns=omsfast.GaborBank().feature_names):
        other = clone(model).set_params(orientations=8).fit(rows, y)
        assert_array_equal(answer(pickle.loads(pickle.dumps(other)), rows), answer(fitted, X))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_mistakes_are_input_errors(model, X, y):
    with pytest.raises(NotFittedError) as caught:
        (model.predict if hasattr(model, "predict") else model.transform)(X)
    assert isinstance(caught.value, omsfast.InputError)
    spoilt = X.copy()
    spoilt[7, 0, 0, 0] = np.nan
    for wrong, message in [
        (spoilt, "row 7 of"),
        (X.reshape(60, 48), "orientations="),
        (np.ma.masked_less(X, 0.1), "masked"),
        (X.astype(complex), "Complex"),
    ]:
        with pytest.raises(omsfast.InputError, match=message):
            clone(model).fit(wrong, y)
    fitted = clone(model).fit(X, y)
    for wrong, message in (spoilt, "row 7 of"), (X[:, :2], "expecting 48 features"):
        with pytest.raises(omsfast.InputError, match=message):
            answer(fitted, wrong)


def test_a_grid_search_goes_from_images_to_labels(folder):
    paths = sorted(folder.rglob("*.png"))
    labels = [path.parent.name for path in paths]
    steps = omsfast.GaborFeatures(), omsfast.Whitener(), omsfast.KNeighborsClassifier(1)
    grid = {
        "gaborfeatures__bank": [None, omsfast.GaborBank(orientations=6)],
        "kneighborsclassifier__max_angle": [0, None],
    }
    search = GridSearchCV(make_pipeline(*steps), grid, cv=2, error_score="raise").fit(paths, labels)
    assert search.best_params_["kneighborsclassifier__max_angle"] is None
    assert search.best_score_ > 0.9
    assert pickle.loads(pickle.dumps(search)).predict(paths).tolist() == labels


def test_tables_keep_their_index_and_name_their_columns(folder):
    paths = sorted(map(str, folder.rglob("*.png")))[:4]
    table = pd.DataFrame({"path": paths}, index=list("abcd"))
    bank = omsfast.GaborBank(polarity=True)
    pipeline = make_pipeline(omsfast.GaborFeatures(bank), omsfast.Whitener(orientations=8))
    result = pipeline.set_output(transform="pandas").fit_transform(table)
    X = omsfast.extract(paths, bank)
    assert result.index.tolist() == list("abcd")
    assert_allclose(result["scale1_polarity_3"], reference.whiten(X)[:, 1, 2, 3], atol=1e-4)
    columns = make_column_transformer((omsfast.GaborFeatures(bank, flat=True), "path"))
    assert_allclose(columns.fit_transform(table), X.reshape(4, -1), rtol=1e-5)


@pytest.mark.parametrize("lone", ["brick.png", np.zeros((64, 64)), np.zeros((64, 64, 3))])
def test_a_lone_image_is_not_taken_for_a_sample(lone):
    with pytest.raises(omsfast.InputError, match=r"for each sample|too small"):
        omsfast.GaborFeatures().transform(lone)


def test_kmeans_measures_and_scores_against_its_centres(X):
    model = omsfast.KMeans(4).fit(X[:40])
    expected = reference.distances(X[40:], model.cluster_centers_, substeps=2)
    assert_allclose(model.transform(X[40:]), expected, rtol=1e-4)
    assert model.score(X[40:]) == pytest.approx(-(expected.min(1) ** 2).sum(), rel=1e-5)


def test_a_client_is_shared_with_clones_and_left_out_of_pickles():
    model = omsfast.KMeans(3, client=threading.Lock())  # like a client, it cannot be copied
    assert clone(model).get_params() == model.get_params()
    assert pickle.loads(pickle.dumps(model)).client is None


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_the_graph_is_scikit_learns_own_on_the_reference_distances(X, mode):
    theirs = sklearn.neighbors.KNeighborsTransformer(mode=mode, metric="precomputed")
    expected = theirs.fit_transform(reference.distances(X, X, mirror=True))
    graph = omsfast.KNeighborsTransformer(mode=mode, mirror=True).fit_transform(X)
    assert_array_equal(graph.indptr, expected.indptr)
    assert_array_equal(graph.indices, expected.indices)
    assert_allclose(graph.data, expected.data, rtol=1e-5)


def test_the_graph_feeds_spectral_clustering(X):
    spectral = SpectralClustering(2, affinity="precomputed_nearest_neighbors", random_state=0)
    X[30:] += 0.3
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # it may be in two parts
        labels = make_pipeline(omsfast.KNeighborsTransformer(10), spectral).fit_predict(X)
    assert_array_equal(labels == labels[0], np.arange(60) < 30)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_the_vote_is_scikit_learns_own_on_the_reference_distances(X, y, weights):
    matrix = reference.distances(X, X[:40], substeps=2)
    theirs = sklearn.neighbors.KNeighborsClassifier(4, weights=weights, metric="precomputed")
    theirs.fit(matrix[:40], y[:40])
    ours = omsfast.KNeighborsClassifier(4, weights=weights, substeps=2).fit(X[:40], y[:40])
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(matrix), atol=1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(matrix))


def test_searches_take_scikit_learns_keywords(X):
    model = omsfast.NearestNeighbors().fit(X)
    rows = model.kneighbors(X, n_neighbors=3, return_distance=False)
    assert_array_equal(rows, np.argsort(reference.distances(X, X))[:, :3])
    with pytest.raises(omsfast.InputError, match="only one"):
        model.kneighbors(X, 3, n_neighbors=3)
    with pytest.raises(omsfast.InputError, match="mode must be"):
        model.kneighbors_graph(mode="other")


def test_a_memory_map_is_not_copied(tmp_path, rng):
    np.save(tmp_path / "X.npy", rng.random((200_000, 48), np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    whitener = omsfast.Whitener(orientations=8).fit(X[:10])
    kmeans = omsfast.KMeans(2, orientations=8).fit(X[:10])
    for call in whitener.fit, kmeans.transform:
        call(X[:10])
        tracemalloc.start()
        call(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 2
    assert np.shares_memory(kmeans._to_fit(X), X)


def test_functions_the_index_and_commands_never_import_scikit_learn(folder, tmp_path):
    code = """
        import os, sys, omsfast
        from click.testing import CliRunner
        from omsfast.cli import main

        sys.modules["sklearn"] = None  # so that any import of it fails
        os.chdir(sys.argv[1])
        X = omsfast.extract([sys.argv[2]] * 2)
        omsfast.cdist(X, X), omsfast.pdist(X), omsfast.match(X, X), omsfast.knn(X, X, 1)
        omsfast.pair_distance(8)(*X)
        for name in main.list_commands(None):
            main.get_command(None, name)
        for command in sys.argv[3:]:
            result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
            assert result.exit_code == 0, result.output
        print(len(omsfast.Index.open("index").search(sys.argv[2], k=3)[0]))
    """
    commands = [
        "index images -o index",
        "search index images/texture00/00.png",
        "classify index images/texture00/00.png",
        "cluster index -k 3",
        "duplicates index",
        "evaluate images",
    ]
    assert python(code, tmp_path, ROOT / "data/samples/brick.png", *commands) == "3\n"
