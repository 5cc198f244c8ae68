"""How like the driver's gaze an explanation is. The scores and the training loss share this."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.learning.threads import one_thread

_TINY = 1e-12


@dataclass(frozen=True, slots=True)
class Plausibility:
    """Both maps are scaled to a peak of 1 first."""

    pcc: float
    """Pearson's correlation. An empty explanation has 0."""
    rmse: float


@one_thread()
def plausibility(heat: Floats, gaze: Floats) -> Plausibility:
    """Compare two maps of one size."""
    pcc, rmse = pcc_and_rmse(torch.from_numpy(heat), torch.from_numpy(gaze))
    return Plausibility(float(pcc), float(rmse))


def pcc_and_rmse(heat: Tensor, gaze: Tensor) -> tuple[Tensor, Tensor]:
    """Return the same two, with gradients that are finite for empty and for equal maps."""
    heat, gaze = (each.flatten() / each.max().clamp(min=_TINY) for each in (heat, gaze))
    pcc = torch.cosine_similarity(heat - heat.mean(), gaze - gaze.mean(), dim=0)
    return pcc, ((heat - gaze).square().mean() + _TINY).sqrt()
