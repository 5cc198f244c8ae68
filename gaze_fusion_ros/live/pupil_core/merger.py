"""Makes one ordered stream of the tracker's gaze from one eye and from both.

When it has poor sight of one eye, the tracker sends that eye's worthless samples at once, and the
other eye's good ones some ten samples late. Each eye alone also has a bias of its own.
"""

from __future__ import annotations

import math
from bisect import insort
from dataclasses import dataclass

from gaze_fusion_ros.formats.eye_trackers.pupil_messages import GazeRecord

# A good sample waits only for the rest of its burst, and a lost one for the other eye's.
_BURST_S = 0.005
_OTHER_EYE_S = 0.1
# A source gives way to one that is no better after this silence: over one period at 30 Hz.
_HANDOVER_S = 0.05


@dataclass(frozen=True, slots=True)
class TimedGaze:
    """A gaze record with its times on the host's clock."""

    record: GazeRecord
    seen_s: float
    arrived_s: float

    @property
    def eyes(self) -> int:
        """How many eyes it rests on."""
        return 0 if self.record.position is None else 1 + self.record.is_binocular

    @property
    def due_s(self) -> float:
        """When it has waited long enough."""
        return self.arrived_s + (_BURST_S if self.eyes else _OTHER_EYE_S)


class GazeMerger:
    """Prefers two eyes to one and one to none, and otherwise stays with the source that it has."""

    def __init__(self) -> None:
        self._waiting: list[TimedGaze] = []
        self._last: TimedGaze | None = None

    def add(self, gaze: TimedGaze) -> None:
        """Take a sample, in any order."""
        insort(self._waiting, gaze, key=lambda each: each.seen_s)

    def release(self, now_s: float) -> list[TimedGaze]:
        """Return the samples to publish, each later than all before it."""
        due_until_s = max((g.seen_s for g in self._waiting if g.due_s <= now_s), default=-math.inf)
        released = []
        while self._waiting and self._waiting[0].seen_s <= due_until_s:
            gaze = self._waiting.pop(0)
            if self._last is None or _follows(gaze, self._last):
                released.append(gaze)
                self._last = gaze
        return released


def _follows(gaze: TimedGaze, last: TimedGaze) -> bool:
    is_same_source = gaze.record.topic == last.record.topic and gaze.eyes == last.eyes
    is_welcome = is_same_source or gaze.eyes > last.eyes
    return gaze.seen_s - last.seen_s > (0 if is_welcome else _HANDOVER_S)
