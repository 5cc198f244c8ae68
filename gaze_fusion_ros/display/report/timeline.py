"""The drive as rows of numbers, and from above at as many moments as there is room for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import orjson

from gaze_fusion_ros.awareness.slots import FrameSpans
from gaze_fusion_ros.config import TrackingSettings
from gaze_fusion_ros.formats.summary import DriveClock
from gaze_fusion_ros.hazards.curves import CURVATURE
from gaze_fusion_ros.hazards.draws import TIMES_S
from gaze_fusion_ros.hazards.ego_paths import EgoPathPredictor
from gaze_fusion_ros.parameters import load_parameters
from gaze_fusion_ros.results import EgoState, FrameResult, RoadUser
from gaze_fusion_ros.support.arrays import Floats

MOST_ROWS = 40_000
"""Every frame of an hour at 10 Hz. It is even, so that the rows pair off."""
_DECIMALS = {
    "time_s": 3,
    "flags": 0,
    "ttc_s": 3,
    "urgent_id": 0,
    "awareness": 2,
    "azimuth_deg": 1,
    "elevation_deg": 1,
    "speed_kmh": 1,
    "users": 0,
    "noticed": 0,
    "x_m": 1,
    "y_m": 1,
}
_TIME, _FLAGS, _TTC = range(3)
_NAMES = ("alert", "advisory", "held", "on_road", "off_road", "distracted", "no_gaze", "no_ego")
_BITS = {name: 1 << bit for bit, name in enumerate((*_NAMES, "gap", "no_camera"))}

BUDGET_BYTES = 2_000_000
_MOST_USERS = 20
_AHEAD_S = np.arange(1.0, 5.0)
_EGO_AHEAD_S = np.linspace(0, 4, 9)


class Timeline:
    """Merged rows keep every flag, and the values of their most urgent frame."""

    def __init__(self) -> None:
        self.duration_s = self.distance_m = 0.0
        self.gaps = 0
        self.frames_per_row = 1
        self._rows = np.empty((MOST_ROWS, len(_DECIMALS)))
        self._frames = 0
        self._spans = FrameSpans()
        self._clock = DriveClock()

    def add(self, result: FrameResult) -> float:
        """Take a frame, and return its time since the first."""
        self._advance(result)
        if self._frames == MOST_ROWS * self.frames_per_row:
            self._rows[: MOST_ROWS // 2] = _merged(self._rows[::2], self._rows[1::2])
            self.frames_per_row *= 2
        index, place = divmod(self._frames, self.frames_per_row)
        row = np.array([_row(self.duration_s, result)])
        self._rows[index] = (_merged(self._rows[index, None], row) if place else row)[0]
        self._frames += 1
        return self.duration_s

    def data(self) -> dict[str, Any]:
        """Return what the page's script draws."""
        columns = {
            name: column.round(decimals) if decimals else column.astype(np.int64)
            for (name, decimals), column in zip(_DECIMALS.items(), self._used().T, strict=True)
        }
        return {"columns": columns, "bits": _BITS}

    def _used(self) -> Floats:
        return self._rows[: math.ceil(self._frames / self.frames_per_row)]

    def _advance(self, result: FrameResult) -> None:
        self.duration_s = self._clock.time_s(result.stamp_ns)
        if step_s := self._spans.span_ns(result.stamp_ns) / 1e9:
            self.distance_m += math.hypot(*result.ego.velocity_mps) * step_s if result.ego else 0
        elif self._frames:
            self.gaps += 1
            before = self._used()[-1]
            before[_FLAGS] = int(before[_FLAGS]) | _BITS["gap"]


class Plans:
    """Whenever the budget is spent, every other plan goes, and half as many are taken."""

    def __init__(self) -> None:
        self.frames_per_plan = 1
        self._plans: list[bytes] = []
        self._frames = self._bytes = 0
        self._ego_paths = EgoPathPredictor(load_parameters(TrackingSettings()).hazards)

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
            arc = self._ego_paths.predict(result.ego)
            bend = arc.curve[0, CURVATURE]
            angles = bend * np.interp(_EGO_AHEAD_S, TIMES_S, arc.travel_m.mean(axis=0))
            path = _points(np.sin(angles) / bend, (1 - np.cos(angles)) / bend)
        look = gaze and gaze.direction_deg and (gaze.direction_deg[0], gaze.sigma_deg)
        rows = [_user(user, kinds.get(user.id)) for user in users[:_MOST_USERS]]
        plan = [round(time_s, 3), pose, path, look and np.round(look, 1).tolist(), rows]
        # orjson's own result keeps the whole of its buffer, which is several times the text.
        return bytes(memoryview(orjson.dumps(plan)))


def _row(time_s: float, result: FrameResult) -> list[float]:
    """Return the columns of `_DECIMALS`, with NaN for what is unknown."""
    conflicts = [(u.ttc_s, u.id, u.awareness) for u in result.objects if u.ttc_s is not None]
    ttc_s, urgent_id, awareness = min(conflicts, default=(math.nan, 0, None))
    direction_deg = result.gaze and result.gaze.direction_deg
    speed_kmh, x_m, y_m = _motion(result.ego)
    return [
        *(time_s, _flags(result), ttc_s, urgent_id, math.nan if awareness is None else awareness),
        *(direction_deg or (math.nan, math.nan)),
        *(speed_kmh, len(result.objects)),
        sum(user.noticing == "noticed" for user in result.objects),
        *(x_m, y_m),
    ]


def _motion(ego: EgoState | None) -> tuple[float, float, float]:
    if ego is None:
        return math.nan, math.nan, math.nan
    x_m, y_m, _ = ego.world_from_base.translation
    return 3.6 * ego.velocity_mps[0], x_m, y_m


def _flags(result: FrameResult) -> int:
    gaze = result.gaze
    states: dict[str, object] = {
        **{warning.level: True for warning in result.warnings},
        "held": result.held_back,
        "on_road": gaze and gaze.off_road.now is False,
        "off_road": gaze and gaze.off_road.now,
        "distracted": gaze and gaze.off_road.distraction,
        "no_gaze": gaze is None,
        "no_ego": result.ego is None,
        "no_camera": result.status.camera != "ok",
    }
    return sum(_BITS[name] for name, holds in states.items() if holds)


def _merged(earlier: Floats, later: Floats) -> Floats:
    is_worse = later[:, _TTC] < np.nan_to_num(earlier[:, _TTC], nan=np.inf)
    rows = np.where(is_worse[:, None], later, earlier)
    rows[:, _TIME] = earlier[:, _TIME]
    rows[:, _FLAGS] = earlier[:, _FLAGS].astype(int) | later[:, _FLAGS].astype(int)
    return rows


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
