"""One row a glance, as the core has timed it, with the scene at its start."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import ClassVar

from gaze_fusion_ros.results import FrameResult, Glance, GlanceEnding, GlanceTarget

# A glance is known only after its transition, which may hold a blink, and its shortest stay.
_RECENT_FRAMES = 64


@dataclass(slots=True, kw_only=True)
class GlanceRow:
    """`docs/replay.md` describes each column. None is unknown, or does not apply."""

    FORMAT_VERSION: ClassVar[int] = 2

    start_stamp_ns: int
    start_stamp_s: float
    start_s: float
    duration_s: float = 0.0
    dwell_s: float = 0.0
    ending: GlanceEnding = "end"
    target: GlanceTarget
    region: str | None
    road_user: int | None
    road_user_class: str | None
    range_m: float | None
    ttc_s: float | None
    azimuth_deg: float | None
    elevation_deg: float | None
    speed_mps: float | None
    in_mirror: str | None = None


class GlanceRows:
    """Keeps only the present glance, and the last few frames."""

    def __init__(self) -> None:
        self._recent: deque[FrameResult] = deque(maxlen=_RECENT_FRAMES)
        self._open: dict[int, GlanceRow] = {}
        """By the stamp of its start."""

    def add(self, time_s: float, result: FrameResult) -> list[GlanceRow]:
        """Take the next frame, and return the glances that it ends."""
        if self._recent and result.stamp_ns < self._recent[-1].stamp_ns:
            self._recent.clear()
        self._recent.append(result)
        before, self._open, over = self._open, {}, []
        for glance in result.glances:
            row = before.pop(glance.start_ns, None) or self._begin(time_s, glance)
            row.duration_s, row.dwell_s = glance.duration_s, glance.dwell_s
            row.ending, row.in_mirror = glance.ending, " ".join(map(str, glance.mirrored)) or None
            if glance.ending == "end":
                self._open[glance.start_ns] = row
            else:
                over.append(row)
        for row in before.values():  # Time has jumped, and the core has started afresh.
            row.ending = "lost"
        return [*before.values(), *over]

    def close(self) -> list[GlanceRow]:
        """Return the glance that lasts to the end of the drive, if any."""
        return list(self._open.values())

    def _begin(self, time_s: float, glance: Glance) -> GlanceRow:
        latest = self._recent[-1]
        frames = [each for each in self._recent if each.stamp_ns >= glance.start_ns] or [latest]
        users = (user for each in frames for user in each.objects if user.id == glance.road_user)
        first, user = frames[0], next(users, None)
        return GlanceRow(
            start_stamp_ns=first.stamp_ns,
            start_stamp_s=first.stamp_ns / 1e9,
            start_s=time_s + (glance.start_ns - latest.stamp_ns) / 1e9,
            target=glance.target,
            region=glance.region,
            road_user=glance.road_user,
            road_user_class=user.label.text if user else None,
            range_m=math.hypot(*user.position_m) if user else None,
            ttc_s=user.ttc_s if user else None,
            azimuth_deg=glance.direction_deg[0],
            elevation_deg=glance.direction_deg[1],
            speed_mps=float(first.ego.velocity_mps[0]) if first.ego else None,
        )
