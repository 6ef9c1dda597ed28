"""What an evaluation found, as tables of plain records."""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

Record = dict[str, Any]

TABLES = "scores", "splits", "differences", "classes", "confusion", "robustness"


class Results(list[Record]):
    """A record of scores for each method, which `pandas.DataFrame` takes as it is.

    Scores are shares of 1, and None where a method has none. The other tables are lists of
    records too.

    Attributes:
        splits: Each method's accuracy on each split.
        differences: For each pair of methods, a paired 95% interval of their difference.
        classes: Each method's scores on each class.
        confusion: How often each class was taken for each other, where that is not 0.
        robustness: Each method's scores at each strength of each perturbation.
        rankings: By the name of each row of retrieval, its scores with a precision-recall curve.
        run: The versions, settings, seed and checksums.
        notes: What a reader of the tables must know.
        skipped: The images that some method could not use, and that none was scored on.
    """

    def __init__(self) -> None:
        super().__init__()
        self.splits: list[Record] = []
        self.differences: list[Record] = []
        self.classes: list[Record] = []
        self.confusion: list[Record] = []
        self.robustness: list[Record] = []
        self.rankings: dict[str, Record] = {}
        self.run: Record = {}
        self.notes: list[str] = []
        self.skipped: list[Any] = []

    def table(self, name: str) -> list[Record]:
        """One of `TABLES`."""
        return [*self] if name == "scores" else getattr(self, name)


def title(record: Record) -> str:
    """The name of a record's row."""
    return f"{record['method']}{', re-ranked' if record.get('reranked') else ''}"


def confusion_of(row: Record, true: Iterable[str], predicted: Iterable[str]) -> Iterator[Record]:
    counts = collections.Counter(zip(true, predicted, strict=True))
    for (label, guess), count in sorted(counts.items()):
        yield row | {"class": label, "predicted": guess, "count": count}
