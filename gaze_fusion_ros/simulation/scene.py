"""Who moves where in one drive, and when they would collide."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.motion import TIMES_S, Motion

VEHICLE = VehicleSettings()
UNIT_CUBOID: Floats = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (0.0, 1.0))))
LANE_M = 3.5
_UNEVENTFUL_S = 10.0
_END_BEFORE_IMPACT_S = 0.2


@dataclass(frozen=True, slots=True, eq=False)
class Actor:
    """A road user: a cuboid that stands on the road."""

    label: Label
    size_m: Floats
    """Length, width and height."""
    motion: Motion
    """Of its centre."""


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
        """When the target's footprint first touches ours, by the separating axis test."""
        target = self.actors[0]
        size_m = np.array([VEHICLE.front_m + VEHICLE.rear_m, VEHICLE.width_m, 0])
        middle_m = np.array([(VEHICLE.front_m - VEHICLE.rear_m) / 2, 0, 0])
        ours = self.ego.points(UNIT_CUBOID[::2] * size_m + middle_m)
        theirs = target.motion.points(UNIT_CUBOID[::2] * target.size_m)
        axes = np.concatenate([each[:, 1:3] - each[:, :1] for each in (ours, theirs)], axis=1)
        a, b = (axes @ each.transpose(0, 2, 1) for each in (ours, theirs))
        touching = ((a.min(axis=2) <= b.max(axis=2)) & (b.min(axis=2) <= a.max(axis=2))).all(axis=1)
        return float(TIMES_S[touching.argmax()]) if touching.any() else None

    @property
    def duration_s(self) -> float:
        """How long the drive lasts."""
        return _UNEVENTFUL_S if self.impact_s is None else self.impact_s - _END_BEFORE_IMPACT_S
