"""Follows each road user: how the driver looks at it, and when its conflicts begin and end."""

from __future__ import annotations

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import Literal, TypeAlias

from gaze_fusion_ros.results import FrameResult

BREAK_S = 1.0
"""What comes back sooner than this is the same event."""
_REMEMBERED_S = 60.0
"""A hidden or doubtful track is left out of the results for a while, and comes back with its id."""
ConflictEnding: TypeAlias = Literal["passed", "lost", "end"]
"""No collision was predicted any more, the track was lost, or the drive ended."""


@dataclass(slots=True, eq=False)
class Conflict:
    """A run of frames with a warning about one road user, or a collision predicted with it."""

    began_s: float
    last_s: float
    ending: ConflictEnding = "end"


@dataclass(slots=True)
class Encounter:
    """What is remembered of one road user."""

    began_s: float
    last_s: float
    without_gaze_before_s: float
    """The drive's time without gaze, when it began."""
    looked_s: float = 0.0
    """How long the gaze has rested on it, in all."""
    first_look_s: float | None = None
    last_look_s: float | None = None
    conflict: Conflict | None = None
    """It stays for `BREAK_S` after its last frame."""


def is_resting(result: FrameResult) -> bool:
    """Tell whether the eyes take something in. In a saccade they only pass it."""
    return result.gaze is not None and result.gaze.event in ("fixation", "pursuit")


class Encounters:
    """The report and the tables both follow a drive with this, so they agree."""

    def __init__(self) -> None:
        self._encounters: OrderedDict[int, Encounter] = OrderedDict()  # The latest come last.
        self._in_conflict: dict[int, Encounter] = {}
        self._latest_s = self._without_gaze_s = 0.0

    def __getitem__(self, user_id: int) -> Encounter:
        return self._encounters[user_id]

    def without_gaze_s(self, user_id: int) -> float:
        """Return for how long the gaze has been unknown since a road user was first tracked."""
        return self._without_gaze_s - self[user_id].without_gaze_before_s

    def add(self, time_s: float, span_s: float, result: FrameResult) -> list[Conflict]:
        """Take the next frame, and return the conflicts that are now known to be over."""
        over = self._end_those_before(time_s - BREAK_S, at_the_end=False)
        self._without_gaze_s += 0 if span_s and result.gaze else time_s - self._latest_s
        self._latest_s = time_s
        warned = {warning.id for warning in (*result.warnings, *result.held_back)}
        rests = is_resting(result)
        for user in result.objects:
            encounter = self._meet(user.id)
            if user.gaze_spot and rests:
                encounter.looked_s += span_s
                encounter.last_look_s = time_s
                if encounter.first_look_s is None:
                    encounter.first_look_s = time_s
            if user.ttc_s is not None or user.id in warned:
                encounter.conflict = encounter.conflict or Conflict(time_s, time_s)
                encounter.conflict.last_s = time_s
                self._in_conflict[user.id] = encounter
        known = self._encounters
        while known and time_s - next(iter(known.values())).last_s > _REMEMBERED_S:
            known.popitem(last=False)
        return over

    def close(self) -> list[Conflict]:
        """Return the conflicts that still last at the end of the drive."""
        return self._end_those_before(math.inf, at_the_end=True)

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
