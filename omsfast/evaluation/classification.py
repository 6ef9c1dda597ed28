"""Train on one side of each split and classify the other; and tell whether methods differ."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from omsfast.embedding.ridge import balanced_examples
from omsfast.evaluation.methods import Entry, Method
from omsfast.evaluation.results import Record, Results, confusion_of
from omsfast.evaluation.splits import Split
from omsfast.runtime.memory import Array

CLASSIFIERS = "nearest_neighbour", "classifier"

_BLOCK_DISTANCES = 1 << 24
_CONFIDENCE = 0.95


class Trained:
    """A method that has seen a split's training images, and no others."""

    def __init__(self, method: Method, records: Array, labels: Array) -> None:
        self.space = method.space(records, records)
        self._points = self.space.place(records)
        self._labels = labels
        examples = balanced_examples(labels)
        self._classifier = method.classifier(records[examples], labels[examples])

    def nearest(self, records: Array) -> Array:
        """The label of each one's nearest neighbour. Ties go by row."""
        points = self.space.place(records)
        blocks = np.array_split(points, len(points) * len(self._points) // _BLOCK_DISTANCES + 1)
        rows = [self.space.matrix(block, self._points).argmin(1) for block in blocks]
        return self._labels[np.concatenate(rows)]

    def predictions(self, records: Array) -> dict[str, Array]:
        """By each of `CLASSIFIERS` that the method has."""
        own = {"classifier": self._classifier(records)} if self._classifier else {}
        return {"nearest_neighbour": self.nearest(records)} | own


@dataclass(frozen=True)
class Classification:
    labels: Array
    splits: Sequence[Split]
    # By (per_class, classifier) and by method: the values that are compared pair by pair.
    _paired: dict[tuple[int | None, str], dict[str, Array]] = field(default_factory=dict)

    def run(self, entry: Entry, changed: Sequence[tuple[Record, Array]], results: Results) -> None:
        """Add a method's rows. `changed` has the records of all items after each perturbation."""
        for per_class, splits in itertools.groupby(self.splits, lambda split: split.per_class):
            row = {"method": entry.method.name, "per_class": per_class}
            self._run(row, [*splits], entry, changed, results)
        results.differences = [*self._differences()]

    def _run(
        self,
        row: Record,
        splits: list[Split],
        entry: Entry,
        changed: Sequence[tuple[Record, Array]],
        results: Results,
    ) -> None:
        truths = [self.labels[split.test] for split in splits]
        versions = [entry.queries, *(records for _, records in changed)]
        predictions = []  # by split, version and classifier
        for split in splits:
            trained = Trained(entry.method, entry.gallery[split.train], self.labels[split.train])
            predictions.append([trained.predictions(each[split.test]) for each in versions])
        start = time.perf_counter()  # after compiling and loading
        speed = len(trained.nearest(entry.queries[split.test])) / (time.perf_counter() - start)

        def accuracies(version: int) -> dict[str, Array]:
            pairs = [*zip(predictions, truths, strict=True)]
            return {
                name: np.array([np.mean(found[version][name] == true) for found, true in pairs])
                for name in predictions[0][0]
            }

        plain = accuracies(0)
        fitted_on = {"fitted_on": "training images" if trained.space.is_fitted else None}
        results.append(
            row | {"splits": len(splits)} | _summary(plain) | fitted_on | entry.costs(speed)
        )
        for at, split in enumerate(splits):
            sizes = {"split": split.name, "train": len(split.train), "test": len(split.test)}
            scores = {
                name: float(plain[name][at]) if name in plain else None for name in CLASSIFIERS
            }
            results.splits.append(row | sizes | scores)
        for version, (change, _) in enumerate(changed, 1):
            results.robustness.append(row | change | _summary(accuracies(version)))
        true = np.concatenate(truths)
        guesses = {name: np.concatenate([each[0][name] for each in predictions]) for name in plain}
        _add_classes(row, true, guesses, results)
        for name, guessed in guesses.items():
            # With one split there are no trials to pair, so its test images are paired.
            values = plain[name] if len(splits) > 1 else (guessed == true).astype(float)
            self._paired.setdefault((row["per_class"], name), {})[row["method"]] = values

    def _differences(self) -> Iterator[Record]:
        for (per_class, name), by_method in self._paired.items():
            ranked = sorted(by_method, key=lambda method: -by_method[method].mean())
            for better, worse in itertools.combinations(ranked, 2):
                pair = {"method": better, "per_class": per_class, "other": worse, "by": name}
                yield pair | paired_interval(by_method[better] - by_method[worse])


def paired_interval(differences: Array) -> Record:
    """Student's interval of the mean."""
    from scipy.special import stdtrit

    count, mean = len(differences), float(differences.mean())
    if count < 2:
        return {"difference": mean, "low": None, "high": None, "differs": False}
    error = differences.std(ddof=1) / np.sqrt(count)
    margin = float(stdtrit(count - 1, (1 + _CONFIDENCE) / 2) * error)
    low, high = mean - margin, mean + margin
    return {"difference": mean, "low": low, "high": high, "differs": low > 0 or high < 0}


def _summary(accuracies: dict[str, Array]) -> Record:
    """The mean and the sample deviation over the splits."""
    summary: Record = {}
    for name in CLASSIFIERS:
        values = accuracies.get(name, np.empty(0))
        summary[name] = float(values.mean()) if len(values) else None
        summary[f"{name}_deviation"] = float(values.std(ddof=1)) if len(values) > 1 else None
    return summary


def _add_classes(row: Record, true: Array, guesses: dict[str, Array], results: Results) -> None:
    """Over the test images of all splits together."""
    labels, classes, counts = np.unique(true, return_inverse=True, return_counts=True)
    right = {name: np.bincount(classes, each == true) / counts for name, each in guesses.items()}
    for at, label in enumerate(labels.tolist()):
        scores = {name: float(right[name][at]) if name in right else None for name in CLASSIFIERS}
        results.classes.append(row | {"class": label, "test": int(counts[at])} | scores)
    for name, guessed in guesses.items():
        results.confusion += confusion_of(row | {"by": name}, true.tolist(), guessed.tolist())
