"""The figures of the paper on the Orientation Matching Scheme."""

from pathlib import Path

import numpy as np

from omsfast.evaluation.oms_paper import DEPTH, PUBLISHED_OMS, PUBLISHED_PLAIN, Outcome
from omsfast.report.score_plots import new_figure, save_figure

TITLES = {"plain": "plain Gabor", "paper": "published OMS", "default": "omsfast default"}


def plot_clustering(path: Path, outcomes: dict[str, Outcome], data: str) -> None:
    """The paper's Figure 4."""
    figure, (axes,) = new_figure(1)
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
    save_figure(figure, path)


def plot_retrieval(path: Path, outcomes: dict[str, Outcome], data: str) -> None:
    """The paper's Figure 5."""
    figure, (by_query, by_rank) = new_figure(2)
    for name, outcome in outcomes.items():
        queries = range(1, len(outcome.precision_by_query) + 1)
        by_query.plot(queries, outcome.precision_by_query, marker="o", label=TITLES[name])
        by_rank.plot(range(1, DEPTH + 1), outcome.precision_by_rank)
    by_query.set(xticks=queries[1::2], xlabel="query", ylabel=f"precision in the top {DEPTH}, %")
    by_rank.set(xlabel="images retrieved", ylabel="mean precision, %")
    figure.suptitle(f"Retrieval on {data}")
    save_figure(figure, path)
