"""Each source's latest speed: whether a vehicle could have got there, and who else agrees."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from gaze_fusion_ros.ego.vote import SCALE_ERROR, Source

# No tyre holds more acceleration, in any direction.
GRIP_MPS2 = 12.0
# The slowest receivers give one fix a second.
LONGEST_GAP_S = 1.2
# A dead sensor reports no more than this.
IDLE_MPS = 0.1
# Noise, and a wheel sensor's dead band, make steps up to this.
_NOISE_STEP_MPS = 2.0
# With the scale error, this lets any speed under 1 m/s confirm a standstill.
_AGREEMENT_MPS = 0.7


class Reading(NamedTuple):
    """A source's speed at one time."""

    time_s: float
    speed_mps: float


class Speeds:
    """Judges single readings at once, where the vote needs a span of them."""

    def __init__(self) -> None:
        self.latest: dict[Source, Reading] = {}
        """Of each source that is not dead."""
        self.died_s: dict[Source, float] = {}
        """When each source that is still at zero dropped there faster than a vehicle can brake."""
        self._reachable: dict[Source, Reading] = {}
        """Each source's last reading that followed on from those before."""

    def hear(self, source: Source, time_s: float, speed_mps: float) -> bool:
        """Take a reading, and return whether the vehicle can have that speed now."""
        reading, is_idle = Reading(time_s, speed_mps), abs(speed_mps) <= IDLE_MPS
        before = self._reachable.get(source, reading)
        elapsed_s = time_s - before.time_s
        is_reachable = abs(speed_mps - before.speed_mps) <= _NOISE_STEP_MPS + GRIP_MPS2 * elapsed_s
        if is_idle and source in self.died_s:
            is_reachable = False
        has_restarted = elapsed_s < -LONGEST_GAP_S
        if is_reachable or has_restarted or self._has_witness(source, reading, self.latest):
            self._reachable[source], is_reachable = reading, True
        if is_idle and not is_reachable:
            self.died_s.setdefault(source, time_s)
            self.latest.pop(source, None)
            return False
        self.died_s.pop(source, None)
        self.latest[source] = reading
        # After a step up from zero, it is the zero that was wrong.
        return is_reachable or abs(before.speed_mps) <= IDLE_MPS

    def is_confirmed(self, time_s: float, sources: list[Source]) -> bool:
        """Tell whether two devices among these agree on the speed now."""
        return any(
            abs(time_s - self.latest[each].time_s) <= LONGEST_GAP_S
            and self._has_witness(each, self.latest[each], sources)
            for each in sources
        )

    def _has_witness(self, source: Source, reading: Reading, others: Iterable[Source]) -> bool:
        for other in others:
            heard_s, said_mps = self.latest[other]
            if other.device == source.device or abs(reading.time_s - heard_s) > LONGEST_GAP_S:
                continue
            if source.is_satellite or other.is_satellite:
                said_mps = math.copysign(said_mps, reading.speed_mps)
            size_mps = max(abs(said_mps), abs(reading.speed_mps))
            if abs(said_mps - reading.speed_mps) <= _AGREEMENT_MPS + SCALE_ERROR * size_mps:
                return True
        return False
