"""Where the vehicle was at any recent stamp, so that an input may come late and at its own rate."""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.geometry.angles import turned
from gaze_fusion_ros.results import EgoStep
from gaze_fusion_ros.samples import DISORDER_NS


class Pose(NamedTuple):
    """The vehicle in a frame of pure dead reckoning, which no fix or relocalisation moves.

    While ego motion is unknown the vehicle stands in it, and all else moves past.
    """

    x_m: float
    y_m: float
    yaw_rad: float
    forward_mps: float
    left_mps: float
    yaw_rate_rps: float
    has_ego: bool
    offset_since_ns: int
    """When the offset below last changed."""
    offset_x_mps: float
    offset_y_mps: float
    """The sum of every `EgoStep.velocity_offset_mps` so far."""

    def seen_from(self, other: Pose) -> tuple[float, float, float]:
        """Return its x, y and yaw in the axes of the vehicle at another pose."""
        x_m, y_m = turned(self.x_m - other.x_m, self.y_m - other.y_m, -other.yaw_rad)
        return x_m, y_m, self.yaw_rad - other.yaw_rad


ORIGIN = Pose._make((0.0, 0.0, 0.0, 0.0, 0.0, 0.0, False, 0, 0.0, 0.0))


class Poses:
    """Give it each result's step."""

    step: EgoStep
    """The latest."""

    def __init__(self) -> None:
        self._stamps_ns: deque[int] = deque()
        self._poses: deque[Pose] = deque()

    @property
    def now(self) -> Pose:
        """The pose at the latest result."""
        return self._poses[-1]

    def advance(self, stamp_ns: int, step: EgoStep) -> None:
        """Move on to a result."""
        last, ego = self._poses[-1] if self._poses else ORIGIN, step.state
        ahead_m, left_m = step.shift_m.tolist()
        x_m, y_m = turned(ahead_m, left_m, last.yaw_rad)
        offset = last.offset_since_ns, last.offset_x_mps, last.offset_y_mps
        if step.velocity_offset_mps is not None:
            forward_mps, left_mps = step.velocity_offset_mps.tolist()
            x_mps, y_mps = turned(forward_mps, left_mps, last.yaw_rad)
            since_ns = int(self._stamps_ns[-1] if self._stamps_ns else stamp_ns)
            offset = since_ns, last.offset_x_mps + x_mps, last.offset_y_mps + y_mps
        rates = (*ego.velocity_mps.tolist(), float(ego.yaw_rate_rps)) if ego else (0.0, 0.0, 0.0)
        place = last.x_m + x_m, last.y_m + y_m, last.yaw_rad + float(step.turn_rad)
        while len(self._poses) > 1 and self._stamps_ns[1] < self._stamps_ns[-1] - DISORDER_NS:
            self._stamps_ns.popleft()
            self._poses.popleft()
        self._stamps_ns.append(stamp_ns)
        self._poses.append(Pose._make((*place, *rates, ego is not None, *offset)))
        self.step = step

    def at(self, stamp_ns: int) -> Pose:
        """Return the pose at a stamp that is no later than the latest result."""
        after = bisect_left(self._stamps_ns, stamp_ns)
        pose, early_s = self._poses[after], (self._stamps_ns[after] - stamp_ns) / 1e9
        if not after:
            x_mps, y_mps = turned(pose.forward_mps, pose.left_mps, pose.yaw_rad)
            return pose._replace(
                x_m=pose.x_m - x_mps * early_s,
                y_m=pose.y_m - y_mps * early_s,
                yaw_rad=pose.yaw_rad - pose.yaw_rate_rps * early_s,
            )
        share = early_s * 1e9 / (self._stamps_ns[after] - self._stamps_ns[after - 1])
        before = self._poses[after - 1]
        smooth = Pose._fields.index("has_ego" if before.has_ego == pose.has_ego else "forward_mps")
        between = (pose[i] + share * (before[i] - pose[i]) for i in range(smooth))
        return Pose._make((*between, *pose[smooth:]))

    def step_between(self, before: Pose, pose: Pose, dt_s: float) -> EgoStep:
        """Return the step that a further camera's tracker takes from one frame to its next."""
        x_m, y_m, turn_rad = pose.seen_from(before)
        offset = pose.offset_x_mps - before.offset_x_mps, pose.offset_y_mps - before.offset_y_mps
        return replace(
            self.step,
            dt_s=dt_s,
            shift_m=np.array([x_m, y_m]),
            turn_rad=turn_rad,
            tilt_rad=np.zeros(2),
            velocity_offset_mps=np.array(turned(*offset, -pose.yaw_rad)) if any(offset) else None,
        )
