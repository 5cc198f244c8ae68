"""One row a conflict: when the driver looked, when they were warned, and when they braked."""

from __future__ import annotations

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from gaze_fusion_ros.hazards.policy import BRAKING_MPS2
from gaze_fusion_ros.results import FrameResult, Gaze, Glance, RoadUser

BREAK_S = 1.0
"""What comes back sooner than this is the same event."""
_REMEMBERED_S = 60.0
"""An occluded or low-scoring track leaves the results for a while, and comes back with its id."""
ConflictEnding: TypeAlias = Literal["passed", "lost", "end"]
"""No collision was predicted any more, the track was lost, or the drive ended."""

_BRIEF_S = 0.25
"""A shorter deceleration is a jolt, and a shorter gap in an input hides no look and no braking."""


@dataclass(slots=True, eq=False)
class Conflict:
    """A run of frames with a warning about one road user, or a collision predicted with it."""

    began_s: float
    last_s: float
    ending: ConflictEnding = "end"


@dataclass(slots=True, eq=False)
class Encounter:
    """What is remembered of one road user."""

    began_s: float
    last_s: float
    without_gaze_before_s: float
    """The drive's time without gaze, when it began."""
    without_gaze_s: float = 0.0
    """From then until it was last tracked."""
    had_gaze: bool = False
    glances: int = 0
    looked_s: float = 0.0
    """The dwell of those glances, in all."""
    first_look_s: float | None = None
    last_look_s: float | None = None
    glance: Glance | None = None
    """The latest of them."""
    conflict: Conflict | None = None
    """It stays for `BREAK_S` after its last frame."""

    @property
    def looked(self) -> bool | None:
        """None if a look may have been missed."""
        return self.glances > 0 or _no_or_unknown(self.without_gaze_s, is_known=self.had_gaze)

    @property
    def gaze_coverage(self) -> float:
        """The share of its time with known gaze."""
        tracked_s = self.last_s - self.began_s
        return max(1 - self.without_gaze_s / tracked_s, 0.0) if tracked_s else float(self.had_gaze)


class Encounters:
    """The report and the tables both follow a drive with this, so they agree."""

    def __init__(self) -> None:
        self.forgotten: list[Encounter] = []
        """Those that the latest frame has made it give up."""
        self._encounters: OrderedDict[int, Encounter] = OrderedDict()  # The latest come last.
        self._in_conflict: dict[int, Encounter] = {}
        self._latest_s = self._without_gaze_s = self._shut_s = 0.0

    def __getitem__(self, user_id: int) -> Encounter:
        return self._encounters[user_id]

    def add(self, time_s: float, span_s: float, result: FrameResult) -> list[Conflict]:
        """Take the next frame, and return the conflicts that are now known to be over."""
        over = self._end_those_before(time_s - BREAK_S, at_the_end=False)
        has_gaze = self._note_gaze(time_s, span_s, result.gaze)
        self._latest_s = time_s
        warned = {warning.id for warning in (*result.warnings, *result.held_back)}
        for user in result.objects:
            encounter = self._meet(user.id)
            encounter.had_gaze |= has_gaze
            encounter.without_gaze_s = (
                self._without_gaze_s + self._shut_s - encounter.without_gaze_before_s
            )
            if user.ttc_s is not None or user.id in warned:
                encounter.conflict = encounter.conflict or Conflict(time_s, time_s)
                encounter.conflict.last_s = time_s
                self._in_conflict[user.id] = encounter
        for glance in result.glances:
            start_s = time_s + (glance.start_ns - result.stamp_ns) / 1e9
            for user_id in glance.mirrored if glance.road_user is None else [glance.road_user]:
                if user_id in self._encounters:
                    self._note_glance(self._encounters[user_id], glance, start_s)
        known, self.forgotten = self._encounters, []
        while known and time_s - next(iter(known.values())).last_s > _REMEMBERED_S:
            self.forgotten.append(known.popitem(last=False)[1])
        return over

    def close(self) -> list[Conflict]:
        """Return the conflicts that still last at the end of the drive."""
        return self._end_those_before(math.inf, at_the_end=True)

    def _note_gaze(self, time_s: float, span_s: float, gaze: Gaze | None) -> bool:
        """Tell whether the eye is seen. Until it is again, a blink may be the start of a loss."""
        is_seen = gaze is not None and gaze.event != "lost"
        if gaze is None or (not span_s and self._encounters):
            self._without_gaze_s += self._shut_s + time_s - self._latest_s
        self._shut_s = self._shut_s + span_s if gaze and span_s and not is_seen else 0.0
        return is_seen

    def _note_glance(self, encounter: Encounter, glance: Glance, start_s: float) -> None:
        """Each frame tells of the present glance anew."""
        before, encounter.glance = encounter.glance, glance
        if before and before.start_ns == glance.start_ns:
            encounter.looked_s -= before.dwell_s
        else:
            encounter.glances += 1
        encounter.looked_s += glance.dwell_s
        encounter.last_look_s = min(start_s + glance.duration_s, self._latest_s)
        if encounter.first_look_s is None:
            encounter.first_look_s = max(start_s, encounter.began_s)

    def _meet(self, user_id: int) -> Encounter:
        now_s = self._latest_s
        encounter = self._encounters.pop(user_id, None)
        encounter = encounter or Encounter(now_s, now_s, self._without_gaze_s)
        encounter.last_s, self._encounters[user_id] = now_s, encounter
        return encounter

    def _end_those_before(self, time_s: float, *, at_the_end: bool) -> list[Conflict]:
        over = []
        for user_id, encounter in list(self._in_conflict.items()):
            if (conflict := encounter.conflict) and conflict.last_s < time_s:
                if encounter.last_s > conflict.last_s:
                    conflict.ending = "passed"
                elif not (at_the_end and conflict.last_s == self._latest_s):
                    conflict.ending = "lost"
                over.append(conflict)
                self._in_conflict.pop(user_id).conflict = None
        return over


@dataclass(slots=True, kw_only=True)
class ConflictRow:
    """`docs/replay.md` describes each column. None is unknown, or did not happen."""

    FORMAT_VERSION: ClassVar[int] = 2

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


class ConflictRows:
    """Keeps only the conflicts that still last."""

    def __init__(self) -> None:
        self.encounters = Encounters()
        self._open: dict[Conflict, _Open] = {}
        self._latest_s = self._without_ego_s = 0.0
        self._slowing_since_s: float | None = None

    def add(self, time_s: float, span_s: float, result: FrameResult) -> list[ConflictRow]:
        """Take the next frame, and return the rows of the conflicts that are over."""
        over = [self._finish(each) for each in self.encounters.add(time_s, span_s, result)]
        self._without_ego_s += 0 if span_s and result.ego else time_s - self._latest_s
        self._latest_s = time_s
        for user in result.objects:
            conflict = self.encounters[user.id].conflict
            if conflict and conflict.last_s == time_s:
                self._follow(conflict, user, result)
        self._note_braking(time_s, result)
        return over

    def close(self) -> list[ConflictRow]:
        """Return the rows of the conflicts that last to the end of the drive."""
        return [self._finish(conflict) for conflict in self.encounters.close()]

    def _follow(self, conflict: Conflict, user: RoadUser, result: FrameResult) -> None:
        if conflict not in self._open:
            row = ConflictRow(
                road_user=user.id,
                road_user_class=user.label.text,
                start_stamp_ns=result.stamp_ns,
                start_stamp_s=result.stamp_ns / 1e9,
                tracked_from_s=self.encounters[user.id].began_s,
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
        encounter = self.encounters[row.road_user]
        row.gaze_coverage, row.looked = encounter.gaze_coverage, encounter.looked
        row.first_look_s = encounter.first_look_s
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


@dataclass(slots=True)
class _Open:
    row: ConflictRow
    without_ego_s: float
    """The drive's time without ego motion, when the conflict began."""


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
