"""HAG-XAI's parameters."""

from __future__ import annotations

from dataclasses import dataclass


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
