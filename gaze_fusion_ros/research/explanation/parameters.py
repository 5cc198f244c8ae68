"""The choice of method, and HAG-XAI's parameters. `--help` imports them, so they stay light."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Method(str, Enum):
    """A way from activations and gradients to a heat map."""

    GRAD_CAM = "grad-cam"
    GRAD_CAM_PLUS = "grad-cam++"
    FULLGRAD_CAM = "fullgrad-cam"
    FULLGRAD_CAM_PLUS = "fullgrad-cam++"
    HAG_XAI = "hag-xai"


@dataclass(frozen=True, slots=True)
class HagParameters:
    """HAG-XAI's eight numbers. The defaults are the paper's initial values.

    Each object's map is scaled to a sum of 1. So of each pair of slopes only the ratio shows in
    the result, and `gradient_amplitude` only by its sign. Variances are in cells of the grid.
    """

    activation_positive_slope: float = 1.0
    activation_negative_slope: float = 1.0
    gradient_positive_slope: float = 1.0
    gradient_negative_slope: float = 0.0
    gradient_amplitude: float = 1.0
    gradient_variance: float = 3.0
    map_amplitude: float = 1.0
    map_variance: float = 3.0


INITIAL = HagParameters()
