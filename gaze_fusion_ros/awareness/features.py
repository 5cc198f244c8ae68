"""The situation awareness paper's 30 features (its section IV), live, for every road user."""

from __future__ import annotations

import math
from functools import cache

import cv2
import numpy as np

from gaze_fusion_ros.awareness import behaviour, gaze_window
from gaze_fusion_ros.awareness.gaze_window import BIN_NS, RADII_DEG, WINDOW_S, degrees_to
from gaze_fusion_ros.awareness.slots import FrameSpans, Slots
from gaze_fusion_ros.geometry.boxes import area
from gaze_fusion_ros.results import EgoState, GazeState, Tracks
from gaze_fusion_ros.samples import LONGEST_GAZE_GAP_S, Frame, Label
from gaze_fusion_ros.support.arrays import Floats, Image, Ints
from gaze_fusion_ros.support.compiled import compiled

# Places to sample, in shares of the box: a grid on the road user, and a ring round it.
_STEPS = np.array([-0.2, 0.2, 0.35, 0.5, 0.65, 0.8, 1.2])
_GRID = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
_IS_RING = (np.abs(_GRID - 0.5) > 0.5).any(axis=1)
_PLACES, _RING = np.concatenate([_GRID[_IS_RING], _GRID[~_IS_RING]]), int(_IS_RING.sum())
# Where medium and high contrast begin, in shares of the range from black to white.
_CONTRASTS = (0.15, 0.3)
# Lit lamps in OpenCV's hue, saturation and value. Signal green is bluish, and amber counts as red.
_GREEN = ((40, 80, 130), (95, 255, 255))
_NOT_GREEN = (((0, 80, 130), (35, 255, 255)), ((160, 80, 130), (180, 255, 255)))
_LEAST_LAMP_SHARE = 0.02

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
_PERSON = Label.PERSON.value


def contrast_levels(frame: Frame, boxes: Floats) -> Floats:
    """Return indicators of low, medium and high contrast. All are 0 where there are no pixels.

    Contrast is the root mean square difference of a road user's colours from its surround's mean.
    """
    levels = np.zeros((len(boxes), 3))
    if frame.image is None:
        return levels
    (rows,) = np.isfinite(boxes[:, 0]).nonzero()
    corners = _in_image(frame, frame.image, boxes[rows])
    places = corners[:, :1] + _PLACES * (corners[:, 1:] - corners[:, :1])
    height, width = frame.image.shape[:2]
    x, y = places[..., 0].clip(0, width - 1), places[..., 1].clip(0, height - 1)
    colours = frame.image[y.astype(int), x.astype(int)] / 255
    differences = colours[:, _RING:] - colours[:, :_RING].mean(axis=1, keepdims=True)
    levels[rows, np.searchsorted(_CONTRASTS, np.sqrt((differences**2).mean(axis=(1, 2))))] = 1
    return levels


def shows_green(frame: Frame) -> bool:
    """Tell whether the largest traffic light is green. As in the paper, unknown counts as red."""
    if frame.image is None:
        return False
    lights = frame.detections.boxes[frame.detections.labels == Label.TRAFFIC_LIGHT]
    if not len(lights):
        return False
    corners = _in_image(frame, frame.image, lights[area(lights).argmax()])
    left, top, right, bottom = corners.round().clip(0).astype(int).ravel().tolist()
    pixels = frame.image[top:bottom, left:right]
    if not pixels.size:
        return False
    hsv = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)
    green, *others = (
        cv2.inRange(hsv, np.array(least), np.array(most)).mean() / 255
        for least, most in (_GREEN, *_NOT_GREEN)
    )
    return bool(green > max(sum(others), _LEAST_LAMP_SHARE))


def _in_image(frame: Frame, image: Image, boxes: Floats) -> Floats:
    """Return each box's two corners in the decoded image, which may have been shrunk."""
    corners: Floats = boxes.reshape(-1, 2, 2) * (image.shape[1] / frame.camera.lens.width)
    return corners


def columns(*prefixes: str) -> Ints:
    """Return the columns of the features whose names begin so, prefix by prefix."""
    return np.array([i for each in prefixes for i, x in enumerate(NAMES) if x.startswith(each)])


_COUNT = len(NAMES)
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

    def update(
        self, frame: Frame, tracks: Tracks, gaze_state: GazeState, ego: EgoState | None
    ) -> Floats:
        """Return a row of `NAMES` for each track."""
        if self._first_ns is None:
            self._first_ns = frame.stamp_ns
        now_ns = frame.stamp_ns - self._first_ns
        features = _spatial(tracks.labels.copy(), tracks.boxes.copy(), tracks.bounds.copy())
        features[:, _WINDOWED] = self._windowed(now_ns, tracks, gaze_state)
        features[:, _BEHAVIOUR] = self._behaviour(now_ns, tracks, ego)
        if frame.image is not None:
            features[:, _CONTRAST] = contrast_levels(frame, tracks.boxes)
            features[:, _LIGHT] = shows_green(frame)
        return features

    def _windowed(self, now_ns: int, tracks: Tracks, gaze_state: GazeState) -> Floats:
        rows, memory = self._windows.rows(now_ns, tracks.ids), self._windows.memory
        frame_s = self._spans.span_ns(now_ns) / 1e9
        gaze_window.advance(memory, rows, now_ns // BIN_NS, tracks.seen, frame_s)
        spans_s = []
        for time_s in (now_ns / 1e9 + gaze_state.sample_times_s).tolist():
            span_s, self._sample_s = time_s - self._sample_s, time_s
            spans_s.append(span_s if span_s <= LONGEST_GAZE_GAP_S else 0.0)
        bounds, directions = map(
            np.ascontiguousarray, (tracks.bounds, gaze_state.sample_directions)
        )
        on_road = gaze_state.sample_on_road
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


@compiled
def _spatial(labels: Ints, boxes: Floats, bounds: Floats) -> Floats:
    """Return rows of `NAMES` with what the road users' places in the view tell, and else zeros."""
    features, in_image = np.zeros((len(labels), _COUNT)), 0
    for box in boxes:
        in_image += math.isfinite(box[0])
    for row, label in enumerate(labels):
        own, height_deg = features[row], math.degrees(bounds[row, 3] - bounds[row, 1])
        own[_TYPE], own[_DENSITY] = label == _PERSON, in_image
        own[_PROXIMITY] = degrees_to(bounds[row], 0.0, 0.0)
        own[_SIZE] = height_deg / _HEIGHTS_M[label] if height_deg > 0 else 0.0
    return features


@cache
def _load_compiled_code() -> None:
    """Call each entry point on no tracks, so that no frame waits for it."""
    rows, flags = np.empty(0, np.int64), np.empty(0, bool)
    vector, table, stack = np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0))
    gaze_window.advance(stack, rows, 0, flags, 0.0)
    gaze_window.add_samples(stack, rows, table, table, flags, vector)
    gaze_window.summarise(stack, rows)
    _spatial(rows, table, table)
    behaviour.observe(table, rows, 0.0, stack, table, table, stack, 0.0, 0.0)
