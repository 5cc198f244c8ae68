"""Fits HAG-XAI to gaze maps.

Each object's map is scaled to a sum of 1, and the whole to a peak of 1. That cancels both
amplitudes and the length of both pairs of slopes, which no data can therefore tell. The four
numbers that remain are fitted: each pair's direction, and the logarithms of the variances.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.learning.explanation.choices import INITIAL, HagParameters
from gaze_fusion_ros.learning.explanation.drives.plausibility import pcc_and_rmse
from gaze_fusion_ros.learning.explanation.hag_xai import HagTerms, hag_xai
from gaze_fusion_ros.learning.threads import one_thread

_MOST_PASSES = 100
# Beyond these a 21 x 21 kernel is a single cell, or flat.
_LOG_VARIANCES = math.log(0.05), math.log(400)


@dataclass(frozen=True, slots=True, eq=False)
class Pair:
    """An image's terms, and the gaze on their grid."""

    terms: HagTerms
    gaze: Tensor


@one_thread()
def fit(pairs: Sequence[Pair]) -> HagParameters:
    """Minimise the mean of (1 - PCC) + RMSE, from the paper's initial values.

    The paper uses Adam. The two variances nearly trade for each other, which makes a narrow valley
    that Adam crawls along and L-BFGS follows to its end.
    """

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        free, total = torch.tensor(point, dtype=torch.float32, requires_grad=True), 0.0
        for pair in pairs:  # One by one, so that only one graph is in memory.
            pcc, rmse = pcc_and_rmse(hag_xai(pair.terms, _all_eight(free)), pair.gaze)
            torch.autograd.backward(loss := (1 - pcc + rmse) / len(pairs))
            total += loss.item()
        return total, np.asarray(free.grad, float)

    start = [
        math.atan2(INITIAL.activation_negative_slope, INITIAL.activation_positive_slope),
        math.atan2(INITIAL.gradient_negative_slope, INITIAL.gradient_positive_slope),
        math.log(INITIAL.gradient_variance),
        math.log(INITIAL.map_variance),
    ]
    best = minimize(
        loss_and_gradient,
        np.array(start),
        method="L-BFGS-B",
        jac=True,
        bounds=[(None, None), (None, None), _LOG_VARIANCES, _LOG_VARIANCES],
        options={"maxfun": _MOST_PASSES},
    )
    return HagParameters(*(round(value, 4) for value in _all_eight(torch.tensor(best.x)).tolist()))


def _all_eight(free: Tensor) -> Tensor:
    slopes = torch.stack([free[:2].cos(), free[:2].sin()], dim=1)
    kernels = torch.stack([torch.ones(2), free[2:].exp()], dim=1)
    return torch.cat([slopes, kernels]).flatten()
