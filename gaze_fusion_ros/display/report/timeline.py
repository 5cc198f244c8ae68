"""The drive as rows of numbers, and from above at as many moments as there is room for."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from gaze_fusion_ros.awareness.slots import FrameSpans
from gaze_fusion_ros.display.overlay import UNCLASSIFIED, class_name
from gaze_fusion_ros.results import EgoState, FrameResult, RoadUser
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Floats

MOST_ROWS = 40_000
"""Every frame of an hour at 10 Hz. It is even, so that the rows pair off."""
_DECIMALS = {
    "time_s": 3,
    "flags": 0,
    "claim": 0,
    "ttc_s": 3,
    "followed_id": 0,
    "followed_label": 0,
    "awareness": 2,
    "near_end_m": 1,
    "closing_mps": 1,
    "azimuth_deg": 1,
    "elevation_deg": 1,
    "speed_kmh": 1,
    "users": 0,
    "noticed": 0,
    "x_m": 1,
    "y_m": 1,
}
_TIME, _FLAGS, _CLAIM, _TTC = range(4)
_NAMES = ("alert", "advisory", "held", "on_road", "off_road", "distracted", "no_gaze", "no_ego")
_MISSING = ("gap", "no_camera", "no_image", "no_source")
_BITS = {name: 1 << bit for bit, name in enumerate((*_NAMES, *_MISSING))}
_CLASSES = [*(label.text for label in Label), UNCLASSIFIED]

LEAD_S = 8.0
"""A road user that is warned of is followed from this long before."""
_CLAIMS = {"held": 1, "advisory": 2, "alert": 3}
_PRESENT = len(_CLAIMS)
"""Added to the claim of a warning in the frame itself, which outranks any that is yet to come."""

BUDGET_BYTES = 2_000_000
_MOST_USERS = 20
_AHEAD_S = np.arange(1.0, 5.0)


@dataclass(slots=True)
class _Pending:
    """A frame that waits to learn which road user its row follows."""

    time_s: float
    result: FrameResult
    flags: int
    claim: int = 0
    followed: RoadUser | None = None

    def follow(self, user_id: int, claim: int) -> None:
        """Follow this road user, if it is tracked here and no other has as good a claim."""
        if claim > self.claim:
            for user in self.result.objects:
                if user.id == user_id:
                    self.claim, self.followed = claim, user


class ReportTimeline:
    """A row follows the road user that is warned of, or soon will be, or else the most urgent.

    Merged rows keep every flag, and the values of their most urgent frame.
    """

    def __init__(self) -> None:
        self.duration_s = self.distance_m = 0.0
        self.gaps = self.imageless_frames = 0
        self.source_states: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """For each object list and further camera, the frames in each state."""
        self.frames_per_row = 1
        self._rows = np.empty((MOST_ROWS, len(_DECIMALS)))
        self._frames = 0
        self._pending: deque[_Pending] = deque()
        self._kinds: dict[int, str] = {}
        self._spans = FrameSpans()
        self._start_s: float | None = None

    def add(self, time_s: float, result: FrameResult, *, has_image: bool = True) -> None:
        """Take the next frame."""
        self._advance(time_s, result)
        self.imageless_frames += not has_image
        for role, state in result.status.sources:
            self.source_states[role][state] += 1
        latest = _Pending(time_s, result, _flags(result, has_image=has_image))
        kinds = _kinds(result)
        for user_id, kind in kinds.items():
            latest.follow(user_id, _PRESENT + _CLAIMS[kind])
            for earlier in self._pending if self._kinds.get(user_id) != kind else ():
                earlier.follow(user_id, _CLAIMS[kind])
        self._kinds = kinds
        self._pending.append(latest)
        while self._pending[0].time_s < time_s - LEAD_S:
            self._store(self._pending.popleft())

    def data(self) -> dict[str, Any]:
        """Return what the page's script draws. Call it after the last frame."""
        while self._pending:
            self._store(self._pending.popleft())
        rows = self._rows[: math.ceil(self._frames / self.frames_per_row)]
        columns = {
            name: column.round(decimals) if decimals else column.astype(np.int64)
            for (name, decimals), column in zip(_DECIMALS.items(), rows.T, strict=True)
            if name != "claim"
        }
        return {"columns": columns, "bits": _BITS, "labels": _CLASSES}

    def _store(self, pending: _Pending) -> None:
        if self._frames == MOST_ROWS * self.frames_per_row:
            self._rows[: MOST_ROWS // 2] = _merged(self._rows[::2], self._rows[1::2])
            self.frames_per_row *= 2
        index, place = divmod(self._frames, self.frames_per_row)
        row = np.array([_row(pending)])
        self._rows[index] = (_merged(self._rows[index, None], row) if place else row)[0]
        self._frames += 1

    def _advance(self, time_s: float, result: FrameResult) -> None:
        self._start_s = time_s if self._start_s is None else self._start_s
        self.duration_s = time_s - self._start_s
        if step_s := self._spans.span_ns(result.stamp_ns) / 1e9:
            self.distance_m += math.hypot(*result.ego.velocity_mps) * step_s if result.ego else 0
        elif self._pending:
            self.gaps += 1
            self._pending[-1].flags |= _BITS["gap"]


class Plans:
    """Whenever the budget is spent, every other plan goes, and half as many are taken."""

    def __init__(self) -> None:
        self.frames_per_plan = 1
        self._plans: list[bytes] = []
        self._frames = self._bytes = 0

    def add(self, time_s: float, result: FrameResult) -> None:
        """Take the next frame."""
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
        kinds = _kinds(result)
        users = sorted(
            result.objects,
            key=lambda u: (u.id != subject_id, u.id not in kinds, math.hypot(*u.position_m)),
        )
        gaze, pose = result.gaze, None
        if result.ego:
            turn = result.ego.world_from_base.rotation
            x_m, y_m, _ = result.ego.world_from_base.translation.tolist()
            pose = [round(x_m, 2), round(y_m, 2), round(math.atan2(turn[1, 0], turn[0, 0]), 4)]
        look = gaze and gaze.direction_deg and (gaze.direction_deg[0], gaze.sigma_deg)
        rows = [_user(user, kinds.get(user.id)) for user in users[:_MOST_USERS]]
        plan = [round(time_s, 3), pose, look and np.round(look, 1).tolist(), rows]
        # orjson's own result keeps the whole of its buffer, which is several times the text.
        return bytes(memoryview(orjson.dumps(plan)))


def _kinds(result: FrameResult) -> dict[int, str]:
    """Return what each road user's warning is, the most urgent first."""
    kinds: dict[int, str] = {warning.id: warning.level for warning in result.warnings}
    return kinds | {warning.id: "held" for warning in result.held_back}


def _row(pending: _Pending) -> list[float]:
    """Return the columns of `_DECIMALS`, with NaN for what is unknown."""
    result = pending.result
    conflicts = (user for user in result.objects if user.ttc_s is not None)
    followed = pending.followed or min(conflicts, key=lambda user: user.ttc_s or 0, default=None)
    direction_deg = result.gaze and result.gaze.direction_deg
    speed_kmh, x_m, y_m = _motion(result.ego)
    return [
        *(pending.time_s, pending.flags, pending.claim),
        *_followed(followed, result.ego),
        *(direction_deg or (math.nan, math.nan)),
        *(speed_kmh, len(result.objects)),
        sum(user.noticing == "noticed" for user in result.objects),
        *(x_m, y_m),
    ]


def _followed(user: RoadUser | None, ego: EgoState | None) -> tuple[float, ...]:
    if user is None:
        return math.nan, 0, 0, math.nan, math.nan, math.nan
    ttc_s, awareness = (math.nan if each is None else each for each in (user.ttc_s, user.awareness))
    depth_m = np.abs([math.cos(user.heading_rad), math.sin(user.heading_rad)]) @ user.size_m[:2]
    closing_mps = (ego.velocity_mps[0] if ego else 0) - user.velocity_mps[0]
    label = _CLASSES.index(class_name(user))
    return ttc_s, user.id, label, awareness, user.position_m[0] - depth_m / 2, closing_mps


def _motion(ego: EgoState | None) -> tuple[float, float, float]:
    if ego is None:
        return math.nan, math.nan, math.nan
    x_m, y_m, _ = ego.world_from_base.translation
    return 3.6 * ego.velocity_mps[0], x_m, y_m


def _flags(result: FrameResult, *, has_image: bool) -> int:
    gaze = result.gaze
    states: dict[str, object] = {
        **{warning.level: True for warning in result.warnings},
        "held": result.held_back,
        "on_road": gaze and gaze.off_road.now is False,
        "off_road": gaze and gaze.off_road.now,
        "distracted": gaze and gaze.off_road.distraction,
        "no_gaze": gaze is None,
        "no_ego": result.ego is None,
        "no_camera": result.status.camera not in ("ok", "absent"),
        "no_image": not has_image,
        "no_source": any(state != "ok" for _, state in result.status.sources),
    }
    return sum(_BITS[name] for name, holds in states.items() if holds)


def _merged(earlier: Floats, later: Floats) -> Floats:
    is_sooner = later[:, _TTC] < np.nan_to_num(earlier[:, _TTC], nan=np.inf)
    gain = later[:, _CLAIM] - earlier[:, _CLAIM]
    is_worse = np.where(gain == 0, is_sooner, gain > 0)
    rows = np.where(is_worse[:, None], later, earlier)
    rows[:, _TIME] = earlier[:, _TIME]
    rows[:, _FLAGS] = earlier[:, _FLAGS].astype(int) | later[:, _FLAGS].astype(int)
    return rows


def _user(user: RoadUser, kind: str | None) -> list[Any]:
    times_s, x_m, y_m = user.path.T
    return [
        *(user.id, class_name(user), kind or user.noticing),
        *np.round([*user.position_m, *user.size_m[:2]], 1).tolist(),
        round(float(user.heading_rad), 2),
        np.column_stack([np.interp(_AHEAD_S, times_s, at) for at in (x_m, y_m)]).round(1).tolist(),
    ]
