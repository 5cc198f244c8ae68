"""Where each road user will be, and how sure that is."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats, Ints
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.motion import travel
from gaze_fusion_ros.tracking.state import ACCELERATION, HEADING, POSITION, VELOCITY, prior

# A second beyond the earliest warning, so that a conflict is proven by the time that it is due.
TIMES_S = np.arange(11) * 0.5

# The present acceleration fades with this time constant.
_LASTING_S = 5.0
_WEIGHTS = np.array([np.ones_like(TIMES_S), TIMES_S, travel(TIMES_S, _LASTING_S)]).T
_PAIR_WEIGHTS = kalman.outer(_WEIGHTS).reshape(len(TIMES_S), 9)
# What a car's driver may yet decide to do: an unknown acceleration, if moving and if standing.
_MOVING_SIGMA_MPS2, _STANDING_SIGMA_MPS2 = 0.5, 0.1


def predict_paths(states: Floats) -> Floats:
    """Return rows of [seconds ahead, x, y]. A road user that brakes stops, and does not reverse."""
    velocity, acceleration = states[:, VELOCITY], states[:, ACCELERATION]
    braking = -(velocity * acceleration).sum(axis=1) * _LASTING_S
    share = (velocity**2).sum(axis=1) / np.maximum(braking, 1e-9)
    stop_s = -_LASTING_S * np.log1p(-np.minimum(share, 0.99))
    times_s = np.minimum(TIMES_S, stop_s[:, None])[..., None]
    paths = np.empty((len(states), len(TIMES_S), 3))
    paths[..., 0] = TIMES_S
    paths[..., 1:] = states[:, None, POSITION] + times_s * velocity[:, None]
    paths[..., 1:] += travel(times_s, _LASTING_S) * acceleration[:, None]
    return paths


def path_covariances(covariances: Floats, labels: Ints, standing: Floats) -> Floats:
    """Return the position's covariance at each time. `standing` is that mode's probability."""
    count = len(covariances)
    blocks = covariances[:, :HEADING, :HEADING].reshape(count, 3, 2, 3, 2).swapaxes(2, 3)
    known = _PAIR_WEIGHTS @ blocks.reshape(count, 9, 4)
    variance = standing * _STANDING_SIGMA_MPS2**2 + (1 - standing) * _MOVING_SIGMA_MPS2**2
    undecided = (prior("agility", labels) ** 2 * variance)[:, None] * TIMES_S**4 / 4
    known[..., ::3] += undecided[..., None]
    return known.reshape(count, len(TIMES_S), 2, 2)
