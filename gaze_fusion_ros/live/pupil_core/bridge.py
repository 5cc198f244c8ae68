"""From Pupil Capture's messages to stamped images and gaze, and what is wrong with the link."""

from __future__ import annotations

import math
import time
from bisect import insort
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from gaze_fusion_ros.config import PupilCoreSettings
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.eye_trackers.pupil_messages import (
    MALFORMED,
    GazeRecord,
    read_frame,
    read_gaze,
)
from gaze_fusion_ros.live.pupil_core.link import Link, TrackerClock
from gaze_fusion_ros.live.status import Report

NAME = "pupil_core"
GAZE, SCENE, EYE0, EYE1 = "gaze", "scene", "eye0", "eye1"
STALE, EARLY, OUT_OF_ORDER = "stale", "from the future", "out of order"

_PREFIXES = {SCENE: b"frame.world", GAZE: b"gaze", EYE0: b"frame.eye.0", EYE1: b"frame.eye.1"}
# Short enough to release waiting gaze on time.
_WAIT_S = 0.005
# Older gaze counts as lost by default, so it is of no use.
_STALE_S = 0.5
# A sample may seem to come from this far in the future, as the clock's estimate errs.
_EARLY_S = 0.1
# A silence or a drop counts for this long: longer than a blink, and than it takes to connect.
_RECENT_S = 2.0
# A larger clock error puts the gaze over half a degree off in a head turn.
_POOR_CLOCK_S = 0.01

_SLOW = "Use a wired network, and lower the load on both computers."
_DROPS = {
    MALFORMED: "messages cannot be read. Set the format to JPEG in Pupil Capture's Network API "
    "menu, and switch off plugins that publish gaze or frames.",
    STALE: f"samples come too late. {_SLOW}",
    EARLY: "the tracker's clock has jumped. If this recurs, stop the program that sets it.",
}
_SILENCES = {
    SCENE: "no scene images. Plug in the headset, and run Pupil Capture: Pupil Service has no "
    "scene camera. A firewall must let the data port through.",
    GAZE: "no gaze. Switch on the eye windows in Pupil Capture, and calibrate there.",
    EYE0: "no images of eye 0. Switch on its window in Pupil Capture.",
    EYE1: "no images of eye 1. Switch on its window in Pupil Capture.",
}

# A good sample waits only for the rest of its burst, and a lost one for the other eye's.
_BURST_S = 0.005
_OTHER_EYE_S = 0.1
# A source gives way to one that is no better after this silence: over one period at 30 Hz.
_HANDOVER_S = 0.05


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
        self._health = _LinkHealth(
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


class _LinkHealth:
    """Keeps when each stream last delivered, and what was dropped."""

    def __init__(
        self, endpoint: str, streams: Sequence[str], link: Link, clock: TrackerClock, now_s: float
    ) -> None:
        self._endpoint, self._link, self._clock, self._started_s = endpoint, link, clock, now_s
        self._published_s = dict.fromkeys(streams, -math.inf)
        self._dropped_s = dict.fromkeys(_DROPS, -math.inf)
        self._eye_seen_s = now_s
        self._counts: Counter[str] = Counter()
        self._last_drop = ""

    def published(self, stream: str, now_s: float) -> None:
        """Note a sample that went out."""
        self._published_s[stream] = now_s
        self._counts[f"{stream} published"] += 1

    def saw_eye(self, now_s: float) -> None:
        """Note gaze that was not lost."""
        self._eye_seen_s = now_s

    def dropped(self, error: BadMessageError, now_s: float) -> None:
        """Note a message that could not be used."""
        self._dropped_s[error.cause], self._last_drop = now_s, str(error)
        self._counts[f"dropped: {error.cause}"] += 1

    def report(self, now_s: float) -> Report:
        """Return the worst fault, with the figures."""
        figures = {
            "connections": self._link.connections,
            "clock_error_ms": round(1e3 * self._clock.error_s, 2),
            "clock_drift_ppm": round(1e6 * self._clock.drift),
            "clock_steps": self._clock.steps,
            "last drop": self._last_drop,
        }
        return Report(NAME, *self._verdict(now_s), {**figures, **self._counts})

    def _verdict(self, now_s: float) -> tuple[Literal["OK", "WARN", "ERROR"], str]:
        since_s = now_s - _RECENT_S
        troubles = [text for cause, text in _DROPS.items() if self._dropped_s[cause] > since_s]
        silent = [stream for stream, at_s in self._published_s.items() if at_s <= since_s]
        if silent and self._started_s > since_s:
            return "WARN", f"connecting to {self._endpoint}"
        if fault := self._link_fault():
            return "ERROR", fault
        if silent:
            # One eye is enough for our own tracker, and some headsets have only one camera.
            is_one_eye = silent in ([EYE0], [EYE1])
            cause = troubles[0] if troubles else _SILENCES[silent[0]]
            return "WARN" if is_one_eye else "ERROR", cause
        if GAZE in self._published_s and self._eye_seen_s <= since_s:
            troubles.append(
                "the tracker does not find the eyes. Aim the eye cameras, or lower "
                "pupil_core.min_confidence."
            )
        if self._clock.error_s > _POOR_CLOCK_S:
            troubles.append(f"slow answers make the stamps uncertain. {_SLOW}")
        return ("WARN", troubles[0]) if troubles else ("OK", "receiving")

    def _link_fault(self) -> str | None:
        remedy = "set pupil_core.endpoint to the address in its Network API menu."
        if self._link.state == "foreign":
            return f"what answers at {self._endpoint} is not Pupil Capture. Start it, and {remedy}"
        if self._link.state != "connected":
            return f"no answer from {self._endpoint}. Start Pupil Capture, and {remedy}"
        return None if self._clock.is_known else f"the tracker's clock cannot be read. {_SLOW}"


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
    """Makes one ordered stream of the tracker's gaze from one eye and from both.

    When it has poor sight of one eye, the tracker sends that eye's worthless samples at once, and
    the other eye's good ones some ten samples late. Each eye alone also has a bias of its own. So
    this prefers two eyes to one and one to none, and otherwise stays with the source that it has.
    """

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
