"""These need the `training` extra."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import omsfast
from omsfast.features.surface.network import POINT_INPUTS, Network, packed

torch = pytest.importorskip("torch")
pytest.importorskip("cv2")

from training import model, stages  # noqa: E402
from training.dice import Dice  # noqa: E402
from training.views import draw_views, features_of, stored_inputs  # noqa: E402


@pytest.fixture(scope="module")
def views():
    torch.manual_seed(0)
    return draw_views(Dice(0), 24)


def slopes_of(outcome, weights, parameters):
    return torch.cat(
        [g.ravel() for g in torch.autograd.grad((outcome * weights).sum(), parameters)]
    )


def test_a_seed_draws_the_same_views(views):
    for again, first in zip(draw_views(Dice(0), 2), views, strict=False):
        assert_array_equal(again, first)


def test_the_point_layers_and_their_slopes_are_pytorchs(views):
    inputs, statistics = stored_inputs(Dice(0), views[:3])
    points, rows = model.PointLayers(6, 4), torch.tensor([2, 0])
    found = points(inputs, torch.from_numpy(statistics), rows)[:, :12]

    values = (torch.from_numpy(inputs)[rows].double() - 128) / 24
    for layer in points.layers:
        taps = torch.fft.irfft(layer.gains.double(), 8)
        values = sum(taps[..., n] @ values.roll(n, 4).flatten(4) for n in range(8))
        values = (values + layer.biases[:, None]).relu().unflatten(4, (8, -1))
    expected = (values.mean((2, 5)) + 1e-3).sqrt().flatten(1, 2)

    assert_allclose(found.detach(), expected.detach(), atol=1e-5)
    weights, parameters = torch.randn(found.shape), list(points.parameters())
    assert_allclose(*(slopes_of(x, weights, parameters) for x in (found, expected)), atol=2e-3)


def test_the_loss_compares_rings_as_oms_does():
    rings = torch.nn.functional.normalize(torch.randn(6, 3, 8), dim=(1, 2)).requires_grad_()
    scores = model._BestTurn.apply(rings)
    assert_allclose(
        2 - 2 * scores.detach(), omsfast.cdist(*[rings.detach()] * 2, substeps=2) ** 2, atol=1e-5
    )
    plain = torch.einsum("ncr,trs,mcs->tnm", rings, model._TURNS, rings).amax(0)
    weights = torch.randn(6, 6)
    assert_allclose(*(slopes_of(x, weights, [rings]) for x in (scores, plain)), atol=1e-5)


def test_exported_weights_give_the_models_rings(views):
    point_layers = model.PointLayers(6, 4).exported()
    features = torch.from_numpy(features_of(views, packed(point_layers, POINT_INPUTS)))
    images = model.ImageLayers(features.shape[1], (8, 6, 4))
    for _ in range(100):
        images(features)  # which gathers the means and deviations
    network = Network.from_layers(point_layers, images.exported())
    expected = images.eval()(features).detach()
    assert_allclose(omsfast.embed(views, network=network), expected, atol=2e-3)


def test_training_brings_a_surfaces_views_together(views):
    stage = stages.Stage((6, 8), steps=40, surfaces=24, rate=0.02, decay=0, sharpness=16)
    point_layers = stages.train_point_layers(0, views, stage)
    features = features_of(views, packed(point_layers, POINT_INPUTS))
    stage = dataclasses.replace(stage, steps=400)  # enough to gather the means and deviations
    network = Network.from_layers(point_layers, stages.train_image_layers(0, features, stage))
    rings = omsfast.embed(views, network=network)
    distances = omsfast.cdist(rings, rings, substeps=2)
    nearest = distances.argsort(1)[:, 1]
    assert np.mean(nearest // 4 == np.arange(len(views)) // 4) > 0.7
