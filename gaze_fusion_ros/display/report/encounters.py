"""Turns each frame's warnings into events, which begin once and last a while."""

from __future__ import annotations

import math
from dataclasses import dataclass

from gaze_fusion_ros.awareness.frame_spans import FrameSpans
from gaze_fusion_ros.display.report.event_log import Ending, Event, EventLog, Kind
from gaze_fusion_ros.display.report.plans import Plans
from gaze_fusion_ros.results import DriverWarning, FrameResult, RoadUser
from gaze_fusion_ros.samples import Frame

BREAK_S = 1.0
"""What comes back sooner than this is the same event."""


@dataclass(frozen=True, slots=True)
class _Moment:
    time_s: float
    frame: Frame
    result: FrameResult


@dataclass(slots=True)
class _Conflict:
    began_s: float
    last_s: float
    event: Event | None = None
    """Its latest warning, or advisory held back."""
    closest: tuple[Event, _Moment] | None = None
    """Until it has one of those, its most urgent moment."""


@dataclass(slots=True)
class _Encounter:
    """What is remembered of one road user while it is tracked."""

    began_s: float
    looked_s: float = 0.0
    last_look_s: float | None = None
    conflict: _Conflict | None = None


class Encounters:
    """Follows the road users, and gives the log their events."""

    def __init__(self, log: EventLog, plans: Plans) -> None:
        self._log, self._plans = log, plans
        self._spans = FrameSpans()
        self._encounters: dict[int, _Encounter] = {}
        self._latest_s = 0.0

    def add(self, time_s: float, frame: Frame, result: FrameResult) -> None:
        """Take the next frame, after the plans have."""
        moment, span_s = _Moment(time_s, frame, result), self._spans.span_ns(result.stamp_ns) / 1e9
        calls: dict[int, tuple[Kind, DriverWarning]] = {w.id: ("held", w) for w in result.held_back}
        calls |= {warning.id: (warning.level, warning) for warning in result.warnings}
        is_resting = result.gaze and result.gaze.event in ("fixation", "pursuit")
        earlier, self._encounters = self._encounters, {}
        for user in result.objects:
            encounter = self._encounters[user.id] = earlier.pop(user.id, _Encounter(time_s))
            if user.gaze_spot and is_resting:
                encounter.looked_s += span_s
                encounter.last_look_s = time_s
            if encounter.conflict and time_s - encounter.conflict.last_s > BREAK_S:
                self._end(encounter, "lost")
            if user.id in calls:
                self._warn(moment, user, *calls[user.id])
            elif user.ttc_s is not None:
                self._watch(moment, user, user.ttc_s)
        for encounter in earlier.values():
            self._end(encounter, "lost")
        self._latest_s = time_s

    def close(self) -> None:
        """End what still lasts at the end of the drive."""
        for encounter in self._encounters.values():
            self._end(encounter, "end")

    def _warn(self, moment: _Moment, user: RoadUser, kind: Kind, warning: DriverWarning) -> None:
        conflict = self._conflict(moment, user)
        event = conflict.event
        if not event or event.kind != kind or moment.time_s - event.end_s > BREAK_S:
            if event:
                event.ending = kind
            event = self._event(moment, user, kind, warning.ttc_s, warning.reason)
            conflict.event, conflict.closest = event, None
            self._log.add(event, moment.frame, moment.result)
        event.lasted_s = moment.time_s - event.time_s
        event.least_ttc_s = min(event.least_ttc_s, warning.ttc_s)

    def _watch(self, moment: _Moment, user: RoadUser, ttc_s: float) -> None:
        conflict = self._conflict(moment, user)
        if not conflict.event and (not conflict.closest or ttc_s < conflict.closest[0].ttc_s):
            conflict.closest = self._event(moment, user, "passed", ttc_s, ""), moment

    def _conflict(self, moment: _Moment, user: RoadUser) -> _Conflict:
        """Return the road user's conflict, which now lasts up to this moment."""
        encounter = self._encounters[user.id]
        encounter.conflict = encounter.conflict or _Conflict(moment.time_s, moment.time_s)
        encounter.conflict.last_s = moment.time_s
        return encounter.conflict

    def _end(self, encounter: _Encounter, cut_short: Ending) -> None:
        conflict, encounter.conflict = encounter.conflict, None
        if conflict is None:
            return
        ending = cut_short if conflict.last_s == self._latest_s else "passed"
        if conflict.event:
            conflict.event.ending = ending
        elif conflict.closest:
            event, moment = conflict.closest
            event.lasted_s, event.ending = conflict.last_s - conflict.began_s, ending
            self._log.add(event, moment.frame, moment.result)

    def _event(
        self, moment: _Moment, user: RoadUser, kind: Kind, ttc_s: float, reason: str
    ) -> Event:
        time_s, result, gaze = moment.time_s, moment.result, moment.result.gaze
        encounter, conflict = self._encounters[user.id], self._conflict(moment, user)
        return Event(
            kind=kind,
            time_s=time_s,
            stamp_ns=result.stamp_ns,
            user_id=user.id,
            label=user.label.text,
            reason=reason,
            ttc_s=ttc_s,
            range_m=math.hypot(*user.position_m),
            speed_mps=float(result.ego.velocity_mps[0]) if result.ego else None,
            tracked_s=time_s - encounter.began_s,
            foreseen_s=None if conflict.event else time_s - conflict.began_s,
            gaze=result.status.gaze,
            region=gaze.region if gaze else None,
            off_road_s=gaze.off_road.look_s if gaze else 0.0,
            awareness=user.awareness,
            looked_s=encounter.looked_s,
            since_look_s=None if encounter.last_look_s is None else time_s - encounter.last_look_s,
            plan=self._plans.plan(time_s, result, user.id),
            least_ttc_s=ttc_s,
        )
