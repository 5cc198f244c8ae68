"""Who moves where on a flat world, with x east and y north, and when they would collide."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.geometry.angles import turn
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Bools, Floats

STEP_S = 0.01
TIMES_S: Floats = np.arange(1500) * STEP_S
# Steering wheel and pedals take this long to move.
_EASING_STEPS = 31

VEHICLE = VehicleSettings()
UNIT_CUBOID: Floats = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (0.0, 1.0))))
FOOTPRINT_M: Floats = np.array(
    [
        (forward, side * VEHICLE.width_m / 2, 0)
        for forward in (-VEHICLE.rear_m, VEHICLE.front_m)
        for side in (-1, 1)
    ]
)
"""Our corners on the road, from `base_link`."""
LANE_M = 3.5
_UNEVENTFUL_S = 10.0
_END_BEFORE_IMPACT_S = 0.2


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


@dataclass(frozen=True, slots=True, eq=False)
class Actor:
    """A road user: a cuboid that stands on the road."""

    label: Label
    size_m: Floats
    """Length, width and height."""
    motion: Motion
    """Of its centre."""

    @property
    def footprint_m(self) -> Floats:
        """Its corners on the road, from its centre."""
        return UNIT_CUBOID[::2] * self.size_m


@dataclass(frozen=True, eq=False)
class Scene:
    """Nobody evades, so a conflict runs until just before its impact."""

    ego: Motion
    """Of `base_link`."""
    actors: tuple[Actor, ...]
    """The first is the target: the hazard, if there is one."""
    onset_s: float = 0.0
    """When the target begins the manoeuvre that makes the conflict."""

    @cached_property
    def impact_s(self) -> float | None:
        """When the target's footprint first touches ours."""
        target = self.actors[0]
        touching = touch(self.ego.points(FOOTPRINT_M), target.motion.points(target.footprint_m))
        return float(TIMES_S[touching.argmax()]) if touching.any() else None

    @property
    def duration_s(self) -> float:
        """How long the drive lasts."""
        return _UNEVENTFUL_S if self.impact_s is None else self.impact_s - _END_BEFORE_IMPACT_S


def touch(ours: Floats, theirs: Floats) -> Bools:
    """Say which pairs of footprints touch, by the separating axis test. The arrays broadcast."""
    pair = np.broadcast_arrays(ours, theirs)
    axes = np.concatenate([each[..., 1:3, :] - each[..., :1, :] for each in pair], axis=-2)
    a, b = (axes @ each.swapaxes(-1, -2) for each in pair)
    return np.asarray(((a.min(-1) <= b.max(-1)) & (b.min(-1) <= a.max(-1))).all(-1))


def _forward(headings_rad: Floats) -> Floats:
    return np.column_stack([np.cos(headings_rad), np.sin(headings_rad)])


def _integral(rates: Floats) -> Floats:
    """The trapezoidal rule."""
    total: Floats = (rates.cumsum(axis=0) - (rates + rates[0]) / 2) * STEP_S
    return total
