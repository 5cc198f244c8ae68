"""One row a road user, looked at or not."""

from __future__ import annotations

import math
from dataclasses import dataclass

from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.study.conflicts import Encounter, Encounters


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


class RoadUserRows:
    """Keeps only the road users that `encounters` remembers. That takes each frame first."""

    def __init__(self, encounters: Encounters) -> None:
        self._encounters = encounters
        self._open: dict[Encounter, RoadUserRow] = {}

    def add(self, time_s: float, result: FrameResult) -> list[RoadUserRow]:
        """Take the next frame, and return the rows of those that will not come back."""
        for user in result.objects:
            encounter, range_m = self._encounters[user.id], math.hypot(*user.position_m.tolist())
            if (row := self._open.get(encounter)) is None:
                row = self._open[encounter] = RoadUserRow(
                    road_user=user.id,
                    road_user_class=user.label.text,
                    start_stamp_ns=result.stamp_ns,
                    start_stamp_s=result.stamp_ns / 1e9,
                    start_s=time_s,
                    least_range_m=range_m,
                    least_range_at_s=time_s,
                )
            row.end_s, row.road_user_class = time_s, user.label.text
            if range_m < row.least_range_m:
                row.least_range_m, row.least_range_at_s = range_m, time_s
            if user.ttc_s is not None and (row.least_ttc_s is None or user.ttc_s < row.least_ttc_s):
                row.least_ttc_s, row.least_ttc_at_s = user.ttc_s, time_s
        return list(map(self._finish, self._encounters.forgotten))

    def close(self) -> list[RoadUserRow]:
        """Return the remaining rows."""
        return list(map(self._finish, list(self._open)))

    def _finish(self, encounter: Encounter) -> RoadUserRow:
        row = self._open.pop(encounter)
        row.gaze_coverage, row.looked = encounter.gaze_coverage, encounter.looked
        if row.looked is not None:
            row.glances, row.dwell_s = encounter.glances, encounter.looked_s
        if encounter.first_look_s is not None:
            row.first_look_s = encounter.first_look_s
            row.time_to_first_look_s = encounter.first_look_s - row.start_s
        return row
