"""Motion on a flat world, with x east and y north. Time is in seconds from the drive's start."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.geometry.angles import turn

STEP_S = 0.01
TIMES_S: Floats = np.arange(1500) * STEP_S
# Steering wheel and pedals take this long to move.
_EASING_STEPS = 31


@dataclass(frozen=True, slots=True)
class Leg:
    """What holds from `start_s` until the next leg."""

    start_s: float
    acceleration_mps2: float = 0.0
    curvature_per_m: float = 0.0
    """Positive to the left."""


@dataclass(frozen=True, slots=True, eq=False)
class Motion:
    """A state for each of some times: `TIMES_S`, unless it comes from `at`."""

    positions_m: Floats
    headings_rad: Floats
    speeds_mps: Floats
    yaw_rates_rps: Floats

    @staticmethod
    def of(speed_mps: float, *legs: Leg) -> Motion:
        """Start at the origin, heading east. What has braked to a stop stays there."""
        controls = np.zeros((len(TIMES_S), 2))
        for leg in legs:
            controls[leg.start_s <= TIMES_S] = leg.acceleration_mps2, leg.curvature_per_m
        acceleration, curvature = (
            np.convolve(
                np.pad(control, _EASING_STEPS // 2, "edge"), np.ones(_EASING_STEPS), "valid"
            )
            / _EASING_STEPS
            for control in controls.T
        )
        speeds = np.maximum(speed_mps + _integral(acceleration), 0)
        headings = _integral(speeds * curvature)
        positions = _integral(speeds[:, None] * _forward(headings))
        return Motion(positions, headings, speeds, speeds * curvature)

    @property
    def velocities_mps(self) -> Floats:
        """East and north."""
        return self.speeds_mps[:, None] * _forward(self.headings_rad)

    def turned(self, angle_rad: float) -> Motion:
        """Return the same motion, turned about the origin."""
        positions = self.positions_m @ turn(angle_rad).T
        return replace(self, positions_m=positions, headings_rad=self.headings_rad + angle_rad)

    def through(self, x: float, y: float, time_s: float = 0.0) -> Motion:
        """Return the same motion, shifted to pass this place at this time."""
        shift = np.array([x, y]) - self.at(np.array([time_s])).positions_m
        return replace(self, positions_m=self.positions_m + shift)

    def at(self, times_s: Floats) -> Motion:
        """Return the states at these times."""
        columns = (*self.positions_m.T, self.headings_rad, self.speeds_mps, self.yaw_rates_rps)
        x, y, *rest = (np.interp(times_s, TIMES_S, column) for column in columns)
        return Motion(np.column_stack([x, y]), *rest)

    def points(self, offsets_m: Floats) -> Floats:
        """Return, by time and by row, where these rows of forward, left and up are in the world."""
        cos, sin = _forward(self.headings_rad).T[..., None]
        forward, left, up = offsets_m.T
        x = self.positions_m[:, :1] + cos * forward - sin * left
        y = self.positions_m[:, 1:] + sin * forward + cos * left
        return np.stack([x, y, np.broadcast_to(up, x.shape)], axis=-1)


def _forward(headings_rad: Floats) -> Floats:
    return np.column_stack([np.cos(headings_rad), np.sin(headings_rad)])


def _integral(rates: Floats) -> Floats:
    """The trapezoidal rule."""
    total: Floats = (rates.cumsum(axis=0) - (rates + rates[0]) / 2) * STEP_S
    return total
