"""One row a road user, looked at or not."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(slots=True, kw_only=True)
class RoadUserRow:
    """`docs/replay.md` describes each column. None is unknown, or did not happen."""

    road_user: int
    road_user_class: str
    start_stamp_ns: int
    start_stamp_s: float
    start_s: float
    end_s: float = 0.0
    gaze_coverage: float | None = None
    looked: bool | None = None
    first_look_s: float | None = None
    time_to_first_look_s: float | None = None
    glances: int | None = None
    dwell_s: float | None = None
    least_range_m: float
    least_range_at_s: float
    least_ttc_s: float | None = None
    least_ttc_at_s: float | None = None
