"""An object list as the filter takes it: in the frame of `poses`, and with a noise for each row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.fusion.association import NO_KEY, Candidates
from gaze_fusion_ros.fusion.estimates import FLOOR, HEIGHT
from gaze_fusion_ros.fusion.filter import ACROSS, ALONG, ANGLE
from gaze_fusion_ros.fusion.poses import Pose
from gaze_fusion_ros.geometry.angles import turn
from gaze_fusion_ros.samples import ObjectList
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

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


class Measurements(NamedTuple):
    """Parallel to a list's rows."""

    positions: Floats
    velocities: Floats
    """Both in the filter's form. A velocity that cannot be used is NaN."""
    labels: Ints
    scores: Floats
    shapes_m: Floats
    headings_rad: Floats

    @staticmethod
    def of(found: ObjectList, pose: Pose, sigma_m: float) -> Measurements:
        """Take a list at its pose. `sigma_m` serves where it states no covariance."""
        offsets_m = found.positions_m[:, :2] - (0 if found.sensor_m is None else found.sensor_m[:2])
        bearings = np.arctan2(offsets_m[:, 1], offsets_m[:, 0])
        positions = _positions(found, offsets_m, bearings, sigma_m)
        velocities = _velocities(found, pose, bearings)
        for vectors in (positions, velocities):
            vectors[:, :ANGLE] = vectors[:, :ANGLE] @ turn(pose.yaw_rad).T
            vectors[:, ANGLE] += pose.yaw_rad
        positions[:, :ANGLE] += pose.x_m, pose.y_m
        # Message fields that a source does not fill are zero.
        scores = np.where(found.scores > 0, found.scores, _USUAL_SCORE)
        shapes_m = np.zeros((len(found), FLOOR + 1))
        shapes_m[:, :FLOOR] = np.where(found.sizes_m > 0, found.sizes_m, np.nan)
        if found.source != RADAR:
            centres_m = found.positions_m[:, 2]
            floors_m = centres_m - shapes_m[:, HEIGHT] / 2
            shapes_m[:, FLOOR] = np.where(np.isfinite(floors_m) & (centres_m != 0), floors_m, 0)
        headings_rad = np.where(found.headings_rad == 0, np.nan, found.headings_rad + pose.yaw_rad)
        return Measurements(positions, velocities, found.labels, scores, shapes_m, headings_rad)

    def take(self, rows: Bools | Ints) -> Measurements:
        """Return these rows."""
        return Measurements._make(column[rows] for column in self)

    def candidates(self) -> Candidates:
        """Return them for an association with the list's own tracks."""
        angles = self.positions[:, ANGLE]
        axes = np.column_stack([np.cos(angles), np.sin(angles)])
        along, across = self.positions[:, ALONG, None, None], self.positions[:, ACROSS, None, None]
        return Candidates(
            self.positions[:, :ANGLE].copy(),
            (along - across) * axes[:, :, None] * axes[:, None] + across * np.eye(2),
            self.velocities[:, :ANGLE].copy(),
            self.velocities[:, ALONG] + self.velocities[:, ACROSS],
            self.labels,
            np.full(len(angles), NO_KEY),
        )


def _positions(found: ObjectList, offsets_m: Floats, bearings: Floats, sigma_m: float) -> Floats:
    positions = np.empty((len(found), ACROSS + 1))
    positions[:, :ANGLE] = found.positions_m[:, :2]
    xx, xy, _, yy = found.position_covariances.reshape(-1, 4).T
    middles, radii = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    is_stated = middles > 0
    along = across = sigma_m**2
    if found.source == RADAR:
        along = _RADAR_RANGE_M**2
        across = along + _RADAR_BEARING_RAD**2 * (offsets_m**2).sum(axis=1)
    least = _RADAR_RANGE_M**2 if found.source == RADAR else LEAST_SIGMA_M**2
    positions[:, ANGLE] = np.where(is_stated, np.arctan2(2 * xy, xx - yy) / 2, bearings)
    positions[:, ALONG] = np.where(is_stated, np.maximum(middles + radii, least), along)
    positions[:, ACROSS] = np.where(is_stated, np.maximum(middles - radii, least), across)
    return positions


def _velocities(found: ObjectList, pose: Pose, bearings: Floats) -> Floats:
    velocities = np.empty((len(found), ACROSS + 1))
    velocities[:, :ANGLE], velocities[:, ANGLE] = found.velocities_mps, bearings
    velocities[:, ALONG:] = _VELOCITY_SIGMA_MPS**2
    if found.source == RADAR:
        velocities[:, ALONG:] = _DOPPLER_MPS**2, _TANGENTIAL_MPS**2
    if found.velocities_are_relative:
        velocities[:, 0] += pose.forward_mps - pose.yaw_rate_rps * found.positions_m[:, 1]
        velocities[:, 1] += pose.left_mps + pose.yaw_rate_rps * found.positions_m[:, 0]
        velocities[:, ALONG:] += (_SPEED_SHARE * pose.forward_mps) ** 2
    else:
        # Without ego motion tracks are relative. An exact zero is a field that was not filled.
        velocities[~(found.velocities_mps.any(axis=1) & pose.has_ego), :ANGLE] = np.nan
    return velocities
