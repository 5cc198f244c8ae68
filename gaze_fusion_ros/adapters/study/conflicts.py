"""One row a conflict: when the driver looked, when they were warned, and when they braked."""

from __future__ import annotations

from dataclasses import dataclass

from gaze_fusion_ros.adapters.study.encounters import Conflict, ConflictEnding, Encounters
from gaze_fusion_ros.hazards.policy import BRAKING_MPS2
from gaze_fusion_ros.results import FrameResult, RoadUser

_BRIEF_S = 0.25
"""A shorter deceleration is a jolt, and a shorter gap in an input hides no look and no braking."""


@dataclass(slots=True, kw_only=True)
class ConflictRow:
    """`docs/fleets.md` describes each column. None is unknown, or did not happen."""

    road_user: int
    road_user_class: str
    start_stamp_ns: int
    start_stamp_s: float
    tracked_from_s: float
    start_s: float
    end_s: float = 0.0
    ending: ConflictEnding = "end"
    speed_mps: float | None
    least_ttc_s: float | None = None
    least_ttc_at_s: float | None = None
    gaze_coverage: float | None = None
    looked: bool | None = None
    first_look_s: float | None = None
    dwell_s: float | None = None
    held_back: bool | None = None
    held_back_onset_s: float | None = None
    advisory_onset_s: float | None = None
    advisory_ttc_s: float | None = None
    alert_onset_s: float | None = None
    alert_ttc_s: float | None = None
    braked: bool | None = None
    braking_onset_s: float | None = None


@dataclass(slots=True)
class _Open:
    row: ConflictRow
    without_ego_s: float
    """The drive's time without ego motion, when the conflict began."""


class ConflictRows:
    """Keeps only the conflicts that still last."""

    def __init__(self) -> None:
        self._encounters = Encounters()
        self._open: dict[Conflict, _Open] = {}
        self._latest_s = self._without_ego_s = 0.0
        self._slowing_since_s: float | None = None

    def add(self, time_s: float, span_s: float, result: FrameResult) -> list[ConflictRow]:
        """Take the next frame, and return the rows of the conflicts that are over."""
        over = [self._finish(each) for each in self._encounters.add(time_s, span_s, result)]
        self._without_ego_s += 0 if span_s and result.ego else time_s - self._latest_s
        self._latest_s = time_s
        for user in result.objects:
            conflict = self._encounters[user.id].conflict
            if conflict and conflict.last_s == time_s:
                self._follow(conflict, user, result)
        self._note_braking(time_s, result)
        return over

    def close(self) -> list[ConflictRow]:
        """Return the rows of the conflicts that last to the end of the drive."""
        return [self._finish(conflict) for conflict in self._encounters.close()]

    def _follow(self, conflict: Conflict, user: RoadUser, result: FrameResult) -> None:
        if conflict not in self._open:
            row = ConflictRow(
                road_user=user.id,
                road_user_class=user.label.text,
                start_stamp_ns=result.stamp_ns,
                start_stamp_s=result.stamp_ns / 1e9,
                tracked_from_s=self._encounters[user.id].began_s,
                start_s=conflict.began_s,
                speed_mps=float(result.ego.velocity_mps[0]) if result.ego else None,
            )
            self._open[conflict] = _Open(row, self._without_ego_s)
        entry = self._open[conflict]
        row = entry.row
        row.end_s = conflict.last_s
        if user.ttc_s is not None and (row.least_ttc_s is None or user.ttc_s < row.least_ttc_s):
            row.least_ttc_s, row.least_ttc_at_s = user.ttc_s, row.end_s
        _note_warnings(row, result)
        self._note_looks(row, has_gaze=result.gaze is not None)
        if not row.braked:
            gap_s = self._without_ego_s - entry.without_ego_s
            row.braked = _no_or_unknown(gap_s, is_known=bool(result.ego) or row.braked is False)

    def _note_looks(self, row: ConflictRow, *, has_gaze: bool) -> None:
        encounter = self._encounters[row.road_user]
        gap_s = self._encounters.without_gaze_s(row.road_user)
        tracked_s = row.end_s - row.tracked_from_s
        row.gaze_coverage = max(1 - gap_s / tracked_s, 0.0) if tracked_s else float(has_gaze)
        unseen = _no_or_unknown(gap_s, is_known=has_gaze or row.looked is not None)
        row.first_look_s = encounter.first_look_s
        row.looked = row.first_look_s is not None or unseen
        row.dwell_s = None if row.looked is None else encounter.looked_s
        # Only known gaze holds an advisory back, so no gap can hide that.
        if row.held_back_onset_s is not None or has_gaze:
            row.held_back = row.held_back_onset_s is not None

    def _note_braking(self, time_s: float, result: FrameResult) -> None:
        """Braking often ends a conflict at once, so it counts until that is known to be over."""
        if not (result.ego and result.ego.acceleration_mps2 < -BRAKING_MPS2):
            self._slowing_since_s = None
        elif self._slowing_since_s is None:
            self._slowing_since_s = time_s
        elif time_s - self._slowing_since_s >= _BRIEF_S:
            for entry in self._open.values():
                if not entry.row.braked:
                    entry.row.braked, entry.row.braking_onset_s = True, self._slowing_since_s

    def _finish(self, conflict: Conflict) -> ConflictRow:
        row = self._open.pop(conflict).row
        row.ending = conflict.ending
        return row


def _note_warnings(row: ConflictRow, result: FrameResult) -> None:
    if row.held_back_onset_s is None and any(w.id == row.road_user for w in result.held_back):
        row.held_back_onset_s = row.end_s
    for warning in (each for each in result.warnings if each.id == row.road_user):
        if warning.level == "advisory" and row.advisory_onset_s is None:
            row.advisory_onset_s, row.advisory_ttc_s = row.end_s, warning.ttc_s
        elif warning.level == "alert" and row.alert_onset_s is None:
            row.alert_onset_s, row.alert_ttc_s = row.end_s, warning.ttc_s


def _no_or_unknown(gap_s: float, *, is_known: bool) -> bool | None:
    """What was not observed did not happen only if its input was there throughout."""
    return False if is_known and gap_s < _BRIEF_S else None
