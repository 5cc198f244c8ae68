"""Everything that is kept about the tracks, one row each, and track management."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import numpy as np

from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.geometry.view import Measurements
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import freshness
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.state import (
    CAR,
    CRUISING,
    MODES,
    PERSON,
    RIDERS,
    SIZES_M,
    STATES,
    VX,
    VY,
    Filters,
)

# A mean score follows about the last three detections.
_SCORE_GAIN = 0.3


@dataclass(slots=True, eq=False)
class TrackTable:
    """Parallel arrays. The first axis is the track; in the filter's, the second is the mode."""

    parameters: TrackingParameters
    ids: Ints
    means: Floats
    covariances: Floats
    mode_probabilities: Floats
    labels: Ints
    votes: Floats
    """The recent sum of scores for each class."""
    scores: Floats
    mean_scores: Floats
    """Over its recent detections."""
    boxes: Floats
    """In pixels: the last detection, or where the flow has carried it."""
    is_carried: Bools
    """Its box has followed the flow into this frame."""
    displacements: Floats
    """Its box's, summed since the filter last took them. NaN unless it was carried all along."""
    machine_leads: Floats
    """By how many detections those of a two-wheeler alone outnumber the others, within limits."""
    is_parked: Bools
    """It is mostly seen as such a machine, and does not clearly move."""
    edges: Floats
    """This frame's detection, or else the prediction."""
    errors: Floats
    """How far the edges were from the prediction when the box noise was last learnt."""
    has_errors: Bools
    """It had a detection then."""
    track_scores: Floats
    """The boxes' summed scores, less the clutter score for each, and less decay."""
    coasting_penalties: Floats
    """Taken off the track score until the next detection."""
    confirmed: Bools
    """Its track score has reached `confirmation_score` at some time."""
    saturated: Bools
    """Its track score has reached the cap at some time."""
    unseen_s: Floats
    ages_s: Floats

    @staticmethod
    def empty(parameters: TrackingParameters) -> TrackTable:
        """Return a table with no tracks."""
        return TrackTable.start(parameters, np.empty(0, int), Measurements.none(), np.empty(0))

    @staticmethod
    def start(
        parameters: TrackingParameters, ids: Ints, measurements: Measurements, track_scores: Floats
    ) -> TrackTable:
        """Return one new track for each measurement. Their filters are yet to be set."""
        return TrackTable(
            parameters=parameters,
            ids=ids,
            means=np.zeros((len(ids), MODES, STATES)),
            covariances=np.zeros((len(ids), MODES, STATES, STATES)),
            mode_probabilities=np.zeros((len(ids), MODES)),
            labels=measurements.labels,
            votes=np.eye(len(SIZES_M))[measurements.labels] * measurements.scores[:, None],
            scores=measurements.scores,
            mean_scores=measurements.scores.copy(),
            boxes=measurements.boxes,
            is_carried=np.zeros(len(ids), bool),
            is_parked=np.zeros(len(ids), bool),
            displacements=np.full((len(ids), 4), np.nan),
            machine_leads=np.zeros(len(ids)),
            edges=measurements.edges,
            errors=np.zeros_like(measurements.edges),
            has_errors=np.ones(len(ids), bool),
            track_scores=track_scores,
            coasting_penalties=np.zeros(len(ids)),
            confirmed=track_scores >= parameters.confirmation_score,
            saturated=np.zeros(len(ids), bool),
            unseen_s=np.zeros(len(ids)),
            ages_s=np.zeros(len(ids)),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Bools | Ints) -> TrackTable:
        return TrackTable(self.parameters, *(getattr(self, name)[rows] for name in _COLUMNS))

    def __add__(self, other: TrackTable) -> TrackTable:
        return TrackTable(
            self.parameters,
            *(np.concatenate([getattr(self, name), getattr(other, name)]) for name in _COLUMNS),
        )

    @property
    def filters(self) -> Filters:
        """The filters' own arrays, for compiled code to change."""
        return Filters(self.means, self.covariances, self.mode_probabilities, self.labels)

    @property
    def reported(self) -> Bools:
        """Which tracks are published. The rest wait, to be confirmed or to be seen again."""
        scores = self.track_scores - self.coasting_penalties
        return (scores >= self.parameters.confirmation_score) & ~self.is_parked

    @property
    def seen(self) -> Bools:
        """Which tracks had a detection in the last image that the detector searched."""
        seen: Bools = self.unseen_s == 0
        return seen

    @property
    def existences(self) -> Floats:
        """The probability that each is a road user, and not clutter that has lasted."""
        parameters, is_vehicle = self.parameters, (self.labels >= CAR).astype(int)
        support = self.mean_scores / np.take(parameters.sure_scores, is_vehicle)
        support += self.ages_s / parameters.sure_age_s
        maturities = self.ages_s / np.take(parameters.mature_s, is_vehicle)
        existences: Floats = np.minimum(support, 1) * np.minimum(maturities, 1)
        return existences

    @property
    def handicaps(self) -> Floats:
        """From 0 to 1: how weak each track's claim to a box is."""
        stale, young = (
            np.minimum(self.unseen_s / self.parameters.stale_s, 1),
            np.exp(-self.ages_s / self.parameters.young_s),
        )
        handicaps: Floats = (stale + young + ~self.confirmed) / 3
        return handicaps

    def moves(self, rows: Ints, axis: int, sigmas: float, least_mps: float = 0.0) -> Bools:
        """Return which of these surely move along an axis, VX or VY."""
        odds, speeds = self.mode_probabilities[rows], self.means[rows, :, axis]
        speed_mps = (odds * speeds).sum(axis=1)
        squared = (odds * (self.covariances[rows, :, axis, axis] + speeds**2)).sum(axis=1)
        moves: Bools = speed_mps**2 > np.maximum(sigmas**2 * (squared - speed_mps**2), least_mps**2)
        return moves

    def move_boxes(self, rows: Ints, boxes: Floats, is_partial: Bools) -> None:
        """Take these rows' detections. A box that was carried goes only part of the way."""
        gains = np.where(is_partial, self.parameters.partial_box_gain, self.parameters.box_gain)
        gains = np.where(self.is_carried[rows], gains, 1.0)[:, None]
        self.boxes[rows] = (1 - gains) * self.boxes[rows] + gains * boxes

    def alive(self, memory_s: float) -> Bools:
        """Return which tracks are worth keeping. Flow doubles a tentative one's time."""
        tentative_s = self.parameters.tentative_memory_s * (1 + self.is_carried)
        return self.unseen_s <= np.where(self.confirmed, memory_s, tentative_s)

    def copies(self) -> Bools:
        """Return which tracks ride on another's road user, as partial or weak boxes start them."""
        is_copy: Bools = self.is_carried & ~self.saturated
        if is_copy.any():
            # Among equals the older one stays, whose id is in use.
            ranks = (
                self.track_scores + np.minimum(self.ages_s, 1) + self.confirmed - self.ids / 1e12
            )
            yields = (ranks[:, None] < ranks) & self.is_carried
            yields &= self.mean_scores[:, None] < 2 * self.mean_scores
            is_copy &= (yields & (iou(self.boxes, self.boxes) > self.parameters.copy_iou)).any(
                axis=1
            )
        return is_copy

    def keep_errors(self, errors: Floats, rows: Ints) -> None:
        """Keep every track's errors, of which only those in these rows are a detection's."""
        self.errors, self.has_errors = errors, np.zeros(len(self), bool)
        self.has_errors[rows] = True

    def record(self, rows: Ints, measurements: Measurements, support: Floats, dt_s: float) -> None:
        """Note that these rows were seen, and that the others were not."""
        fresh = freshness(dt_s, self.parameters)
        _update_track_scores(
            self.track_scores,
            self.confirmed,
            self.saturated,
            rows,
            fresh * support,
            dt_s,
            self.parameters.record,
        )
        if len(rows) < len(self):
            parameters, overlaps = self.parameters, iou(self.edges, measurements.edges)
            rates = np.where(
                self.is_carried, parameters.carried_penalty_per_s, parameters.coasting_penalty_per_s
            )
            is_displaced = overlaps.max(axis=1, initial=0) > parameters.displaced_iou
            rates[is_displaced] = parameters.displaced_penalty_per_s
            self.coasting_penalties += rates * dt_s
            # The points in a hidden road user's box are those of the one in front.
            is_hidden = overlaps.max(axis=1, initial=0) > parameters.duplicate_iou
            is_hidden[rows] = False
            # The detector finds nothing where the flow says that it is, which counts against it.
            is_missed = self.is_carried.copy()
            is_missed[rows] = False
            self.mean_scores[is_missed] *= 1 - _SCORE_GAIN * fresh / 2
            self.is_carried &= ~is_hidden
        self.coasting_penalties[rows] = 0
        self.unseen_s += dt_s
        self.unseen_s[rows] = 0
        self.scores[rows] = measurements.scores
        self.mean_scores[rows] += (
            _SCORE_GAIN * fresh * (measurements.scores - self.mean_scores[rows])
        )
        _vote(self.votes, self.filters, rows, measurements, fresh, self.parameters.record)

    def undo_coasting(self, row: int, dt_s: float) -> None:
        """Undo this frame's decay for a track that the detector missed but the eyes follow."""
        if self.unseen_s[row] > 0:
            self.track_scores[row] += self.parameters.score_decay_per_s * dt_s
            self.coasting_penalties[row] -= self.parameters.coasting_penalty_per_s * dt_s

    def explains(self, measurements: Measurements) -> Bools:
        """Return which of these are a second box on a road user that was seen in this frame.

        A sure person is not explained by a doubtful car in the same place, nor the reverse.
        """
        seen = self.seen
        is_same = iou(measurements.edges, self.edges[seen]) > self.parameters.duplicate_iou
        is_kin = (measurements.labels[:, None] < CAR) == (self.labels[seen] < CAR)
        is_same &= is_kin | (measurements.scores[:, None] < 2 * self.scores[seen])
        return np.asarray(is_same.any(axis=1))

    def outvoted(self, rows: Ints, labels: Ints) -> Bools:
        """Return whether each of these labels has clearly overtaken its row's class."""
        return (
            self.votes[rows, labels]
            > self.parameters.class_hysteresis * self.votes[rows, self.labels[rows]]
        )


_COLUMNS = [field.name for field in fields(TrackTable) if field.name != "parameters"]


@compiled
def _update_track_scores(
    track_scores: Floats,
    confirmed: Bools,
    saturated: Bools,
    rows: Ints,
    support: Floats,
    dt_s: float,
    parameters: TrackingParameters,
) -> None:
    """Add each box's support to its row's track score, and let the other rows' scores decay."""
    changes = np.full(len(track_scores), -parameters.score_decay_per_s * dt_s)
    for box, row in enumerate(rows):
        # A track that is saturated keeps its score while boxes keep coming, however low they score.
        changes[row] = max(support[box], 0.0) if saturated[row] else support[box]
    for row, change in enumerate(changes):
        track_scores[row] = min(max(track_scores[row] + change, 0.0), parameters.max_track_score)
        confirmed[row] |= track_scores[row] >= parameters.confirmation_score
        saturated[row] |= track_scores[row] >= parameters.max_track_score


@compiled
def _vote(
    votes: Floats,
    filters: Filters,
    rows: Ints,
    measurements: Measurements,
    fresh: float,
    parameters: TrackingParameters,
) -> None:
    for box, row in enumerate(rows):
        label, own = measurements.labels[box], filters.labels[row]
        speed_mps = math.hypot(filters.means[row, CRUISING, VX], filters.means[row, CRUISING, VY])
        # A rider's box that says "person" is no vote for walking while the track is too fast.
        if label == PERSON and own in RIDERS and speed_mps > parameters.fastest_walk_mps:
            label = own
        for each in range(votes.shape[1]):
            votes[row, each] *= parameters.vote_memory**fresh
        votes[row, label] += fresh * measurements.scores[box]
