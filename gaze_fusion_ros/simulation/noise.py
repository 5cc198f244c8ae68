"""Noise that lasts from one sample to the next."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.support.arrays import Floats


def lasting_noise(
    rng: np.random.Generator, shape: tuple[int, ...], step_s: float, share: float, time_s: float
) -> Floats:
    """Return noise of variance 1, with time along the first axis.

    This share of the variance is a Gauss-Markov process with this time constant. The rest is white.
    """
    memory = math.exp(-step_s / time_s)
    slow = rng.standard_normal(shape)
    slow[1:] *= math.sqrt(1 - memory**2)
    for step in range(1, len(slow)):
        slow[step] += memory * slow[step - 1]
    return math.sqrt(share) * slow + math.sqrt(1 - share) * rng.standard_normal(shape)
