"""Puts the inputs on the camera's time line: in order, causal, and from the same clock.

Where there is no camera, or it has stopped, another input sets the pace.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Generic, TypeVar

from gaze_fusion_ros.geometry.stamped import StampedBuffer, stamp_of
from gaze_fusion_ros.results import Due
from gaze_fusion_ros.samples import (
    DISORDER_NS,
    LEAD_NS,
    MAIN_CAMERA,
    ControlSample,
    EgoSample,
    Frame,
    GazeSample,
    ObjectList,
    Sample,
)
from gaze_fusion_ros.support.limits import SAMPLES_PER_S

# After so long without a frame, nothing that was known about the scene still holds.
_GAP_NS = 3_000_000_000
# Enough for the fastest input over such a gap. It bounds memory while the camera is silent.
_CAPACITY = SAMPLES_PER_S * _GAP_NS // 10**9
# The rate is counted over slices of this length, by stamp, so that disorder does not matter.
_SLICE_NS = 25_000_000
_MOST_A_SLICE = SAMPLES_PER_S * _SLICE_NS // 10**9
# Frames closer together than this are one. What is forgotten by age needs time to pass.
_SAME_FRAME_NS = 10**9 // SAMPLES_PER_S
# Lists and further cameras' frames are large. This many cover a late camera at 100 a second.
_LARGE_CAPACITY = 256
# An input has stopped once it has been silent for this long, and for this many of its periods.
_PATIENCE_NS, _PATIENCE_PERIODS = 300_000_000, 2.5
# That silence began about this long before another input's first message in it.
_HEAD_START_NS = 50_000_000

S = TypeVar("S", bound=Sample | Frame)


@dataclass(frozen=True, slots=True)
class Moment:
    """What has happened since the last frame."""

    jumped: bool
    """Time is not continuous with the last frame, so all state is void."""
    gaze: Due[GazeSample]
    ego: Due[EgoSample]
    controls: Due[ControlSample]
    lists: dict[str, Due[ObjectList]]
    frames: dict[str, Due[Frame]]
    """Both by role, for each object list and further camera that has been heard."""


class Cadence:
    """One input's rate, and whether it has stopped."""

    def __init__(self) -> None:
        self._stamp_ns: int | None = None
        self._taken_ns = self._period_ns = 0

    @property
    def patience_ns(self) -> float:
        """A longer silence is no jitter, and no dropped message."""
        return min(max(_PATIENCE_NS, _PATIENCE_PERIODS * self._period_ns), _GAP_NS / 2)

    def take(self, stamp_ns: int, now_ns: int) -> bool:
        """Note a message that is taken now. Return False if it is no later than the last."""
        if self._stamp_ns is not None:
            if (step_ns := stamp_ns - self._stamp_ns) <= 0:
                return False
            # One outage does not make a slow input, nor one short step a fast one.
            period_ns = self._period_ns or step_ns
            self._period_ns = min(max(step_ns, period_ns * 9 // 10), 2 * period_ns)
        self._stamp_ns, self._taken_ns = stamp_ns, now_ns
        return True

    def has_stopped(self, now_ns: int) -> bool:
        """Tell whether it has been silent for too long, or has never been usable."""
        return self._stamp_ns is None or now_ns - self._taken_ns > self.patience_ns


class Timeline:
    """Holds samples until the first frame that may use them."""

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._gaze = _Queue[GazeSample]("gaze", skipped)
        self._ego = _Queue[EgoSample]("ego motion", skipped)
        self._controls = _Queue[ControlSample]("turn signal or steering", skipped)
        self._lists: dict[str, _Queue[ObjectList]] = {}
        self._frames: dict[str, _Queue[Frame]] = {}
        self._frame_ns: int | None = None
        self._leader: str | None = None
        """The role of the input that sets the pace."""
        self._cadences: dict[str | None, Cadence] = defaultdict(Cadence)
        self._waiting_since_ns: dict[str, int] = {}
        """Each other input's first stamp since the leader was last heard."""

    def add(self, sample: Sample | Frame) -> None:
        """Take a sample, or a further camera's frame, as it arrives."""
        if isinstance(sample, GazeSample):
            self._gaze.add(sample)
        elif isinstance(sample, ObjectList):
            self._queue_of(sample.source, self._lists).add(sample)
        elif isinstance(sample, Frame):
            self._queue_of(sample.source, self._frames).add(sample)
        elif isinstance(sample, ControlSample):
            self._controls.add(sample)
        else:
            self._ego.add(sample)

    def hear(self, source: str, stamp_ns: int) -> None:
        """Note a message of the input that sets the pace, as the main camera always does."""
        self._leader = source
        if not self._cadences[source].take(stamp_ns, stamp_ns) and not self._is_past(stamp_ns):
            del self._cadences[source]  # Time has gone back.
        self._waiting_since_ns.clear()

    def stands_in(self, item: ObjectList | Frame) -> bool:
        """Tell whether this list or further frame, which has been added, is to give a result.

        The leader's silence is measured by the item's own stamps, so that no delay counts as one.
        """
        source, stamp_ns = item.source, item.stamp_ns
        queue = self._lists.get(source) or self._frames[source]
        since_ns = min(self._waiting_since_ns.get(source, stamp_ns), stamp_ns)
        self._waiting_since_ns[source] = since_ns
        is_silent = stamp_ns - since_ns >= self._cadences[self._leader].patience_ns - _HEAD_START_NS
        if self._leader in (None, source) or (is_silent and not queue.is_unsynchronised):
            self.hear(source, stamp_ns)
            return not self._is_past(stamp_ns)
        is_next = self._frame_ns is not None and 0 < stamp_ns - self._frame_ns < DISORDER_NS
        is_wanted = isinstance(item, ObjectList) and self._leader != MAIN_CAMERA
        return is_wanted and is_next and not self._is_past(stamp_ns)

    def advance(self, frame_ns: int) -> Moment | None:
        """Move on to a frame, or return None if it is repeated or slightly out of order."""
        last_ns = self._frame_ns
        if last_ns is not None and self._is_past(frame_ns):
            self._skipped["frame out of order" if frame_ns < last_ns else "repeated frame"] += 1
            return None
        self._frame_ns = frame_ns
        jumped = last_ns is not None and not 0 < frame_ns - last_ns <= _GAP_NS
        since_ns = None if jumped else last_ns
        gaze, ego = self._gaze.take(since_ns, frame_ns), self._ego.take(since_ns, frame_ns)
        lists = {role: queue.take(since_ns, frame_ns) for role, queue in self._lists.items()}
        frames = {role: queue.take(since_ns, frame_ns) for role, queue in self._frames.items()}
        return Moment(jumped, gaze, ego, self._controls.take(since_ns, frame_ns), lists, frames)

    def _is_past(self, stamp_ns: int) -> bool:
        last_ns = self._frame_ns
        return last_ns is not None and -DISORDER_NS <= stamp_ns - last_ns < _SAME_FRAME_NS

    def _queue_of(self, role: str, queues: dict[str, _Queue[S]]) -> _Queue[S]:
        if role not in queues:
            queues[role] = _Queue(role, self._skipped, _LARGE_CAPACITY)
        return queues[role]


class _Queue(Generic[S]):
    """One input's samples, limited in rate. It counts those that no frame can use."""

    def __init__(self, name: str, skipped: Counter[str], capacity: int = _CAPACITY) -> None:
        self._name = name
        self._skipped = skipped
        self._waiting = StampedBuffer[S](capacity)
        self._counts: dict[tuple[type, int], int] = {}
        """Arrivals since the last frame, by kind and slice, so that a flood spares other kinds."""
        self.is_unsynchronised = False

    def add(self, sample: S) -> None:
        if len(self._counts) == _CAPACITY:
            self._counts.clear()
        key = type(sample), sample.stamp_ns // _SLICE_NS
        count = self._counts[key] = self._counts.get(key, 0) + 1
        if count > _MOST_A_SLICE:
            self._skipped[f"{self._name} beyond {SAMPLES_PER_S} samples a second"] += 1
            return
        if self._waiting.is_full:
            self._skipped[f"{self._name} with no frame near it"] += 1
        self._waiting.add(sample)

    def take(self, since_ns: int | None, frame_ns: int) -> Due[S]:
        """Hand out what is due. `since_ns` is the last frame, or None at a fresh start."""
        first_ns = (frame_ns if since_ns is None else since_ns) - DISORDER_NS
        last_ns = frame_ns + LEAD_NS
        if far := len(self._waiting.keep_between(first_ns, last_ns)):
            # At a fresh start they may just be left over from before it.
            cause = "with no frame near it" if since_ns is None else "on another clock"
            self._skipped[f"{self._name} {cause}"] += far
        if far or self._waiting:
            self.is_unsynchronised = not self._waiting and since_ns is not None
        self._counts.clear()
        due = self._waiting.keep_between(frame_ns + 1, last_ns)
        return Due(sorted(due, key=stamp_of), self.is_unsynchronised)
