"""A tracker's noise never repeats for long. One that is stuck would pass for a steady look."""

from __future__ import annotations

FROZEN_GAZE = "frozen gaze"


class Repeats:
    """Times how long a tracker has given one value. A blink in between does not end that."""

    def __init__(self) -> None:
        self.held_s = 0.0
        self._value: list[float] = []
        self._since_ns = 0

    def take(self, stamp_ns: int, value: list[float]) -> float:
        """Take an open-eyed sample, and return `held_s`."""
        if value != self._value or stamp_ns < self._since_ns:
            self._value, self._since_ns = value, stamp_ns
        self.held_s = (stamp_ns - self._since_ns) / 1e9
        return self.held_s
