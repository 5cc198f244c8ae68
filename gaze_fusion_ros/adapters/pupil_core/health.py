"""Says what is wrong with the link to Pupil Capture, and what to do."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from gaze_fusion_ros.adapters.live.reports import Report
from gaze_fusion_ros.adapters.pupil_core.clock import TrackerClock
from gaze_fusion_ros.adapters.pupil_core.link import Link
from gaze_fusion_ros.adapters.pupil_core.records import MALFORMED
from gaze_fusion_ros.errors import BadMessageError

NAME = "pupil_core"
GAZE, SCENE, EYE0, EYE1 = "gaze", "scene", "eye0", "eye1"
STALE, EARLY, OUT_OF_ORDER = "stale", "from the future", "out of order"

# Longer than any blink, and than it takes to connect.
_RECENT_S = 2.0
# Over half a degree in a head turn.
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


class Health:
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
