"""Results as PNG figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from omsfast.evaluation.oms_paper import DEPTH, PUBLISHED_OMS, PUBLISHED_PLAIN, Outcome
from omsfast.evaluation.protocol import Result
from omsfast.evaluation.scores import RECALL_LEVELS
from omsfast.runtime.files import MARK, replacing

TITLES = {"plain": "plain Gabor", "paper": "published OMS", "default": "omsfast default"}


def plot_scores(path: Path, results: Sequence[Result]) -> None:
    figure, (curves, bars) = _figure(2)
    names, width = ["R-precision", "mAP", "nearest\nneighbour", "clustering"], 0.8 / len(results)
    for number, result in enumerate(results):
        scores = result.retrieval
        # Matplotlib reads dollars as mathematics, and hides a label that starts with _.
        label = " " + result.method.encode(errors="replace").decode().replace("$", r"\$")
        curves.plot(100 * RECALL_LEVELS, 100 * np.array(scores.precision_by_recall), label=label)
        heights = (
            scores.r_precision,
            scores.mean_average_precision,
            scores.nearest_neighbour,
            result.clustering_accuracy or 0,
        )
        bars.bar(
            np.arange(len(names)) - 0.4 + (number + 0.5) * width, 100 * np.array(heights), width
        )
    curves.set(xlabel="recall, %", ylabel="precision, %")
    bars.set(xticks=range(len(names)), xticklabels=names, ylabel="%")
    _save(figure, path)


def plot_clustering(path: Path, outcomes: dict[str, Outcome], data: str) -> None:
    """The paper's Figure 4."""
    figure, (axes,) = _figure(1)
    places = range(len(PUBLISHED_OMS))
    for name, outcome in outcomes.items():
        least, greatest, mean = np.transpose(list(outcome.by_epochs.values()))
        axes.plot(places, mean, marker="o", label=TITLES[name])
        axes.fill_between(places, least, greatest, alpha=0.2)
    axes.plot(
        places, [spread.mean for spread in PUBLISHED_OMS.values()], "k--", label="OMS, in the paper"
    )
    axes.axhline(PUBLISHED_PLAIN.mean, color="k", linestyle=":", label="plain, in the paper")
    axes.set(xticks=places, xticklabels=list(PUBLISHED_OMS), xlabel="epoch limit")
    axes.set(ylabel="accuracy, %: mean and range", title=f"K-means on {data}")
    _save(figure, path)


def plot_retrieval(path: Path, outcomes: dict[str, Outcome], data: str) -> None:
    """The paper's Figure 5."""
    figure, (by_query, by_rank) = _figure(2)
    for name, outcome in outcomes.items():
        queries = range(1, len(outcome.precision_by_query) + 1)
        by_query.plot(queries, outcome.precision_by_query, marker="o", label=TITLES[name])
        by_rank.plot(range(1, DEPTH + 1), outcome.precision_by_rank)
    by_query.set(xticks=queries[1::2], xlabel="query", ylabel=f"precision in the top {DEPTH}, %")
    by_rank.set(xlabel="images retrieved", ylabel="mean precision, %")
    figure.suptitle(f"Retrieval on {data}")
    _save(figure, path)


def _figure(panels: int) -> tuple[Figure, Any]:
    figure = Figure((9, 4), layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    for panel in axes:
        panel.set(ylim=(0, 103), axisbelow=True)
        panel.grid(alpha=0.3)
    return figure, axes


def _save(figure: Figure, path: Path) -> None:
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    with replacing(path) as partial:
        figure.savefig(partial, format="png", metadata={"Software": MARK})
