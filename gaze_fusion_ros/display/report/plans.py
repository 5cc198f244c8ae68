"""The scene from above, at as many moments as there is room for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import orjson

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.hazards.ego_paths import EgoPathPredictor
from gaze_fusion_ros.results import FrameResult, RoadUser

BUDGET_BYTES = 2_000_000
_MOST_USERS = 20
_AHEAD_S = np.arange(1.0, 5.0)
_EGO_AHEAD_S = np.linspace(0, 4, 9)


class Plans:
    """Whenever the budget is spent, every other plan goes, and half as many are taken."""

    def __init__(self) -> None:
        self.frames_per_plan = 1
        self._plans: list[bytes] = []
        self._frames = self._bytes = 0
        self._ego_paths = EgoPathPredictor()

    def add(self, time_s: float, result: FrameResult) -> None:
        """Take the next frame."""
        self._ego_paths.observe(result.stamp_ns, result.ego)
        if self._frames % self.frames_per_plan == 0:
            self._plans.append(self.plan(time_s, result))
            self._bytes += len(self._plans[-1])
        self._frames += 1
        if self._bytes > BUDGET_BYTES:
            del self._plans[1::2]
            self._bytes = sum(map(len, self._plans))
            self.frames_per_plan *= 2

    def data(self) -> list[orjson.Fragment]:
        """Return what the page's script draws."""
        return [orjson.Fragment(plan) for plan in self._plans]

    def plan(self, time_s: float, result: FrameResult, subject_id: int | None = None) -> bytes:
        """Return the latest frame as the JSON that `assets/drive.js` reads, in `base_link`."""
        kinds: dict[int, str] = {warning.id: "held" for warning in result.held_back}
        kinds |= {warning.id: warning.level for warning in result.warnings}
        users = sorted(
            result.objects,
            key=lambda u: (u.id != subject_id, u.id not in kinds, math.hypot(*u.position_m)),
        )
        gaze, pose, path = result.gaze, None, []
        if result.ego:
            turn = result.ego.world_from_base.rotation
            x_m, y_m, _ = result.ego.world_from_base.translation.tolist()
            pose = [round(x_m, 2), round(y_m, 2), round(math.atan2(turn[1, 0], turn[0, 0]), 4)]
            arc = self._ego_paths.predict(result.ego, _EGO_AHEAD_S)
            angles = arc.curvature * arc.travel_m
            path = _points(np.sin(angles) / arc.curvature, (1 - np.cos(angles)) / arc.curvature)
        look = gaze and gaze.direction_deg and (gaze.direction_deg[0], gaze.sigma_deg)
        rows = [_user(user, kinds.get(user.id)) for user in users[:_MOST_USERS]]
        plan = [round(time_s, 3), pose, path, look and np.round(look, 1).tolist(), rows]
        # orjson's own result keeps the whole of its buffer, which is several times the text.
        return bytes(memoryview(orjson.dumps(plan)))


def _user(user: RoadUser, kind: str | None) -> list[Any]:
    times_s, x_m, y_m = user.path.T
    return [
        *(user.id, user.label.text, kind or user.noticing),
        *np.round([*user.position_m, *user.size_m[:2]], 1).tolist(),
        round(float(user.heading_rad), 2),
        _points(np.interp(_AHEAD_S, times_s, x_m), np.interp(_AHEAD_S, times_s, y_m)),
    ]


def _points(x_m: Floats, y_m: Floats) -> list[list[float]]:
    points: list[list[float]] = np.array([x_m, y_m]).T.round(1).tolist()
    return points
