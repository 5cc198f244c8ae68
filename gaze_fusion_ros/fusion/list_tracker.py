"""Follows the objects of one list, at its own rate and delay."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.fusion import filter as imm
from gaze_fusion_ros.fusion.association import NO_KEY, Candidates, associate
from gaze_fusion_ros.fusion.estimates import FLOOR, HEIGHT, LENGTH, Estimates, centre_margin
from gaze_fusion_ros.fusion.filter import ACCELERATION, ACROSS, ALONG, ANGLE, VELOCITY, ImmFilters
from gaze_fusion_ros.fusion.measurements import (
    LEAST_SIGMA_M,
    RADAR,
    ListMeasurements,
    candidates_of,
)
from gaze_fusion_ros.fusion.poses import ORIGIN, Pose
from gaze_fusion_ros.samples import UNKNOWN_CLASS, Label, ObjectList
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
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
_MOST_STEPS = 10
# What no filtering removes: the centre's lasting error, and that of the sensor's mounting.
_LASTING_M, _LASTING_RAD, _LASTING_MPS = 0.05, 0.002, 0.1
# A return moves once this many lists in a row show this speed, plus a share of our own.
_MOVING_HITS, _MOVING_MPS, _MOVING_SHARE, _MOVING_SIGMAS = 3, 0.7, 0.1, 2.5
# Without a stated velocity, the IMM must also leave standing less than this probability.
_MOST_STANDING = 0.01
# What stands and has no class is no obstacle if it is lower than the first, or above the second.
_KERB_M, _CLEARANCE_M = 0.3, 2.5


class _Table(NamedTuple):
    """One row a track. The first three are its `ImmFilters`."""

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
    def filters(self) -> ImmFilters:
        return ImmFilters(self.means, self.covariances, self.probabilities)


class ListTracker:
    """Detections are associated by distance, and tracked objects by their UUIDs."""

    def __init__(self, source: str, ids: Iterator[int]) -> None:
        self._is_radar, self._ids = source == RADAR, ids
        self._sigma_m = _FIRST_SIGMA_M
        self._stamp_ns: int | None = None
        self._pose = ORIGIN
        self.uuids: dict[int, bytes] = {}
        """By track id."""
        vectors, row = np.empty((0, ACROSS + 1)), np.empty(0)
        nothing = ListMeasurements(vectors, vectors, np.empty(0, int), row, np.empty((0, 4)), row)
        self._table = self._started(nothing)

    def update(self, found: ObjectList, pose: Pose) -> None:
        """Take a list that is later than the last, with the vehicle's pose at its stamp."""
        self._rebase_velocities(pose)
        self._predict(found.stamp_ns, pose)
        measured = ListMeasurements.of(found, pose, self._sigma_m)
        rows = self._associate(measured, found.uuids)
        known = rows.copy()
        if len(new := (rows < 0).nonzero()[0]):
            rows[new] = len(self._table.ids) + np.arange(len(new))
            both = zip(self._table, self._started(measured.take(new)), strict=True)
            self._table = _Table._make(map(np.concatenate, both))
        imm.correct(self._table.filters, known, measured.positions, measured.velocities)
        _record(self._table, rows, measured, pose)
        pairs = zip(self._table.ids[rows].tolist(), found.uuids, strict=True)
        self._end_tracks({track_id: uuid for track_id, uuid in pairs if uuid})

    def estimates(self, stamp_ns: int, pose: Pose) -> Estimates:
        """Return the present tracks at a later stamp, in `base_link` at this pose."""
        self._rebase_velocities(pose)
        ahead_s = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
        states, covariances = imm.blended(self._table.filters, ahead_s)
        estimates, is_present = _estimates(self._table, states, covariances, pose, self._is_radar)
        estimates = estimates if is_present.all() else estimates.take(is_present)
        return estimates.carried(ORIGIN.seen_from(pose), 0.0)

    def _predict(self, stamp_ns: int, pose: Pose) -> None:
        if self._stamp_ns is not None:
            dt_s = (stamp_ns - self._stamp_ns) / 1e9
            travel_sigma_mps = (
                _TRAVEL_SHARE * pose.forward_mps if pose.has_ego else _UNKNOWN_TRAVEL_MPS
            )
            imm.predict(self._table.filters, dt_s, travel_sigma_mps * dt_s)
            self._table.missed_s[:] += dt_s
            if dt_s > _MEMORY_S:
                self._end_tracks({})
        self._stamp_ns = stamp_ns

    def _rebase_velocities(self, pose: Pose) -> None:
        """Follow the velocities' turn from relative to absolute, or back."""
        before, self._pose = self._pose, pose
        change_mps = (
            pose.offset_x_mps - before.offset_x_mps,
            pose.offset_y_mps - before.offset_y_mps,
        )
        if any(change_mps) and self._stamp_ns is not None:
            table = self._table
            table.means[..., VELOCITY:ACCELERATION] += change_mps
            # A late list's tracks are older than that turn, and must pass through the same place.
            early_s = (max(before.offset_since_ns, pose.offset_since_ns) - self._stamp_ns) / 1e9
            table.means[..., :VELOCITY] -= np.multiply(change_mps, early_s)
            # What seemed to stand kept our pace. Only a manoeuvre keeps the velocity that it had.
            table.probabilities[:, imm.MANOEUVRING] += table.probabilities[:, imm.STANDING]
            table.probabilities[:, imm.STANDING] = 0

    def _associate(self, measured: ListMeasurements, uuids: tuple[bytes | None, ...]) -> Ints:
        """Return each measurement's track, or -1."""
        table, found = self._table, candidates_of(measured)
        states, covariances = imm.blended(table.filters, 0.0)
        tracks = Candidates(
            states[:, :VELOCITY].copy(),
            covariances[:, :VELOCITY, :VELOCITY].copy(),
            states[:, VELOCITY:ACCELERATION].copy(),
            covariances[:, 2, 2] + covariances[:, 3, 3],
            table.labels,
            np.full(len(states), NO_KEY),
        )
        rows: Ints = np.full(len(uuids), -1)
        distances: Floats = np.empty(0)
        if self.uuids:
            rows, distances = self._named(tracks, found, uuids)
        if (is_free := rows < 0).any():
            is_open = np.ones(len(states), bool)
            is_open[rows[~is_free]] = False
            if not is_open.all():
                tracks = Candidates._make(column[is_open] for column in tracks)
                found = Candidates._make(column[is_free] for column in found)
            pairs = associate(tracks, found, _GATE, _VELOCITY_GATE)
            rows[is_free] = np.append(is_open.nonzero()[0], -1)[pairs.partners]
            distances = np.append(distances, pairs.distances[pairs.partners >= 0])
        # A noise that is right leaves half of the innovations beyond their median.
        steps = sum(1 if each > _MEDIAN_CHI2 else -1 for each in distances[:_MOST_STEPS].tolist())
        sigma_m = self._sigma_m * math.exp(_SIGMA_STEP * steps)
        self._sigma_m = min(max(sigma_m, LEAST_SIGMA_M), _MOST_SIGMA_M)
        return rows

    def _named(
        self, tracks: Candidates, found: Candidates, uuids: tuple[bytes | None, ...]
    ) -> tuple[Ints, Floats]:
        """Return the track that has each UUID, or -1, and the squared distances of those pairs."""
        ids = self._table.ids
        known = dict(zip(map(self.uuids.get, ids.tolist()), range(len(ids)), strict=True))
        known.pop(None, None)
        rows = np.fromiter(map(known.pop, uuids, repeat(-1)), int, len(uuids))
        (named,) = (rows >= 0).nonzero()
        errors_m = found.positions_m[named] - tracks.positions_m[rows[named]]
        spreads = found.position_covariances[named] + tracks.position_covariances[rows[named]]
        distances = 2 * (errors_m**2).sum(axis=1) / (spreads[:, 0, 0] + spreads[:, 1, 1])
        for index in named[distances > _SAME_UUID_GATE].tolist():
            del self.uuids[ids[rows[index]]]
            rows[index] = -1
        return rows, distances[distances <= _SAME_UUID_GATE]

    def _started(self, measured: ListMeasurements) -> _Table:
        count = len(measured.labels)
        sigmas_mps = np.where(measured.labels == Label.PERSON.value, *_BIRTH_SIGMAS_MPS)
        return _Table(
            *imm.start(measured.positions, measured.velocities, sigmas_mps),
            np.fromiter(self._ids, int, count),
            measured.labels,
            measured.scores,
            measured.shapes_m,
            measured.headings_rad,
            np.zeros(count, int),
            np.zeros(count, int),
            np.zeros(count),
        )

    def _end_tracks(self, uuids: dict[int, bytes]) -> None:
        """Drop what has been missed for too long, and take the UUIDs of this list."""
        table = self._table
        keeps = table.missed_s <= np.where(table.hits > 1, _MEMORY_S, _COASTING_S)
        if len(keeps) > 2 * OBJECTS_PER_FRAME:
            keeps[table.missed_s.argsort(kind="stable")[2 * OBJECTS_PER_FRAME :]] = False
        self.uuids |= uuids
        if not keeps.all():
            self._table = _Table._make(column[keeps] for column in table)
            for track_id in table.ids[~keeps].tolist():
                self.uuids.pop(track_id, None)


@compiled
def _record(table: _Table, rows: Ints, measured: ListMeasurements, pose: Pose) -> None:
    """Note that these rows were seen, and what as."""
    for index, row in enumerate(rows):
        table.hits[row] += 1
        table.missed_s[row], table.headings_rad[row] = 0.0, measured.headings_rad[index]
        table.scores[row] += _GAIN * (measured.scores[index] - table.scores[row])
        if measured.labels[index] != UNKNOWN_CLASS:
            table.labels[row] = measured.labels[index]
        for axis, size_m in enumerate(measured.shapes_m[index]):
            if math.isnan(table.shapes_m[row, axis]):
                table.shapes_m[row, axis] = size_m
            elif not math.isnan(size_m):
                table.shapes_m[row, axis] += _GAIN * (size_m - table.shapes_m[row, axis])
        if pose.has_ego and table.moving_hits[row] < _MOVING_HITS:
            least_mps = _MOVING_MPS + _MOVING_SHARE * abs(pose.forward_mps)
            moves = _moves(table, row, measured.velocities[index], least_mps)
            table.moving_hits[row] = table.moving_hits[row] + 1 if moves else 0


@compiled
def _moves(table: _Table, row: int, stated: Floats, least_mps: float) -> bool:
    """The point at which a guard rail reflects travels with us, so a stated velocity decides."""
    if math.isnan(stated[0]):
        mean = table.means[row, imm.CRUISING]
        speed_mps = math.hypot(mean[VELOCITY], mean[VELOCITY + 1])
        return bool(
            speed_mps > least_mps and table.probabilities[row, imm.STANDING] < _MOST_STANDING
        )
    cos, sin = math.cos(stated[ANGLE]), math.sin(stated[ANGLE])
    along, across = cos * stated[0] + sin * stated[1], cos * stated[1] - sin * stated[0]
    return bool(
        along**2 > max(_MOVING_SIGMAS**2 * stated[ALONG], least_mps**2)
        or across**2 > max(_MOVING_SIGMAS**2 * stated[ACROSS], least_mps**2)
    )


@compiled
def _estimates(
    table: _Table,
    states: Floats,
    spreads: Floats,
    pose: Pose,
    is_radar: bool,  # noqa: FBT001
) -> tuple[Estimates, Bools]:
    """Return all tracks, still in the filter's frame, and which of them are present."""
    count = len(states)
    seen, stands_alone = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    is_present, existences = np.zeros(count, np.bool_), np.zeros(count)
    covariances, margins = np.zeros((count, ACCELERATION, ACCELERATION)), np.zeros((count, 2, 2))
    for row in range(count):
        hits, shape_m = table.hits[row], table.shapes_m[row]
        has_moved = table.moving_hits[row] >= _MOVING_HITS
        seen[row] = table.missed_s[row] == 0
        is_present[row] = seen[row] or (hits > 1 and table.missed_s[row] <= _COASTING_S)
        is_sure = hits >= _SURE_HITS or table.scores[row] >= _SURE_SCORE
        stands_alone[row] = has_moved if is_radar else is_sure
        is_passable = shape_m[HEIGHT] < _KERB_M or shape_m[FLOOR] > _CLEARANCE_M
        if has_moved or table.labels[row] != UNKNOWN_CLASS or not is_passable:
            existences[row] = min(hits / _SURE_HITS, 1.0)
        range_m = math.hypot(states[row, 0] - pose.x_m, states[row, 1] - pose.y_m)
        for i in range(ACCELERATION):
            for j in range(ACCELERATION):
                covariances[row, i, j] = spreads[row, i, j]
        for axis in range(2):
            covariances[row, axis, axis] += _LASTING_M**2 + (_LASTING_RAD * range_m) ** 2
            covariances[row, VELOCITY + axis, VELOCITY + axis] += _LASTING_MPS**2
            margins[row, axis, axis] = centre_margin(shape_m[LENGTH])
    # The table goes on changing, so what a result may keep is copied.
    kept = table.ids.copy(), table.labels.copy(), table.scores.copy()
    placed = states, covariances, margins, table.shapes_m.copy(), table.headings_rad.copy()
    return Estimates(*kept, existences, seen, stands_alone, *placed), is_present
