"""From each frame's boxes to tracks: predict, associate, correct, start and end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gaze_fusion_ros.config import TrackingSettings, VehicleSettings
from gaze_fusion_ros.results import EgoStep, GazeState, Tracks
from gaze_fusion_ros.samples import Detections, Frame, Label
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME
from gaze_fusion_ros.tracking import birth, correction, motion
from gaze_fusion_ros.tracking.association import associate
from gaze_fusion_ros.tracking.box_noise import BoxNoise, edge_sigmas, freshness
from gaze_fusion_ros.tracking.gaze_lock import GazeLock, looked_at
from gaze_fusion_ros.tracking.measurement import azimuth, expect_boxes
from gaze_fusion_ros.tracking.motion import Step
from gaze_fusion_ros.tracking.report import report
from gaze_fusion_ros.tracking.state import CLUTTERS, VELOCITY
from gaze_fusion_ros.tracking.table import TrackTable
from gaze_fusion_ros.tracking.view import Measurements, View
from gaze_fusion_ros.tracking.warm_up import load_compiled_code

# No camera resolves a road user further off, and none is faster: such a filter has diverged.
_LIMITS = np.array([1000.0, 1000.0, 150.0, 150.0])
# A weak box that the driver looks at is likelier to be real, and needs this share of the score.
_WEAK_SCORE, _DEMAND_UNDER_GAZE = 0.6, 0.6
# So is one on a track that crosses the road, which counts for this much more.
_CROSSING_SUPPORT = 0.3
# A full frame's, and as many that wait to be seen again.
_MOST_TRACKS = 2 * OBJECTS_PER_FRAME


class Tracker:
    """Follows the road users in one camera. New tracks take their ids from `ids`."""

    _view: View

    def __init__(
        self,
        settings: TrackingSettings,
        vehicle: VehicleSettings,
        ids: Iterator[int],
        skipped: Counter[str],
    ) -> None:
        load_compiled_code()
        self._settings, self._vehicle = settings, vehicle
        self._ids = ids
        self._skipped = skipped
        self._table = TrackTable.empty()
        self._noise = BoxNoise()
        self._gaze_lock = GazeLock()

    def update(self, frame: Frame, step: EgoStep, gaze_state: GazeState) -> Tracks:
        """Take a frame, and return the tracks that are believed."""
        self._view = View.of(frame.camera, self._vehicle)
        measurements = self._sightings(frame.detections)
        demands = self._demands(measurements, gaze_state)
        unclaimed = measurements.scores >= self._settings.start_score * demands
        clutter = self._settings.clutter_score * CLUTTERS[measurements.labels]
        support = measurements.scores - clutter * demands
        if len(self._table):
            self._predict(step)
            unclaimed[self._take_boxes(measurements, support, step)] = False
            if self._settings.fuse_gaze:
                self._take_gaze(gaze_state, step.dt_s)
        if unclaimed.any():
            self._start_tracks(measurements.take(unclaimed), support[unclaimed], step)
        self._end_tracks()
        return report(self._table, self._view, self._noise.noise_scale, gaze_state)

    def _sightings(self, detections: Detections) -> Measurements:
        is_light = detections.labels == Label.TRAFFIC_LIGHT.value
        road_users = detections[~is_light] if is_light.any() else detections
        measurements = self._view.measurements_of(road_users)
        if outside := len(road_users) - len(measurements.scores):
            self._skipped["box outside the image or under a pixel"] += outside
        return measurements

    def _demands(self, measurements: Measurements, gaze_state: GazeState) -> Floats:
        """Return the share of the usual score that each box needs."""
        demands = np.ones(len(measurements.scores))
        if self._settings.fuse_gaze and (measurements.scores < _WEAK_SCORE).any():
            row = looked_at(gaze_state, self._view.bounds(measurements.edges))
            if row is not None and measurements.scores[row] < _WEAK_SCORE:
                demands[row] = _DEMAND_UNDER_GAZE
        return demands

    def _predict(self, step: EgoStep) -> None:
        if step.velocity_offset_mps is not None:
            self._table.means[..., VELOCITY] += step.velocity_offset_mps
        motion.predict(self._table.filters, Step.of(step), self._noise.noise_scale)

    def _take_boxes(self, measurements: Measurements, support: Floats, step: EgoStep) -> Ints:
        """Give each track its box, if it has one. Return the rows of the sightings used.

        `support` is what each box adds to the evidence that its track is real.
        """
        table, view, sigmas = self._table, self._view, self._sigmas(measurements)
        expected = kalman.Gaussians(*expect_boxes(table.filters, view.point))
        visible, handicaps = view.clip(expected.mean), table.handicaps
        rows, used = associate(expected, visible, table.labels, handicaps, measurements, sigmas)
        fresh = freshness(step.dt_s)
        correction.with_boxes(
            table.filters, expected, rows, used, measurements.edges, sigmas, view.point, fresh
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
        if step.state and (weak := matched.scores < _WEAK_SCORE).any():
            support[weak] += _CROSSING_SUPPORT * table.crosses(rows[weak])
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
            correction.with_gaze(table.filters, bearing, view.point, freshness(dt_s))
            table.vouch(bearing.row, dt_s)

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
            self._table += TrackTable.start(ids, measurements, support[new])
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
            filters, rows, measurements, sigmas, point, Step.of(step), self._noise.noise_scale
        )

    def _sigmas(self, measurements: Measurements) -> Floats:
        return edge_sigmas(measurements, self._noise.noise_scale, self._view.pixel_rad)
