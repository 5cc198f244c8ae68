"""One row a glance: a stay of the gaze on one target, through blinks and saccades within it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from gaze_fusion_ros.results import FrameResult, Gaze, RoadUser
from gaze_fusion_ros.study.conflicts import is_resting

Target: TypeAlias = Literal["road_user", "region", "road", "off_road"]
Ending: TypeAlias = Literal["moved", "lost", "end"]
_SHORTEST_S = 0.15
"""In a shorter stay the eye is still settling, after a blink or on its way to a road user."""


@dataclass(slots=True, kw_only=True)
class GlanceRow:
    """`docs/replay.md` describes each column. None is unknown, or does not apply."""

    start_stamp_ns: int
    start_stamp_s: float
    start_s: float
    duration_s: float = 0.0
    dwell_s: float = 0.0
    ending: Ending = "end"
    target: Target
    region: str | None
    road_user: int | None
    road_user_class: str | None
    range_m: float | None
    ttc_s: float | None
    azimuth_deg: float | None
    elevation_deg: float | None
    speed_mps: float | None


@dataclass(frozen=True, slots=True)
class _Stay:
    place: tuple[Target, str | None, int | None]
    since_s: float
    """Its first frame stands for the time since then."""
    row: GlanceRow


class GlanceRows:
    """Keeps only the present glance, and a stay that may become the next."""

    def __init__(self) -> None:
        self._glance: _Stay | None = None
        self._stay: _Stay | None = None

    def add(self, time_s: float, span_s: float, result: FrameResult) -> list[GlanceRow]:
        """Take the next frame, and return the glance that it ends, if any."""
        gaze = result.gaze
        over = [] if gaze and span_s else self._end("lost")
        if not (gaze and is_resting(result)):
            return over
        user = next((each for each in result.objects if each.gaze_spot), None)
        place = _target(gaze, user), gaze.region, user.id if user else None
        stay = next((s for s in (self._glance, self._stay) if s and s.place == place), None)
        stay = stay or _Stay(place, time_s - span_s, _begin(time_s, result, gaze, user))
        stay.row.duration_s = time_s - stay.since_s
        stay.row.dwell_s += span_s
        # The gaze is put on a road user only after it has rested there for a while.
        if stay is not self._glance and (user or stay.row.dwell_s >= _SHORTEST_S):
            over += self._end("moved")
            self._glance = stay
        self._stay = stay
        return over

    def close(self) -> list[GlanceRow]:
        """Return the glance that lasts to the end of the drive, if any."""
        return self._end("end")

    def _end(self, ending: Ending) -> list[GlanceRow]:
        glance, self._glance, self._stay = self._glance, None, None
        if glance is None:
            return []
        glance.row.ending = ending
        return [glance.row]


def _target(gaze: Gaze, user: RoadUser | None) -> Target:
    if user:
        return "road_user"
    if gaze.region:
        return "region"
    return "off_road" if gaze.off_road.now else "road"


def _begin(time_s: float, result: FrameResult, gaze: Gaze, user: RoadUser | None) -> GlanceRow:
    azimuth_deg, elevation_deg = gaze.direction_deg or (None, None)
    return GlanceRow(
        start_stamp_ns=result.stamp_ns,
        start_stamp_s=result.stamp_ns / 1e9,
        start_s=time_s,
        target=_target(gaze, user),
        region=gaze.region,
        road_user=user.id if user else None,
        road_user_class=user.label.text if user else None,
        range_m=math.hypot(*user.position_m) if user else None,
        ttc_s=user.ttc_s if user else None,
        azimuth_deg=azimuth_deg,
        elevation_deg=elevation_deg,
        speed_mps=float(result.ego.velocity_mps[0]) if result.ego else None,
    )
