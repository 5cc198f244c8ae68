"""The vehicle's motion between two images, from the optical flow of the background."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.ego.epipolar import (
    DIRECTION,
    PITCH,
    ROTATION,
    YAW,
    Bearings,
    EpipolarFit,
    fit_motion,
    load_compiled_code,
)
from gaze_fusion_ros.ego.road_speed import RoadSpeed, Speed
from gaze_fusion_ros.geometry.angles import turned
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.samples import Flow, Frame, Label
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

# One point of each cell is used, so that a cluster on an undetected vehicle cannot win the fit.
_COLUMNS, _ROWS = 40, 24
# A box hides the background for this long after its detection, and this far beyond its edges.
_BOX_MEMORY_NS, _BOX_MARGIN, _LEAST_SCORE = 250_000_000, 0.1, 0.2
# A point's error: this many times the flow's least, and a share of its way, for the lens's faults.
# The shares are those of a measured lens and of a guessed one.
_NOISE_FACTOR, _FLOW_SHARES = 2.0, (0.015, 0.035)
# Neighbouring points err alike, so a fit is this many times worse than it takes itself to be.
_CORRELATION = 3.0
_LEAST_POINTS, _LEAST_SUPPORT_SHARE, _LEAST_SPREAD_RAD = 10, 0.3, 0.08
# The body pitches and slips by about this much against the way of travel.
_SWAY_RAD, _UNKNOWN_DIRECTION_RAD = 0.015, 0.3
# A lens's faults cancel between the two sides. With parallax on one side only, they shift the focus
# of expansion by this much, for a measured lens and for a guessed one.
_ONE_SIDED_RAD = 0.01, 0.12
# A point has parallax beyond this many standard deviations.
_PARALLAX_SIGMAS = 3.0
# Of the points, those with parallax: above the first the camera travels, and below the second it
# stands, if the third is explained by a rotation alone.
_TRAVELLING_SHARE, _STANDING_SHARE, _STILL_SHARE = 0.15, 0.06, 0.55
_LEAST_STILL_POINTS, _STANDSTILL_S, _STANDSTILL_SIGMA_MPS = 25, 0.19, 0.1
# An image repeats the last if its flow drops to this share at once, so soon after travelling.
_REPEAT_SHARE, _LONGEST_REPEAT_NS = 0.25, 210_000_000
_SPEED_LASTS_NS = 1_000_000_000
# A cell whose point keeps still for about this long while the camera travels is fixed to it.
_FIXED_S = 0.5
# No brake does more, so a still image sooner than this allows shows no standstill.
_HARDEST_BRAKING_MPS2, _CREEPING_MPS = 12.0, 2.0
# Reversing must explain this many times as many points as driving forwards.
_REVERSE_ODDS = 1.3
# The road's plane is that of the travel, so the speed waits until its direction is this well known.
_LEVEL_SIGMA_RAD = 0.02
# The turn of a vehicle on its tightest circle, of 5 m, for each metre.
_TIGHTEST_CURVATURE = 0.2


@dataclass(frozen=True, slots=True, eq=False)
class Travel:
    """The way that `base_link` has moved: the focus of expansion, less the lever arm's swing."""

    direction: Floats
    """In the camera's optical axes, and pointing forwards in either gear."""
    yaw_sigma_rad: float
    pitch_sigma_rad: float


@dataclass(frozen=True, slots=True, eq=False)
class CameraMotion:
    """What the flow into one image says of the vehicle."""

    since_ns: int
    stamp_ns: int
    rotation_rad: Floats
    """Roll, pitch and yaw between the two images, about the axes of `base_link`."""
    turn_sigma_rad: float
    is_timed: bool = False
    """False for a repeated image and the one after it, whose stamps do not give their rates."""
    travel: Travel | None = None
    """None without parallax."""
    speed: Speed | None = None
    """Zero at a standstill, and None where the road does not show."""
    is_guessed: bool = False
    """The camera's height and focal length are guesses, and so is the scale of the speed."""

    @property
    def dt_s(self) -> float:
        """The time between the two images."""
        return (self.stamp_ns - self.since_ns) / 1e9


class VisualOdometry:
    """Give it the frames in order."""

    def __init__(self) -> None:
        load_compiled_code()
        self._background, self._road = _Background(), RoadSpeed()
        self._rates_rps = np.zeros(3)
        self._speed_mps, self._speed_ns = 0.0, 0
        self._travelled_ns = self._repeated_ns = 0
        self._is_guessed = False
        self._still_s = self._typical_flow_px = 0.0

    def update(self, frame: Frame, camera: Camera, sigma_rad: float) -> CameraMotion | None:
        """Return the motion into this frame, or None if its flow shows none.

        `camera` is the best estimate of the extrinsics, which is off by about `sigma_rad`.
        """
        flow, rows, stamp_ns = frame.flow, self._background.select(frame), frame.stamp_ns
        if flow is None or len(rows) < _LEAST_POINTS or stamp_ns <= flow.since_ns:
            return None
        if self._is_repeat(frame, flow, rows):
            self._repeated_ns = stamp_ns
            return CameraMotion(flow.since_ns, stamp_ns, np.zeros(3), 0.0)
        dt_s, is_timed = (stamp_ns - flow.since_ns) / 1e9, flow.since_ns != self._repeated_ns
        self._is_guessed = frame.camera.horizon_sigma_rad > 0
        # The camera is ahead of the rear axle, so in a bend it travels towards the inside.
        swing_rad = math.atan(camera.base_from_camera.translation[0] * self._curvature(stamp_ns))
        level = np.array([[*turned(1, 0, swing_rad), 0], [*turned(0, 1, swing_rad), 0], [0, 0, 1]])
        points = _bearings(
            flow,
            rows,
            camera,
            level @ camera.base_from_camera.rotation,
            _FLOW_SHARES[self._is_guessed],
        )
        direction_sigma = math.hypot(sigma_rad, _SWAY_RAD, swing_rad / 2) / _CORRELATION
        fit = self._best_fit(points, dt_s, direction_sigma, stamp_ns)
        if not _is_sound(points, fit):
            return None

        if is_timed:
            self._rates_rps = fit.parameters[ROTATION] @ level / dt_s
        moving, travel = int(_has_parallax(points, fit).sum()), None
        if moving < _STANDING_SHARE * len(rows):
            still = fit_motion(points, fit.parameters * [1, 1, 1, 0, 0], 0, 1e-6, is_near=True)
            fit = still if _is_sound(points, still) else fit
        elif moving >= max(_TRAVELLING_SHARE * len(rows), _LEAST_POINTS):
            self._travelled_ns = stamp_ns
            self._background.learn_fixed_cells(dt_s)
            travel = self._travel(points, fit, swing_rad, camera, stamp_ns)
        speed = self._standstill(points, fit, dt_s, stamp_ns)
        if fit.gear and is_timed and camera.horizon_sigma_rad < _LEVEL_SIGMA_RAD:
            speed = self._road.update(points, fit, camera.base_from_camera.translation[2], dt_s)
        if speed:
            self._speed_mps, self._speed_ns = speed.mps, stamp_ns
        rotation_rad = fit.parameters[ROTATION] @ level
        turn_sigma_rad = _CORRELATION * math.sqrt(fit.covariance[YAW, YAW])
        return CameraMotion(
            flow.since_ns,
            stamp_ns,
            rotation_rad,
            turn_sigma_rad,
            is_timed,
            travel,
            speed,
            self._is_guessed,
        )

    def _is_repeat(self, frame: Frame, flow: Flow, rows: Ints) -> bool:
        """Tell a frozen camera, and the repeats in a video whose frame rate has been changed."""
        lengths_px = np.sort(np.hypot(*(flow.after[rows] - flow.before[rows]).T))
        typical_px = float(lengths_px[3 * len(rows) // 4])
        has_travelled = abs(frame.stamp_ns - self._travelled_ns) < _LONGEST_REPEAT_NS
        if has_travelled and typical_px < _REPEAT_SHARE * self._typical_flow_px:
            return True
        self._typical_flow_px = typical_px
        return bool(frame.quality and frame.quality.is_repeat)

    def _has_speed(self, stamp_ns: int) -> bool:
        return abs(stamp_ns - self._speed_ns) < _SPEED_LASTS_NS

    def _curvature(self, stamp_ns: int) -> float:
        if not (self._speed_mps and self._has_speed(stamp_ns)):
            return 0.0
        curvature = float(self._rates_rps[YAW]) / self._speed_mps
        return min(max(curvature, -_TIGHTEST_CURVATURE), _TIGHTEST_CURVATURE)

    def _best_fit(
        self, points: Bearings, dt_s: float, direction_sigma: float, stamp_ns: int
    ) -> EpipolarFit:
        """Start from the last rates, and from the rotation that the middle of the flow suggests."""
        steady, fresh = np.zeros((2, 5))
        steady[ROTATION] = self._rates_rps * dt_s
        middle = len(points.flows) // 2
        left, up = np.partition(points.flows[:, 1:], middle, axis=0)[middle].tolist()
        fresh[PITCH], fresh[YAW] = up, -left
        fits = [
            fit_motion(points, steady, 1, direction_sigma, is_near=True),
            fit_motion(points, fresh, 1, direction_sigma),
        ]
        best = max(fits, key=lambda fit: fit.support - _prior_cost(fit, direction_sigma))
        may_reverse = self._speed_mps < _CREEPING_MPS or not self._has_speed(stamp_ns)
        if may_reverse and best.support * _REVERSE_ODDS < len(points.flows):
            reverse = fit_motion(points, fresh, -1, direction_sigma)
            if reverse.support > best.support * _REVERSE_ODDS:
                return reverse
        return best

    def _standstill(
        self, points: Bearings, fit: EpipolarFit, dt_s: float, stamp_ns: int
    ) -> Speed | None:
        """Return a speed of zero once the whole background has kept still for a while."""
        least_support = max(_LEAST_STILL_POINTS, _STILL_SHARE * len(points.flows))
        is_still = not fit.gear and fit.support >= least_support
        # Passing traffic spoils single images, so those count against it and do not end it.
        self._still_s = min(max(self._still_s + (dt_s if is_still else -dt_s), 0), _STANDSTILL_S)
        braked_mps = _HARDEST_BRAKING_MPS2 * abs(stamp_ns - self._speed_ns) / 1e9
        if self._still_s < _STANDSTILL_S or abs(self._speed_mps) > _CREEPING_MPS + braked_mps:
            return None
        self._road = RoadSpeed()
        return Speed(0.0, _STANDSTILL_SIGMA_MPS)

    def _travel(
        self, points: Bearings, fit: EpipolarFit, swing_rad: float, camera: Camera, stamp_ns: int
    ) -> Travel:
        """Fit again without the prior, or the extrinsics would only confirm themselves."""
        free = fit_motion(points, fit.parameters, fit.gear, _UNKNOWN_DIRECTION_RAD, is_near=True)
        left, up = free.parameters[DIRECTION].tolist()
        yaw_sigma, pitch_sigma = _CORRELATION * np.sqrt(free.covariance.diagonal()[DIRECTION])
        # Without a speed the swing is unknown. At worst, the vehicle creeps.
        unknown_rad = 0 if self._has_speed(stamp_ns) else self._rates_rps[YAW] / _CREEPING_MPS
        # The fit's axes have swung with the camera, so in them the swing is already taken out.
        direction = np.array([1, left, up]) @ camera.base_from_camera.rotation
        sides = np.sign(points.middles[_has_parallax(points, fit), 1] - left)
        lens_rad = _ONE_SIDED_RAD[self._is_guessed] * sides.mean() ** 2
        yaw_sigma = math.hypot(yaw_sigma, swing_rad / 3, unknown_rad, lens_rad)
        return Travel(direction, yaw_sigma, math.hypot(pitch_sigma, lens_rad / 3))


class _Background:
    """Chooses the points that are neither on road users nor fixed to the camera."""

    def __init__(self) -> None:
        self._boxes: list[tuple[int, Floats]] = []
        self._fixedness = np.zeros(_ROWS * _COLUMNS)
        """For each cell, how often its point has lately kept still while the camera travelled."""
        self._cells: Ints = np.empty(0, int)
        self._is_still: Bools = np.empty(0, bool)

    def select(self, frame: Frame) -> Ints:
        """Return rows of the frame's flow."""
        if (flow := frame.flow) is None:
            return np.empty(0, int)
        found, lens = frame.detections, frame.camera.lens
        self._boxes = [
            each for each in self._boxes if 0 < frame.stamp_ns - each[0] < _BOX_MEMORY_NS
        ]
        boxes = found.boxes[(found.scores >= _LEAST_SCORE) & (found.labels != Label.TRAFFIC_LIGHT)]
        margins = _BOX_MARGIN * (boxes[:, 2:] - boxes[:, :2])
        self._boxes.append((frame.stamp_ns, boxes + np.hstack([-margins, margins])))
        left, top, right, bottom = np.vstack([each for _, each in self._boxes]).T[:, :, None]
        x, y = flow.after.T
        is_hidden = ((x > left) & (x < right) & (y > top) & (y < bottom)).any(axis=0)
        rows = (~is_hidden).nonzero()[0]
        places = np.clip(flow.before[rows] / (lens.width, lens.height), 0, 0.999)
        cells = (places * (_COLUMNS, _ROWS)).astype(int) @ (1, _COLUMNS)
        self._cells, firsts = np.unique(cells, return_index=True)
        rows = rows[firsts]
        self._is_still = _is_still(flow)[rows]
        chosen: Ints = rows[~self._is_still | (self._fixedness[self._cells] < 0.5)]
        return chosen

    def learn_fixed_cells(self, dt_s: float) -> None:
        """Take the last frame as one in which the camera has travelled."""
        share = -math.expm1(-dt_s / _FIXED_S)
        self._fixedness[self._cells] += share * (self._is_still - self._fixedness[self._cells])


def _is_still(flow: Flow) -> Bools:
    is_still: Bools = np.hypot(*(flow.after - flow.before).T) < _NOISE_FACTOR * flow.noise_px
    return is_still


def _bearings(
    flow: Flow, rows: Ints, camera: Camera, level_from_camera: Floats, share: float
) -> Bearings:
    rays = camera.lens.rays(np.vstack([flow.before[rows], flow.after[rows]]))
    before, after = (unit(rays) @ level_from_camera.T).reshape(2, -1, 3)
    flows = after - before
    noise_rad = _NOISE_FACTOR * flow.noise_px / camera.lens.matrix[0, 0]
    sigmas_rad = np.sqrt(noise_rad**2 + share**2 * (flows * flows).sum(axis=1))
    return Bearings(unit(before + after), flows, sigmas_rad)


def _prior_cost(fit: EpipolarFit, direction_sigma: float) -> float:
    """In points: at the loss's last scale, one that is left out costs four variances."""
    return (math.hypot(*fit.parameters[DIRECTION]) / direction_sigma) ** 2 / 4


def _has_parallax(points: Bearings, fit: EpipolarFit) -> Bools:
    is_clear = fit.parallaxes_rad * fit.gear > _PARALLAX_SIGMAS * points.sigmas_rad
    has_parallax: Bools = is_clear & (fit.weights > 0.25)
    return has_parallax


def _is_sound(points: Bearings, fit: EpipolarFit) -> bool:
    """Tell whether it explains enough points, and more than those of one patch of the image."""
    if fit.support < max(_LEAST_POINTS / 2, _LEAST_SUPPORT_SHARE * len(fit.weights)):
        return False
    centre = fit.weights @ points.middles / fit.support
    return 1 - float(centre @ centre) > _LEAST_SPREAD_RAD**2
