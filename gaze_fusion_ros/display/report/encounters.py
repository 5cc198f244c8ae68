"""Turns each frame's warnings into events, which begin once and last a while."""

from __future__ import annotations

import math
from dataclasses import dataclass

from gaze_fusion_ros.awareness.frame_spans import FrameSpans
from gaze_fusion_ros.display.report.event_log import Ending, Event, EventLog, Kind
from gaze_fusion_ros.display.report.plans import Plans
from gaze_fusion_ros.results import DriverWarning, FrameResult, RoadUser
from gaze_fusion_ros.samples import Frame

_BREAK_S = 1.0
"""What comes back sooner than this is the same event."""


@dataclass(slots=True)
class _Encounter:
    """What is remembered of one road user while it is tracked."""

    looked_s: float = 0.0
    last_look_s: float | None = None
    conflict_s: tuple[float, float] | None = None
    """When the present conflict began, and when it was last seen."""
    event: Event | None = None
    """The conflict's latest warning or advisory held back."""
    closest: tuple[Event, Frame, FrameResult] | None = None
    """Until it has one, its most urgent moment."""


class Encounters:
    """Follows the road users, and gives the log their events."""

    def __init__(self, log: EventLog, plans: Plans) -> None:
        self._log, self._plans = log, plans
        self._spans = FrameSpans()
        self._encounters: dict[int, _Encounter] = {}

    def add(self, time_s: float, frame: Frame, result: FrameResult) -> None:
        """Take the next frame, after the plans have."""
        span_s = self._spans.span_ns(result.stamp_ns) / 1e9
        calls: dict[int, tuple[Kind, DriverWarning]] = {w.id: ("held", w) for w in result.held_back}
        calls |= {warning.id: (warning.level, warning) for warning in result.warnings}
        is_resting = result.gaze and result.gaze.event in ("fixation", "pursuit")
        earlier, self._encounters = self._encounters, {}
        for user in result.objects:
            encounter = self._encounters[user.id] = earlier.pop(user.id, _Encounter())
            if user.gaze_spot and is_resting:
                encounter.looked_s += span_s
                encounter.last_look_s = time_s
            if encounter.conflict_s and time_s - encounter.conflict_s[1] > _BREAK_S:
                self._end(encounter, "passed")
            if user.id in calls:
                self._warn(encounter, time_s, user, *calls[user.id], frame, result)
            elif user.ttc_s is not None:
                self._watch(encounter, time_s, user, user.ttc_s, frame, result)
        for encounter in earlier.values():
            self._end(encounter, "lost")

    def close(self) -> None:
        """End what still lasts at the end of the drive."""
        for encounter in self._encounters.values():
            self._end(encounter, "end")

    def _warn(
        self,
        encounter: _Encounter,
        time_s: float,
        user: RoadUser,
        kind: Kind,
        warning: DriverWarning,
        frame: Frame,
        result: FrameResult,
    ) -> None:
        _extend(encounter, time_s)
        event = encounter.event
        if event is None or event.kind != kind or time_s - event.time_s - event.lasted_s > _BREAK_S:
            if event:
                event.ending = kind
            event = self._event(encounter, time_s, user, kind, warning.ttc_s, result)
            event.reason = warning.reason
            encounter.event, encounter.closest = event, None
            self._log.add(event, frame, result)
        event.lasted_s = time_s - event.time_s
        event.least_ttc_s = min(event.least_ttc_s, warning.ttc_s)

    def _watch(
        self,
        encounter: _Encounter,
        time_s: float,
        user: RoadUser,
        ttc_s: float,
        frame: Frame,
        result: FrameResult,
    ) -> None:
        _extend(encounter, time_s)
        closest = encounter.closest
        if encounter.event is None and (closest is None or ttc_s < closest[0].ttc_s):
            event = self._event(encounter, time_s, user, "passed", ttc_s, result)
            encounter.closest = event, frame, result

    def _end(self, encounter: _Encounter, ending: Ending) -> None:
        if encounter.event:
            encounter.event.ending = ending
        elif encounter.closest and encounter.conflict_s:
            event, (began_s, last_s) = encounter.closest[0], encounter.conflict_s
            event.lasted_s, event.ending = last_s - began_s, ending
            self._log.add(*encounter.closest)
        encounter.conflict_s = encounter.event = encounter.closest = None

    def _event(
        self,
        encounter: _Encounter,
        time_s: float,
        user: RoadUser,
        kind: Kind,
        ttc_s: float,
        result: FrameResult,
    ) -> Event:
        gaze, last_look_s = result.gaze, encounter.last_look_s
        return Event(
            kind=kind,
            time_s=time_s,
            stamp_ns=result.stamp_ns,
            user_id=user.id,
            label=user.label.text,
            reason="",
            ttc_s=ttc_s,
            range_m=math.hypot(*user.position_m),
            speed_mps=float(result.ego.velocity_mps[0]) if result.ego else None,
            gaze=result.status.gaze,
            region=gaze.region if gaze else None,
            is_off_road=bool(gaze and gaze.off_road.now),
            awareness=user.awareness,
            looked_s=encounter.looked_s,
            since_look_s=None if last_look_s is None else time_s - last_look_s,
            plan=self._plans.plan(time_s, result),
            least_ttc_s=ttc_s,
        )


def _extend(encounter: _Encounter, time_s: float) -> None:
    encounter.conflict_s = encounter.conflict_s[0] if encounter.conflict_s else time_s, time_s
