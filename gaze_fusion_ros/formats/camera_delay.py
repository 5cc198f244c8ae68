"""How late the road camera's frames arrive, in a bag and live alike."""

from __future__ import annotations

from dataclasses import dataclass, replace

from gaze_fusion_ros.samples import LATE_S, CameraImage, Frame, Input, Skipped

# No queue starts out this long, while GPS time is 18 s and TAI 37 s from UTC.
_OTHER_CLOCK_S = 10.0
# The slowest receivers give one fix a second. An input that is silent for longer tells nothing.
_RECENT_NS = 2_500_000_000


@dataclass(slots=True)
class _Latest:
    """The last message of another input."""

    stamp_ns: int
    arrived_ns: int
    lead_s: float | None = None
    """How far it was ahead of the next frame to arrive."""


class CameraDelay:
    """The host's clock tells, unless the other inputs show that the stamps are not on it.

    So it is with `play`. A frame is then as late as it is behind all of the other inputs.
    """

    def __init__(self) -> None:
        self._others: dict[str, _Latest] = {}
        self._delay_s = 0.0

    def noted_in(self, item: Input, role: str, arrived_ns: int) -> Input:
        """Take any input, with the host's time at its arrival. A frame gets its `delay_s`."""
        if isinstance(item, CameraImage | Frame):
            return replace(item, delay_s=self._measure(item.stamp_ns, arrived_ns))
        if not isinstance(item, Skipped):
            self._others[role] = _Latest(item.stamp_ns, arrived_ns)
        return item

    def _measure(self, stamp_ns: int, arrived_ns: int) -> float:
        others = [o for o in self._others.values() if abs(arrived_ns - o.arrived_ns) < _RECENT_NS]
        leads_s = []
        for other in others:
            if other.lead_s is None:
                other.lead_s = (other.stamp_ns - stamp_ns) / 1e9
            leads_s.append(other.lead_s)
        delay_s = (arrived_ns - stamp_ns) / 1e9
        ages_s = [delay_s, *((other.arrived_ns - other.stamp_ns) / 1e9 for other in others)]
        if others and min(map(abs, ages_s)) > LATE_S:
            delay_s = min(leads_s)
        # A backlog may grow without bound, but it does not jump.
        self._delay_s = delay_s if 0 < delay_s < self._delay_s + _OTHER_CLOCK_S else 0.0
        return self._delay_s
