"""Everything that is kept about the tracks, one row each, and when a track is believed."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats, Ints
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.birth import MODE_PRIOR, first_states
from gaze_fusion_ros.tracking.state import KINDS
from gaze_fusion_ros.tracking.view import Sightings, View

# A detection adds its score less this to the evidence, and a track is believed from this much.
_CLUTTER_SCORE, _BELIEVED = 0.15, 0.5
_MOST_EVIDENCE = 3.0
# Evidence lost in a second without a detection.
_FADE_PER_S = 6.0
# A track that nobody believes yet is dropped after so long without a detection.
_TRIAL_S = 0.25
# The class in use counts this many times, so that it does not flip back and forth.
_LOYALTY = 1.5
_VOTE_MEMORY = 0.95


@dataclass(slots=True, eq=False)
class TrackTable:
    """Parallel arrays. The first axis is the track, and the second, where there is one, the mode."""

    ids: Ints
    means: Floats
    covariances: Floats
    mode_probabilities: Floats
    labels: Ints
    votes: Floats
    """The recent sum of scores for each class."""
    scores: Floats
    boxes: Floats
    """The last detection, in pixels and as edges."""
    edges: Floats
    evidence: Floats
    confirmed: Bools
    """It has been believed at some time."""
    unseen_s: Floats

    @staticmethod
    def start(ids: Ints, sightings: Sightings, view: View) -> TrackTable:
        """Return one new track for each sighting."""
        modes = first_states(sightings, view)
        evidence = sightings.scores - _CLUTTER_SCORE
        return TrackTable(
            ids=ids,
            means=modes.mean,
            covariances=modes.covariance,
            mode_probabilities=np.tile(MODE_PRIOR, (len(ids), 1)),
            labels=sightings.labels,
            votes=np.eye(len(KINDS))[sightings.labels] * sightings.scores[:, None],
            scores=sightings.scores,
            boxes=sightings.boxes,
            edges=sightings.edges,
            evidence=evidence,
            confirmed=evidence >= _BELIEVED,
            unseen_s=np.zeros(len(ids)),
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
    def modes(self) -> kalman.Gaussians:
        """Each mode's state."""
        return kalman.Gaussians(self.means, self.covariances)

    @modes.setter
    def modes(self, modes: kalman.Gaussians) -> None:
        self.means, self.covariances = modes.mean, modes.covariance

    @property
    def reported(self) -> Bools:
        """Which tracks are published. The rest wait, to be confirmed or to be seen again."""
        return self.confirmed & ((self.unseen_s == 0) | (self.evidence >= _BELIEVED))

    def alive(self, memory_s: float) -> Bools:
        """Return which tracks are worth keeping."""
        return self.unseen_s <= np.where(self.confirmed, memory_s, _TRIAL_S)

    def record(self, rows: Ints, sightings: Sightings, dt_s: float) -> None:
        """Note that these rows were seen, and that the others were not."""
        evidence = np.maximum(self.evidence - _FADE_PER_S * dt_s, 0)
        evidence[rows] = self.evidence[rows] + sightings.scores - _CLUTTER_SCORE
        self.evidence = np.minimum(evidence, _MOST_EVIDENCE)
        self.confirmed |= self.evidence >= _BELIEVED
        self.unseen_s += dt_s
        self.unseen_s[rows] = 0
        self.scores[rows] = sightings.scores
        self.boxes[rows], self.edges[rows] = sightings.boxes, sightings.edges
        self.votes[rows] *= _VOTE_MEMORY
        self.votes[rows, sightings.labels] += sightings.scores

    def outvoted(self, rows: Ints, labels: Ints) -> Bools:
        """Return whether each of these labels has clearly overtaken its row's class."""
        return self.votes[rows, labels] > _LOYALTY * self.votes[rows, self.labels[rows]]


_COLUMNS = [field.name for field in fields(TrackTable)]
