"""Pictures of what the bank and the distance see.

Each function returns a Matplotlib `Figure` that pyplot knows nothing of: call its `savefig`.
"""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import ImageError, InputError, MissingExtraError
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.unfolded import frequency_response, magnitudes
from omsfast.features.pieces import Piece, Request, pieces_of
from omsfast.features.recipe import MAX_PIXELS, Recipe
from omsfast.images.picture import size_limit
from omsfast.images.sources import Source, name_of
from omsfast.matching.kernels.pair_code import blends, whole_steps
from omsfast.matching.pairs import match
from omsfast.matching.rings import as_ring_pair
from omsfast.matching.turns import MOST_SUBSTEPS, Turns
from omsfast.runtime.memory import Array, require_memory

try:
    from matplotlib import colormaps
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
except ModuleNotFoundError:
    raise MissingExtraError("plots need", "plots") from None

__all__ = ["plot_bank", "plot_responses", "plot_turns"]

_BINS = 513  # odd, so that every frequency's opposite is a bin too
_PANEL_INCHES = 1.3


def plot_bank(bank: GaborBank | None = None) -> Figure:
    """The frequencies that a bank covers, in cycles per pixel.

    Each filter is outlined at half of its peak gain, and dotted at the opposite frequencies, which
    it covers too in a real image. The finest filters wrap round the edges. The shading is the
    greatest share of a peak gain.

    Example:
        >>> from omsfast.plots import plot_bank
        >>> plot_bank(omsfast.GaborBank(scales=4, orientations=6)).savefig("bank.png")
    """
    bank = Recipe(bank or GaborBank()).bank  # which checks it
    figure = Figure((6.4, 5.6), layout="constrained")
    axes = figure.subplots()
    bins = np.fft.fftshift(np.fft.fftfreq(_BINS))
    colours = colormaps["plasma"](np.linspace(0, 0.75, bank.scales))
    coverage = np.zeros((_BINS, _BINS))
    for number, (scale, _) in enumerate(np.ndindex(bank.scales, bank.orientations)):
        gains = np.fft.fftshift(frequency_response(bank, number, _BINS, _BINS))[::-1]  # y is up
        gains /= gains.max()
        for side, style in (gains, "solid"), (gains[::-1, ::-1], "dotted"):
            axes.contour(bins, bins, side, [0.5], colors=[colours[scale]], linestyles=style)
            np.maximum(coverage, side, out=coverage)
    shading = axes.imshow(coverage, "Greys", vmax=2, origin="lower", extent=(-0.5, 0.5, -0.5, 0.5))
    figure.colorbar(shading, label="share of the peak gain").ax.set_ylim(0, 1)
    reach = min(0.5, 2.5 * bank.high)
    axes.set(xlabel="cycles per pixel, across", xlim=(-reach, reach))
    axes.set(ylabel="cycles per pixel, up", ylim=(-reach, reach))
    lines = [Line2D([], [], color=colour) for colour in colours]
    figure.legend(lines, _scale_names(bank), loc="outside lower center", ncols=4, frameon=False)
    return figure


def plot_responses(
    image: Source,
    bank: GaborBank | None = None,
    mask: Source | None = None,
    *,
    value_range: tuple[float, float] | None = None,
    max_side: int | None = None,
) -> Figure:
    """One image, and the magnitude of every response: a row a scale, and a column an orientation.

    A panel's mean and deviation are the image's features. The arguments are as in `extract`.

    Example:
        >>> from omsfast.plots import plot_responses
        >>> plot_responses("data/queries/brick_turned_30.png").savefig("responses.png")
    """
    recipe = Recipe(bank or GaborBank(), value_range=value_range, max_side=max_side)
    bank = recipe.bank
    piece = _first_page(Request(name_of(image, 0), image, mask), recipe)
    height, width = piece.picture.shape
    size = 16 * height * width * bank.scales * bank.orientations
    require_memory(size, "the responses", "crop the image, or pass max_side")
    sizes = magnitudes(piece.picture, bank) * np.float32(piece.gain)
    if piece.picture.inside is not None:
        sizes[:, :, ~piece.picture.inside] = np.nan

    rows = bank.scales * np.clip(height / width, 0.5, 2)
    inches = _PANEL_INCHES * (bank.orientations + 3), _PANEL_INCHES * (rows + 0.3)
    figure = Figure(inches, layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=(2, bank.orientations + 1))
    original = figure.add_subfigure(halves[0]).subplots()
    original.imshow(piece.picture.luma(), "gray")
    original.set_axis_off()
    right = figure.add_subfigure(halves[1])
    grid = right.subplots(bank.scales, bank.orientations, subplot_kw={"xticks": [], "yticks": []})
    for panels, responses, name in zip(grid, sizes, _scale_names(bank), strict=True):
        brightest = np.nanmax(responses) or 1  # for the row, because coarse scales are stronger
        for panel, response in zip(panels, responses, strict=True):
            shown = panel.imshow(response, "magma", vmin=0, vmax=brightest)
        right.colorbar(shown, ax=panels, pad=0.01, aspect=12)
        panels[0].set_ylabel(name)
    for orientation, panel in enumerate(grid[0]):
        panel.set_title(f"{180 * orientation / bank.orientations:.4g}°")
    return figure


def plot_turns(
    x: ArrayLike, y: ArrayLike, *, orientations: int | None = None, **turns: Any
) -> Figure:
    """The distance between two items against the degrees by which the first is turned.

    Dots mark the turns that these options try, and a ring the one that `match` reports.

    Args:
        x, y: One item each, of shape (..., orientations).
        substeps, mirror, max_angle, period, orientations: As in `cdist`.

    Example:
        >>> from omsfast.plots import plot_turns
        >>> x, y = omsfast.extract(["data/samples/brick.png", "data/queries/brick_turned_30.png"])
        >>> plot_turns(x, y, substeps=4).savefig("turns.png")
    """
    first, second = as_ring_pair(np.asarray(x)[None], np.asarray(y)[None], ("x", "y"), orientations)
    tried = Turns(first.shape[2], **turns)
    period = tried.period
    fine = dataclasses.replace(tried, substeps=MOST_SUBSTEPS, max_angle=None)
    curves = _distance_by_turn(first[0], second[0], fine)
    dots = _distance_by_turn(first[0], second[0], tried)
    best = match(first, second, **dataclasses.asdict(tried))

    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    degrees = np.linspace(0, period, fine.count + 1)
    for view, name in enumerate(["turned", "mirrored, then turned"][: len(curves)]):
        curve = np.interp(degrees, fine.angles[view], curves[view], period=period)
        axes.plot(degrees, curve, color=f"C{view}", label=name)
        allowed = tried.allowed[view]
        axes.plot(tried.angles[view, allowed], dots[view, allowed], f"C{view}.", clip_on=False)
    found = f"{best.distance[0]:.3g} at {best.angle[0]:.4g}°"
    axes.plot(best.angle, best.distance, "ko", fillstyle="none", ms=11, clip_on=False, label=found)
    axes.set(
        xlabel="degrees, counter-clockwise", xlim=(0, period), xticks=np.linspace(0, period, 7)
    )
    axes.set(ylabel="distance", ylim=(0, None))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _scale_names(bank: GaborBank) -> list[str]:
    return [f"scale {scale}: {centre:.2g}" for scale, centre in enumerate(bank.frequencies)]


def _first_page(request: Request, recipe: Recipe) -> Piece:
    try:
        first_page = request._replace(page=0)
        (cut,) = pieces_of(first_page, recipe, size_limit(MAX_PIXELS), strict=False, faults=[])
        return cut.pieces[0]
    except InputError as error:
        raise ImageError(request.name, str(error)) from None


def _distance_by_turn(first: Array, second: Array, turns: Turns) -> Array:
    """In the shape of `turns.angles`."""
    gaps = first[:, whole_steps(turns)].astype(float) - second[:, None]
    squared = blends(turns) @ (gaps**2).sum((0, 2))
    return np.sqrt(np.maximum(squared, 0)).reshape(turns.angles.shape)
