"""From gaze points in the road camera's pixels to the gaze at each frame's stamp."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.config import GazeSettings
from gaze_fusion_ros.eye.events import classify
from gaze_fusion_ros.geometry.angles import azimuth_elevation, unit_vector
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.results import Due, Gaze, Sight
from gaze_fusion_ros.samples import Frame, GazePoint

# About one fixation: long enough to average the noise, short enough for a pursuit to be straight.
_WINDOW_S = 0.4
# The slowest trackers deliver 8.5 samples a second. A longer silence is a blink.
_FRESH_S = 0.15


class GazeEstimator:
    """Keeps the last few gaze samples, and tells a blink from a lost eye."""

    def __init__(self, settings: GazeSettings, skipped: Counter[str]) -> None:
        self._settings = settings
        self._skipped = skipped
        self._frame_ns: int | None = None
        self._sample_ns: int | None = None
        self._eye_open = False
        # Times are in seconds relative to the latest frame. Only open-eyed samples are kept.
        self._times_s: Floats = np.empty(0)
        self._directions: Floats = np.empty((0, 2))
        self._steady_since_s = 0.0

    def update(self, frame: Frame, due: Due[GazePoint]) -> Sight:
        """Take the samples that are due, and return the gaze at the frame's stamp."""
        times_s, directions = self._read(frame, due.samples)
        self._remember(frame.stamp_ns, times_s, directions)
        silence_s = -self._times_s[-1] if len(self._times_s) else math.inf
        usable = silence_s <= self._settings.lost_after_s
        state = due.state(usable=usable, was_usable=silence_s < math.inf)
        if not (usable and self._eye_open and silence_s <= _FRESH_S):
            self._steady_since_s = 0.0
            blink = Gaze(None, self._settings.sigma_deg, "lost") if usable else None
            return Sight(state, blink, None, 0.0, times_s, directions)
        movement = classify(self._times_s, self._directions)
        if movement.landed_s is not None:
            self._steady_since_s = max(self._steady_since_s, movement.landed_s)
        pixel = _pixel(frame.camera, movement.direction)
        gaze = Gaze(pixel, self._settings.sigma_deg, movement.event)
        return Sight(state, gaze, movement.direction, -self._steady_since_s, times_s, directions)

    def _read(self, frame: Frame, samples: list[GazePoint]) -> tuple[Floats, Floats]:
        """Return the new samples' times and directions, with NaN where the eye was lost."""
        times_s, pixels = [], []
        for sample in samples:
            if self._sample_ns is not None and sample.stamp_ns <= self._sample_ns:
                self._skipped["gaze out of order"] += 1
                continue
            self._sample_ns = sample.stamp_ns
            self._eye_open = sample.pixel is not None
            times_s.append((sample.stamp_ns - frame.stamp_ns) / 1e9)
            pixels.append(sample.pixel or (math.nan, math.nan))
        if not pixels:
            return np.empty(0), np.empty((0, 2))
        return np.array(times_s), azimuth_elevation(frame.camera.directions(np.array(pixels)))

    def _remember(self, frame_ns: int, times_s: Floats, directions: Floats) -> None:
        elapsed_s = 0.0 if self._frame_ns is None else (frame_ns - self._frame_ns) / 1e9
        self._frame_ns = frame_ns
        self._steady_since_s -= elapsed_s
        open_eyed = ~np.isnan(directions[:, 0])
        times_s = np.concatenate([self._times_s - elapsed_s, times_s[open_eyed]])
        directions = np.concatenate([self._directions, directions[open_eyed]])
        first = times_s.searchsorted(times_s[-1] - _WINDOW_S) if len(times_s) else 0
        self._times_s, self._directions = times_s[first:], directions[first:]


def _pixel(camera: Camera, direction: Floats) -> tuple[float, float] | None:
    x, y = camera.pixels(unit_vector(*direction)[None])[0].tolist()
    return (x, y) if math.isfinite(x + y) else None
