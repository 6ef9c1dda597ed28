"""Divide items into those to train on and those to test: as lists say, or at random."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.evaluation.scores import Items, codes
from omsfast.runtime.memory import Array
from omsfast.tables.cells import NAME_HEADINGS, read_csv
from omsfast.tables.labels import read_labels
from omsfast.tables.names import Directory, image_of

_ATTEMPTS = 100  # to draw groups that leave some of every class to test


class Split(NamedTuple):
    """Positions among the items."""

    name: str
    train: Array
    test: Array
    per_class: int | None = None


class Lists:
    """Pairs of files that list images, as `name class` like Outex's or by name like DTD's."""

    def __init__(
        self, train: Sequence[Path], test: Sequence[Path], files: list[str], encoding: str | None
    ) -> None:
        if not (train and test) or (len(train) not in (1, len(test))):
            raise InputError("give a list to train on for each list to test, or one for all")
        self.pairs = [*zip([*train] * len(test), test, strict=False)]
        self.images = {path: _read_list(path, files, encoding) for path in (*train, *test)}
        self.labels: dict[str, str] = {}  # of every listed image; empty where no list gives one
        for path, listed in self.images.items():
            for name, label in listed.items():
                known = self.labels[name] = self.labels.get(name) or label
                if label and label != known:
                    raise InputError(
                        f"{name} is {label!r} in {path}, but {known!r} in another list"
                    )

    def splits(self, items: Items) -> list[Split]:
        files = [*map(image_of, items.names)]
        splits = []
        for pair in self.pairs:
            train, test = (np.flatnonzero([f in self.images[path] for f in files]) for path in pair)
            splits.append(Split(" / ".join(map(str, pair)), train, test))
            _check_apart(splits[-1], items)
        return splits


def random_split(items: Items, per_class: int, seed: int, trial: int) -> Split:
    """So many of each class to train on. The rest are tested, but for those of the same groups."""
    generator = np.random.default_rng([seed, trial, per_class])
    names, classes = np.unique(items.labels, return_inverse=True)
    groups = codes(items.each_group(), {})
    is_grouped = groups.max() + 1 < len(groups)
    for _ in range(_ATTEMPTS if is_grouped else 1):
        offered = _whole_groups(classes, groups, per_class, generator) if is_grouped else True
        members = [np.flatnonzero((classes == number) & offered) for number in range(len(names))]
        train = [generator.choice(rows, min(per_class, len(rows)), False) for rows in members]
        is_test = ~np.isin(groups, groups[np.concatenate(train)])
        tested = np.bincount(classes[is_test], minlength=len(names))
        if tested.all():
            return Split(str(trial), np.sort(np.hstack(train)), np.flatnonzero(is_test), per_class)
    raise InputError(
        f"training on {per_class} of the class {str(names[tested.argmin()])!r} leaves "
        f"{'no other group' if is_grouped else 'none'} of it to test"
    )


def _whole_groups(
    classes: Array, groups: Array, per_class: int, generator: np.random.Generator
) -> Array:
    """Which items are in the groups that were drawn, until every class had enough."""
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    lacking = np.full(classes.max() + 1, per_class)
    is_drawn = np.zeros(len(groups), bool)
    for group in generator.permutation(len(members)):
        if (lacking[classes[members[group]]] > 0).any():
            is_drawn[members[group]] = True
            np.subtract.at(lacking, classes[members[group]], 1)
    return is_drawn


def _check_apart(split: Split, items: Items) -> None:
    groups = [*items.each_group()]
    trained = {groups[at]: items.names[at] for at in split.train}
    classes = {items.labels[at] for at in split.train}
    for at in split.test:
        name, label = items.names[at], items.labels[at]
        if other := trained.get(groups[at]):
            both = name if at in split.train else f"the group of {name} and {other}"
            raise InputError(f"{both} is on both sides of {split.name}")
        if label not in classes:
            raise InputError(
                f"{split.name} tests {name}, but trains on no image of class {label!r}"
            )


def _read_list(path: Path, files: list[str], encoding: str | None) -> dict[str, str]:
    """Each listed image's class, which is empty in a list of names alone."""
    directory = Directory(files)
    lines = ["\t".join(line.cells) for line in read_csv(path, encoding, "\t")]
    if lines[0] == str(len(lines) - 1) or lines[0].lower() in NAME_HEADINGS:
        del lines[0]
    if not any(map(directory.matches, lines)) and len(read_csv(path, encoding)[0].cells) > 1:
        return read_labels(path, files, False, encoding, on_unmatched=_refuse)
    positions = [*map(directory.find, lines)]
    _refuse(path, [name for name, at in zip(lines, positions, strict=True) if at is None])
    return {files[at]: "" for at in positions if at is not None}


def _refuse(path: Path, missing: Sequence[str]) -> None:
    if missing:
        more = f", and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(f"{path} lists {missing[0]}{more}, but there is no such image")
