"""The events that the page lists. Where room runs out, the least urgent go first."""

from __future__ import annotations

import heapq
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias, get_args

from gaze_fusion_ros.display.overlay import draw_overlay
from gaze_fusion_ros.display.report.explainer import Explained, Explainer
from gaze_fusion_ros.display.report.pictures import LARGE_PX, SMALL_PX, Picture, shrunk
from gaze_fusion_ros.results import FrameResult, InputState
from gaze_fusion_ros.samples import Frame

Kind: TypeAlias = Literal["alert", "advisory", "held", "passed"]
"""The warnings, an advisory held back, and a conflict that passed with none of these."""
KINDS: tuple[Kind, ...] = get_args(Kind)
Ending: TypeAlias = Kind | Literal["lost", "end"]
"""What came next: `passed` if the conflict did, `lost` if the track was, or the drive's `end`."""

MOST_EVENTS = 1000
PICTURE_BUDGET_BYTES = 8_000_000
_LARGE_SHARE = 0.2
"""Pictures are large until they have taken this share of the budget."""


@dataclass(slots=True, eq=False)
class Event:
    """One kind of warning about one road user, as it stood in the pictured frame."""

    kind: Kind
    time_s: float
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


_Ranked: TypeAlias = tuple[tuple[int, float, int], Event]


class EventLog:
    """Counts every event, and keeps as many as fit."""

    def __init__(self, explainer: Explainer | None = None) -> None:
        self._explainer = explainer
        self.counts: Counter[Kind] = Counter()
        self._kept: list[_Ranked] = []
        self._pictured: list[_Ranked] = []
        """Both are heaps, with the least urgent event on top."""
        self._picture_bytes = 0

    def add(self, event: Event, frame: Frame, result: FrameResult) -> None:
        """Take an event, and the frame that shows it."""
        self.counts[event.kind] += 1
        ranked = (-KINDS.index(event.kind), -event.ttc_s, -self.counts[event.kind]), event
        heapq.heappush(self._kept, ranked)
        if len(self._kept) > MOST_EVENTS:
            heapq.heappop(self._kept)
        if not self._is_full() or ranked > self._pictured[0]:
            self._add_picture(ranked, frame, result)

    def events(self) -> list[Event]:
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
        image = shrunk(draw_overlay(frame, result), LARGE_PX if is_large else SMALL_PX)
        ranked[1].picture = picture = Picture.of(image)
        # Room is made first, so that a full log tends to stay full, and draws few in vain.
        self._make_room()
        heapq.heappush(self._pictured, ranked)
        self._picture_bytes += len(picture.data)
        # A conflict that passed is added only once it is over, long after its frame.
        if self._explainer is not None and ranked[1].kind != "passed":
            self._explainer.ask(ranked[1].user_id, partial(self._add_explanation, ranked[1]))

    def _add_explanation(self, event: Event, explained: Explained) -> None:
        self._make_room()
        if event.picture:
            event.explained = explained
            self._picture_bytes += event.picture_bytes - len(event.picture.data)

    def _make_room(self) -> None:
        while self._is_full():
            _, least = heapq.heappop(self._pictured)
            self._picture_bytes -= least.picture_bytes
            least.picture = least.explained = None
