"""From each frame's boxes to tracks: predict, associate, correct, start and end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gaze_fusion_ros.arrays import Floats, Ints
from gaze_fusion_ros.config import TrackingSettings, VehicleSettings
from gaze_fusion_ros.results import Sight, Tracks
from gaze_fusion_ros.samples import Detections, Frame, Label
from gaze_fusion_ros.tracking import correction, kalman, motion
from gaze_fusion_ros.tracking.association import associate
from gaze_fusion_ros.tracking.birth import first_states, mode_prior
from gaze_fusion_ros.tracking.box_noise import UNMEASURED_SIGMA, BoxNoise, edge_covariance, soften
from gaze_fusion_ros.tracking.ego import EgoStep
from gaze_fusion_ros.tracking.gaze_lock import GazeLock, looked_at
from gaze_fusion_ros.tracking.measurement import Linearised, azimuth, outline
from gaze_fusion_ros.tracking.report import report
from gaze_fusion_ros.tracking.state import POSITION, VELOCITY, prior
from gaze_fusion_ros.tracking.table import TrackTable
from gaze_fusion_ros.tracking.view import Sightings, View

# No camera resolves a road user further off, and none is faster: such a filter has diverged.
_FARTHEST_M, _FASTEST_MPS = 1000.0, 150.0
# A weak box that the driver looks at is likelier to be real, and needs this share of the score.
_WEAK_SCORE, _DEMAND_UNDER_GAZE = 0.6, 0.6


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
        self._settings, self._vehicle = settings, vehicle
        self._ids = ids
        self._skipped = skipped
        self._table = TrackTable.empty()
        self._noise = BoxNoise()
        self._gaze_lock = GazeLock()

    def update(self, frame: Frame, step: EgoStep, sight: Sight) -> Tracks:
        """Take a frame, and return the tracks that are believed."""
        self._view = View.of(frame.camera, self._vehicle)
        sightings = self._sightings(frame.detections)
        demands = self._demands(sightings, sight)
        unclaimed = sightings.scores >= self._settings.start_score * demands
        clutter = self._settings.clutter_score * prior("clutter", sightings.labels)
        support = sightings.scores - clutter * demands
        if len(self._table):
            self._predict(step)
            unclaimed[self._take_boxes(sightings, support, step)] = False
            if self._settings.fuse_gaze:
                self._take_gaze(sight, step.dt_s)
        if unclaimed.any():
            self._start_tracks(sightings[unclaimed], support[unclaimed], step)
        self._end_tracks()
        return report(self._table, self._view, self._noise.roughness, sight)

    def _sightings(self, detections: Detections) -> Sightings:
        road_users = detections[detections.labels != Label.TRAFFIC_LIGHT]
        sightings = self._view.sight(road_users)
        if outside := len(road_users) - len(sightings):
            self._skipped["box outside the image or under a pixel"] += outside
        return sightings

    def _demands(self, sightings: Sightings, sight: Sight) -> Floats:
        """Return the share of the usual score that each box needs."""
        demands = np.ones(len(sightings))
        if self._settings.fuse_gaze and (sightings.scores < _WEAK_SCORE).any():
            row = looked_at(sight, self._view.bounds(sightings.edges))
            if row is not None and sightings.scores[row] < _WEAK_SCORE:
                demands[row] = _DEMAND_UNDER_GAZE
        return demands

    def _predict(self, step: EgoStep) -> None:
        table = self._table
        table.modes, table.mode_probabilities = motion.predict(
            table.modes, table.mode_probabilities, table.labels, step
        )

    def _take_boxes(self, sightings: Sightings, support: Floats, step: EgoStep) -> Ints:
        """Give each track its box, if it has one. Return the rows of the sightings used.

        `support` is what each box adds to the evidence that its track is real.
        """
        table, view = self._table, self._view
        outlines = outline(table.means, view)
        spread = kalman.propagate(outlines.jacobian, table.covariances)
        expected = kalman.merge(kalman.Gaussians(outlines.value, spread), table.mode_probabilities)
        sigmas = self._noise.sigmas(sightings, view)
        rows, used = associate(expected, table.labels, table.handicaps, sightings, sigmas, view)
        matched = sightings[used]

        # A track without a box gets its own prediction, with a noise that makes it say nothing.
        table.edges = expected.mean.copy()
        table.edges[rows] = matched.edges
        track_sigmas = np.full((len(table), 4), UNMEASURED_SIGMA)
        track_sigmas[rows] = sigmas[used]
        self._correct(outlines, expected, track_sigmas)

        table.record(rows, matched, support[used], step.dt_s)
        if (changed := table.outvoted(rows, matched.labels)).any():
            self._change_class(rows[changed], matched[changed], step)
        return used

    def _correct(self, outlines: Linearised, expected: kalman.Gaussians, sigmas: Floats) -> None:
        table = self._table
        errors, settled = table.edges - expected.mean, table.reported & table.seen
        self._noise.learn((errors - table.errors)[settled], sigmas[settled])
        table.errors = errors
        noise = edge_covariance(soften(sigmas, errors, expected.covariance))
        table.modes, evidence = correction.with_boxes(table.modes, outlines, table.edges, noise)
        table.mode_probabilities = kalman.reweigh(table.mode_probabilities, evidence)

    def _take_gaze(self, sight: Sight, dt_s: float) -> None:
        table, view = self._table, self._view
        if not self._gaze_lock.is_steady(sight, dt_s):
            return
        states = (table.mode_probabilities[:, None] @ table.means)[:, 0]
        azimuths, bounds = azimuth(states, view).value[:, 0], view.bounds(table.edges)
        if bearing := self._gaze_lock.update(sight, dt_s, table.ids, azimuths, bounds, table.seen):
            row = bearing.row
            modes = kalman.Gaussians(table.means[row], table.covariances[row])
            modes, evidence = correction.with_gaze(modes, bearing, view)
            table.means[row], table.covariances[row] = modes.mean, modes.covariance
            table.mode_probabilities[row] = kalman.reweigh(table.mode_probabilities[row], evidence)
            table.vouch(row, dt_s)

    def _change_class(self, rows: Ints, sightings: Sightings, step: EgoStep) -> None:
        """Start these filters again, since size decides range. They keep their id and velocity."""
        table, modes = self._table, self._first_states(sightings, step)
        modes.mean[..., VELOCITY] = table.means[rows][..., VELOCITY]
        table.means[rows], table.covariances[rows] = modes.mean, modes.covariance
        table.labels[rows] = sightings.labels

    def _start_tracks(self, sightings: Sightings, support: Floats, step: EgoStep) -> None:
        is_new = ~self._table.explains(sightings)
        sightings, support = sightings[is_new], support[is_new]
        if len(sightings):
            ids = np.fromiter(self._ids, int, len(sightings))
            modes = self._first_states(sightings, step)
            self._table += TrackTable.start(ids, sightings, modes, mode_prior(modes.mean), support)

    def _end_tracks(self) -> None:
        means = np.abs(self._table.means)
        sane = means[..., POSITION].max(axis=(1, 2)) < _FARTHEST_M
        sane &= means[..., VELOCITY].max(axis=(1, 2)) < _FASTEST_MPS
        keep = sane & self._table.alive(self._settings.memory_s)
        if not keep.all():
            self._table = self._table[keep]
            self._skipped.update(["track beyond any real range or speed"] * int((~sane).sum()))

    def _first_states(self, sightings: Sightings, step: EgoStep) -> kalman.Gaussians:
        ego_speed_mps = float(step.state.velocity_mps[0]) if step.state else 0.0
        sigmas = self._noise.sigmas(sightings, self._view)
        return first_states(sightings, sigmas, self._view, ego_speed_mps)
