"""From each frame's boxes to tracks: predict, carry, associate, correct, start and end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gaze_fusion_ros.config import TrackingSettings, VehicleSettings
from gaze_fusion_ros.geometry.bounds import angles_to
from gaze_fusion_ros.geometry.box_motion import box_motions
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.geometry.view import Measurements, View, Viewpoint, load_compiled_code
from gaze_fusion_ros.results import EgoStep, GazeState, Tracks
from gaze_fusion_ros.samples import Detections, Frame, Label
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME
from gaze_fusion_ros.tracking import birth, correction, motion, weak_boxes
from gaze_fusion_ros.tracking.association import associate
from gaze_fusion_ros.tracking.box_noise import BoxNoise, count_large_changes, edge_sigmas, freshness
from gaze_fusion_ros.tracking.carrier import Carrier
from gaze_fusion_ros.tracking.flow import with_flow
from gaze_fusion_ros.tracking.gaze_lock import GazeLock, gaze_spots, spots_at
from gaze_fusion_ros.tracking.measurement import expect_azimuths, expect_boxes
from gaze_fusion_ros.tracking.motion import Step
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.report import estimates, report, settle_boxes
from gaze_fusion_ros.tracking.state import ACCELERATION, AX, AY, POSITION, SLOPE, VELOCITY, VX
from gaze_fusion_ros.tracking.table import TrackTable

_NEWBORN_S = 0.15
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
        self._clutter_scores = settings.clutter_score * np.array(parameters.clutter_factors)
        self._table = TrackTable.empty(parameters)
        self._noise = BoxNoise(parameters)
        self._gaze_lock = GazeLock(parameters)
        self._carrier, self._has_flow = Carrier(), False
        self._nobody: Tracks | None = None
        """An empty report is kept, since a vehicle without a camera asks for one with each list."""
        self._unsearched_s = 0.0
        """The time since the last image that the detector searched."""

    def update(self, frame: Frame, step: EgoStep, gaze_state: GazeState) -> Tracks:
        """Take a frame, and return the tracks that are published."""
        self._has_flow = frame.flow is not None
        self._look_through(View.of(frame.camera, self._vehicle), step)
        self._unsearched_s += step.dt_s
        travel = Step.of(step, self._parameters, has_flow=self._has_flow)
        if len(self._table):
            self._predict(step, travel)
        self._carrier.update(self._table, self._view, frame, travel)
        if frame.is_searched:
            self._take_detections(frame.detections, step, gaze_state)
            self._unsearched_s = 0.0
        elif len(self._table):
            self._expect_boxes()
        if len(self._table) and self._has_flow:
            self._table.confirm(weak_boxes.crossing_into_path(self._table, self._view, step))
        if len(self._table) and self._settings.fuse_gaze:
            self._take_gaze(gaze_state, step.dt_s)
        if not len(self._table) and self._nobody is not None:
            return self._nobody
        self._end_tracks()
        is_threat = np.zeros(len(self._table), bool)
        if len(self._table) and self._has_flow:
            is_threat = weak_boxes.on_our_path(self._table, self._view, step)
        noise_scale = self._noise.noise_scale
        tracks = report(
            self._table, is_threat, self._view, noise_scale, gaze_state, self._parameters
        )
        self._nobody = self._nobody if len(tracks) else tracks
        return tracks

    def _look_through(self, view: View, step: EgoStep) -> None:
        """Take this frame's camera. Under corrected extrinsics, the filters start again."""
        is_new = len(self._table) and view is not self._view
        is_turned = is_new and not np.allclose(
            view.camera.base_from_camera.rotation,
            self._view.camera.base_from_camera.rotation,
            atol=self._parameters.slope_sigma_rad / 2,
        )
        table = self._table
        if is_turned:
            coasts = ~(table.seen | table.is_carried)
            table.boxes[coasts] = np.nan_to_num(self._view.boxes(table.edges[coasts]))
        self._view = view
        if is_turned:
            self._restart_filters(*self._own_boxes(np.arange(len(table))), step)

    def _own_boxes(self, rows: Ints) -> tuple[Ints, Measurements]:
        """Return those of these tracks that are in the image, and their boxes as measurements."""
        table = self._table
        rows = rows[self._view.in_image(table.boxes[rows])]
        known = Detections(table.boxes[rows], table.scores[rows], table.labels[rows])
        return rows, self._view.measurements_of(known)

    def _expect_boxes(self) -> kalman.Gaussians:
        """Return the filters' outlines, and put each track's edges where it should now be."""
        table = self._table
        expected = kalman.Gaussians(*expect_boxes(table.filters, self._view.point))
        table.edges = expected.mean.copy()
        if self._has_flow:
            table.edges[table.is_carried] = self._view.edges(table.boxes[table.is_carried])
        return expected

    def _take_detections(self, found: Detections, step: EgoStep, gaze_state: GazeState) -> None:
        measurements, is_machine = self._measurements(found)
        shares = self._threshold_shares(measurements, gaze_state)
        share = self._parameters.flow_start_share if self._has_flow else 1.0
        unclaimed = measurements.scores >= self._settings.start_score * share * shares
        support = measurements.scores - self._clutter_scores[measurements.labels] * shares
        if len(self._table):
            rows, used = self._take_boxes(measurements, support, is_machine, step)
            unclaimed[used] = False
            if is_machine.any() or self._table.is_parked.any():
                seen, width_m = (rows, is_machine[used]), self._vehicle.width_m
                weak_boxes.find_parked(self._table, *seen, self._view, step, width_m)
        if unclaimed.any():
            (new,) = unclaimed.nonzero()
            new = new[~self._table.explains(measurements.take(new))]
            self._start_tracks(measurements.take(new), support[new], is_machine[new], step)

    def _measurements(self, found: Detections) -> tuple[Measurements, Bools]:
        """Return the road users' boxes, and which of them is a machine with a rider put on it."""
        is_light = found.labels == Label.TRAFFIC_LIGHT.value
        found = found[~is_light] if is_light.any() else found
        if not (is_inside := self._view.in_image(found.boxes)).all():
            self._skipped["box outside the image or under a pixel"] += int((~is_inside).sum())
            found = found[is_inside]
        measurements = self._view.measurements_of(found)
        ratio = self._parameters.rider_height_ratio
        return measurements, weak_boxes.seat_riders(measurements, self._view, ratio)

    def _threshold_shares(
        self, measurements: Measurements, gaze_state: GazeState
    ) -> Floats | float:
        """Return the share of the usual score that each box needs."""
        parameters, is_weak = self._parameters, measurements.scores < self._parameters.weak_score
        if not (self._settings.fuse_gaze and np.count_nonzero(is_weak)):
            return 1.0
        spots = gaze_spots(gaze_state, self._view.bounds(measurements.edges), parameters)
        return np.where(is_weak & (spots[:, 0] >= 0), parameters.looked_at_threshold_share, 1.0)

    def _predict(self, step: EgoStep, travel: Step) -> None:
        self._table.ages_s += step.dt_s
        if step.velocity_offset_mps is not None:
            self._table.means[..., VELOCITY] += step.velocity_offset_mps
        if step.state and step.velocity_offset_mps is not None:
            # What was born just now, with no ego speed to go by, has learnt nothing worth keeping.
            (rows,) = (self._table.ages_s <= _NEWBORN_S).nonzero()
            self._start_filters(*self._own_boxes(rows), step)
        motion.predict(
            self._table.filters, travel, self._noise.noise_scale, self._parameters.record
        )
        if self._view.camera.horizon_sigma_rad:
            noise = self._parameters.guessed_slope_noise_rad**2 * step.dt_s
            self._table.covariances[..., SLOPE, SLOPE] += noise

    def _take_boxes(
        self, measurements: Measurements, support: Floats, is_machine: Bools, step: EgoStep
    ) -> tuple[Ints, Ints]:
        """Give each track its box, if it has one. Return the rows of the pairs' two sides.

        `support` is what each box adds to its track's score.
        """
        table, view, parameters = self._table, self._view, self._parameters
        expected, sigmas = self._expect_boxes(), self._sigmas(measurements)
        places = view.clip(table.edges), table.is_carried
        rows, used = associate(
            expected, *places, table.labels, table.handicaps, measurements, sigmas, parameters
        )
        fresh, matched = freshness(self._unsearched_s, parameters), measurements.take(used)
        pairs = rows, used, measurements.edges, sigmas
        correction.with_boxes(table.filters, expected, *pairs, view.point, fresh, parameters.record)
        table.edges[rows] = matched.edges
        if self._noise.is_due(self._unsearched_s):
            errors = table.edges - expected.mean
            settled = table.reported & table.has_errors
            self._noise.learn(errors - table.errors, settled, rows, sigmas[used])
            table.keep_errors(errors, rows)

        table.move_boxes(rows, matched, is_machine[used])
        support = support[used] + weak_boxes.motion_support(table, rows, matched, view, step)
        if (changed := table.record(rows, matched, support, self._unsearched_s)).any():
            self._restart_filters(rows[changed], matched.take(changed), step)
        if self._has_flow and table.is_carried.any():
            # The image keeps the identity, so a filter that has lost its road user starts again.
            overlaps = iou(view.clip(expected.mean[rows]), matched.edges).diagonal()
            if (lost := table.is_carried[rows] & (overlaps < parameters.restart_iou)).any():
                known = matched.take(lost)._replace(labels=table.labels[rows[lost]])
                self._restart_filters(rows[lost], known, step)
                # Its acceleration has led it astray, or comes of the misfit. Only braking is too
                # urgent to learn again.
                table.means[rows[lost], :, AX] = table.means[rows[lost], :, AX].clip(max=0.0)
                table.means[rows[lost], :, AY] = 0.0
        return rows, used

    def _take_gaze(self, gaze_state: GazeState, dt_s: float) -> None:
        table, view = self._table, self._view
        if not self._gaze_lock.is_steady(gaze_state, dt_s):
            return
        azimuths, bounds = expect_azimuths(table.filters, view.point), view.bounds(table.edges)
        if bearing := self._gaze_lock.update(
            gaze_state, dt_s, table.ids, azimuths, bounds, table.seen
        ):
            correction.with_gaze(
                table.filters, bearing, view.point, freshness(dt_s, self._parameters)
            )
            table.undo_coasting(bearing.row, dt_s)

    def _restart_filters(self, rows: Ints, measurements: Measurements, step: EgoStep) -> None:
        """Start these filters again, for another size or horizon.

        They keep what the image has shown of their motion: its share of the range.
        """
        table, point = self._table, self._view.point
        means, covariances = table.means[rows], table.covariances[rows][..., VELOCITY, VELOCITY]
        odds, own_mps = table.mode_probabilities[rows], step.state.velocity_mps if step.state else 0
        self._start_filters(rows, measurements, step)
        ranges_m = [
            np.linalg.norm(each[..., POSITION] - point[:2], axis=-1, keepdims=True)
            for each in (table.means[rows], means)
        ]
        ratios = (ranges_m[0] / ranges_m[1]).clip(0.5, 2)
        table.means[rows, :, VELOCITY] = own_mps + ratios * (means[..., VELOCITY] - own_mps)
        covariances = covariances * ratios[..., None] ** 2
        covariances += np.eye(2) * self._parameters.class_change_mps**2
        table.covariances[rows, 1:, VELOCITY, VELOCITY] = covariances[:, 1:]
        table.means[rows, :, ACCELERATION] = ratios * means[..., ACCELERATION]
        table.mode_probabilities[rows] = odds

    def _start_tracks(
        self, measurements: Measurements, support: Floats, is_machine: Bools, step: EgoStep
    ) -> None:
        if count := len(support):
            rows, ids = len(self._table) + np.arange(count), np.fromiter(self._ids, int, count)
            self._table += TrackTable.start(self._parameters, ids, measurements, support)
            self._table.machine_leads[rows] = self._table.is_parked[rows] = is_machine
            self._table.displacements[rows] = np.nan if self._carrier.is_mid_span else 0.0
            self._start_filters(rows, measurements, step)

    def _end_tracks(self) -> None:
        keep, diverged = self._table.alive(self._settings.memory_s)
        if self._has_flow:
            keep &= ~self._table.copies()
        if not keep.all():
            self._table = self._table[keep]
            self._skipped.update(["track beyond any real range or speed"] * diverged)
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
            Step.of(step, self._parameters, has_flow=self._has_flow),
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
    step = motion.Step._make([0.0] * 6 + [True] + [0.0] * 4 + [True] * 2)
    edges = measurements.edges
    load_compiled_code()
    angles_to(edges, spots_at(edges, 0.0, 0.0, 0.0))
    expect_azimuths(filters, point)
    sigmas = edge_sigmas(measurements, 1.0, 1.0, parameters.record)
    birth.start(filters, rows, measurements, sigmas, point, step, 1.0, parameters.record)
    motion.predict(filters, step, 1.0, parameters.record)
    expected = kalman.Gaussians(*expect_boxes(filters, point))
    associate(
        expected,
        expected.mean,
        table.is_carried,
        table.labels,
        table.handicaps,
        measurements,
        sigmas,
        parameters,
    )
    correction.with_boxes(
        filters, expected, rows, rows, measurements.edges, sigmas, point, 1.0, parameters.record
    )
    box_motions(edges, np.empty((0, 2)), np.empty((0, 2)), 1.0)
    with_flow(filters, rows, edges, edges, 0.0, point, step, parameters.record)
    count_large_changes(edges, table.seen, rows, sigmas, parameters.record)
    table.move_boxes(rows, measurements, table.moves(rows, VX, 1.0))
    table.record(rows, measurements, table.existences, 1.0)
    table.alive(1.0)
    table.published(table.seen)
    estimates(filters, rows, point, 1.0, parameters.record)
    settle_boxes(edges, edges, edges, edges, table.scores, table.seen, parameters.record)
    kalman.update(np.zeros(1), np.eye(1), np.zeros(1), np.eye(1), np.eye(1))
    kalman.reweigh(np.ones(1), np.zeros(1))
