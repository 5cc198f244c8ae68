"""From an eye tracker's samples to the gaze at each frame's stamp, and the region that it is in."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from gaze_fusion_ros.config import GazeSettings
from gaze_fusion_ros.eye.events import WINDOW_S, classify, load_compiled_code
from gaze_fusion_ros.eye.frozen import FROZEN_GAZE, Repeats
from gaze_fusion_ros.geometry.angles import unit_vector, wrap
from gaze_fusion_ros.geometry.bounds import angles_to
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.results import Due, Gaze, GazeEvent, GazeState
from gaze_fusion_ros.samples import LONGEST_GAZE_GAP_S, Frame, GazePoint, GazeRay, GazeSample
from gaze_fusion_ros.support.arrays import Floats, Ints

# A look that may be at a region counts as one, since the other mistake would mute an advisory.
MARGIN_SIGMAS = 2.0
# A look that is less sure than this cannot be given to any one road user.
VAGUEST_RAD = math.radians(4)
# No tracker is surer than this, and the stages divide by it.
_FINEST_DEG = 0.01
# The eyes are not where the road camera is. Their lines of sight are made to meet this far away.
_USUAL_RANGE_M = 25.0
_NO_BIAS = np.zeros(2)
_NOWHERE = math.nan, math.nan


class GazeEstimator:
    """Keeps the last few gaze samples, and tells a blink from a lost eye."""

    def __init__(self, settings: GazeSettings, skipped: Counter[str]) -> None:
        load_compiled_code()
        self._settings = settings
        self._skipped = skipped
        self._frame_ns: int | None = None
        self._sample_ns: int | None = None
        self._eye_open = False
        self._repeats = Repeats[list[float]]()
        self._regions = Regions(settings)
        self._sigma_deg, self._slip_deg = settings.sigma_deg, 0.0
        # Times are in seconds relative to the latest frame. Only open-eyed samples are kept.
        self._times_s: Floats = np.empty(0)
        self._directions: Floats = np.empty((0, 2))
        self._steady_since_s = self._azimuth = 0.0

    def update(self, frame: Frame, due: Due[GazeSample], bias_rad: Floats = _NO_BIAS) -> GazeState:
        """Take the samples that are due, and return the gaze at the frame's stamp, less a bias."""
        times_s, directions, sigmas_rad = self._read(frame, due.samples)
        self._remember(frame.stamp_ns, times_s, directions)
        # They are remembered as they came, or a change of the bias would look like a saccade.
        directions = directions - bias_rad
        silence_s = -self._times_s[-1] if len(self._times_s) else math.inf
        usable = max(silence_s, self._repeats.held_s) <= self._settings.lost_after_s
        state = due.state(usable=usable, was_usable=silence_s < math.inf)
        on_road = sigmas_rad <= VAGUEST_RAD
        if self._regions:
            on_road &= self._regions.find(directions, sigmas_rad) < 0
        movement = classify(self._times_s, self._directions) if len(self._times_s) else None
        in_flight = np.zeros(len(times_s), bool)
        if movement and len(movement.in_flight):
            in_flight = (times_s[:, None] == self._times_s[movement.in_flight]).any(axis=1)
        samples = times_s, directions, on_road, in_flight, self._repeats.held_s
        if not (movement and usable and self._eye_open and silence_s <= LONGEST_GAZE_GAP_S):
            self._steady_since_s = 0.0
            blink = Gaze(None, self._sigma_deg, "lost", slip_deg=self._slip_deg)
            return GazeState(state, blink if usable else None, None, 0.0, *samples)
        if movement.landed_s is not None:
            self._steady_since_s = max(self._steady_since_s, movement.landed_s)
        direction = movement.direction - bias_rad
        gaze = self._describe(frame.camera, direction, movement.event)
        is_on_road = not gaze.region and math.radians(gaze.sigma_deg) <= VAGUEST_RAD
        steady_s = -self._steady_since_s
        return GazeState(state, gaze, direction if is_on_road else None, steady_s, *samples)

    def _describe(self, camera: Camera, direction: Floats, event: GazeEvent) -> Gaze:
        sigma_deg = self._sigma_deg
        azimuth, elevation = direction.tolist()
        return Gaze(
            _pixel(camera, azimuth, elevation),
            sigma_deg,
            event,
            (math.degrees(wrap(azimuth)), math.degrees(elevation)),
            self._regions.name_at(direction, math.radians(sigma_deg)) if self._regions else None,
            self._slip_deg,
        )

    def _read(self, frame: Frame, samples: list[GazeSample]) -> tuple[Floats, Floats, Floats]:
        """Return the new samples' times, directions and sigmas, with NaN for a lost eye."""
        samples = list(filter(self._is_next, samples))
        pixels = [each.pixel for each in samples if isinstance(each, GazePoint)]
        known = [_NOWHERE if pixel is None else pixel for pixel in pixels]
        vectors = iter(frame.camera.directions(np.array(known)).tolist() if known else ())
        times_s, directions, sigmas_rad = [], [], []
        for sample in samples:
            times_s.append((sample.stamp_ns - frame.stamp_ns) / 1e9)
            is_ray, sigma_deg = isinstance(sample, GazeRay), self._settings.sigma_deg
            vector = None if is_ray else next(vectors)
            self._eye_open = self._shows_eye(sample)
            if self._eye_open and isinstance(sample, GazeRay):
                vector, self._slip_deg = _from_camera(sample, frame.camera), sample.slip_deg
                sigma_deg = sample.sigma_deg or sigma_deg
            if self._eye_open and vector:
                self._sigma_deg = max(sigma_deg, _FINEST_DEG)
                directions.append(self._angles(*vector))
                sigmas_rad.append(math.radians(self._sigma_deg))
            else:
                directions.append(_NOWHERE)
                sigmas_rad.append(math.nan)
        return np.array(times_s), np.array(directions).reshape(-1, 2), np.array(sigmas_rad)

    def _angles(self, x: float, y: float, z: float) -> tuple[float, float]:
        """The azimuth runs on past straight behind, or it would seem to jump by a whole turn."""
        azimuth = math.atan2(y, x)
        self._azimuth = self._azimuth + wrap(azimuth - self._azimuth) if x < 0 else azimuth
        return self._azimuth, math.atan2(z, math.hypot(x, y))

    def _shows_eye(self, sample: GazeSample) -> bool:
        value = sample.pixel if isinstance(sample, GazePoint) else sample.direction
        if value is None:
            return False
        if self._repeats.take(sample.stamp_ns, list(value)) > self._settings.lost_after_s:
            self._skipped[FROZEN_GAZE] += 1
            return False
        return True

    def _is_next(self, sample: GazeSample) -> bool:
        if self._sample_ns is not None and sample.stamp_ns <= self._sample_ns:
            self._skipped["gaze out of order"] += 1
            return False
        self._sample_ns = sample.stamp_ns
        return True

    def _remember(self, frame_ns: int, times_s: Floats, directions: Floats) -> None:
        elapsed_s = 0.0 if self._frame_ns is None else (frame_ns - self._frame_ns) / 1e9
        self._frame_ns = frame_ns
        self._steady_since_s -= elapsed_s
        if any(map(math.isnan, directions[:, 0].tolist())):
            open_eyed = ~np.isnan(directions[:, 0])
            times_s, directions = times_s[open_eyed], directions[open_eyed]
        times_s = np.concatenate([self._times_s - elapsed_s, times_s])
        directions = np.concatenate([self._directions, directions])
        first = times_s.searchsorted(times_s[-1] - WINDOW_S) if len(times_s) else 0
        self._times_s, self._directions = times_s[first:], directions[first:]


class Regions:
    """The mirrors and instruments. Directions are azimuth and elevation, in radians."""

    def __init__(self, settings: GazeSettings) -> None:
        regions = settings.parsed_regions
        self.names = [name for name, _ in regions]
        ranges = np.sort(np.radians([angles for _, angles in regions]).reshape(-1, 2, 2))
        self.bounds = ranges.swapaxes(1, 2).reshape(-1, 4)

    def __len__(self) -> int:
        return len(self.names)

    def find(self, directions: Floats, sigmas_rad: Floats) -> Ints:
        """Return the number of the region that each row looks at, or -1. There must be regions."""
        angles = angles_to(self.bounds, np.ascontiguousarray(directions))
        return np.where(angles.min(axis=1) <= MARGIN_SIGMAS * sigmas_rad, angles.argmin(axis=1), -1)

    def name_at(self, direction: Floats, sigma_rad: float) -> str | None:
        """Return the name of the region in one direction, if there is one."""
        (number,) = self.find(direction[None], np.array([sigma_rad])).tolist()
        return None if number < 0 else self.names[number]


def _from_camera(ray: GazeRay, camera: Camera) -> list[float] | None:
    vector = ray.direction
    if vector is not None and ray.origin_m is not None:
        vector = ray.origin_m + _USUAL_RANGE_M * vector - camera.base_from_camera.translation
    return None if vector is None else list(map(float, vector))


def _pixel(camera: Camera, azimuth: float, elevation: float) -> tuple[float, float] | None:
    x, y = camera.pixels(unit_vector(azimuth, elevation)[None])[0].tolist()
    return (x, y) if math.isfinite(x + y) else None
