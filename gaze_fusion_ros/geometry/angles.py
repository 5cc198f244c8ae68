"""Angles in radians. Azimuth grows to the left of x and elevation upwards (REP 103)."""

import math

import numpy as np

from gaze_fusion_ros.support.arrays import Floats


def wrap(angle: float) -> float:
    """Return the same angle between -pi and pi."""
    return math.remainder(angle, math.tau)


def turn(angle: float) -> Floats:
    """Return the 2x2 matrix that turns a vector counter-clockwise."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin], [sin, cos]])


def turned(x: float, y: float, angle: float) -> tuple[float, float]:
    """Return one vector turned counter-clockwise, in a fraction of the time that `turn` takes."""
    cos, sin = math.cos(angle), math.sin(angle)
    return cos * x - sin * y, sin * x + cos * y


def yaw_of(rotation: Floats) -> float:
    """Return the azimuth of a rotation's x axis."""
    return math.atan2(rotation[1, 0], rotation[0, 0])


def with_yaw(rotation: Floats, yaw: float) -> Floats:
    """Return the rotation with the same roll and pitch, and this yaw."""
    result = rotation.copy()
    result[:2] = turn(yaw - yaw_of(rotation)) @ rotation[:2]
    return result


def azimuth_elevation(vectors: Floats) -> Floats:
    """Return the azimuth and elevation of each row."""
    x, y, z = vectors.T
    return np.array([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).T


def unit_vector(azimuth: float, elevation: float) -> Floats:
    """Return the vector in this direction."""
    level = math.cos(elevation)
    return np.array([level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)])


def angle_to_bounds(directions: Floats, bounds: Floats) -> Floats:
    """Return how far each direction lies outside its bounds, or 0 inside. The two broadcast.

    Bounds are the least azimuth and elevation, then the greatest. Road users are near the
    horizon, where the two angles can be treated as a plane.
    """
    outside = np.maximum(np.maximum(bounds[..., :2] - directions, directions - bounds[..., 2:]), 0)
    angle: Floats = np.hypot(outside[..., 0], outside[..., 1])
    return angle
