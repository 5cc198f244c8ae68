"""A simulated driver: their glances as an eye tracker reports them, and what they keep in mind.

Fixations, blinks and the shares of looks are fitted by `benchmarks/glance_statistics.py` to six
five-minute drives of DR(eye)VE (Palazzi et al., corrected by Kotseruba and Tsotsos). Every other
number is assumed, and so is the whole model of memory.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from gaze_fusion_ros.geometry.angles import angle_to_bounds, azimuth_elevation, unit_vector
from gaze_fusion_ros.simulation.noise import lasting_noise
from gaze_fusion_ros.simulation.scene import Scene
from gaze_fusion_ros.simulation.truth import FRAME_S, FrameTruth
from gaze_fusion_ros.simulation.vehicle import CAMERA, SimulatedVehicle
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

Driver: TypeAlias = Literal["attentive", "distracted", "biased", "wandering"]
NOBODY = -1
GAZE_STEP_S = 1 / 60

# From this long before an impact, a driver either follows the hazard or has looked away.
_CRITICAL_S = 5.0
_PURSUIT_S, _WANDER_S = (1.0, 2.5), (0.3, 1.0)
_GLANCE_WITHIN_M, _GLANCE_WITHIN_RAD = 70.0, math.radians(45)
_ROAD_AHEAD_S = 2.5
_DASHBOARD_RAD = np.radians([-22.0, -24.0])
_WANDER_RAD, _WANDER_RPS = math.radians(3), math.radians(2)
# The eye's own error about the spot that it follows, then the tracker's errors.
_DRIFT_RAD, _DRIFT_S = math.radians(0.25), 0.5
_JITTER_RAD, _BIAS_SIGMA_RAD, _LARGE_BIAS_RAD = (
    math.radians(0.25),
    math.radians(0.8),
    math.radians(3),
)
# A longer gap would be a lost eye, and those were left out of the fit.
_LONGEST_BLINK_S = 0.45

_CAPACITY = (5, 9)
"""Miller's seven, plus or minus two."""
_KEPT_S = (3.0, 12.0)
"""How long a road user stays in mind after it was last perceived."""
_UNREGISTERED_SHARE = 0.15
"""Of all looks, those that land on a road user and take nothing in."""
_LEAST_VISIBLE = 0.3
# Without a look, a road user is detected at this rate at the centre of gaze. The rate falls by e
# with each few degrees, and is higher for one that moves.
_DETECTIONS_HZ, _FALL_RAD, _MOVING_GAIN, _MOVING_MPS = 2.0, math.radians(2), 2.0, 0.5
# What is in mind already is far easier to keep track of than something new is to find.
_TRACKING_GAIN = 3.0
_OUTDATED_MPS = 3.0
"""A road user whose velocity has changed this much is no longer where the driver thinks."""
IN_VEHICLE_SHARE = 0.029
"""Of all fixations, those on a mirror or an instrument."""
GLANCE_SHARE = 0.18
"""Of the looks at the scene, those that are such a glance. The others are fixations ahead."""
AHEAD_SPREAD_DEG = (2.5, 2.1)
"""The standard deviations of the fixations ahead, in azimuth and elevation."""


@dataclass(frozen=True, slots=True)
class LogNormal:
    """The distribution of a duration."""

    median: float
    log_sigma: float

    def draw(self, rng: np.random.Generator) -> float:
        """Return one duration."""
        return self.median * math.exp(rng.normal(0, self.log_sigma))


FIXATION_S = LogNormal(0.25, 0.63)
GLANCE_S = LogNormal(0.40, 0.90)
"""A run of fixations more than 5 degrees to one side of the road ahead."""
BLINK_S = LogNormal(0.26, 0.38)
BETWEEN_BLINKS_S = LogNormal(2.79, 1.21)


@dataclass(frozen=True, slots=True, eq=False)
class Glances:
    """Parallel arrays, one row a sample of the eye tracker."""

    times_s: Floats
    pixels: Floats
    """NaN during a blink."""
    attended: Ints
    """The index of the actor that the driver really follows, or `NOBODY`."""
    angles: Floats
    """Where the eyes really point, without the tracker's errors."""


def glances(
    scene: Scene, vehicle: SimulatedVehicle, driver: Driver, rng: np.random.Generator
) -> Glances:
    """Return the gaze for a whole drive."""
    times_s = np.arange(1, scene.duration_s / GAZE_STEP_S) * GAZE_STEP_S
    eyes = _Eyes(scene, vehicle, driver, rng)
    angles, attended = np.zeros((len(times_s), 2)), np.zeros(len(times_s), np.int64)
    start = 0
    while start < len(times_s):
        actor, look = eyes.next_look(times_s[start:])
        angles[start : start + len(look)], attended[start : start + len(look)] = look, actor
        start += len(look)

    angles += _DRIFT_RAD * lasting_noise(rng, angles.shape, GAZE_STEP_S, 1.0, _DRIFT_S)
    bias = rng.normal(0, _BIAS_SIGMA_RAD, 2)
    if driver == "biased":
        bias *= _LARGE_BIAS_RAD / np.linalg.norm(bias)
    measured = angles + bias + rng.normal(0, _JITTER_RAD, angles.shape)
    pixels = CAMERA.pixels(np.array([unit_vector(*row) for row in measured.tolist()]))
    opens_s = 0.0
    while (closes_s := opens_s + BETWEEN_BLINKS_S.draw(rng)) < scene.duration_s:
        opens_s = closes_s + min(BLINK_S.draw(rng), _LONGEST_BLINK_S)
        pixels[(times_s >= closes_s) & (times_s < opens_s)] = np.nan
    return Glances(times_s, pixels, attended, angles)


def in_mind(truth: FrameTruth, glances: Glances, rng: np.random.Generator) -> Bools:
    """Return, by frame and by actor, what the driver would point out if the scene were paused."""
    capacity, count = rng.integers(*_CAPACITY, endpoint=True), truth.visible.shape[1]
    kept_s, perceived_s = rng.uniform(*_KEPT_S, count), np.full(count, -np.inf)
    believed_mps = np.zeros((count, 2))
    samples = glances.times_s.searchsorted(truth.times_s).clip(max=len(glances.times_s) - 1)
    looks = np.cumsum(np.diff(glances.attended, prepend=glances.attended[0]) != 0)
    registers = (rng.random(looks[-1] + 1) >= _UNREGISTERED_SHARE)[looks]
    aware = np.zeros(truth.visible.shape, bool)
    for frame, (time_s, sample) in enumerate(zip(truth.times_s, samples, strict=True)):
        velocities_mps = truth.velocities_mps[frame]
        rates_hz = _detection_rates_hz(truth.boxes[frame], velocities_mps, glances.angles[sample])
        rates_hz *= np.where(aware[frame - 1], _TRACKING_GAIN, 1)
        perceived = rng.random(count) < -np.expm1(-rates_hz * FRAME_S)
        perceived[np.arange(count) == glances.attended[sample]] = registers[sample]
        perceived &= (truth.visible[frame] >= _LEAST_VISIBLE) & ~np.isnan(glances.pixels[sample, 0])
        perceived_s[perceived], believed_mps[perceived] = time_s, velocities_mps[perceived]

        outdated = np.linalg.norm(velocities_mps - believed_mps, axis=1) > _OUTDATED_MPS
        perceived_s[outdated | (time_s - perceived_s > kept_s)] = -np.inf
        perceived_s[np.argsort(-perceived_s, kind="stable")[capacity:]] = -np.inf
        aware[frame] = perceived_s > -np.inf
    return aware


@dataclass(frozen=True, slots=True, eq=False)
class _Eyes:
    """Chooses one look after another. A look is an azimuth and an elevation for each sample."""

    scene: Scene
    vehicle: SimulatedVehicle
    driver: Driver
    rng: np.random.Generator

    def next_look(self, times_s: Floats) -> tuple[int, Floats]:
        """Return whom the look follows, and its angles for the first of these times."""
        impact_s = self.scene.impact_s
        is_critical = impact_s is not None and times_s[0] >= impact_s - _CRITICAL_S
        if self.driver == "wandering":
            return NOBODY, self._wander(self._first(times_s, _WANDER_S))
        if is_critical and self.driver != "distracted":
            return 0, self._follow(0, self._first(times_s, _PURSUIT_S))
        if impact_s is not None and not is_critical:  # No look may run into the critical time.
            times_s = times_s[times_s < impact_s - _CRITICAL_S]
        glance_s, times_s = (self._drawn(times_s, each) for each in (GLANCE_S, FIXATION_S))
        if self.driver == "distracted" or self.rng.random() < IN_VEHICLE_SHARE:
            return NOBODY, np.tile(_DASHBOARD_RAD, (len(times_s), 1))
        if self.rng.random() < GLANCE_SHARE and (near := self._near(times_s[:1])):
            actor = int(self.rng.choice(near))
            return actor, self._follow(actor, glance_s)
        ahead_m = self.scene.ego.at(times_s + _ROAD_AHEAD_S).points(np.array([[10.0, 0, 0.5]]))
        scatter = np.radians(self.rng.normal(0, AHEAD_SPREAD_DEG))
        return NOBODY, azimuth_elevation(self._from_camera(times_s, ahead_m)) + scatter

    def _first(self, times_s: Floats, span_s: tuple[float, float]) -> Floats:
        return times_s[: round(self.rng.uniform(*span_s) / GAZE_STEP_S)]

    def _drawn(self, times_s: Floats, duration_s: LogNormal) -> Floats:
        return times_s[: math.ceil(duration_s.draw(self.rng) / GAZE_STEP_S)]

    def _follow(self, actor: int, times_s: Floats) -> Floats:
        spot = self.rng.uniform((-0.4, -0.4, 0.3), (0.4, 0.4, 0.8))
        return azimuth_elevation(self._towards(actor, times_s, spot))

    def _wander(self, times_s: Floats) -> Floats:
        """Land on or near the target and slide off it: the likeliest gaze to drag its track."""
        start = self._follow(0, times_s[:1]).clip(-_GLANCE_WITHIN_RAD, _GLANCE_WITHIN_RAD)
        start += self.rng.normal(0, _WANDER_RAD, 2) * (1, 0.3)
        slide: Floats = (times_s - times_s[0])[:, None] * self.rng.normal(0, _WANDER_RPS, 2)
        return np.asarray(start + slide, np.float64)

    def _near(self, time_s: Floats) -> list[int]:
        places = (self._towards(i, time_s, np.zeros(3))[0] for i in range(len(self.scene.actors)))
        return [
            actor
            for actor, (x, y, _) in enumerate(places)
            if math.hypot(x, y) < _GLANCE_WITHIN_M and abs(math.atan2(y, x)) < _GLANCE_WITHIN_RAD
        ]

    def _towards(self, index: int, times_s: Floats, spot: Floats) -> Floats:
        actor = self.scene.actors[index]
        return self._from_camera(
            times_s, actor.motion.at(times_s).points(spot[None] * actor.size_m)
        )

    def _from_camera(self, times_s: Floats, points_m: Floats) -> Floats:
        return self.vehicle.in_base(times_s, points_m)[:, 0] - CAMERA.base_from_camera.translation


def _detection_rates_hz(boxes: Floats, velocities_mps: Floats, gaze: Floats) -> Floats:
    corners = azimuth_elevation(CAMERA.directions(boxes.reshape(-1, 2))).reshape(-1, 2, 2)
    bounds = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    gains = np.where(np.linalg.norm(velocities_mps, axis=1) > _MOVING_MPS, _MOVING_GAIN, 1)
    rates_hz: Floats = _DETECTIONS_HZ * gains * np.exp(-angle_to_bounds(gaze, bounds) / _FALL_RAD)
    return np.nan_to_num(rates_hz)
