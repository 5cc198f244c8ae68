"""Which road users a simulated driver has in mind. Every number here is assumed, not measured."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.angles import angle_to_bounds, azimuth_elevation
from gaze_fusion_ros.simulation.driver import Glances
from gaze_fusion_ros.simulation.truth import FRAME_S, Truth
from gaze_fusion_ros.simulation.vehicle import CAMERA
from gaze_fusion_ros.support.arrays import Bools, Floats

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


def in_mind(truth: Truth, glances: Glances, rng: np.random.Generator) -> Bools:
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


def _detection_rates_hz(boxes: Floats, velocities_mps: Floats, gaze: Floats) -> Floats:
    corners = azimuth_elevation(CAMERA.directions(boxes.reshape(-1, 2))).reshape(-1, 2, 2)
    bounds = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    gains = np.where(np.linalg.norm(velocities_mps, axis=1) > _MOVING_MPS, _MOVING_GAIN, 1)
    rates_hz: Floats = _DETECTIONS_HZ * gains * np.exp(-angle_to_bounds(gaze, bounds) / _FALL_RAD)
    return np.nan_to_num(rates_hz)
