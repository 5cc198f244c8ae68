"""How late the road camera's frames arrive, in a bag and live alike."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from gaze_fusion_ros.formats.ros.inputs import role_of
from gaze_fusion_ros.samples import (
    LATE_S,
    CameraImage,
    Frame,
    Input,
    ObjectList,
    SettingsChange,
    Skipped,
)

# No queue starts out this long, while GPS time is 18 s and TAI 37 s from UTC.
_OTHER_CLOCK_S = 10.0
# The slowest receivers give one fix a second. An input that is silent for longer tells nothing.
_RECENT_NS = 2_500_000_000
_FRAMES = (CameraImage, Frame)
_NO_CLOCKS = (Skipped, SettingsChange, ObjectList)  # A list has a delay of its own.


@dataclass(slots=True)
class _Latest:
    """The last message of another input."""

    stamp_ns: int
    arrived_ns: int
    leads_s: dict[str, float] = field(default_factory=dict)
    """How far it was ahead of each camera's next frame to arrive."""


class CameraDelay:
    """The host's clock tells, unless the other inputs show that the stamps are not on it.

    So it is with `play`. A frame is then as late as it is behind all of the other inputs.
    """

    def __init__(self) -> None:
        self._others: dict[str, _Latest] = {}
        self._delays_s: dict[str, float] = defaultdict(float)

    def noted_in(self, item: Input, role: str, arrived_ns: int) -> Input:
        """Take any input, with the host's time at its arrival. A frame gets its `delay_s`."""
        if isinstance(item, _FRAMES):
            delay_s = self._measure(item.source, item.stamp_ns, arrived_ns)
            return item if delay_s == item.delay_s else replace(item, delay_s=delay_s)
        if not isinstance(item, _NO_CLOCKS):
            self._others[role_of(item, role)] = _Latest(item.stamp_ns, arrived_ns)
        return item

    def _measure(self, camera: str, stamp_ns: int, arrived_ns: int) -> float:
        others = [o for o in self._others.values() if abs(arrived_ns - o.arrived_ns) < _RECENT_NS]
        leads_s = [o.leads_s.setdefault(camera, (o.stamp_ns - stamp_ns) / 1e9) for o in others]
        delay_s = (arrived_ns - stamp_ns) / 1e9
        ages_s = [delay_s, *((other.arrived_ns - other.stamp_ns) / 1e9 for other in others)]
        if others and min(map(abs, ages_s)) > LATE_S:
            delay_s = min(leads_s)
        # A backlog may grow without bound, but it does not jump.
        is_credible = 0 < delay_s < self._delays_s[camera] + _OTHER_CLOCK_S
        self._delays_s[camera] = delay_s if is_credible else 0.0
        return self._delays_s[camera]
