"""The fixed random numbers behind the sampled futures, so that a replay repeats exactly."""

import numpy as np
from scipy.special import ndtri

from gaze_fusion_ros.support.arrays import Floats

FUTURES = 64
TIMES_S: Floats = np.linspace(0, 5, 11)
"""Those of the tracks' paths. Between two of them, everything moves in a straight line."""

PEDAL, SWERVE, INTENT, EGO_STEERING, EGO_PEDAL, EGO_CORNER = range(4, 10)
"""The first four columns draw a track's state, and these what it and our driver do next."""


def _latin_hypercube() -> Floats:
    """Each column holds evenly spaced quantiles, and each future has its mirror image."""
    half = (np.arange(FUTURES // 2) + 0.5) / FUTURES
    primes = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29])
    # Multiples of irrational numbers shuffle the columns evenly, and alike on every machine.
    places = np.arange(1, len(half) + 1)[:, None] * np.sqrt(primes) % 1
    ranks = np.abs(places - 0.5).argsort(axis=0).argsort(axis=0)
    first = 0.5 + np.sign(places - 0.5) * half[ranks]
    return np.vstack([first, 1 - first])


UNIFORMS = _latin_hypercube()
NORMALS: Floats = ndtri(UNIFORMS)
