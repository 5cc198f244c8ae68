"""An extended Kalman filter of the vehicle's planar motion.

It holds the pose twice. The *map* pose is in east-north-up axes and follows every fix, jumps and
all. The *smooth* pose has the same motion, but its uncertainty is forgotten at every frame, so a
measurement can correct only the travel since then. Tracks ride on the smooth pose.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from gaze_fusion_ros.geometry.angles import turn, wrap
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled

EAST, NORTH, YAW, X, Y, HEADING, FORWARD, LEFT, YAW_RATE, ACCELERATION = range(10)
MAP, SMOOTH, VELOCITY = slice(EAST, YAW + 1), slice(X, HEADING + 1), slice(FORWARD, LEFT + 1)
_IDENTITY = np.eye(10)

# Drift in one second. The map pose's covers a wheel speed or gyro that is slightly off; the rates'
# are those of ordinary driving, in which the brake comes on within a second.
_DRIFT = np.diag(np.square([0.1, 0.1, 0.003, 0, 0, 0, 0.2, 0.1, 0.15, 1.5]))
_UNKNOWN = np.diag(np.square([0, 0, 0, 0, 0, 0, 20, 0.1, 0.3, 1.0]))
# The rear axle does not slide sideways for long, and nobody accelerates for long.
_SLIDE_S, _ACCELERATION_S = 0.5, 5.0
# Five standard deviations: no noise, but a source that has jumped.
_JUMP_CHI2 = 25.0


class EgoFilter:
    """The state, and one method for each kind of evidence."""

    def __init__(self) -> None:
        _load_compiled_code()
        self.state = kalman.Gaussians(np.zeros(10), _UNKNOWN.copy())

    def predict(self, dt_s: float) -> None:
        """Move on in time. The rates change first, so a measured rate fixes the step before it."""
        mean, jacobian = advance(self.state.mean, dt_s)
        covariance = jacobian @ (self.state.covariance + _DRIFT * dt_s) @ jacobian.T
        self.state = kalman.Gaussians(mean, covariance)

    def measure(self, index: int, value: float, sigma: float) -> None:
        """Take a direct measurement of one state."""
        _measure(self.state.mean, self.state.covariance, index, float(value), float(sigma))

    def measure_yaw(self, yaw: float, sigma: float) -> None:
        """Take a compass heading. A jump goes to the map pose alone."""
        innovation = wrap(yaw - self.state.mean[YAW])
        if innovation**2 > _JUMP_CHI2 * (self.state.covariance[YAW, YAW] + sigma**2):
            self.set(YAW, yaw, sigma)
        else:
            self.measure(YAW, self.state.mean[YAW] + innovation, sigma)

    def measure_antenna(self, position: Floats, noise: Floats, lever_m: Floats) -> bool:
        """Take the antenna's position, unless it has jumped. Return whether it was taken."""
        arm = turn(self.state.mean[YAW]) @ lever_m
        innovation = position - self.state.mean[:YAW] - arm
        jacobian = _IDENTITY[:YAW].copy()
        jacobian[:, YAW] = -arm[1], arm[0]
        spread = jacobian @ self.state.covariance @ jacobian.T + noise
        if innovation @ np.linalg.solve(spread, innovation) > _JUMP_CHI2:
            return False
        kalman.update(*self.state, innovation, jacobian, noise)
        return True

    def sigma(self, index: int) -> float:
        """Return the standard deviation of one state."""
        return math.sqrt(self.state.covariance[index, index])

    def set(self, index: int, value: float, sigma: float) -> None:
        """Replace one state, and leave the others as they are."""
        self.state.mean[index] = value
        self.state.covariance[index] = self.state.covariance[:, index] = 0
        self.state.covariance[index, index] = sigma**2

    def forget_rates(self) -> None:
        """Stand still, with a speed that could be anything."""
        for index in (FORWARD, LEFT, ACCELERATION):
            self.set(index, 0.0, math.sqrt(_UNKNOWN[index, index]))

    def forget_turn(self) -> None:
        """Go straight on, with a turn rate that could be anything."""
        self.set(YAW_RATE, 0.0, math.sqrt(_UNKNOWN[YAW_RATE, YAW_RATE]))

    def pin_smooth_pose(self) -> None:
        """Declare the smooth pose exact: it defines the frame that the tracks are in."""
        self.state.covariance[SMOOTH] = self.state.covariance[:, SMOOTH] = 0


@compiled
def advance(state: Floats, dt_s: float) -> tuple[Floats, Floats]:
    """Return the state after driving along an arc, and its Jacobian."""
    moved, jacobian = np.empty(len(state)), np.empty((len(state), len(state)))
    for row in range(len(state)):
        moved[row] = state[row]
        for column in range(len(state)):
            jacobian[row, column] = row == column
    moved[FORWARD] += state[ACCELERATION] * dt_s
    jacobian[FORWARD, ACCELERATION] = dt_s
    for index, lasts_s in ((LEFT, _SLIDE_S), (ACCELERATION, _ACCELERATION_S)):
        jacobian[index, index] = math.exp(-dt_s / lasts_s)
        moved[index] *= jacobian[index, index]
    ahead, aside = (state[FORWARD] + state[ACCELERATION] * dt_s / 2) * dt_s, state[LEFT] * dt_s
    for x, y, yaw in ((EAST, NORTH, YAW), (X, Y, HEADING)):
        moved[yaw] += state[YAW_RATE] * dt_s
        jacobian[yaw, YAW_RATE] = dt_s
        chord = state[yaw] + state[YAW_RATE] * dt_s / 2
        cos, sin = math.cos(chord), math.sin(chord)
        dx, dy = cos * ahead - sin * aside, sin * ahead + cos * aside
        for axis, step, swing, along, across in ((x, dx, -dy, cos, -sin), (y, dy, dx, sin, cos)):
            moved[axis] += step
            jacobian[axis, yaw] = swing
            jacobian[axis, YAW_RATE] = swing * dt_s / 2
            jacobian[axis, FORWARD] = along * dt_s
            jacobian[axis, ACCELERATION] = along * dt_s * dt_s / 2
            jacobian[axis, LEFT] = across * dt_s
    return moved, jacobian


@compiled
def _measure(mean: Floats, covariance: Floats, index: int, value: float, sigma: float) -> None:
    """The Kalman update for one state, in place. A 400 Hz IMU makes this short form worth it."""
    spread, innovation = covariance[index, index] + sigma * sigma, value - mean[index]
    shared = np.empty(len(mean))
    for row in range(len(mean)):
        shared[row] = covariance[index, row]
    for row in range(len(mean)):
        mean[row] += shared[row] * innovation / spread
        for column in range(len(mean)):
            covariance[row, column] -= shared[row] * shared[column] / spread


@cache
def _load_compiled_code() -> None:
    """Run both loops once, so that the first real frame does not wait for numba."""
    mean, _ = advance(np.zeros(10), 0.0)
    _measure(mean, _UNKNOWN.copy(), FORWARD, 0.0, 1.0)
