"""The events that the page lists, which begin once and last a while."""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, TypeAlias, get_args

from gaze_fusion_ros.awareness.slots import FrameSpans
from gaze_fusion_ros.display.overlay import Timecode, class_name, draw_overlay
from gaze_fusion_ros.display.report.pictures import (
    LARGE_PX,
    SMALL_PX,
    Explained,
    Explainer,
    Picture,
    shrunk,
)
from gaze_fusion_ros.display.report.timeline import Plans
from gaze_fusion_ros.results import DriverWarning, FrameResult, InputState, RoadUser
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.study.conflicts import BREAK_S, ConflictRow, ConflictRows

Kind: TypeAlias = Literal["alert", "advisory", "held", "passed"]
"""The warnings, an advisory held back, and a conflict that passed with none of these."""
KINDS: tuple[Kind, ...] = get_args(Kind)
Ending: TypeAlias = Kind | Literal["lost", "end"]
"""What came next: `passed` if the conflict did, `lost` if the track was, or the drive's `end`."""

LAPSED_S = 0.5
"""A look that ended longer ago is told of as over."""
_UNNOTICED = ", not looked at"
"""How a warning's reason ends whenever awareness is low, even after a look."""

MOST_EVENTS = 1000
PICTURE_BUDGET_BYTES = 8_000_000
_LARGE_SHARE = 0.2
"""Pictures are large until they have taken this share of the budget."""


@dataclass(frozen=True, slots=True)
class _Moment:
    timecode: Timecode
    frame: Frame
    result: FrameResult

    @property
    def time_s(self) -> float:
        return self.timecode.time_s


class EncounterLog:
    """Follows the road users, and gives the log their events."""

    def __init__(self, log: EventLog, plans: Plans) -> None:
        self._log, self._plans = log, plans
        self._spans, self._rows = FrameSpans(), ConflictRows()
        self._encounters = self._rows.encounters
        self._stories: defaultdict[int, _Story] = defaultdict(_Story)
        """By road user, who has one conflict at a time."""

    def add(self, timecode: Timecode, frame: Frame, result: FrameResult) -> None:
        """Take the next frame."""
        moment, span_ns = _Moment(timecode, frame, result), self._spans.span_ns(result.stamp_ns)
        for row in self._rows.add(moment.time_s, span_ns / 1e9, result):
            self._end(row)
        calls: dict[int, tuple[Kind, DriverWarning]] = {w.id: ("held", w) for w in result.held_back}
        calls |= {warning.id: (warning.level, warning) for warning in result.warnings}
        for user in result.objects:
            if user.id in calls:
                self._warn(moment, user, *calls[user.id])
            elif user.ttc_s is not None:
                self._watch(moment, user, user.ttc_s)

    def close(self) -> None:
        """End what still lasts at the end of the drive."""
        for row in self._rows.close():
            self._end(row)

    def _warn(self, moment: _Moment, user: RoadUser, kind: Kind, warning: DriverWarning) -> None:
        story, result = self._stories[user.id], moment.result
        event = story.events[-1] if story.events else None
        if not event or event.kind != kind or moment.time_s - event.end_s > BREAK_S:
            if event:
                event.ending = kind
            event = self._event(moment, user, kind, warning.ttc_s, warning.reason)
            story.events.append(event)
            told = (replace(w, reason=event.reason) if w is warning else w for w in result.warnings)
            self._log.add(event, moment.frame, replace(result, warnings=tuple(told)))
        event.lasted_s = moment.time_s - event.time_s
        event.least_ttc_s = min(event.least_ttc_s, warning.ttc_s)

    def _watch(self, moment: _Moment, user: RoadUser, ttc_s: float) -> None:
        story = self._stories[user.id]
        if not story.events and (not story.closest or ttc_s < story.closest[0].ttc_s):
            story.closest = self._event(moment, user, "passed", ttc_s, ""), moment

    def _end(self, row: ConflictRow) -> None:
        story = self._stories.pop(row.road_user)
        if not story.events and story.closest:
            event, moment = story.closest
            event.lasted_s = row.end_s - row.start_s
            story.events.append(event)
            self._log.add(event, moment.frame, moment.result)
        story.events[-1].ending = row.ending
        for event in story.events:
            event.braked, event.braking_onset_s = row.braked, row.braking_onset_s

    def _event(
        self, moment: _Moment, user: RoadUser, kind: Kind, ttc_s: float, reason: str
    ) -> ReportEvent:
        time_s, result, gaze = moment.time_s, moment.result, moment.result.gaze
        encounter = self._encounters[user.id]
        conflict = encounter.conflict
        assert conflict
        since_look_s = None if encounter.last_look_s is None else time_s - encounter.last_look_s
        return ReportEvent(
            kind=kind,
            time_s=time_s,
            frame_number=moment.timecode.number,
            stamp_ns=result.stamp_ns,
            user_id=user.id,
            label=class_name(user),
            reason=_told(reason, since_look_s),
            ttc_s=ttc_s,
            range_m=math.hypot(*user.position_m),
            speed_mps=float(result.ego.velocity_mps[0]) if result.ego else None,
            tracked_s=time_s - encounter.began_s,
            foreseen_s=None if self._stories[user.id].events else time_s - conflict.began_s,
            gaze=result.status.gaze,
            region=gaze.region if gaze else None,
            off_road_s=gaze.off_road.look_s if gaze else 0.0,
            awareness=user.awareness,
            looked_s=encounter.looked_s,
            since_look_s=since_look_s,
            plan=self._plans.plan(time_s, result, user.id),
            least_ttc_s=ttc_s,
        )


def _told(reason: str, since_look_s: float | None) -> str:
    """Return a warning's reason, less "not looked at" if the gaze has rested on the road user."""
    if since_look_s is None:
        return reason
    is_lapsed = since_look_s >= LAPSED_S
    look = f"last looked at {since_look_s:.1f} s before" if is_lapsed else "looked at but unnoticed"
    return reason.replace(_UNNOTICED, f", {look}")


@dataclass(slots=True, eq=False)
class ReportEvent:
    """One kind of warning about one road user, as it stood in the pictured frame."""

    kind: Kind
    time_s: float
    frame_number: int
    stamp_ns: int
    user_id: int
    label: str
    reason: str
    ttc_s: float
    range_m: float
    speed_mps: float | None
    tracked_s: float
    foreseen_s: float | None
    """For how long the collision had been predicted. None but in a conflict's first event."""
    gaze: InputState
    region: str | None
    off_road_s: float
    awareness: float | None
    looked_s: float
    """How long the gaze had rested on the road user, in all."""
    since_look_s: float | None
    plan: bytes
    # These grow while the event lasts.
    least_ttc_s: float
    lasted_s: float = 0.0
    ending: Ending = "end"
    braked: bool | None = None
    braking_onset_s: float | None = None
    """Both are of the whole conflict, as in `conflicts.csv`."""
    picture: Picture | None = None
    explained: Explained | None = None

    @property
    def picture_bytes(self) -> int:
        """What its pictures take of the budget."""
        pictures = self.picture, *(self.explained.pictures.values() if self.explained else ())
        return sum(len(picture.data) for picture in pictures if picture)

    @property
    def end_s(self) -> float:
        """When a warning, or an advisory held back, was last in a frame."""
        return self.time_s + self.lasted_s


_Ranked: TypeAlias = tuple[tuple[int, float, int], ReportEvent]


class EventLog:
    """Counts every event, and keeps as many as fit."""

    def __init__(self, explainer: Explainer | None = None) -> None:
        self._explainer = explainer
        self.counts: Counter[Kind] = Counter()
        self._kept: list[_Ranked] = []
        self._pictured: list[_Ranked] = []
        """Both are heaps, with the least urgent event on top."""
        self._picture_bytes = 0

    def add(self, event: ReportEvent, frame: Frame, result: FrameResult) -> None:
        """Take an event, and the frame that shows it."""
        self.counts[event.kind] += 1
        ranked = (-KINDS.index(event.kind), -event.ttc_s, -self.counts[event.kind]), event
        heapq.heappush(self._kept, ranked)
        if len(self._kept) > MOST_EVENTS:
            heapq.heappop(self._kept)
        if not self._is_full() or ranked > self._pictured[0]:
            self._add_picture(ranked, frame, result)

    def events(self) -> list[ReportEvent]:
        """Return those that are kept, in the order of the drive."""
        return sorted((event for _, event in self._kept), key=lambda e: (e.time_s, e.user_id))

    def highlights(self, count: int) -> list[int]:
        """Return where in `events` the most urgent stand, less those that passed unwarned."""
        chosen = {event for _, event in heapq.nlargest(count, self._kept) if event.kind != "passed"}
        return [index for index, event in enumerate(self.events()) if event in chosen]

    def _is_full(self) -> bool:
        return self._picture_bytes > PICTURE_BUDGET_BYTES or len(self._pictured) >= MOST_EVENTS

    def _add_picture(self, ranked: _Ranked, frame: Frame, result: FrameResult) -> None:
        is_large = self._picture_bytes < _LARGE_SHARE * PICTURE_BUDGET_BYTES
        timecode = Timecode(ranked[1].time_s, ranked[1].frame_number)
        image = shrunk(draw_overlay(frame, result, timecode), LARGE_PX if is_large else SMALL_PX)
        ranked[1].picture = picture = Picture.of(image)
        # Room is made first, so that a full log tends to stay full, and draws few in vain.
        self._make_room()
        heapq.heappush(self._pictured, ranked)
        self._picture_bytes += len(picture.data)
        # A conflict that passed is added only once it is over, long after its frame.
        if self._explainer is not None and ranked[1].kind != "passed":
            self._explainer.ask(ranked[1].user_id, partial(self._add_explanation, ranked[1]))

    def _add_explanation(self, event: ReportEvent, explained: Explained) -> None:
        self._make_room()
        if event.picture:
            event.explained = explained
            self._picture_bytes += event.picture_bytes - len(event.picture.data)

    def _make_room(self) -> None:
        while self._is_full():
            _, least = heapq.heappop(self._pictured)
            self._picture_bytes -= least.picture_bytes
            least.picture = least.explained = None


@dataclass(slots=True)
class _Story:
    """What is told of one conflict."""

    events: list[ReportEvent] = field(default_factory=list)
    """Its warnings, and advisories held back."""
    closest: tuple[ReportEvent, _Moment] | None = None
    """Until it has one of those, its most urgent moment."""
