"""Eyes-off-road time, and the two kinds of distraction that Euro NCAP counts."""

from __future__ import annotations

import math
from collections import Counter, deque
from dataclasses import replace

from pydantic import BaseModel

from gaze_fusion_ros.awareness.slots import FrameSpans
from gaze_fusion_ros.results import Distraction, EgoState, FrameResult, Gaze, OffRoad, Tracks

_LONG_LOOK_NS = 3 * 10**9
_REPEATED_NS, _WINDOW_NS = 10 * 10**9, 30 * 10**9

# The road ahead. Instruments and a phone in the lap lie lower, and side windows further out.
_SIDE_DEG, _DOWN_DEG, _UP_DEG = 20.0, 12.0, 15.0
# In a bend, the view widens to the point of the path this far ahead in time.
_PREVIEW_S = 4.0
# Below 20 km/h the road is all round: cross traffic, the way back, and lights overhead.
_SLOW_MPS, _SLOW_UP_DEG = 20 / 3.6, 40.0


class EyesOffRoad:
    """Time in which the eye is lost counts as neither on the road nor off it."""

    def __init__(self) -> None:
        self._spans = FrameSpans()
        self._look_ns = 0
        self._window: deque[tuple[int, int]] = deque()
        """The stamp and span of each recent frame with the eyes off the road."""
        self._window_ns = 0

    def update(
        self, stamp_ns: int, gaze: Gaze | None, tracks: Tracks, ego: EgoState | None
    ) -> Gaze | None:
        """Return the gaze with its `off_road`."""
        span_ns = self._spans.span_ns(stamp_ns)
        if gaze is None or not span_ns:
            self._look_ns = 0  # The eyes may have been back meanwhile. A blink is too short for it.
        while self._window and self._window[0][0] <= stamp_ns - _WINDOW_NS:
            self._window_ns -= self._window.popleft()[1]
        if gaze is None:
            return None
        is_off = _is_off_road(gaze, tracks, ego)
        if is_off:
            self._look_ns += span_ns
            self._window_ns += span_ns
            self._window.append((stamp_ns, span_ns))
        elif gaze.event in ("fixation", "pursuit"):  # A saccade may only be passing the road.
            self._look_ns = 0
        off_road = OffRoad(is_off, self._look_ns / 1e9, self._window_ns / 1e9, self._distraction())
        return replace(gaze, off_road=off_road)

    def _distraction(self) -> Distraction | None:
        if self._look_ns >= _LONG_LOOK_NS:
            return "long"
        return "repeated" if self._window_ns >= _REPEATED_NS else None


def road_bounds_deg(ego: EgoState | None) -> tuple[float, float, float, float]:
    """Return the least azimuth and elevation of a look at the road, then the greatest."""
    left_deg, right_deg, up_deg = _SIDE_DEG, _SIDE_DEG, _UP_DEG
    if ego and abs(ego.velocity_mps[0]) < _SLOW_MPS:
        left_deg, right_deg, up_deg = 180.0, 180.0, _SLOW_UP_DEG
    elif ego:
        # A chord of a circle points half as far round as the heading turns.
        bend_deg = math.degrees(ego.yaw_rate_rps) * _PREVIEW_S / 2
        left_deg, right_deg = left_deg + max(bend_deg, 0), right_deg + max(-bend_deg, 0)
    return -right_deg, -_DOWN_DEG, left_deg, up_deg


def _is_off_road(gaze: Gaze, tracks: Tracks, ego: EgoState | None) -> bool | None:
    if gaze.direction_deg is None:
        return None
    if gaze.region:
        return True  # The rear-view mirror hangs in front of the road.
    right_deg, down_deg, left_deg, up_deg = road_bounds_deg(ego)
    azimuth, elevation = gaze.direction_deg
    beyond_deg = max(
        azimuth - left_deg, right_deg - azimuth, elevation - up_deg, down_deg - elevation
    )
    return bool(beyond_deg > gaze.sigma_deg) and tracks.looked_at is None


class OffRoadTotals(BaseModel):
    """A drive's eyes-off-road time. `docs/replay.md` describes each field."""

    on_road_s: float
    off_road_s: float
    unknown_s: float
    regions_s: dict[str, float]
    distracted_s: float
    long_looks: int
    longest_look_s: float
    most_in_30_s: float


class OffRoadTally:
    """Adds up what the frames say."""

    def __init__(self) -> None:
        self._spans = FrameSpans()
        self._states_ns: Counter[bool | None] = Counter()
        self._regions_ns: Counter[str] = Counter()
        self._distracted_ns = self._long_looks = 0
        self._longest_s = self._most_s = 0.0
        self._was_long = False

    def add(self, result: FrameResult) -> None:
        """Count a frame."""
        span_ns, gaze = self._spans.span_ns(result.stamp_ns), result.gaze
        off_road = gaze.off_road if gaze else OffRoad()
        self._states_ns[off_road.now] += span_ns
        if gaze and gaze.region:
            self._regions_ns[gaze.region] += span_ns
        if off_road.distraction:
            self._distracted_ns += span_ns
        is_long = off_road.distraction == "long"
        self._long_looks += is_long and not self._was_long
        self._was_long = is_long
        self._longest_s = max(self._longest_s, off_road.look_s)
        self._most_s = max(self._most_s, off_road.in_30_s)

    def totals(self) -> OffRoadTotals | None:
        """Return the totals, or None if the gaze was never known."""
        states_ns = self._states_ns
        if not (states_ns[False] or states_ns[True]):
            return None
        return OffRoadTotals(
            on_road_s=_seconds(states_ns[False]),
            off_road_s=_seconds(states_ns[True]),
            unknown_s=_seconds(states_ns[None]),
            regions_s={name: _seconds(ns) for name, ns in self._regions_ns.items()},
            distracted_s=_seconds(self._distracted_ns),
            long_looks=self._long_looks,
            longest_look_s=round(self._longest_s, 3),
            most_in_30_s=round(self._most_s, 3),
        )


def _seconds(ns: int) -> float:
    return round(ns / 1e9, 3)
