"""Everything that is kept about the tracks, one row each, and track management."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import numpy as np

from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.geometry.view import Measurements, overlap
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import freshness
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.parts import may_be_part, weak_parts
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
# No camera resolves a road user further off, and none is faster: such a filter has diverged.
_LIMITS = (1000.0, 1000.0, 150.0, 150.0)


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
    growth_variances: Floats
    """The recent mean of its growth's variance. NaN until the flow has measured it."""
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
            growth_variances=np.full(len(ids), np.nan),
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
        """Which tracks score enough. The rest wait, to be confirmed or to be seen again."""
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
        own = self.labels, self.mean_scores, self.ages_s, self.boxes
        return _existences(*own, self._hosts, self.parameters.record)

    @property
    def _hosts(self) -> Ints:
        """The rows of which others may be parts. Without flow, a box's place is too unsure."""
        return np.flatnonzero(self.reported & self.is_carried)

    @property
    def handicaps(self) -> Floats:
        """From 0 to 1: how weak each track's claim to a box is."""
        return _handicaps(self.unseen_s, self.ages_s, self.confirmed, self.parameters.record)

    def published(self, is_threat: Bools) -> Bools:
        """Return which tracks are reported, and are no weak second box on a surer road user."""
        own = self.labels, self.mean_scores, self.boxes, is_threat
        return self.reported & ~weak_parts(*own, self._hosts, self.parameters.record)

    def moves(self, rows: Ints, axis: int, sigmas: float, least_mps: float = 0.0) -> Bools:
        """Return which of these surely move along an axis, VX or VY."""
        return _moves(self.filters, rows, axis, float(sigmas), float(least_mps))

    def move_boxes(self, rows: Ints, measurements: Measurements, is_machine: Bools) -> None:
        """Take these rows' detections. A box that was carried goes only part of the way."""
        own = self.boxes, self.labels, self.is_carried
        _move_boxes(*own, rows, measurements, is_machine, self.parameters.record)

    def alive(self, memory_s: float) -> tuple[Bools, int]:
        """Return which tracks are worth keeping, and how many of the others have diverged."""
        own = self.means, self.unseen_s, self.confirmed, self.is_carried
        return _alive(*own, float(memory_s), self.parameters.record)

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

    def record(self, rows: Ints, measurements: Measurements, support: Floats, dt_s: float) -> Bools:
        """Note that these rows were seen, and that the others were not.

        Return whether each measurement's label has now clearly overtaken its row's class.
        """
        fresh, parameters = freshness(dt_s, self.parameters), self.parameters.record
        flags = self.confirmed, self.saturated
        _update_track_scores(self.track_scores, *flags, rows, fresh * support, dt_s, parameters)
        own = self.edges, self.is_carried, self.coasting_penalties, self.mean_scores, self.unseen_s
        _coast(*own, rows, measurements.edges, fresh, dt_s, parameters)
        own_scores = self.scores, self.mean_scores
        return _vote(self.votes, *own_scores, self.filters, rows, measurements, fresh, parameters)

    def confirm(self, rows: Ints) -> None:
        """Publish these tracks, with a score that outlasts a miss or a weak box."""
        least = 2 * self.parameters.confirmation_score
        self.track_scores[rows] = np.maximum(self.track_scores[rows], least)
        self.confirmed[rows] = True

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
def _coast(
    edges: Floats,
    is_carried: Bools,
    penalties: Floats,
    mean_scores: Floats,
    unseen_s: Floats,
    seen: Ints,
    seen_edges: Floats,
    fresh: float,
    dt_s: float,
    parameters: TrackingParameters,
) -> None:
    """Count against each track that has no box, the more if another has taken its place."""
    is_seen = np.zeros(len(edges), np.bool_)
    for row in seen:
        is_seen[row], penalties[row], unseen_s[row] = True, 0.0, 0.0
    for row, own in enumerate(edges):
        if is_seen[row]:
            continue
        covered, rate = 0.0, parameters.coasting_penalty_per_s
        for other in seen_edges:
            covered = max(covered, overlap(own, other))
        if is_carried[row]:
            # The detector finds nothing where the flow says that it is, which counts against it.
            mean_scores[row] *= 1 - _SCORE_GAIN * fresh / 2
            rate = parameters.carried_penalty_per_s
        if covered > parameters.displaced_iou:
            rate = parameters.displaced_penalty_per_s
        penalties[row] += rate * dt_s
        unseen_s[row] += dt_s
        # The points in a hidden road user's box are those of the one in front.
        is_carried[row] &= covered <= parameters.duplicate_iou


@compiled
def _vote(
    votes: Floats,
    scores: Floats,
    mean_scores: Floats,
    filters: Filters,
    rows: Ints,
    measurements: Measurements,
    fresh: float,
    parameters: TrackingParameters,
) -> Bools:
    outvoted = np.zeros(len(rows), np.bool_)
    for box, row in enumerate(rows):
        label, own = measurements.labels[box], filters.labels[row]
        scores[row] = measurements.scores[box]
        mean_scores[row] += _SCORE_GAIN * fresh * (scores[row] - mean_scores[row])
        speed_mps = math.hypot(filters.means[row, CRUISING, VX], filters.means[row, CRUISING, VY])
        # A rider's box that says "person" is no vote for walking while the track is too fast.
        if label == PERSON and own in RIDERS and speed_mps > parameters.fastest_walk_mps:
            label = own
        for each in range(votes.shape[1]):
            votes[row, each] *= parameters.vote_memory**fresh
        votes[row, label] += fresh * scores[row]
        needed = parameters.class_hysteresis * votes[row, own]
        outvoted[box] = votes[row, measurements.labels[box]] > needed
    return outvoted


@compiled
def _existences(
    labels: Ints,
    mean_scores: Floats,
    ages_s: Floats,
    boxes: Floats,
    hosts: Ints,
    parameters: TrackingParameters,
) -> Floats:
    existences = np.zeros(len(labels))
    for row, age_s in enumerate(ages_s):
        kind = 1 if labels[row] >= CAR else 0
        support = mean_scores[row] / parameters.sure_scores[kind] + age_s / parameters.sure_age_s
        if may_be_part(row, mean_scores, boxes, hosts):
            support *= parameters.part_support_share
        existences[row] = min(support, 1.0) * min(age_s / parameters.mature_s[kind], 1.0)
    return existences


@compiled
def _handicaps(
    unseen_s: Floats, ages_s: Floats, confirmed: Bools, parameters: TrackingParameters
) -> Floats:
    handicaps = np.zeros(len(ages_s))
    for row, age_s in enumerate(ages_s):
        stale = min(unseen_s[row] / parameters.stale_s, 1.0)
        handicaps[row] = (stale + math.exp(-age_s / parameters.young_s) + (not confirmed[row])) / 3
    return handicaps


@compiled
def _moves(filters: Filters, rows: Ints, axis: int, sigmas: float, least_mps: float) -> Bools:
    moves = np.zeros(len(rows), np.bool_)
    for index, row in enumerate(rows):
        mean = squares = 0.0
        for mode in range(MODES):
            odds, speed = filters.probabilities[row, mode], filters.means[row, mode, axis]
            mean += odds * speed
            squares += odds * (filters.covariances[row, mode, axis, axis] + speed**2)
        moves[index] = mean**2 > max(sigmas**2 * (squares - mean**2), least_mps**2)
    return moves


@compiled
def _move_boxes(
    boxes: Floats,
    labels: Ints,
    is_carried: Bools,
    rows: Ints,
    measurements: Measurements,
    is_machine: Bools,
    parameters: TrackingParameters,
) -> None:
    for box, row in enumerate(rows):
        # A rider's box may hold only the person, or only the machine.
        is_partial = labels[row] in RIDERS and (
            measurements.labels[box] == PERSON or is_machine[box]
        )
        gain = parameters.partial_box_gain if is_partial else parameters.box_gain
        gain = gain if is_carried[row] else 1.0
        for edge in range(4):
            boxes[row, edge] = (1 - gain) * boxes[row, edge] + gain * measurements.boxes[box, edge]


@compiled
def _alive(
    means: Floats,
    unseen_s: Floats,
    confirmed: Bools,
    is_carried: Bools,
    memory_s: float,
    parameters: TrackingParameters,
) -> tuple[Bools, int]:
    alive, diverged = np.zeros(len(means), np.bool_), 0
    for row in range(len(means)):
        is_sane = True
        for mode in range(MODES):
            for index, limit in enumerate(_LIMITS):
                is_sane &= abs(means[row, mode, index]) < limit
        # Flow doubles a tentative track's time.
        tentative_s = parameters.tentative_memory_s * (1 + is_carried[row])
        alive[row] = is_sane and unseen_s[row] <= (memory_s if confirmed[row] else tentative_s)
        diverged += not is_sane
    return alive, diverged
