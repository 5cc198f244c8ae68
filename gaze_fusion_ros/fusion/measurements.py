"""An object list as the filter takes it: in the frame of `poses`, and with a noise for each row."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.fusion.association import NO_KEY, Candidates
from gaze_fusion_ros.fusion.estimates import FLOOR, HEIGHT
from gaze_fusion_ros.fusion.filter import ACROSS, ALONG, ANGLE
from gaze_fusion_ros.fusion.poses import Pose
from gaze_fusion_ros.samples import ObjectList
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

OBJECTS, RADAR = "objects", "radar"
# A source's own tracker states its estimate's error, which lasts, and is no fresh measurement's.
LEAST_SIGMA_M = 0.1
_VELOCITY_SIGMA_MPS = 0.5
# A radar measures range and its rate well, but places a reflection, and only roughly sideways.
_RADAR_RANGE_M, _RADAR_BEARING_RAD = 0.5, 0.015
_DOPPLER_MPS, _TANGENTIAL_MPS = 0.3, 3.0
# Our own speed, which a relative velocity is added to, may be off by this share.
_SPEED_SHARE = 0.03
_USUAL_SCORE = 0.5


class _Sensor(NamedTuple):
    x_m: float
    y_m: float
    sigma_m: float
    is_radar: bool
    is_relative: bool


class ListMeasurements(NamedTuple):
    """Parallel to a list's rows."""

    positions: Floats
    velocities: Floats
    """Both in the filter's form. A velocity that cannot be used is NaN."""
    labels: Ints
    scores: Floats
    shapes_m: Floats
    headings_rad: Floats

    @staticmethod
    def of(found: ObjectList, pose: Pose, sigma_m: float) -> ListMeasurements:
        """Take a screened list at its pose. `sigma_m` serves where it states no covariance."""
        x_m, y_m = (0.0, 0.0) if found.sensor_m is None else map(float, found.sensor_m[:2])
        sensor = _Sensor(
            x_m, y_m, sigma_m, found.source == RADAR, bool(found.velocities_are_relative)
        )
        places_m = found.positions_m
        positions = _positions(places_m, found.position_covariances, sensor, pose)
        velocities = _velocities(places_m, found.velocities_mps, sensor, pose)
        rest = _described(places_m, found.scores, found.sizes_m, found.headings_rad, sensor, pose)
        return ListMeasurements(positions, velocities, found.labels, *rest)

    def take(self, rows: Bools | Ints) -> ListMeasurements:
        """Return these rows."""
        return ListMeasurements._make(column[rows] for column in self)


@compiled
def candidates_of(measured: ListMeasurements) -> Candidates:
    """Return them for an association with the list's own tracks."""
    count = len(measured.labels)
    positions_m, velocities_mps = np.zeros((count, 2)), np.zeros((count, 2))
    covariances, variances = np.zeros((count, 2, 2)), np.zeros(count)
    for row in range(count):
        position, velocity = measured.positions[row], measured.velocities[row]
        axis = math.cos(position[ANGLE]), math.sin(position[ANGLE])
        for i in range(2):
            positions_m[row, i], velocities_mps[row, i] = position[i], velocity[i]
            for j in range(2):
                covariances[row, i, j] = (position[ALONG] - position[ACROSS]) * axis[i] * axis[j]
            covariances[row, i, i] += position[ACROSS]
        variances[row] = velocity[ALONG] + velocity[ACROSS]
    keys = np.full(count, NO_KEY)
    return Candidates(positions_m, covariances, velocities_mps, variances, measured.labels, keys)


@compiled
def _positions(places_m: Floats, covariances: Floats, sensor: _Sensor, pose: Pose) -> Floats:
    positions = np.zeros((len(places_m), ACROSS + 1))
    cos, sin = math.cos(pose.yaw_rad), math.sin(pose.yaw_rad)
    least = _RADAR_RANGE_M**2 if sensor.is_radar else LEAST_SIGMA_M**2
    for row in range(len(places_m)):
        x_m, y_m = places_m[row, 0], places_m[row, 1]
        xx, xy, yy = covariances[row, 0, 0], covariances[row, 0, 1], covariances[row, 1, 1]
        angle, along, across = 0.0, sensor.sigma_m**2, sensor.sigma_m**2
        if xx + yy > 0:
            middle, radius = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
            angle = math.atan2(2 * xy, xx - yy) / 2
            along, across = max(middle + radius, least), max(middle - radius, least)
        elif sensor.is_radar:
            angle, along = math.atan2(y_m - sensor.y_m, x_m - sensor.x_m), least
            across = least + _RADAR_BEARING_RAD**2 * (x_m**2 + y_m**2)
        x_m, y_m = pose.x_m + cos * x_m - sin * y_m, pose.y_m + sin * x_m + cos * y_m
        positions[row] = x_m, y_m, angle + pose.yaw_rad, along, across
    return positions


@compiled
def _velocities(places_m: Floats, stated_mps: Floats, sensor: _Sensor, pose: Pose) -> Floats:
    velocities = np.zeros((len(places_m), ACROSS + 1))
    cos, sin = math.cos(pose.yaw_rad), math.sin(pose.yaw_rad)
    along = _DOPPLER_MPS**2 if sensor.is_radar else _VELOCITY_SIGMA_MPS**2
    across = _TANGENTIAL_MPS**2 if sensor.is_radar else along
    own = sensor.is_relative * (_SPEED_SHARE * pose.forward_mps) ** 2
    for row in range(len(places_m)):
        x_m, y_m = places_m[row, 0], places_m[row, 1]
        x_mps, y_mps = stated_mps[row, 0], stated_mps[row, 1]
        if sensor.is_relative:
            x_mps += pose.forward_mps - pose.yaw_rate_rps * y_m
            y_mps += pose.left_mps + pose.yaw_rate_rps * x_m
        # Without ego motion, tracks are relative. Only a radar's exact zero is a measurement.
        elif not (pose.has_ego and (sensor.is_radar or x_mps != 0 or y_mps != 0)):
            x_mps = math.nan
        angle = math.atan2(y_m - sensor.y_m, x_m - sensor.x_m) + pose.yaw_rad
        x_mps, y_mps = cos * x_mps - sin * y_mps, sin * x_mps + cos * y_mps
        velocities[row] = x_mps, y_mps, angle, along + own, across + own
    return velocities


@compiled
def _described(
    places_m: Floats,
    scores: Floats,
    sizes_m: Floats,
    headings_rad: Floats,
    sensor: _Sensor,
    pose: Pose,
) -> tuple[Floats, Floats, Floats]:
    """Return scores, shapes and headings. An exact zero is a field that was not filled."""
    scores, headings_rad = scores.copy(), headings_rad.copy()
    shapes_m = np.zeros((len(scores), FLOOR + 1))
    for row in range(len(scores)):
        scores[row] = scores[row] if scores[row] > 0 else _USUAL_SCORE
        headings_rad[row] += pose.yaw_rad if headings_rad[row] != 0 else math.nan
        for axis in range(FLOOR):
            shapes_m[row, axis] = sizes_m[row, axis] if sizes_m[row, axis] > 0 else math.nan
        floor_m = places_m[row, 2] - shapes_m[row, HEIGHT] / 2
        if not (sensor.is_radar or math.isnan(floor_m) or places_m[row, 2] == 0):
            shapes_m[row, FLOOR] = floor_m
    return scores, shapes_m, headings_rad
