"""Where a road user or a region lies in the view all round, and how far a direction is from it.

Bounds are the least azimuth and elevation, then the greatest, in radians. Those that span straight
behind run past pi or -pi. Road users are near the horizon, where the two angles make a plane.
"""

import math

import numpy as np

from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled


@compiled
def nearest_turn(azimuth: float, bounds: Floats) -> float:
    """Return the same azimuth, in the turn of the circle in which one row of bounds lies."""
    apart = azimuth - (bounds[0] + bounds[2]) / 2
    return azimuth - math.tau * round(apart / math.tau) if abs(apart) > math.pi else azimuth


@compiled
def angle_to(bounds: Floats, azimuth: float, elevation: float) -> float:
    """Return how far a direction lies outside one row of bounds, or 0 inside. NaN stays."""
    azimuth = nearest_turn(azimuth, bounds)
    across = max(bounds[0] - azimuth, azimuth - bounds[2], 0.0)
    up = max(bounds[1] - elevation, elevation - bounds[3], 0.0)
    return math.sqrt(across**2 + up**2)


@compiled
def angles_to(bounds: Floats, directions: Floats) -> Floats:
    """Return that angle for each direction (rows) and each of the bounds (columns)."""
    angles = np.zeros((len(directions), len(bounds)))
    for row in range(len(directions)):
        for column in range(len(bounds)):
            angles[row, column] = angle_to(bounds[column], directions[row, 0], directions[row, 1])
    return angles
