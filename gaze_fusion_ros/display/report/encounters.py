"""Turns each frame's warnings into events, which begin once and last a while."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass

from gaze_fusion_ros.adapters.study import encounters
from gaze_fusion_ros.adapters.study.encounters import BREAK_S, Conflict
from gaze_fusion_ros.awareness.frame_spans import FrameSpans
from gaze_fusion_ros.display.report.event_log import Event, EventLog, Kind
from gaze_fusion_ros.display.report.plans import Plans
from gaze_fusion_ros.results import DriverWarning, FrameResult, RoadUser
from gaze_fusion_ros.samples import Frame


@dataclass(frozen=True, slots=True)
class _Moment:
    time_s: float
    frame: Frame
    result: FrameResult


@dataclass(slots=True)
class _Story:
    """What is told of one conflict."""

    event: Event | None = None
    """Its latest warning, or advisory held back."""
    closest: tuple[Event, _Moment] | None = None
    """Until it has one of those, its most urgent moment."""


class Encounters:
    """Follows the road users, and gives the log their events."""

    def __init__(self, log: EventLog, plans: Plans) -> None:
        self._log, self._plans = log, plans
        self._spans, self._encounters = FrameSpans(), encounters.Encounters()
        self._stories: defaultdict[Conflict, _Story] = defaultdict(_Story)

    def add(self, time_s: float, frame: Frame, result: FrameResult) -> None:
        """Take the next frame, after the plans have."""
        moment, span_s = _Moment(time_s, frame, result), self._spans.span_ns(result.stamp_ns) / 1e9
        for conflict in self._encounters.add(time_s, span_s, result):
            self._end(conflict)
        calls: dict[int, tuple[Kind, DriverWarning]] = {w.id: ("held", w) for w in result.held_back}
        calls |= {warning.id: (warning.level, warning) for warning in result.warnings}
        for user in result.objects:
            if user.id in calls:
                self._warn(moment, user, *calls[user.id])
            elif user.ttc_s is not None:
                self._watch(moment, user, user.ttc_s)

    def close(self) -> None:
        """End what still lasts at the end of the drive."""
        for conflict in self._encounters.close():
            self._end(conflict)

    def _warn(self, moment: _Moment, user: RoadUser, kind: Kind, warning: DriverWarning) -> None:
        story = self._stories[self._conflict(user)]
        event = story.event
        if not event or event.kind != kind or moment.time_s - event.end_s > BREAK_S:
            if event:
                event.ending = kind
            event = self._event(moment, user, kind, warning.ttc_s, warning.reason)
            story.event, story.closest = event, None
            self._log.add(event, moment.frame, moment.result)
        event.lasted_s = moment.time_s - event.time_s
        event.least_ttc_s = min(event.least_ttc_s, warning.ttc_s)

    def _watch(self, moment: _Moment, user: RoadUser, ttc_s: float) -> None:
        story = self._stories[self._conflict(user)]
        if not story.event and (not story.closest or ttc_s < story.closest[0].ttc_s):
            story.closest = self._event(moment, user, "passed", ttc_s, ""), moment

    def _conflict(self, user: RoadUser) -> Conflict:
        conflict = self._encounters[user.id].conflict
        assert conflict
        return conflict

    def _end(self, conflict: Conflict) -> None:
        story = self._stories.pop(conflict)
        if story.event:
            story.event.ending = conflict.ending
        elif story.closest:
            event, moment = story.closest
            event.lasted_s, event.ending = conflict.last_s - conflict.began_s, conflict.ending
            self._log.add(event, moment.frame, moment.result)

    def _event(
        self, moment: _Moment, user: RoadUser, kind: Kind, ttc_s: float, reason: str
    ) -> Event:
        time_s, result, gaze = moment.time_s, moment.result, moment.result.gaze
        encounter, conflict = self._encounters[user.id], self._conflict(user)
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
            foreseen_s=None if self._stories[conflict].event else time_s - conflict.began_s,
            gaze=result.status.gaze,
            region=gaze.region if gaze else None,
            off_road_s=gaze.off_road.look_s if gaze else 0.0,
            awareness=user.awareness,
            looked_s=encounter.looked_s,
            since_look_s=None if encounter.last_look_s is None else time_s - encounter.last_look_s,
            plan=self._plans.plan(time_s, result, user.id),
            least_ttc_s=ttc_s,
        )
