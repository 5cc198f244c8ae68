"""Follows the objects of one list, at its own rate and delay."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.fusion import filter as imm
from gaze_fusion_ros.fusion.association import NO_KEY, Candidates, associate
from gaze_fusion_ros.fusion.estimates import FLOOR, HEIGHT, LENGTH, Estimates, centre_margins
from gaze_fusion_ros.fusion.filter import ACCELERATION, ALONG, ANGLE, VELOCITY, Filters
from gaze_fusion_ros.fusion.measurements import LEAST_SIGMA_M, RADAR, Measurements
from gaze_fusion_ros.fusion.poses import ORIGIN, Pose
from gaze_fusion_ros.samples import UNKNOWN_CLASS, Label, ObjectList
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME

# Squared Mahalanobis distances. Beyond the second, a source has given an old id to a new object.
_GATE, _SAME_UUID_GATE, _VELOCITY_GATE = 20.0, 50.0, 25.0
# A track that its list misses is published for the first time, and keeps its id for the second.
_COASTING_S, _MEMORY_S = 0.35, 1.0
# So many detections make a track sure. One that scores less than this is published only then.
_SURE_HITS, _SURE_SCORE = 3, 0.5
# The standard deviation of a new track's speed on each axis: a person's, and any other's.
_BIRTH_SIGMAS_MPS = 1.5, 15.0
# Dead reckoning errs by this share of the way. Without it, our own manoeuvres move all objects.
_TRAVEL_SHARE, _UNKNOWN_TRAVEL_MPS = 0.02, 0.5
# Sizes and scores are means over about the last three lists.
_GAIN = 0.3
# Where a list states no noise, it is learnt: from this, in steps of this share, up to this.
_FIRST_SIGMA_M, _SIGMA_STEP, _MOST_SIGMA_M, _MEDIAN_CHI2 = 0.25, 0.01, 1.5, 1.386
# What no filtering removes: the centre's lasting error, and that of the sensor's mounting.
_LASTING_M, _LASTING_RAD, _LASTING_MPS = 0.05, 0.002, 0.1
# A return moves once this many lists in a row show this speed, plus a share of our own.
_MOVING_HITS, _MOVING_MPS, _MOVING_SHARE, _MOVING_SIGMAS = 3, 0.7, 0.1, 2.5
# What stands and has no class is no obstacle if it is lower than the first, or above the second.
_KERB_M, _CLEARANCE_M = 0.3, 2.5


class _Table(NamedTuple):
    """One row a track. The first three are its `Filters`."""

    means: Floats
    covariances: Floats
    probabilities: Floats
    ids: Ints
    labels: Ints
    scores: Floats
    shapes_m: Floats
    headings_rad: Floats
    hits: Ints
    moving_hits: Ints
    """In a row. It stays at `_MOVING_HITS`, as a vehicle that stops is still one."""
    missed_s: Floats

    @property
    def filters(self) -> Filters:
        return Filters(self.means, self.covariances, self.probabilities)


class ListTracker:
    """Detections are associated by distance, and tracked objects by their UUIDs."""

    def __init__(self, source: str, ids: Iterator[int]) -> None:
        self._is_radar, self._ids = source == RADAR, ids
        self._sigma_m = _FIRST_SIGMA_M
        self._stamp_ns: int | None = None
        self._pose = ORIGIN
        self.uuids: dict[int, bytes] = {}
        """By track id."""
        vectors, row = np.empty((0, imm.ACROSS + 1)), np.empty(0)
        nothing = Measurements(vectors, vectors, np.empty(0, int), row, np.empty((0, 4)), row)
        self._table = self._started(nothing)

    def update(self, found: ObjectList, pose: Pose) -> None:
        """Take a list that is later than the last, with the vehicle's pose at its stamp."""
        self._rebase_velocities(pose)
        self._predict(found.stamp_ns, pose)
        measured = Measurements.of(found, pose, self._sigma_m)
        rows = self._associate(measured, found.uuids)
        is_new = rows < 0
        self._correct(rows[~is_new], measured.take(~is_new))
        if count := np.count_nonzero(is_new):
            rows[is_new] = len(self._table.ids) + np.arange(count)
            both = zip(self._table, self._started(measured.take(is_new)), strict=True)
            self._table = _Table._make(map(np.concatenate, both))
        if pose.has_ego:
            self._note_motion(rows, measured.velocities)
        pairs = zip(self._table.ids[rows].tolist(), found.uuids, strict=True)
        self._end_tracks({track_id: uuid for track_id, uuid in pairs if uuid})

    def estimates(self, stamp_ns: int, pose: Pose) -> Estimates:
        """Return the present tracks at a later stamp, in `base_link` at this pose."""
        self._rebase_velocities(pose)
        table = self._table
        ahead_s = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
        states, covariances = imm.blended(table.filters, ahead_s)
        lasting = _LASTING_M**2 + _LASTING_RAD**2 * ((states[:, :2] - pose[:2]) ** 2).sum(axis=1)
        for axis in range(2):
            covariances[:, axis, axis] += lasting
            covariances[:, VELOCITY + axis, VELOCITY + axis] += _LASTING_MPS**2
        seen, is_sure = table.missed_s == 0, table.hits >= _SURE_HITS
        has_moved = table.moving_hits >= _MOVING_HITS
        stands_alone = has_moved if self._is_radar else is_sure | (table.scores >= _SURE_SCORE)
        is_obstacle = has_moved | (table.labels != UNKNOWN_CLASS)
        is_obstacle |= ~(table.shapes_m[:, HEIGHT] < _KERB_M) & (
            table.shapes_m[:, FLOOR] < _CLEARANCE_M
        )
        estimates = Estimates(
            table.ids,
            table.labels,
            table.scores,
            np.minimum(table.hits / _SURE_HITS, 1) * is_obstacle,
            seen,
            stands_alone,
            states,
            covariances[:, :ACCELERATION, :ACCELERATION].copy(),
            centre_margins(table.shapes_m[:, LENGTH]),
            table.shapes_m,
            table.headings_rad,
        )
        is_present = seen | ((table.hits > 1) & (table.missed_s <= _COASTING_S))
        return estimates.take(is_present).carried(ORIGIN.seen_from(pose), 0.0)

    def _predict(self, stamp_ns: int, pose: Pose) -> None:
        if self._stamp_ns is not None:
            dt_s = (stamp_ns - self._stamp_ns) / 1e9
            drift_mps = _TRAVEL_SHARE * pose.forward_mps if pose.has_ego else _UNKNOWN_TRAVEL_MPS
            imm.predict(self._table.filters, dt_s, drift_mps * dt_s)
            self._table.missed_s[:] += dt_s
            if dt_s > _MEMORY_S:
                self._end_tracks({})
        self._stamp_ns = stamp_ns

    def _rebase_velocities(self, pose: Pose) -> None:
        """Follow the velocities' turn from relative to absolute, or back."""
        before, self._pose = self._pose, pose
        if pose[-2:] != before[-2:]:
            table = self._table
            table.means[..., VELOCITY:ACCELERATION] += np.subtract(pose[-2:], before[-2:])
            # What seemed to stand kept our pace. Only a manoeuvre keeps the velocity that it had.
            table.probabilities[:, imm.MANOEUVRING] += table.probabilities[:, imm.STANDING]
            table.probabilities[:, imm.STANDING] = 0

    def _associate(self, measured: Measurements, uuids: tuple[bytes | None, ...]) -> Ints:
        """Return each measurement's track, or -1."""
        table, found = self._table, measured.candidates()
        states, covariances = imm.blended(table.filters, 0.0)
        tracks = Candidates(
            states[:, :VELOCITY].copy(),
            covariances[:, :VELOCITY, :VELOCITY].copy(),
            states[:, VELOCITY:ACCELERATION].copy(),
            covariances[:, 2, 2] + covariances[:, 3, 3],
            table.labels,
            np.full(len(states), NO_KEY),
        )
        known = {self.uuids.get(each): row for row, each in enumerate(table.ids.tolist())}
        rows = np.array([known.pop(uuid, -1) if uuid else -1 for uuid in uuids], int)
        (named,) = (rows >= 0).nonzero()
        errors_m = found.positions_m[named] - tracks.positions_m[rows[named]]
        spreads = found.position_covariances[named] + tracks.position_covariances[rows[named]]
        distances = 2 * (errors_m**2).sum(axis=1) / (spreads[:, 0, 0] + spreads[:, 1, 1])
        has_jumped = named[distances > _SAME_UUID_GATE]
        for track_id in table.ids[rows[has_jumped]].tolist():
            del self.uuids[track_id]
        rows[has_jumped], distances = -1, distances[distances <= _SAME_UUID_GATE]
        if (is_free := rows < 0).any():
            is_open = np.ones(len(states), bool)
            is_open[rows[~is_free]] = False
            pairs = associate(
                Candidates._make(column[is_open] for column in tracks),
                Candidates._make(column[is_free] for column in found),
                _GATE,
                _VELOCITY_GATE,
            )
            rows[is_free] = np.append(is_open.nonzero()[0], -1)[pairs.partners]
            distances = np.append(distances, pairs.distances[pairs.partners >= 0])
        # A noise that is right leaves half of the innovations beyond their median.
        steps = np.sign(distances[:10] - _MEDIAN_CHI2).sum()
        sigma_m = self._sigma_m * math.exp(_SIGMA_STEP * steps)
        self._sigma_m = min(max(sigma_m, LEAST_SIGMA_M), _MOST_SIGMA_M)
        return rows

    def _correct(self, rows: Ints, measured: Measurements) -> None:
        table = self._table
        imm.correct(table.filters, rows, measured.positions, measured.velocities)
        table.hits[rows] += 1
        table.missed_s[rows] = 0
        table.scores[rows] += _GAIN * (measured.scores - table.scores[rows])
        labels, headings_rad = measured.labels, measured.headings_rad
        table.labels[rows] = np.where(labels == UNKNOWN_CLASS, table.labels[rows], labels)
        table.headings_rad[rows] = headings_rad
        before_m = table.shapes_m[rows]
        means_m = before_m + _GAIN * (measured.shapes_m - before_m)
        table.shapes_m[rows] = np.where(
            np.isnan(means_m), np.fmax(before_m, measured.shapes_m), means_m
        )

    def _started(self, measured: Measurements) -> _Table:
        count = len(measured.labels)
        sigmas_mps = np.where(measured.labels == Label.PERSON.value, *_BIRTH_SIGMAS_MPS)
        return _Table(
            *imm.start(measured.positions, measured.velocities, sigmas_mps),
            np.fromiter(self._ids, int, count),
            measured.labels,
            measured.scores,
            measured.shapes_m,
            measured.headings_rad,
            np.ones(count, int),
            np.zeros(count, int),
            np.zeros(count),
        )

    def _note_motion(self, rows: Ints, velocities: Floats) -> None:
        """Count the lists in which each track has clearly moved.

        The point at which a guard rail reflects travels with us, so a stated velocity decides.
        """
        table, is_unstated = self._table, np.isnan(velocities[:, 0])
        cos, sin = np.cos(velocities[:, ANGLE]), np.sin(velocities[:, ANGLE])
        x_mps, y_mps = velocities[:, :ANGLE].T
        speeds_mps = np.abs([cos * x_mps + sin * y_mps, cos * y_mps - sin * x_mps])
        least_mps = _MOVING_MPS + _MOVING_SHARE * abs(self._pose.forward_mps)
        limits_mps = np.maximum(_MOVING_SIGMAS * np.sqrt(velocities[:, ALONG:].T), least_mps)
        moves: Bools = (speeds_mps > limits_mps).any(axis=0)
        if is_unstated.any():
            odds, means = table.probabilities[rows, None], table.means[rows]
            own_mps = np.hypot(*(odds @ means)[:, 0, VELOCITY:ACCELERATION].T)
            moves |= is_unstated & (own_mps > least_mps) & (odds[:, 0, imm.STANDING] < 0.01)
        before = table.moving_hits[rows]
        table.moving_hits[rows] = np.where(before < _MOVING_HITS, moves * (before + 1), before)

    def _end_tracks(self, uuids: dict[int, bytes]) -> None:
        """Drop what has been missed for too long, and take the UUIDs of this list."""
        table = self._table
        keeps = table.missed_s <= np.where(table.hits > 1, _MEMORY_S, _COASTING_S)
        keeps[table.missed_s.argsort(kind="stable")[2 * OBJECTS_PER_FRAME :]] = False
        self.uuids |= uuids
        if not keeps.all():
            self._table = _Table._make(column[keeps] for column in table)
            for track_id in table.ids[~keeps].tolist():
                self.uuids.pop(track_id, None)
