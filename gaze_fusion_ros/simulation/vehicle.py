"""The simulated test vehicle: its camera, its body on its springs, and its motion sensors."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from pymap3d import enu2geodetic
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.geometry.camera import Camera, Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import EgoSample, GnssFix, ImuReading, Twist
from gaze_fusion_ros.simulation.noise import lasting_noise
from gaze_fusion_ros.simulation.scene import Motion
from gaze_fusion_ros.support.arrays import Floats

# The paper's resolution, with the field of view of the camera that the box noise was fitted on.
_MATRIX = np.array([[1115.0, 0, 960], [0, 1115, 540], [0, 0, 1]])
CAMERA = Camera(
    Intrinsics(1920, 1080, _MATRIX, "plumb_bob", np.zeros(5)),
    Rigid(np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.array([1.7, 0, 1.5])),
)
PICTURE_CAMERA = Camera(
    Intrinsics(960, 540, _MATRIX * [[0.5], [0.5], [1]], "plumb_bob", np.zeros(5)),
    CAMERA.base_from_camera,
)
"""The same camera where its images are drawn, at a quarter of the cost."""
ANTENNA_M: Floats = np.array([0.8, 0, 1.6])
_START_NS = 1_700_000_000 * 10**9
_ORIGIN = (31.286, 121.215, 0.0)
_SENSOR_STEP_S = 0.05
_FIX_SIGMA_M, _SPEED_SIGMA_MPS, _RATE_SIGMA_RPS = 0.02, 0.02, 0.001
_ATTITUDE_SIGMA_RAD = math.radians(0.05)
_PITCH_WAVES, _PITCH_AMPLITUDE_RAD, _PITCH_HZ = 3, math.radians(0.1), (0.3, 1.5)
# The load in the boot, and the road's change of grade, tilt the body against the ground ahead.
_TRIM_SIGMA_RAD = math.radians(0.4)


def stamps_ns(times_s: Floats) -> list[int]:
    """Return the stamp of each time."""
    return [_START_NS + round(time_s * 1e9) for time_s in times_s.tolist()]


class SimulatedVehicle:
    """Follows a motion, and pitches a little as it does."""

    def __init__(self, motion: Motion, rng: np.random.Generator) -> None:
        self._motion = motion
        self._pitch_rps = math.tau * rng.uniform(*_PITCH_HZ, _PITCH_WAVES)
        self._pitch_phases = rng.uniform(0, math.tau, _PITCH_WAVES)
        self._trim_rad = rng.normal(0, _TRIM_SIGMA_RAD)

    def rotations(self, times_s: Floats) -> Floats:
        """Return the rotation from `base_link` to the world at each time."""
        angles = np.column_stack([self._motion.at(times_s).headings_rad, self._pitch(times_s)[0]])
        matrices: Floats = Rotation.from_euler("ZY", angles).as_matrix()
        return matrices

    def in_base(self, times_s: Floats, points_m: Floats) -> Floats:
        """Take points, by time and by row, from the world into `base_link` at their time."""
        origins_m = self._motion.at(times_s).points(np.zeros((1, 3)))
        return (points_m - origins_m) @ self.rotations(times_s)

    def samples(self, duration_s: float, rng: np.random.Generator) -> Iterator[EgoSample]:
        """Yield what RTK, IMU and wheels measure. Their ticks fall between the camera's."""
        times_s = _sensor_times_s(duration_s)
        states, count = self._motion.at(times_s), len(times_s)
        errors = Rotation.from_rotvec(_ATTITUDE_SIGMA_RAD * _sensor_noise(rng, count, 3))
        attitudes = self.rotations(times_s) @ errors.as_matrix()
        rates = rng.normal(0, _RATE_SIGMA_RPS, (count, 3))
        rates[:, 1:] += np.column_stack([self._pitch(times_s)[1], states.yaw_rates_rps])
        speeds = states.speeds_mps + rng.normal(0, _SPEED_SIGMA_MPS, count)
        for row, fix in enumerate(rtk_fixes(self._motion, ANTENNA_M, duration_s, rng)):
            yield ImuReading(fix.stamp_ns, attitudes[row], rates[row])
            yield Twist(fix.stamp_ns, np.array([speeds[row], 0, 0]), rates[row])
            yield fix

    def _pitch(self, times_s: Floats) -> tuple[Floats, Floats]:
        """Return the angle and its rate."""
        phases = times_s[:, None] * self._pitch_rps + self._pitch_phases
        angle, rate = np.sin(phases).sum(axis=1), np.cos(phases) @ self._pitch_rps
        return self._trim_rad + _PITCH_AMPLITUDE_RAD * angle, _PITCH_AMPLITUDE_RAD * rate


def rtk_fixes(
    motion: Motion, antenna_m: Floats, duration_s: float, rng: np.random.Generator
) -> list[GnssFix]:
    """Return the fixes of an antenna at this place on whatever moves so."""
    times_s = _sensor_times_s(duration_s)
    places_m = motion.at(times_s).points(antenna_m[None])[:, 0]
    places_m[:, :2] += _FIX_SIGMA_M * _sensor_noise(rng, len(times_s), 2)
    latitudes, longitudes, _ = enu2geodetic(*places_m.T, *_ORIGIN)
    rows = zip(stamps_ns(times_s), latitudes.tolist(), longitudes.tolist(), strict=True)
    return [GnssFix(*row, np.eye(2) * _FIX_SIGMA_M**2, antenna_m) for row in rows]


def _sensor_times_s(duration_s: float) -> Floats:
    return np.arange(0.013, duration_s, _SENSOR_STEP_S, dtype=np.float64)


def _sensor_noise(rng: np.random.Generator, count: int, axes: int) -> Floats:
    return lasting_noise(rng, (count, axes), _SENSOR_STEP_S, share=0.8, time_s=3.0)
