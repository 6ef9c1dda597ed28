"""The two stages of training."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from tqdm import trange

from omsfast.features.surface.network import Layer
from omsfast.runtime.memory import Array
from training.dice import Dice
from training.model import ImageLayers, PointLayers, contrastive_loss
from training.views import CHANGES, stored_inputs

# How much each pair of a surface's views counts. Like conditions are the commonest in practice.
_PAIR_WEIGHTS = torch.tensor([[0, 2, 1, 0.7], [2, 0, 1, 0.7], [1, 1, 0, 0.6], [0.7, 0.7, 0.6, 0]])


@dataclass(frozen=True)
class Stage:
    widths: tuple[int, ...]  # of its layers' outputs
    steps: int
    surfaces: int  # in each step
    rate: float
    decay: float
    sharpness: float  # the inverse of the loss's temperature


POINT_STAGE = Stage((24, 48), steps=1400, surfaces=64, rate=0.02, decay=0.03, sharpness=16)
IMAGE_STAGE = Stage((64, 64, 16), steps=3000, surfaces=96, rate=0.01, decay=0.2, sharpness=24)

_FIRST_IMAGE_WIDTHS = 96, 16


def train_point_layers(seed: int, views: list[Array], stage: Stage) -> list[Layer]:
    """The whole network, on a few points of each view. Its image layers are only a scaffold."""
    torch.manual_seed(seed)
    inputs, statistics = stored_inputs(Dice(seed), views)
    points = PointLayers(*stage.widths)
    images = ImageLayers(points.channels, _FIRST_IMAGE_WIDTHS)
    _descend(
        [*points.parameters(), *images.parameters()],
        lambda rows: images(points(inputs, torch.from_numpy(statistics), rows)),
        len(views),
        stage,
    )
    return points.exported()


def train_image_layers(seed: int, features: Array, stage: Stage) -> list[Layer]:
    """Afresh, on averages over all points. That is cheap, so it can see many more surfaces."""
    torch.manual_seed(seed)
    images = ImageLayers(features.shape[1], stage.widths)
    _descend(
        images.parameters(),
        lambda rows: images(torch.from_numpy(features)[rows]),
        len(features),
        stage,
    )
    return images.exported()


def _descend(
    parameters: Iterable[nn.Parameter],
    rings_of: Callable[[Tensor], Tensor],
    views: int,
    stage: Stage,
) -> None:
    optimiser = torch.optim.AdamW(
        parameters, betas=(0.9, 0.98), weight_decay=stage.decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        stage.rate,
        stage.steps,
        pct_start=0.1,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    rows = torch.arange(views).view(-1, len(CHANGES))
    for _ in (progress := trange(stage.steps, desc="training", mininterval=5)):
        chosen = rows[torch.randperm(len(rows))[: stage.surfaces]].flatten()
        loss = contrastive_loss(rings_of(chosen), _PAIR_WEIGHTS, stage.sharpness)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
