"""The fixed random numbers behind the sampled futures, so that a replay repeats exactly."""

import numpy as np
from scipy.special import ndtr

from gaze_fusion_ros.support.arrays import Floats

FUTURES = 64
TIMES_S: Floats = np.linspace(0, 5, 11)
"""Those of the tracks' paths. Between two of them, everything moves in a straight line."""

PEDAL, SWERVE, INTENT, EGO_STEERING, EGO_PEDAL, EGO_CORNER = range(4, 10)
"""The first four columns draw a track's state, and these what it and our driver do next."""


def _normals() -> Floats:
    """Each future has its mirror image, and the columns have a unit covariance exactly."""
    # NumPy guarantees the numbers of this generator, and not those of its newer one.
    half = np.random.RandomState(0).standard_normal((FUTURES // 2, EGO_CORNER + 1))
    factor = np.linalg.cholesky(half.T @ half / len(half))
    half = np.linalg.solve(factor, half.T).T
    return np.ascontiguousarray(np.vstack([half, -half]))


NORMALS = _normals()
UNIFORMS: Floats = ndtr(NORMALS)
