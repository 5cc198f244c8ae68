"""Follows each road user: how the driver looks at it, and when its conflicts begin and end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from gaze_fusion_ros.results import FrameResult

BREAK_S = 1.0
"""What comes back sooner than this is the same event."""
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
    """What is remembered of one road user while it is tracked."""

    began_s: float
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
        self._encounters: dict[int, Encounter] = {}
        self._latest_s = 0.0

    def __getitem__(self, user_id: int) -> Encounter:
        return self._encounters[user_id]

    def add(self, time_s: float, span_s: float, result: FrameResult) -> list[Conflict]:
        """Take the next frame, and return the conflicts that are now known to be over."""
        warned = {warning.id for warning in (*result.warnings, *result.held_back)}
        rests, over = is_resting(result), []
        earlier, self._encounters = self._encounters, {}
        for user in result.objects:
            encounter = earlier.pop(user.id) if user.id in earlier else Encounter(time_s)
            self._encounters[user.id] = encounter
            if user.gaze_spot and rests:
                encounter.looked_s += span_s
                encounter.last_look_s = time_s
                if encounter.first_look_s is None:
                    encounter.first_look_s = time_s
            if encounter.conflict and time_s - encounter.conflict.last_s > BREAK_S:
                over += self._end(encounter, "lost")
            if user.ttc_s is not None or user.id in warned:
                encounter.conflict = encounter.conflict or Conflict(time_s, time_s)
                encounter.conflict.last_s = time_s
        over += [each for encounter in earlier.values() for each in self._end(encounter, "lost")]
        self._latest_s = time_s
        return over

    def close(self) -> list[Conflict]:
        """Return the conflicts that still last at the end of the drive."""
        return [each for left in self._encounters.values() for each in self._end(left, "end")]

    def _end(self, encounter: Encounter, cut_short: ConflictEnding) -> list[Conflict]:
        conflict, encounter.conflict = encounter.conflict, None
        if conflict is None:
            return []
        conflict.ending = cut_short if conflict.last_s == self._latest_s else "passed"
        return [conflict]
