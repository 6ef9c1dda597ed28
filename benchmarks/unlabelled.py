"""What needs no labels: the AUROC of `outliers`, and the number of clusters that `cluster` chooses.

python -m benchmarks.unlabelled DATA [--tuning] [--preset NAME]

DATA holds the folder brodatz. The methods were chosen on every other plate; this scores the rest,
unless it is given --tuning.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks.classify import new_index, turned_crops
from omsfast.evaluation.oms_paper import TEXTURES, paper_set, read_album
from omsfast.index.tasks.cluster import group

TRIALS = 20
CROPS = 30  # of each plate


def filled(index, features):
    index.add_features(features, list(map(str, range(len(features)))))
    return index


def outliers(new, images, features, plates):
    """Ten known textures, with one crop each of 20 others: within the index, and as new images."""
    known, fresh = plates[:10, :20].ravel(), plates[:10, 20:24].ravel()
    foreign = plates[10:30, 0]
    within = filled(new(), features[np.r_[known, foreign]]).outliers(k=None)
    within.sort(key=lambda outlier: outlier.id)
    outside = filled(new(), features[known]).outliers(images[np.r_[fresh, foreign]])
    for found in within, outside:
        is_foreign = np.arange(len(found)) >= len(found) - len(foreign)
        flags = np.array([outlier.unusual for outlier in found])
        auroc = roc_auc_score(is_foreign, [outlier.score for outlier in found])
        yield auroc, flags[is_foreign].mean(), flags[~is_foreign].mean()


def clusters(index, labels):
    model = index.read(lambda searcher: group(searcher, None)).model
    return model.n_clusters, adjusted_rand_score(labels, model.labels_)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--preset", default="surface")
    arguments = parser.parse_args()
    album = arguments.data / "brodatz"
    images, labels = turned_crops(album, int(not arguments.tuning), CROPS)
    rows = np.arange(len(labels)).reshape(-1, CROPS)
    draws = [np.random.default_rng(seed).permutation(rows) for seed in range(TRIALS)]
    with tempfile.TemporaryDirectory() as folder:

        def new():
            return new_index(folder, {"preset": arguments.preset})

        features = new().extract(images)
        scores = np.array([list(outliers(new, images, features, plates)) for plates in draws])
        for name, trials in zip(["in the index", "new images"], scores.swapaxes(0, 1), strict=True):
            auroc, caught, alarms = trials.mean(0)
            print(
                f"outliers, {name}: AUROC {auroc:.3f}, at least {trials[:, 0].min():.3f}; "
                f"called unusual: {caught:.1%} of foreign, {alarms:.1%} of known"
            )
        for crops in 12, CROPS:
            chosen = [plates[:20, :crops].ravel() for plates in draws]
            counts, agreement = np.transpose(
                [clusters(filled(new(), features[some]), labels[some]) for some in chosen]
            )
            print(
                f"20 plates of {crops}: {np.sort(counts).astype(int)}, ARI {agreement.mean():.3f}"
            )
        paper = paper_set(read_album(album, TEXTURES), 0)
        print("paper set:", *clusters(filled(new(), new().extract(paper.images)), paper.labels))


if __name__ == "__main__":
    main()
