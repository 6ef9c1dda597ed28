"""The network in PyTorch, and the loss that trains it."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from omsfast.features.surface.network import (
    HARMONICS,
    INVERSE_DFT_FACTORS,
    LEVELS,
    ORIENTATIONS,
    POINT_INPUTS,
    STATISTICS,
    Layer,
)
from omsfast.features.surface.pooling import AVERAGE_FLOOR
from omsfast.runtime.memory import Array
from training.point_layers import HARMONIC_OF, Averages

_ANGLES = torch.arange(ORIENTATIONS) * 2 * math.pi / ORIENTATIONS
_WAVES = torch.stack(
    [
        (torch.sin if number and number % 2 == 0 else torch.cos)(harmonic * _ANGLES)
        for number, harmonic in enumerate(HARMONIC_OF)
    ]
)
_FOURIER = nn.functional.normalize(_WAVES)  # the real DFT, as an orthonormal matrix
_INVERSE_FACTORS = torch.from_numpy(INVERSE_DFT_FACTORS)

# Every turn of a ring that OMS tries with `substeps=2`, as a matrix.
_SPECTRA = torch.fft.rfft(torch.eye(ORIENTATIONS), norm="ortho")
_FINER = torch.fft.irfft(_SPECTRA * torch.tensor([1, 1, 1, 1, 0.5**0.5]), 16, norm="ortho")
_TURNS = torch.stack([_FINER.roll(shift, 1) @ _FINER.T for shift in range(16)])


class Convolution(nn.Module):
    """A gain is a part that all harmonics share, which is quickly learnt, plus one of its own."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(0.5 * torch.randn(inputs, outputs) / inputs**0.5)
        self.own = nn.Parameter(0.4 * torch.randn(HARMONICS, inputs, outputs) / inputs**0.5)
        self.biases = nn.Parameter(torch.zeros(outputs))

    @property
    def gains(self) -> Tensor:
        """(outputs, inputs, harmonics)"""
        return (self.shared + self.own).permute(2, 1, 0)

    def forward(self, harmonics: Tensor) -> Tensor:
        """From (8, images, inputs) of harmonics to (8, images, outputs) at the orientations."""
        products = torch.bmm(harmonics, (self.shared + self.own)[HARMONIC_OF])
        return torch.tensordot(_FOURIER.T, products, 1) + self.biases

    def exported(self) -> Layer:
        return Layer(self.gains.detach().numpy(), self.biases.detach().numpy())


class PointLayers(nn.Module):
    def __init__(self, hidden: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            [Convolution(POINT_INPUTS, hidden), Convolution(hidden, outputs)]
        )
        self.channels = LEVELS * outputs + STATISTICS

    def forward(self, inputs: Array, statistics: Tensor, rows: Tensor) -> Tensor:
        """As `pooling.pooled`, from the stored inputs of some views."""
        weights = [(layer.gains * _INVERSE_FACTORS, layer.biases) for layer in self.layers]
        averages = Averages.apply(inputs, rows.numpy(), *weights[0], *weights[1])
        return torch.cat([(averages + AVERAGE_FLOOR).sqrt().flatten(1, 2), statistics[rows]], 1)

    def exported(self) -> list[Layer]:
        """Rounded as they are stored."""
        layers = (layer.exported() for layer in self.layers)
        return [Layer(gains.astype("float16"), biases) for gains, biases in layers]


class ImageLayers(nn.Module):
    """Each layer reads the standardised averages, and the outputs of all layers before it."""

    def __init__(self, channels: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm1d(channels, affine=False, momentum=0.02)
        self.layers = nn.ModuleList(
            Convolution(channels + sum(widths[:number]), width)
            for number, width in enumerate(widths)
        )

    def forward(self, features: Tensor) -> Tensor:
        """From (images, channels, 8) to (images, rings, 8)."""
        # BatchNorm1d is several times quicker on rows than on short rings.
        rows = self.standardise(features.permute(2, 0, 1).flatten(0, 1))
        harmonics = torch.tensordot(_FOURIER, rows.unflatten(0, (ORIENTATIONS, -1)), 1)
        for layer in self.layers[:-1]:
            hidden = torch.tensordot(_FOURIER, layer(harmonics).relu(), 1)
            harmonics = torch.cat([harmonics, hidden], 2)
        return nn.functional.normalize(self.layers[-1](harmonics).permute(1, 2, 0), dim=(1, 2))

    def exported(self) -> list[Layer]:
        """With the standardising folded into the weights."""
        means = self.standardise.running_mean.numpy()
        deviations = (self.standardise.running_var + self.standardise.eps).sqrt().numpy()
        layers = []
        for gains, biases in (layer.exported() for layer in self.layers):
            gains[:, : len(means)] /= deviations[:, None]
            gains = gains.astype("float16")  # as they are stored, so that the means cancel exactly
            layers.append(Layer(gains, biases - gains[:, : len(means), 0] @ means))
        return layers


class _BestTurn(torch.autograd.Function):
    """(images, images): each pair's inner product, at the turn that makes it greatest."""

    @staticmethod
    def forward(context: Any, rings: Tensor) -> Tensor:
        turned = torch.einsum("ncr,trs->tncs", rings, _TURNS).flatten(2)
        products = turned @ rings.flatten(1).T
        best = products.amax(0)
        context.save_for_backward(turned, products.sub_(best).sign_().add_(1))
        return best

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> Tensor:
        """The products are symmetric, so it is enough to follow their second factor."""
        turned, winners = context.saved_tensors
        shares = winners.mul_(slopes + slopes.T).flatten(0, 1)
        return (shares.T @ turned.flatten(0, 1)).unflatten(1, (-1, ORIENTATIONS))


def contrastive_loss(rings: Tensor, pair_weights: Tensor, sharpness: float) -> Tensor:
    """Under OMS, each other view of a view's surface should be nearer than all other surfaces'.

    The views of a surface are adjacent, and `pair_weights` says how much each pair of them counts.
    """
    views = len(pair_weights)
    scores = (sharpness * _BestTurn.apply(rings)).view(-1, views, len(rings) // views, views)
    partners = scores.diagonal(dim1=0, dim2=2).permute(2, 0, 1)
    others = scores - 1e4 * torch.eye(len(scores))[:, None, :, None]
    rivals = (others - sharpness).clamp_min(-60).exp().sum((2, 3)).log() + sharpness
    losses = nn.functional.softplus(rivals[..., None] - partners)
    return (losses.mean(0) * pair_weights).sum() / pair_weights.sum()
