"""An evaluation's results as one figure, in PNG, SVG or PDF."""

import io
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from omsfast.errors import MissingExtraError
from omsfast.evaluation.classification import CLASSIFIERS
from omsfast.evaluation.perturbations import PERTURBATIONS
from omsfast.evaluation.results import Record, Results, title
from omsfast.evaluation.scores import RECALL_LEVELS
from omsfast.report.score_tables import confusion_matrices, heading
from omsfast.runtime.files import MARK, write_whole
from omsfast.runtime.text import printable

try:
    import matplotlib
    from matplotlib.figure import Figure
except ModuleNotFoundError:
    raise MissingExtraError("plots need", "plots") from None

_COLUMNS = 2
_MOST_NAMED_CLASSES = 25
_BARS = "r_precision", "mean_average_precision", "nearest_neighbour", "clustering_accuracy"

Style = Callable[[Record], dict[str, Any]]


def plot_results(path: Path, results: Results, confusion: bool = False) -> None:
    """Two panels of scores, one for each perturbation, and any confusion matrices."""
    size = max(results.run.get("per_class", [None]))  # robustness is drawn for the largest alone
    robustness = (record for record in results.robustness if record.get("per_class") == size)
    changes = _by(robustness, lambda record: record["perturbation"])
    matrices = [*confusion_matrices(results.confusion)] if confusion else []
    methods = [*results.run["methods"]]

    def style(record: Record) -> dict[str, Any]:
        colour = f"C{methods.index(record['method'])}"
        return {"color": colour, "linestyle": "--" if record.get("reranked") else "-"}

    # Class names are text, though they may hold dollars; and journals want TrueType in a PDF.
    with matplotlib.rc_context({"text.parse_math": False, "pdf.fonttype": 42}):
        figure, panels = new_figure(2 + len(changes) + len(matrices))
        (_retrieval if results.rankings else _classification)(panels[:2], results, style)
        score = "r_precision" if results.rankings else "nearest_neighbour"
        for axes, (name, records) in zip(panels[2:], changes.items(), strict=False):
            for own in _by(records, title).values():
                points = sorted((record["strength"], 100 * record[score]) for record in own)
                axes.plot(*zip(*points, strict=True), marker="o", **style(own[0]))
            axes.set(xlabel=f"{name}: {PERTURBATIONS[name].unit}", ylabel=f"{heading(score)}, %")
            axes.set(title=size and f"{size} training images a class")
        for axes, matrix in zip(panels[2 + len(changes) :], matrices, strict=True):
            _confusion(axes, *matrix)
        save_figure(figure, path)


def new_figure(count: int) -> tuple[Figure, list[Any]]:
    """With so many panels, for scores in per cent."""
    rows = math.ceil(count / _COLUMNS)
    figure = Figure((9, 0.5 + 3.5 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, min(count, _COLUMNS), 1 + at) for at in range(count)]
    for panel in panels:
        panel.set(ylim=(0, 103), axisbelow=True)
        panel.grid(alpha=0.3)
    return figure, panels


def save_figure(figure: Figure, path: Path) -> None:
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    form, file = path.suffix[1:].lower(), io.BytesIO()
    figure.savefig(file, format=form, metadata={"Software" if form == "png" else "Creator": MARK})
    content = file.getvalue()
    if form == "svg":  # its metadata lies too far in for a later run to find the mark
        content = content.replace(b"?>\n", f"?>\n<!-- {MARK} -->\n".encode(), 1)
    write_whole(path, content)


def _retrieval(panels: list[Any], results: Results, style: Style) -> None:
    curves, bars = panels
    width = 0.8 / len(results)
    for number, record in enumerate(results):
        precisions = 100 * np.array(results.rankings[title(record)]["precision_by_recall"])
        curves.plot(100 * RECALL_LEVELS, precisions, label=_label(record), **style(record))
        bars.bar(
            np.arange(len(_BARS)) - 0.4 + (number + 0.5) * width,
            [100 * (record[score] or 0) for score in _BARS],
            width,
            color=style(record)["color"],
            alpha=0.5 if record["reranked"] else 1,
        )
    curves.set(xlabel="recall, %", ylabel="precision, %")
    bars.set(xticks=range(len(_BARS)), xticklabels=[*map(heading, _BARS)], ylabel="%")


def _classification(panels: list[Any], results: Results, style: Style) -> None:
    """Against the count of training images; or, with fixed splits, method beside method."""
    for axes, score in zip(panels, CLASSIFIERS, strict=True):
        for number, own in enumerate(_by(results, title).values()):
            means, deviations = (
                100 * np.array([record[name] for record in own], float)
                for name in (score, f"{score}_deviation")
            )
            axes.errorbar(
                [record["per_class"] or number for record in own],
                means,
                np.nan_to_num(deviations),
                marker="o",
                label=_label(own[0]) if axes is panels[0] else None,
                **style(own[0]),
            )
        sizes = results.run.get("per_class", [])
        axes.set(xticks=sizes, xlabel="training images a class" if sizes else "")
        axes.set(ylabel=f"{heading(score)}: accuracy, %")


def _confusion(axes: Any, name: str, classes: list[str], counts: list[list[int]]) -> None:
    shares = np.array(counts) / np.maximum(np.sum(counts, 1, keepdims=True), 1)
    axes.figure.colorbar(axes.imshow(100 * shares, "Blues", vmin=0, vmax=100), label="%")
    axes.grid(False)
    axes.set(ylim=(len(classes) - 0.5, -0.5), title=printable(name), xlabel="taken for")
    if len(classes) <= _MOST_NAMED_CLASSES:
        names = [printable(label)[:20] for label in classes]
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize="x-small")
        axes.set_yticks(range(len(names)), names, fontsize="x-small")


def _label(record: Record) -> str:
    """Matplotlib hides one that starts with an underscore."""
    return f" {printable(title(record))}"


def _by(records: Iterable[Record], key: Callable[[Record], str]) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return groups
