import numpy as np
import pytest
from numpy.testing import assert_allclose

import omsfast
from omsfast import plots
from omsfast.features.gabor.unfolded import frequency_response
from tests import reference


def test_the_filters_drawn_are_the_references():
    expected = reference.frequency_responses((45, 64)).real.reshape(24, 45, 64)
    found = [frequency_response(omsfast.GaborBank(), number, 45, 64) for number in range(24)]
    assert_allclose(found, expected, atol=2e-4)


def test_each_filter_is_outlined_round_its_own_frequency_and_angle():
    bank = omsfast.GaborBank(orientations=6, high=0.2)
    outlines = plots.plot_bank(bank).axes[0].collections[::2]
    centres = [outline.get_paths()[0].get_extents().get_points().mean(0) for outline in outlines]
    expected = np.outer([0.2, 0.1, 0.05], np.exp(1j * np.pi * np.arange(6) / 6)).ravel()
    assert_allclose(np.dot(centres, [1, 1j]), expected, rtol=0.03)


@pytest.mark.parametrize("mask", [None, np.tri(95, 128, 20, bool)])
def test_the_responses_drawn_give_the_features(texture, mask):
    figure = plots.plot_responses(texture[:95], mask=mask)
    panels = [axes.images[0].get_array() for axes in figure.axes if axes.images][1:]
    statistics = np.reshape([(panel.mean(), panel.std()) for panel in panels], (3, 8, 2))
    expected = reference.features(texture[:95] / 255, mask=mask)
    assert_allclose(statistics.swapaxes(1, 2), expected, atol=1e-4 * expected.max())


def test_the_turns_drawn_are_those_tried(rng):
    X = rng.random((2, 6, 8), np.float32)
    options = {"substeps": 2, "mirror": True, "max_angle": 50}
    curve, dots, _, mirrored_dots, best = plots.plot_turns(*X, **options).axes[0].lines
    expected = np.sqrt(reference.squared_by_turn(X[:1], X[1:], **options))[..., 0, 0]
    for line, distances in zip((dots, mirrored_dots), expected, strict=True):
        assert_allclose(line.get_ydata(), distances[np.isfinite(distances)], rtol=1e-6)
    assert_allclose(np.interp(dots.get_xdata(), *curve.get_data()), dots.get_ydata(), rtol=1e-6)
    assert_allclose(best.get_ydata(), expected.min(), rtol=1e-6)


def test_mistakes_are_named():
    with pytest.raises(omsfast.InputError, match="bank must be a GaborBank"):
        plots.plot_bank(8)
    with pytest.raises(omsfast.ImageError, match=r"missing\.png"):
        plots.plot_responses("missing.png")
    with pytest.raises(omsfast.InputError, match="x has 6 rings"):
        plots.plot_turns(np.ones((6, 8)), np.ones((4, 8)))
