"""From each frame's boxes to tracks: predict, associate, correct, start and end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats, Ints
from gaze_fusion_ros.config import TrackingSettings
from gaze_fusion_ros.results import Sight, Tracks
from gaze_fusion_ros.samples import Detections, Frame, Label
from gaze_fusion_ros.tracking import correction, kalman, motion
from gaze_fusion_ros.tracking.association import associate
from gaze_fusion_ros.tracking.birth import first_states
from gaze_fusion_ros.tracking.box_noise import UNMEASURED_SIGMA, BoxNoise, edge_covariance, soften
from gaze_fusion_ros.tracking.ego import EgoStep
from gaze_fusion_ros.tracking.gaze_lock import GazeLock
from gaze_fusion_ros.tracking.measurement import (
    BOTTOM,
    Linearised,
    azimuth,
    outline,
)
from gaze_fusion_ros.tracking.report import report
from gaze_fusion_ros.tracking.state import POSITION, VELOCITY, is_rider
from gaze_fusion_ros.tracking.table import TrackTable
from gaze_fusion_ros.tracking.view import Sightings, View

# No camera resolves a road user further off, and none is faster: such a filter has diverged.
_FARTHEST_M, _FASTEST_MPS = 1000.0, 150.0
_RIDER = 1.5
_NOTHING = Detections(np.empty((0, 4)), np.empty(0), np.empty(0, int))


class Tracker:
    """Follows the road users in one camera. New tracks take their ids from `ids`."""

    def __init__(
        self, settings: TrackingSettings, ids: Iterator[int], skipped: Counter[str]
    ) -> None:
        self._settings = settings
        self._ids = ids
        self._skipped = skipped
        self._gaze_lock = GazeLock()
        self._noise = BoxNoise()
        self._ego_speed_mps = 0.0
        self._view: View
        self._table: TrackTable
        self._started = False

    def update(self, frame: Frame, step: EgoStep, sight: Sight) -> Tracks:
        """Take a frame, and return the tracks that are believed."""
        if not self._started or frame.camera is not self._view.camera:
            self._view = View(frame.camera)
        if not self._started:
            self._table, self._started = self._new_tracks(self._view.sight(_NOTHING)), True
        self._ego_speed_mps = float(step.state.velocity_mps[0]) if step.state else 0.0
        sightings = self._sightings(frame.detections)
        fresh = sightings.scores >= self._settings.start_score
        if len(self._table):
            self._predict(step)
            fresh[self._correct(sightings, step, sight)] = False
        if fresh.any():
            fresh[fresh] = ~self._table.explains(sightings[fresh])
        if fresh.any():
            self._table += self._new_tracks(sightings[fresh])
        keep = self._table.alive(self._settings.memory_s) & self._sane()
        if not keep.all():
            self._table = self._table[keep]
        return report(self._table, self._view, self._noise.roughness)

    def _sightings(self, detections: Detections) -> Sightings:
        road_users = detections[detections.labels != Label.TRAFFIC_LIGHT]
        sightings = self._view.sight(road_users)
        if outside := len(road_users) - len(sightings):
            self._skipped["box outside the image or under a pixel"] += outside
        return sightings

    def _new_tracks(self, sightings: Sightings) -> TrackTable:
        ids = np.fromiter(self._ids, int, len(sightings))
        return TrackTable.start(ids, sightings, self._first_states(sightings))

    def _first_states(self, sightings: Sightings) -> kalman.Gaussians:
        return first_states(
            sightings, self._noise.sigmas(sightings, self._view), self._view, self._ego_speed_mps
        )

    def _predict(self, step: EgoStep) -> None:
        table = self._table
        table.modes, table.mode_probabilities = motion.predict(
            table.modes, table.mode_probabilities, table.labels, step
        )

    def _correct(self, sightings: Sightings, step: EgoStep, sight: Sight) -> Ints:
        """Update the tracks with the boxes and the gaze. Return the sightings that were used."""
        table, view = self._table, self._view
        outlines = outline(table.means, view)
        expected = self._expected_edges(outlines)
        box_sigmas = self._noise.sigmas(sightings, view)
        handicaps = np.minimum(table.unseen_s, 0.5) + 0.5 * ~table.confirmed
        rows, used = associate(expected, table.labels, handicaps, sightings, box_sigmas, view)
        matched = sightings[used]
        settled = table.reported & (table.unseen_s == 0)
        table.record(rows, matched, step.dt_s)

        seen = table.unseen_s == 0
        edges, sigmas = expected.mean.copy(), np.full((len(table), 4), UNMEASURED_SIGMA)
        edges[rows], sigmas[rows] = matched.edges, box_sigmas[used]
        # A rider who was detected without the machine has a box that stops short of the ground.
        sigmas[rows[is_rider(table.labels[rows]) & (matched.labels == Label.PERSON)], BOTTOM] *= (
            _RIDER
        )
        errors = edges - expected.mean
        self._noise.learn((errors - table.errors)[settled], sigmas[settled])
        table.errors = errors
        noise = edge_covariance(soften(sigmas, errors, expected.covariance))
        table.modes, log_likelihoods = correction.with_boxes(table.modes, outlines, edges, noise)
        table.mode_probabilities = kalman.reweigh(table.mode_probabilities, log_likelihoods)
        if self._settings.fuse_gaze:
            self._follow_gaze(sight, step.dt_s, edges, seen)
        if (changed := table.outvoted(rows, matched.labels)).any():
            self._change_class(rows[changed], matched[changed])
        return used

    def _expected_edges(self, outlines: Linearised) -> kalman.Gaussians:
        table = self._table
        spread = kalman.propagate(outlines.jacobian, table.covariances)
        return kalman.merge(kalman.Gaussians(outlines.value, spread), table.mode_probabilities)

    def _follow_gaze(self, sight: Sight, dt_s: float, edges: Floats, seen: Bools) -> None:
        table, view = self._table, self._view
        states = (table.mode_probabilities[:, None] @ table.means)[:, 0]
        azimuths = azimuth(states, view).value[:, 0]
        bearing = self._gaze_lock.update(sight, dt_s, table.ids, azimuths, view.bounds(edges), seen)
        if bearing is None:
            return
        row = bearing.row
        table.vouch(row, dt_s)
        modes = kalman.Gaussians(table.means[row], table.covariances[row])
        modes, log_likelihoods = correction.with_gaze(modes, bearing, view)
        table.means[row], table.covariances[row] = modes.mean, modes.covariance
        table.mode_probabilities[row] = kalman.reweigh(
            table.mode_probabilities[row], log_likelihoods
        )

    def _change_class(self, rows: Ints, sightings: Sightings) -> None:
        """Start these filters again, since size decides range. They keep their id and velocity."""
        table = self._table
        modes = self._first_states(sightings)
        modes.mean[..., VELOCITY] = table.means[rows][..., VELOCITY]
        table.means[rows], table.covariances[rows] = modes.mean, modes.covariance
        table.labels[rows] = sightings.labels

    def _sane(self) -> Bools:
        means = np.abs(self._table.means)
        near = means[..., POSITION].max(axis=(1, 2)) < _FARTHEST_M
        sane: Bools = near & (means[..., VELOCITY].max(axis=(1, 2)) < _FASTEST_MPS)
        if diverged := len(sane) - np.count_nonzero(sane):
            self._skipped["track beyond any real range or speed"] += int(diverged)
        return sane
