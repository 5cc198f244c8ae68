"""From each frame's boxes to tracks: predict, associate, correct, start and end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gaze_fusion_ros.config import TrackingSettings, VehicleSettings
from gaze_fusion_ros.geometry.view import (
    Measurements,
    View,
    Viewpoint,
    angular_bounds,
    clipped,
    cut_edges,
    enclosing_edges,
)
from gaze_fusion_ros.results import EgoStep, GazeState, Tracks
from gaze_fusion_ros.samples import Detections, Frame, Label
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME
from gaze_fusion_ros.tracking import birth, correction, motion
from gaze_fusion_ros.tracking.association import associate
from gaze_fusion_ros.tracking.box_noise import BoxNoise, count_large_changes, edge_sigmas, freshness
from gaze_fusion_ros.tracking.gaze_lock import GazeLock, looked_at
from gaze_fusion_ros.tracking.measurement import azimuth, expect_boxes
from gaze_fusion_ros.tracking.motion import Step
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.report import estimates, report, settle_boxes
from gaze_fusion_ros.tracking.state import VELOCITY
from gaze_fusion_ros.tracking.table import TrackTable

# No camera resolves a road user further off, and none is faster: such a filter has diverged.
_LIMITS = np.array([1000.0, 1000.0, 150.0, 150.0])
# A full frame's, and as many that wait to be seen again.
_MOST_TRACKS = 2 * OBJECTS_PER_FRAME


class Tracker:
    """Follows the road users in one camera. New tracks take their ids from `ids`."""

    _view: View

    def __init__(
        self,
        settings: TrackingSettings,
        parameters: TrackingParameters,
        vehicle: VehicleSettings,
        ids: Iterator[int],
        skipped: Counter[str],
    ) -> None:
        _load_compiled_code(parameters)
        self._parameters = parameters
        self._settings, self._vehicle = settings, vehicle
        self._ids = ids
        self._skipped = skipped
        self._table = TrackTable.empty(parameters)
        self._noise = BoxNoise(parameters)
        self._gaze_lock = GazeLock(parameters)

    def update(self, frame: Frame, step: EgoStep, gaze_state: GazeState) -> Tracks:
        """Take a frame, and return the tracks that are published."""
        self._view = View.of(frame.camera, self._vehicle)
        measurements = self._measurements(frame.detections)
        shares = self._threshold_shares(measurements, gaze_state)
        unclaimed = measurements.scores >= self._settings.start_score * shares
        clutter = self._settings.clutter_score * np.take(
            self._parameters.clutter_factors, measurements.labels
        )
        support = measurements.scores - clutter * shares
        if len(self._table):
            self._predict(step)
            unclaimed[self._take_boxes(measurements, support, step)] = False
            if self._settings.fuse_gaze:
                self._take_gaze(gaze_state, step.dt_s)
        if unclaimed.any():
            self._start_tracks(measurements.take(unclaimed), support[unclaimed], step)
        self._end_tracks()
        return report(
            self._table, self._view, self._noise.noise_scale, gaze_state, self._parameters
        )

    def _measurements(self, detections: Detections) -> Measurements:
        is_light = detections.labels == Label.TRAFFIC_LIGHT.value
        road_users = detections[~is_light] if is_light.any() else detections
        measurements = self._view.measurements_of(road_users)
        if outside := len(road_users) - len(measurements.scores):
            self._skipped["box outside the image or under a pixel"] += outside
        return measurements

    def _threshold_shares(self, measurements: Measurements, gaze_state: GazeState) -> Floats:
        """Return the share of the usual score that each box needs."""
        shares = np.ones(len(measurements.scores))
        if self._settings.fuse_gaze and (measurements.scores < self._parameters.weak_score).any():
            row = looked_at(gaze_state, self._view.bounds(measurements.edges), self._parameters)
            if row is not None and measurements.scores[row] < self._parameters.weak_score:
                shares[row] = self._parameters.looked_at_threshold_share
        return shares

    def _predict(self, step: EgoStep) -> None:
        if step.velocity_offset_mps is not None:
            self._table.means[..., VELOCITY] += step.velocity_offset_mps
        motion.predict(
            self._table.filters, Step.of(step), self._noise.noise_scale, self._parameters.record
        )

    def _take_boxes(self, measurements: Measurements, support: Floats, step: EgoStep) -> Ints:
        """Give each track its box, if it has one. Return the rows of the measurements used.

        `support` is what each box adds to its track's score.
        """
        table, view, sigmas = self._table, self._view, self._sigmas(measurements)
        expected = kalman.Gaussians(*expect_boxes(table.filters, view.point))
        visible, handicaps = view.clip(expected.mean), table.handicaps
        rows, used = associate(
            expected, visible, table.labels, handicaps, measurements, sigmas, self._parameters
        )
        fresh = freshness(step.dt_s, self._parameters)
        correction.with_boxes(
            table.filters,
            expected,
            rows,
            used,
            measurements.edges,
            sigmas,
            view.point,
            fresh,
            self._parameters.record,
        )
        matched = measurements.take(used)
        table.edges = expected.mean.copy()
        table.edges[rows] = matched.edges
        if self._noise.is_due(step.dt_s):
            errors = table.edges - expected.mean
            settled = (table.reported & table.has_errors)[rows]
            self._noise.learn((errors - table.errors)[rows[settled]], sigmas[used[settled]])
            table.keep_errors(errors, rows)

        support = support[used]
        if step.state and (weak := matched.scores < self._parameters.weak_score).any():
            support[weak] += self._parameters.crossing_support * table.crosses(rows[weak])
        table.record(rows, matched, support, step.dt_s)
        if (changed := table.outvoted(rows, matched.labels)).any():
            self._change_class(rows[changed], matched.take(changed), step)
        return used

    def _take_gaze(self, gaze_state: GazeState, dt_s: float) -> None:
        table, view = self._table, self._view
        if not self._gaze_lock.is_steady(gaze_state, dt_s):
            return
        states = (table.mode_probabilities[:, None] @ table.means)[:, 0]
        azimuths, bounds = azimuth(states, view.point)[0], view.bounds(table.edges)
        if bearing := self._gaze_lock.update(
            gaze_state, dt_s, table.ids, azimuths, bounds, table.seen
        ):
            correction.with_gaze(
                table.filters, bearing, view.point, freshness(dt_s, self._parameters)
            )
            table.undo_coasting(bearing.row, dt_s)

    def _change_class(self, rows: Ints, measurements: Measurements, step: EgoStep) -> None:
        """Start these filters again, since size decides range. They keep their id and motion."""
        table = self._table
        velocities, odds = table.means[rows, :, VELOCITY], table.mode_probabilities[rows]
        self._start_filters(rows, measurements, step)
        table.means[rows, :, VELOCITY], table.mode_probabilities[rows] = velocities, odds

    def _start_tracks(self, measurements: Measurements, support: Floats, step: EgoStep) -> None:
        (new,) = (~self._table.explains(measurements)).nonzero()
        if len(new):
            measurements, rows = measurements.take(new), len(self._table) + np.arange(len(new))
            ids = np.fromiter(self._ids, int, len(new))
            self._table += TrackTable.start(self._parameters, ids, measurements, support[new])
            self._start_filters(rows, measurements, step)

    def _end_tracks(self) -> None:
        sane = (np.abs(self._table.means[..., : len(_LIMITS)]) < _LIMITS).all(axis=(1, 2))
        keep = sane & self._table.alive(self._settings.memory_s)
        if not keep.all():
            self._table = self._table[keep]
            self._skipped.update(["track beyond any real range or speed"] * int((~sane).sum()))
        if len(self._table) > _MOST_TRACKS:
            self._skipped[f"track beyond the latest {_MOST_TRACKS}"] += (
                len(self._table) - _MOST_TRACKS
            )
            latest = self._table.unseen_s.argsort(kind="stable")[:_MOST_TRACKS]
            self._table = self._table[np.sort(latest)]

    def _start_filters(self, rows: Ints, measurements: Measurements, step: EgoStep) -> None:
        filters, sigmas, point = self._table.filters, self._sigmas(measurements), self._view.point
        birth.start(
            filters,
            rows,
            measurements,
            sigmas,
            point,
            Step.of(step),
            self._noise.noise_scale,
            self._parameters.record,
        )

    def _sigmas(self, measurements: Measurements) -> Floats:
        return edge_sigmas(
            measurements, self._noise.noise_scale, self._view.pixel_rad, self._parameters.record
        )


def _load_compiled_code(parameters: TrackingParameters) -> None:
    """Call each entry point on no tracks, so that no frame waits for it.

    numba goes by the arguments' types alone.
    """
    table, measurements, rows = TrackTable.empty(parameters), Measurements.none(), np.empty(0, int)
    filters, point = table.filters, Viewpoint(0.0, 0.0, 1.0, 0.0)
    step = motion.Step._make([0.0] * 6 + [True] + [0.0] * 3)
    edges, frame = enclosing_edges(np.empty((0, 3))), np.zeros(4)
    cut_edges(clipped(edges, frame), edges, frame, frame)
    angular_bounds(edges, 0.0)
    sigmas = edge_sigmas(measurements, 1.0, 1.0, parameters.record)
    birth.start(filters, rows, measurements, sigmas, point, step, 1.0, parameters.record)
    motion.predict(filters, step, 1.0, parameters.record)
    expected = kalman.Gaussians(*expect_boxes(filters, point))
    associate(
        expected, expected.mean, table.labels, table.handicaps, measurements, sigmas, parameters
    )
    correction.with_boxes(
        filters, expected, rows, rows, measurements.edges, sigmas, point, 1.0, parameters.record
    )
    count_large_changes(edges, sigmas, parameters.record)
    table.record(rows, measurements, table.scores, 1.0)
    estimates(filters, rows, point, 1.0, parameters.record)
    settle_boxes(edges, edges, edges, edges, table.scores, table.seen, parameters.record)
    kalman.update(np.zeros(1), np.eye(1), np.zeros(1), np.eye(1), np.eye(1))
    kalman.reweigh(np.ones(1), np.zeros(1))
