"""Everything that is kept about the tracks, one row each, and when a track is believed."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import numpy as np

from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import freshness
from gaze_fusion_ros.tracking.state import (
    CRUISING,
    KINDS,
    MODES,
    PERSON,
    RIDERS,
    STATES,
    VX,
    VY,
    Filters,
)
from gaze_fusion_ros.tracking.view import Measurements

# A track is believed from this much evidence, and cannot save up more than that.
_BELIEVED, _MOST_EVIDENCE = 0.3, 2.0
# Evidence lost in a second without a detection. It is little, because a small or half-hidden road
# user is real even if it is found only in every other frame.
_FADE_PER_S = 0.5
# Doubt grows far faster, until the next detection: the surest track is published for 0.4 s more.
_DOUBT_PER_S = 3.5
# It grows faster still where another track's box takes its place: it is a copy of that, or hidden.
_DISPLACED_OVERLAP, _DISPLACED_DOUBT_PER_S = 0.3, 13.0
# A track that nobody believes yet is dropped after so long without a detection.
_TRIAL_S = 0.25
# A track that has gone unseen for this long has no better claim to a box than a new one.
_STALE_S = 0.5
# A young track yields to an old one, of which it is often a second copy.
_YOUNG_S = 1.0
# The class in use counts this many times, so that it does not flip back and forth.
_LOYALTY = 1.5
# What is left of a vote after each later whole one.
_VOTE_MEMORY = 0.95
_FASTEST_WALK_MPS = 2.0
_CROSSING_SIGMAS = 2.0
# A spare box that overlaps a track's own this much is a second box on the same road user.
_DUPLICATE_OVERLAP = 0.5


@dataclass(slots=True, eq=False)
class TrackTable:
    """Parallel arrays. The first axis is the track; in the filter's, the second is the mode."""

    ids: Ints
    means: Floats
    covariances: Floats
    mode_probabilities: Floats
    labels: Ints
    votes: Floats
    """The recent sum of scores for each class."""
    scores: Floats
    boxes: Floats
    """The last detection, in pixels."""
    edges: Floats
    """This frame's detection, or else the prediction."""
    errors: Floats
    """How far the edges were from the prediction when the box noise was last learnt."""
    has_errors: Bools
    """It had a detection then."""
    evidence: Floats
    doubt: Floats
    confirmed: Bools
    """It has been believed at some time."""
    certain: Bools
    """It has had all the evidence that it can hold."""
    unseen_s: Floats
    ages_s: Floats

    @staticmethod
    def empty() -> TrackTable:
        """Return a table with no tracks."""
        return TrackTable.start(np.empty(0, int), Measurements.none(), np.empty(0))

    @staticmethod
    def start(ids: Ints, measurements: Measurements, evidence: Floats) -> TrackTable:
        """Return one new track for each sighting. Their filters are yet to be set."""
        return TrackTable(
            ids=ids,
            means=np.zeros((len(ids), MODES, STATES)),
            covariances=np.zeros((len(ids), MODES, STATES, STATES)),
            mode_probabilities=np.zeros((len(ids), MODES)),
            labels=measurements.labels,
            votes=np.eye(len(KINDS))[measurements.labels] * measurements.scores[:, None],
            scores=measurements.scores,
            boxes=measurements.boxes,
            edges=measurements.edges,
            errors=np.zeros_like(measurements.edges),
            has_errors=np.ones(len(ids), bool),
            evidence=evidence,
            doubt=np.zeros(len(ids)),
            confirmed=evidence >= _BELIEVED,
            certain=np.zeros(len(ids), bool),
            unseen_s=np.zeros(len(ids)),
            ages_s=np.zeros(len(ids)),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Bools | Ints) -> TrackTable:
        return TrackTable(*(getattr(self, name)[rows] for name in _COLUMNS))

    def __add__(self, other: TrackTable) -> TrackTable:
        return TrackTable(
            *(np.concatenate([getattr(self, name), getattr(other, name)]) for name in _COLUMNS)
        )

    @property
    def filters(self) -> Filters:
        """The filters' own arrays, for compiled code to change."""
        return Filters(self.means, self.covariances, self.mode_probabilities, self.labels)

    @property
    def reported(self) -> Bools:
        """Which tracks are published. The rest wait, to be confirmed or to be seen again."""
        return self.evidence - self.doubt >= _BELIEVED

    @property
    def seen(self) -> Bools:
        """Which tracks had a detection in the last frame recorded."""
        seen: Bools = self.unseen_s == 0
        return seen

    @property
    def handicaps(self) -> Floats:
        """From 0 to 1: how weak each track's claim to a box is."""
        stale, young = np.minimum(self.unseen_s / _STALE_S, 1), np.exp(-self.ages_s / _YOUNG_S)
        handicaps: Floats = (stale + young + ~self.confirmed) / 3
        return handicaps

    def crosses(self, rows: Ints) -> Bools:
        """Return which of these clearly move sideways, as no pole or sign does."""
        odds = self.mode_probabilities[rows]
        speed_mps = (odds * self.means[rows, :, VY]).sum(axis=1)
        squared = (odds * (self.covariances[rows, :, VY, VY] + self.means[rows, :, VY] ** 2)).sum(
            axis=1
        )
        crosses: Bools = speed_mps**2 > _CROSSING_SIGMAS**2 * (squared - speed_mps**2)
        return crosses

    def alive(self, memory_s: float) -> Bools:
        """Return which tracks are worth keeping."""
        return self.unseen_s <= np.where(self.confirmed, memory_s, _TRIAL_S)

    def keep_errors(self, errors: Floats, rows: Ints) -> None:
        """Keep every track's errors, of which only those in these rows are a detection's."""
        self.errors, self.has_errors = errors, np.zeros(len(self), bool)
        self.has_errors[rows] = True

    def record(self, rows: Ints, measurements: Measurements, support: Floats, dt_s: float) -> None:
        """Note that these rows were seen, and that the others were not."""
        fresh = freshness(dt_s)
        _weigh(self.evidence, self.confirmed, self.certain, rows, fresh * support, dt_s)
        if len(rows) < len(self):
            displaced = (
                iou(self.edges, measurements.edges).max(axis=1, initial=0) > _DISPLACED_OVERLAP
            )
            self.doubt += np.where(displaced, _DISPLACED_DOUBT_PER_S, _DOUBT_PER_S) * dt_s
        self.doubt[rows] = 0
        self.ages_s += dt_s
        self.unseen_s += dt_s
        self.unseen_s[rows] = 0
        self.scores[rows] = measurements.scores
        self.boxes[rows] = measurements.boxes
        _vote(self.votes, self.filters, rows, measurements, fresh)

    def vouch(self, row: int, dt_s: float) -> None:
        """Undo this frame's fading for a track that the detector missed but the eyes follow."""
        if self.unseen_s[row] > 0:
            self.evidence[row] += _FADE_PER_S * dt_s
            self.doubt[row] -= _DOUBT_PER_S * dt_s

    def explains(self, measurements: Measurements) -> Bools:
        """Return which of these are a second box on a road user that was seen in this frame."""
        overlap = iou(measurements.edges, self.edges[self.seen])
        duplicate: Bools = overlap.max(axis=1, initial=0) > _DUPLICATE_OVERLAP
        return duplicate

    def outvoted(self, rows: Ints, labels: Ints) -> Bools:
        """Return whether each of these labels has clearly overtaken its row's class."""
        return self.votes[rows, labels] > _LOYALTY * self.votes[rows, self.labels[rows]]


_COLUMNS = [field.name for field in fields(TrackTable)]


@compiled
def _weigh(
    evidence: Floats, confirmed: Bools, certain: Bools, rows: Ints, support: Floats, dt_s: float
) -> None:
    """Add each box's support to the evidence in its row, and let that of the other rows fade."""
    changes = np.full(len(evidence), -_FADE_PER_S * dt_s)
    for box, row in enumerate(rows):
        # A track that is certain stays so while boxes keep coming, however low they score.
        changes[row] = max(support[box], 0.0) if certain[row] else support[box]
    for row, change in enumerate(changes):
        evidence[row] = min(max(evidence[row] + change, 0.0), _MOST_EVIDENCE)
        confirmed[row] |= evidence[row] >= _BELIEVED
        certain[row] |= evidence[row] >= _MOST_EVIDENCE


@compiled
def _vote(
    votes: Floats, filters: Filters, rows: Ints, measurements: Measurements, fresh: float
) -> None:
    for box, row in enumerate(rows):
        label, own = measurements.labels[box], filters.labels[row]
        speed_mps = math.hypot(filters.means[row, CRUISING, VX], filters.means[row, CRUISING, VY])
        # A rider's box that says "person" is no vote for walking while the track is too fast.
        if label == PERSON and own in RIDERS and speed_mps > _FASTEST_WALK_MPS:
            label = own
        for each in range(votes.shape[1]):
            votes[row, each] *= _VOTE_MEMORY**fresh
        votes[row, label] += fresh * measurements.scores[box]
