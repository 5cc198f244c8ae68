"""Turns away messages beyond the stated size and rate, before they cost any work."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from gaze_fusion_ros import limits
from gaze_fusion_ros.adapters.live.inbox import Arrival
from gaze_fusion_ros.adapters.roles import DETECTIONS_TYPE, IMAGE_TYPES, TRANSFORMS_TYPE

TOO_LARGE, TOO_FAST = "too_large", "too_fast"
_MOST_BYTES = {
    **dict.fromkeys(IMAGE_TYPES, limits.MESSAGE_BYTES),
    **dict.fromkeys((DETECTIONS_TYPE, TRANSFORMS_TYPE), limits.LIVE_LIST_BYTES),
}
_PERIOD_NS = 10**9 // limits.SAMPLES_PER_S
_BURST_NS = 10**9  # A second's messages may come at once, as after a hiccup of the network.


class Refusal(NamedTuple):
    """Why a message was turned away, with the remedy, and when on the steady clock."""

    text: str
    at_ns: int


class Gate:
    """Each topic has an allowance of its own, so a flood on one costs the others nothing."""

    def __init__(self) -> None:
        self.refused: Counter[tuple[str, str]] = Counter()
        """By role and cause."""
        self.latest: dict[str, Refusal] = {}
        """By role."""
        self._spent_until_ns: dict[str, int] = {}

    def admits(self, arrival: Arrival) -> bool:
        """Tell whether a message is within the limits, and count it if not."""
        most_bytes = _MOST_BYTES.get(arrival.topic.type, limits.LIVE_SAMPLE_BYTES)
        # The generic cell rate algorithm: each message spends one period of its topic's time.
        spent_until_ns = max(self._spent_until_ns.get(arrival.role, 0), arrival.arrived_ns)
        if len(arrival.data) > most_bytes:
            self._refuse(arrival, TOO_LARGE, f"messages of over {most_bytes:,} bytes")
        elif spent_until_ns - arrival.arrived_ns >= _BURST_NS:
            self._refuse(arrival, TOO_FAST, f"over {limits.SAMPLES_PER_S:,} messages a second")
        else:
            self._spent_until_ns[arrival.role] = spent_until_ns + _PERIOD_NS
            return True
        return False

    def _refuse(self, arrival: Arrival, cause: str, excess: str) -> None:
        text = f"{arrival.topic.name} sends {excess}. The excess is dropped. Check its publisher."
        self.refused[arrival.role, cause] += 1
        self.latest[arrival.role] = Refusal(text, arrival.arrived_ns)
