"""From Pupil Capture's messages to stamped images and gaze, ready to publish."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from gaze_fusion_ros.adapters.live.reports import Report
from gaze_fusion_ros.adapters.pupil_core.clock import TrackerClock
from gaze_fusion_ros.adapters.pupil_core.health import (
    EARLY,
    EYE0,
    EYE1,
    GAZE,
    OUT_OF_ORDER,
    SCENE,
    STALE,
    Health,
)
from gaze_fusion_ros.adapters.pupil_core.link import Link
from gaze_fusion_ros.adapters.pupil_core.merge import GazeMerger, TimedGaze
from gaze_fusion_ros.adapters.pupil_core.records import read_frame, read_gaze
from gaze_fusion_ros.config import PupilCoreSettings
from gaze_fusion_ros.errors import BadMessageError

_PREFIXES = {SCENE: b"frame.world", GAZE: b"gaze", EYE0: b"frame.eye.0", EYE1: b"frame.eye.1"}
# Short enough to release waiting gaze on time.
_WAIT_S = 0.005
# Older gaze counts as lost by default, so it is of no use.
_STALE_S = 0.5
# More than the error of a usable clock.
_EARLY_S = 0.1


@dataclass(frozen=True, slots=True)
class StampedImage:
    """An image of the scene camera or of an eye."""

    stream: str
    stamp_ns: int
    jpeg: bytes


@dataclass(frozen=True, slots=True)
class StampedGaze:
    """Gaze in pixels of the scene image, from its top left. NaN while the eye is lost."""

    stamp_ns: int
    pixel: tuple[float, float]


class Bridge:
    """Stamps are on the clock `now_ns`, and rise in each stream unless that clock is set back."""

    def __init__(self, settings: PupilCoreSettings, now_ns: Callable[[], int]) -> None:
        self.streams = (SCENE, EYE0, EYE1) if settings.eye_images else (SCENE, GAZE)
        self._min_confidence, self._now_ns = settings.min_confidence, now_ns
        self._clock, self._merger = TrackerClock(), GazeMerger()
        self._link = Link(settings.endpoint, [_PREFIXES[s] for s in self.streams], self._clock)
        self._health = Health(
            settings.endpoint, self.streams, self._link, self._clock, time.monotonic()
        )
        self._scene_size: tuple[int, int] | None = None
        self._last_seen_s = dict.fromkeys(self.streams, -math.inf)
        self._epoch_ns = 0

    def step(self) -> list[StampedImage | StampedGaze]:
        """Wait a few milliseconds at most, and return what there is to publish."""
        messages = self._link.receive(_WAIT_S)
        self._follow_epoch()
        samples: list[StampedImage | StampedGaze] = []
        if self._clock.is_known:
            for parts in messages:
                samples += self._take_or_drop(parts)
        return samples + self._release_gaze()

    def report(self) -> Report:
        """Return the state for /diagnostics. Another thread may call this."""
        return self._health.report(time.monotonic())

    def close(self) -> None:
        """Disconnect."""
        self._link.close()

    def _take_or_drop(self, parts: list[bytes]) -> list[StampedImage]:
        try:
            return self._take(parts)
        except BadMessageError as error:
            self._health.dropped(error, time.monotonic())
            return []

    def _take(self, parts: list[bytes]) -> list[StampedImage]:
        stream = next(s for s in self.streams if parts[0].startswith(_PREFIXES[s]))
        now_s = time.monotonic()
        if stream == GAZE:
            gaze = read_gaze(parts, self._min_confidence)
            self._merger.add(TimedGaze(gaze, self._seen_at(gaze.tracker_s, now_s), now_s))
            return []
        frame = read_frame(parts)
        seen_s = self._seen_at(frame.tracker_s, now_s)
        if seen_s <= self._last_seen_s[stream]:
            raise BadMessageError(OUT_OF_ORDER, f"an image of {stream}")
        image = StampedImage(stream, self._stamp_ns(seen_s), frame.jpeg())
        if stream == SCENE:
            self._scene_size = frame.width, frame.height
        self._last_seen_s[stream] = seen_s
        self._health.published(stream, now_s)
        return [image]

    def _release_gaze(self) -> list[StampedGaze]:
        now_s = time.monotonic()
        released = self._merger.release(now_s)
        if self._scene_size is None:
            return []
        width, height = self._scene_size
        samples = []
        for gaze in released:
            x, y = gaze.record.position or (math.nan, math.nan)
            samples.append(StampedGaze(self._stamp_ns(gaze.seen_s), (x * width, y * height)))
            self._health.published(GAZE, now_s)
            if gaze.eyes:
                self._health.saw_eye(now_s)
        return samples

    def _seen_at(self, tracker_s: float, now_s: float) -> float:
        """Return a sample's time on the steady clock, if it is fresh."""
        seen_s = self._clock.host_time(tracker_s)
        if not -_EARLY_S <= now_s - seen_s <= _STALE_S:
            cause = STALE if seen_s < now_s else EARLY
            raise BadMessageError(cause, f"by {abs(now_s - seen_s):.3f} s")
        return seen_s

    def _follow_epoch(self) -> None:
        """Track the stamps' clock against the steady one.

        The offset moves only as far as it must, so a pause between the readings jolts no stamp.
        """
        before_ns, now_ns, after_ns = time.monotonic_ns(), self._now_ns(), time.monotonic_ns()
        self._epoch_ns = min(max(self._epoch_ns, now_ns - after_ns), now_ns - before_ns)

    def _stamp_ns(self, seen_s: float) -> int:
        return self._epoch_ns + round(seen_s * 1e9)
