"""Fits HAG-XAI to gaze maps.

Each object's map is scaled to a sum of 1, and the whole to a peak of 1. That cancels both
amplitudes and the length of both pairs of slopes, which no data can therefore tell. The four
numbers that remain are fitted: each pair's direction, and the logarithms of the variances.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gaze_fusion_ros.learning.explanation.choices import INITIAL, HagParameters
from gaze_fusion_ros.learning.explanation.drives.plausibility import pcc_and_rmse
from gaze_fusion_ros.learning.explanation.hag_xai import HagTerms, hag_xai

_BATCH = 30
# The paper ends at the same rate. It starts at 0.05, and takes several times as many steps.
_FIRST_RATE, _LAST_RATE = 0.2, 0.005
# Beyond these a 21 x 21 kernel is a single cell, or flat.
_LOG_VARIANCES = math.log(0.05), math.log(400)


@dataclass(frozen=True, slots=True, eq=False)
class Pair:
    """An image's terms, and the gaze on their grid."""

    terms: HagTerms
    gaze: Tensor


def fit(
    pairs: Sequence[Pair], steps: int, on_step: Callable[[], None] = lambda: None
) -> HagParameters:
    """Minimise (1 - PCC) + RMSE by Adam, from the paper's initial values."""
    start = [
        math.atan2(INITIAL.activation_negative_slope, INITIAL.activation_positive_slope),
        math.atan2(INITIAL.gradient_negative_slope, INITIAL.gradient_positive_slope),
        math.log(INITIAL.gradient_variance),
        math.log(INITIAL.map_variance),
    ]
    free, random = torch.tensor(start, requires_grad=True), np.random.default_rng(0)
    adam = torch.optim.Adam([free], betas=(0.8, 0.99))
    for rate in np.geomspace(_FIRST_RATE, _LAST_RATE, steps).tolist():
        adam.param_groups[0]["lr"] = rate
        adam.zero_grad()
        parameters, batch = _all_eight(free), random.permutation(len(pairs))[:_BATCH]
        scores = [pcc_and_rmse(hag_xai(pairs[i].terms, parameters), pairs[i].gaze) for i in batch]
        torch.autograd.backward(torch.stack([1 - pcc + rmse for pcc, rmse in scores]).mean())
        # An object whose map is about to vanish has a huge gradient, which would stall Adam.
        torch.nn.utils.clip_grad_norm_(free, 1.0)
        adam.step()
        free.data[2:].clamp_(*_LOG_VARIANCES)
        on_step()
    return HagParameters(*(round(value, 4) for value in _all_eight(free).tolist()))


def _all_eight(free: Tensor) -> Tensor:
    slopes = torch.stack([free[:2].cos(), free[:2].sin()], dim=1)
    kernels = torch.stack([torch.ones(2), free[2:].exp()], dim=1)
    return torch.cat([slopes, kernels]).flatten()
