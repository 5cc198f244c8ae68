"""The situation awareness paper's 30 features (its section IV), live, for every road user."""

from __future__ import annotations

from functools import cache

import numpy as np

from gaze_fusion_ros.arrays import Floats, Ints
from gaze_fusion_ros.awareness import behaviour, gaze_window
from gaze_fusion_ros.awareness.appearance import contrast_levels, shows_green
from gaze_fusion_ros.awareness.frame_spans import FrameSpans
from gaze_fusion_ros.awareness.gaze_window import BIN_NS, FAR_DEG, RADII_DEG, WINDOW_S
from gaze_fusion_ros.awareness.slots import Slots
from gaze_fusion_ros.geometry.angles import angle_to_bounds
from gaze_fusion_ros.results import EgoState, Sight, Tracks
from gaze_fusion_ros.samples import LONGEST_GAZE_GAP_S, Frame, Label

NAMES: tuple[str, ...] = (
    *("g_pause", "g_min", "g_average", "os_proximity", "os_duration", "op_relevance", "op_light"),
    *("os_size", "os_density", "op_type"),
    *(f"op_contrast_{level}" for level in ("low", "medium", "high")),
    *(f"op_movement_{pace}" for pace in ("static", "slow", "medium", "high")),
    "op_change",
    *(f"hv_{what}_{radius}" for radius in RADII_DEG for what in ("elapse", "dwell", "average")),
)
"""In the order of the paper's Table II. Angles are in degrees and times in seconds."""

_HEIGHTS_M = np.array([{Label.CAR: 1.5, Label.TRUCK: 3, Label.BUS: 3}.get(x, 1.7) for x in Label])
_VANISHING_POINT = np.zeros(2)


def columns(*prefixes: str) -> Ints:
    """Return the columns of the features whose names begin so, prefix by prefix."""
    return np.array([i for each in prefixes for i, x in enumerate(NAMES) if x.startswith(each)])


_WINDOWED = columns("g_", "hv_", "os_duration")
_BEHAVIOUR = columns("op_relevance", "op_movement", "op_change")
_CONTRAST = columns("op_contrast")
_PROXIMITY, _SIZE, _DENSITY, _TYPE, _LIGHT = columns(
    "os_proximity", "os_size", "os_density", "op_type", "op_light"
).tolist()


class FeatureWindow:
    """Called once a frame, also while gaze is unknown, so that it can keep its history."""

    def __init__(self) -> None:
        _load_compiled_code()
        self._windows = Slots(gaze_window.BLANK, round(WINDOW_S * 1e9))
        self._behaviours = Slots(behaviour.BLANK, round(WINDOW_S * 1e9))
        self._first_ns: int | None = None
        self._spans = FrameSpans()
        self._sample_s = -np.inf

    def update(self, frame: Frame, tracks: Tracks, sight: Sight, ego: EgoState | None) -> Floats:
        """Return a row of `NAMES` for each track."""
        if self._first_ns is None:
            self._first_ns = frame.stamp_ns
        now_ns, bounds = frame.stamp_ns - self._first_ns, tracks.bounds
        features = np.empty((len(tracks), len(NAMES)))
        features[:, _WINDOWED] = self._windowed(now_ns, tracks, sight)
        features[:, _BEHAVIOUR] = self._behaviour(now_ns, tracks, ego)
        features[:, _CONTRAST] = contrast_levels(frame, tracks.boxes)
        features[:, _LIGHT] = shows_green(frame)
        features[:, _TYPE] = tracks.labels == Label.PERSON.value
        features[:, _DENSITY] = np.count_nonzero(np.isfinite(tracks.boxes[:, 0]))
        off_centre_deg = np.degrees(angle_to_bounds(_VANISHING_POINT, bounds))
        features[:, _PROXIMITY] = np.fmin(off_centre_deg, FAR_DEG)
        height_deg = np.degrees(bounds[:, 3] - bounds[:, 1])
        features[:, _SIZE] = np.fmax(height_deg / _HEIGHTS_M[tracks.labels], 0)
        return features

    def _windowed(self, now_ns: int, tracks: Tracks, sight: Sight) -> Floats:
        rows, memory = self._windows.rows(now_ns, tracks.ids), self._windows.memory
        frame_s = self._spans.span_ns(now_ns) / 1e9
        gaze_window.advance(memory, rows, now_ns // BIN_NS, tracks.seen, frame_s)
        spans_s = []
        for time_s in (now_ns / 1e9 + sight.sample_times_s).tolist():
            span_s, self._sample_s = time_s - self._sample_s, time_s
            spans_s.append(span_s if span_s <= LONGEST_GAZE_GAP_S else 0.0)
        bounds, directions = map(np.ascontiguousarray, (tracks.bounds, sight.sample_directions))
        on_road = sight.sample_on_road
        gaze_window.add_samples(memory, rows, bounds, directions, on_road, np.array(spans_s))
        return gaze_window.summarise(memory, rows)

    def _behaviour(self, now_ns: int, tracks: Tracks, ego: EgoState | None) -> Floats:
        rows, memory = self._behaviours.rows(now_ns, tracks.ids), self._behaviours.memory
        # Copies, because the compiled code is for contiguous arrays.
        motion = (
            tracks.velocities_mps.copy(),
            tracks.accelerations_mps2.copy(),
            tracks.covariances.copy(),
        )
        own = (float(ego.velocity_mps[0]), float(ego.yaw_rate_rps)) if ego else (0.0, 0.0)
        return behaviour.observe(memory, rows, now_ns / 1e9, tracks.paths, *motion, *own)


@cache
def _load_compiled_code() -> None:
    """Call each entry point on no tracks, so that no frame waits for it."""
    rows, flags = np.empty(0, np.int64), np.empty(0, bool)
    vector, table, stack = np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0))
    gaze_window.advance(stack, rows, 0, flags, 0.0)
    gaze_window.add_samples(stack, rows, table, table, flags, vector)
    gaze_window.summarise(stack, rows)
    behaviour.observe(table, rows, 0.0, stack, table, table, stack, 0.0, 0.0)
