"""Puts the inputs on the camera's time line: in order, causal, and from the same clock."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Generic, TypeVar

from gaze_fusion_ros.geometry.stamped import StampedBuffer, stamp_of
from gaze_fusion_ros.results import Due
from gaze_fusion_ros.samples import (
    DISORDER_NS,
    LEAD_NS,
    ControlSample,
    EgoSample,
    GazeSample,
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

S = TypeVar("S", bound=Sample)


@dataclass(frozen=True, slots=True)
class Moment:
    """What has happened since the last frame."""

    jumped: bool
    """Time is not continuous with the last frame, so all state is void."""
    gaze: Due[GazeSample]
    ego: Due[EgoSample]
    controls: Due[ControlSample]


class Timeline:
    """Holds samples until the first frame that may use them."""

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._gaze = _Queue[GazeSample]("gaze", skipped)
        self._ego = _Queue[EgoSample]("ego motion", skipped)
        self._controls = _Queue[ControlSample]("turn signal or steering", skipped)
        self._frame_ns: int | None = None

    def add(self, sample: Sample) -> None:
        """Take a sample as it arrives."""
        if isinstance(sample, GazeSample):
            self._gaze.add(sample)
        elif isinstance(sample, ControlSample):
            self._controls.add(sample)
        else:
            self._ego.add(sample)

    def advance(self, frame_ns: int) -> Moment | None:
        """Move on to a frame, or return None if it is repeated or slightly out of order."""
        last_ns = self._frame_ns
        if last_ns is not None and last_ns - DISORDER_NS <= frame_ns < last_ns + _SAME_FRAME_NS:
            self._skipped["frame out of order" if frame_ns < last_ns else "repeated frame"] += 1
            return None
        self._frame_ns = frame_ns
        jumped = last_ns is not None and not 0 < frame_ns - last_ns <= _GAP_NS
        since_ns = None if jumped else last_ns
        gaze, ego = self._gaze.take(since_ns, frame_ns), self._ego.take(since_ns, frame_ns)
        return Moment(jumped, gaze, ego, self._controls.take(since_ns, frame_ns))


class _Queue(Generic[S]):
    """One input's samples, limited in rate. It counts those that no frame can use."""

    def __init__(self, name: str, skipped: Counter[str]) -> None:
        self._name = name
        self._skipped = skipped
        self._waiting = StampedBuffer[S](_CAPACITY)
        self._counts: dict[tuple[type, int], int] = {}
        """Arrivals since the last frame, by kind and slice, so that a flood spares other kinds."""
        self._unsynchronised = False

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
            self._unsynchronised = not self._waiting and since_ns is not None
        self._counts.clear()
        due = self._waiting.keep_between(frame_ns + 1, last_ns)
        return Due(sorted(due, key=stamp_of), self._unsynchronised)
