"""The plans to imitate, and the paper's two measures of a plan. Both know the true future.

A plan is a waypoint for each of `WAYPOINTS_S`, in metres forward and left of the present pose.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.geometry.angles import turn
from gaze_fusion_ros.research.ablation import Scores
from gaze_fusion_ros.simulation.scene import FOOTPRINT_M, Motion, Scene, touch
from gaze_fusion_ros.support.arrays import Bools, Floats

WAYPOINTS_S: Floats = np.arange(1, 7) / 2
HORIZONS_S = (1, 2, 3)
_STEPS_S: Floats = np.arange(41) / 10
"""Finer than the waypoints, between which a pedestrian fits. The expert looks 1 s past its plan."""
_BRAKING_MPS2 = np.arange(0, 8.1, 0.25)
_ROOM_M = FOOTPRINT_M + np.sign(FOOTPRINT_M) * (0.3, 0.5, 0) + (FOOTPRINT_M > 0) * (2.7, 0, 0)
"""What the expert keeps free: 3 m ahead, and 0.5 m to each side."""
_LEAST_STEP_M = 0.2
"""A shorter step forward says nothing of the heading."""


@dataclass(frozen=True, slots=True, eq=False)
class Future:
    """What really comes after one moment of a drive."""

    plan_m: Floats
    """The expert's."""
    footprints_m: Floats
    """The road users' corners, by road user and by step."""

    @staticmethod
    def at(scene: Scene, time_s: float) -> Future | None:
        """Keep to the scene's path, and brake as gently as keeps clear. None if it is too late."""
        ego = scene.ego.at(time_s + _STEPS_S)
        origin_m, rotation = ego.positions_m[0], turn(ego.headings_rad[0])
        path_m = (ego.positions_m - origin_m) @ rotation
        corners_m = [a.motion.at(time_s + _STEPS_S).points(a.footprint_m) for a in scene.actors]
        footprints_m = (np.array(corners_m)[..., :2] - origin_m) @ rotation
        along_m = np.append(0, np.linalg.norm(np.diff(path_m, axis=0), axis=1).cumsum())
        for braking_mps2 in _BRAKING_MPS2:
            lost_mps = np.minimum(braking_mps2 * _STEPS_S, ego.speeds_mps)
            lost_m = np.append(0, ((lost_mps[1:] + lost_mps[:-1]) / 2 * np.diff(_STEPS_S)).cumsum())
            braked_m = _interpolated(along_m - lost_m, along_m, path_m)
            if not _contacts(braked_m, _ROOM_M, footprints_m).any():
                return Future(_interpolated(WAYPOINTS_S, _STEPS_S, braked_m), footprints_m)
        return None

    def collides(self, plan_m: Floats) -> Bools:
        """Say for each horizon whether this plan has touched a road user by then."""
        steps_s = _STEPS_S[: _STEPS_S.searchsorted(WAYPOINTS_S[-1]) + 1]
        path_m = _interpolated(steps_s, np.append(0, WAYPOINTS_S), np.vstack([(0, 0), plan_m]))
        contacts = _contacts(path_m, FOOTPRINT_M, self.footprints_m[:, : len(steps_s)])
        return np.array([contacts[steps_s <= horizon_s].any() for horizon_s in HORIZONS_S])


def score(plans_m: Floats, futures: Sequence[Future]) -> Scores:
    """Return the mean L2 error at each horizon, and the share of plans that collide by then."""
    errors_m = np.linalg.norm(plans_m - [future.plan_m for future in futures], axis=2)
    l2_m = errors_m[:, WAYPOINTS_S.searchsorted(HORIZONS_S)].mean(axis=0)
    collisions = [future.collides(plan) for future, plan in zip(futures, plans_m, strict=True)]
    columns = {"L2 {} s, m": l2_m, "Collisions {} s, %": 100 * np.mean(collisions, axis=0)}
    return {
        name.format(horizon_s): float(value)
        for name, values in columns.items()
        for horizon_s, value in zip(HORIZONS_S, values, strict=True)
    }


def _interpolated(at: Floats, known: Floats, points_m: Floats) -> Floats:
    return np.column_stack([np.interp(at, known, axis) for axis in points_m.T])


def _contacts(path_m: Floats, outline_m: Floats, footprints_m: Floats) -> Bools:
    """Say for each step whether an outline that heads along the path touches any footprint."""
    forward_m, left_m = np.gradient(path_m, axis=0).T
    headings_rad, unused = np.arctan2(left_m, forward_m.clip(_LEAST_STEP_M)), np.zeros(len(path_m))
    ours_m = Motion(path_m, headings_rad, unused, unused).points(outline_m)[..., :2]
    return np.asarray(touch(ours_m, footprints_m).any(axis=0))
