"""What one source knows of the road users at a result's stamp, in the form that is merged."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.fusion.association import Candidates
from gaze_fusion_ros.fusion.filter import ACCELERATION, STATES, VELOCITY
from gaze_fusion_ros.results import Tracks
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

LENGTH, WIDTH, HEIGHT, FLOOR = range(4)
"""A shape's row. The floor is its underside's height above `base_link`."""
# A camera's range rests on the class's usual size, and its bearing on its extrinsics.
_RANGE_SHARE, _BEARING_RAD = 0.1, 0.01
# A guessed camera's field of view may be off by a fifth.
_GUESSED_RANGE_SHARE, _GUESSED_BEARING_RAD = 0.3, 0.08
# Two sources see different sides of a road user, so their centres differ by about this.
_CENTRE_M, _CENTRE_SHARE, _USUAL_LENGTH_M = 0.2, 0.1, 4.0
_VELOCITY_SLACK_MPS = 1.0
# What a road user and our estimate of its motion may do while nothing sees it.
_UNSEEN_MPS2 = 1.0


class Estimates(NamedTuple):
    """Parallel arrays in `base_link`. NaN stands for a shape or a heading that is not known."""

    ids: Ints
    labels: Ints
    """Values of `Label`, or `UNKNOWN_CLASS`."""
    scores: Floats
    existences: Floats
    seen: Bools
    stands_alone: Bools
    """It is published even if no other source has it."""
    states: Floats
    """Position, velocity and acceleration."""
    covariances: Floats
    """4x4, of position and velocity."""
    margins: Floats
    """2x2: how much further than its covariance says another source may place it."""
    shapes_m: Floats
    headings_rad: Floats

    @staticmethod
    def of(tracks: Tracks, camera_m: Floats, *, is_guessed: bool) -> Estimates:
        """Return a camera's tracks. Their accelerations are too rough to lend to another source."""
        count = len(tracks)
        sigmas = _GUESSED_RANGE_SHARE, _GUESSED_BEARING_RAD
        sigmas = sigmas if is_guessed else (_RANGE_SHARE, _BEARING_RAD)
        along = tracks.positions_m - camera_m[:2]
        along, across = sigmas[0] * along, sigmas[1] * along[:, ::-1] * (1, -1)
        return Estimates(
            tracks.ids.copy(),
            tracks.labels.copy(),
            tracks.scores.copy(),
            tracks.existences.copy(),
            tracks.seen.copy(),
            np.ones(count, bool),
            np.hstack([tracks.positions_m, tracks.velocities_mps, np.zeros((count, 2))]),
            tracks.covariances.copy(),
            along[:, :, None] * along[:, None] + across[:, :, None] * across[:, None],
            np.hstack([tracks.sizes_m, np.zeros((count, 1))]),
            tracks.headings_rad.copy(),
        )

    def take(self, rows: Bools | Ints) -> Estimates:
        """Return these rows."""
        return Estimates._make(column[rows] for column in self)

    def followed_by(self, other: Estimates) -> Estimates:
        """Return the rows of both."""
        return Estimates._make(map(np.concatenate, zip(self, other, strict=True)))

    def carried(self, place: tuple[float, float, float], ahead_s: float) -> Estimates:
        """Return them so much later, in axes in which their own have this x, y and yaw."""
        states, covariances, margins = carry(
            self.states, self.covariances, self.margins, place, ahead_s
        )
        return self._replace(
            states=states,
            covariances=covariances,
            margins=margins,
            headings_rad=self.headings_rad + place[2],
        )

    def candidates(self, keys: Ints) -> Candidates:
        """Return them for an association with another source."""
        return Candidates(
            self.states[:, :VELOCITY].copy(),
            self.covariances[:, :VELOCITY, :VELOCITY] + self.margins,
            self.states[:, VELOCITY:ACCELERATION].copy(),
            self.covariances[:, 2, 2] + self.covariances[:, 3, 3] + _VELOCITY_SLACK_MPS**2,
            self.labels,
            keys,
        )


@compiled
def centre_margin(length_m: float) -> float:
    """Return the margin of a list's object on each axis."""
    return (_CENTRE_M + _CENTRE_SHARE * (length_m if length_m > 0 else _USUAL_LENGTH_M)) ** 2


@compiled
def carry(
    states: Floats,
    covariances: Floats,
    margins: Floats,
    place: tuple[float, float, float],
    ahead_s: float,
) -> tuple[Floats, Floats, Floats]:
    """Return the arrays of `Estimates.carried`."""
    states, covariances, margins = states.copy(), covariances.copy(), margins.copy()
    cos, sin = math.cos(place[2]), math.sin(place[2])
    for row in range(len(states)):
        state, covariance = states[row], covariances[row]
        for at in range(0, STATES, 2):
            x, y = state[at], state[at + 1]
            state[at], state[at + 1] = cos * x - sin * y, sin * x + cos * y
        _turn(covariance, cos, sin)
        _turn(margins[row], cos, sin)
        for axis in range(2):
            state[axis] += place[axis] + state[VELOCITY + axis] * ahead_s
            for i in range(ACCELERATION):
                covariance[axis, i] += covariance[VELOCITY + axis, i] * ahead_s
            for i in range(ACCELERATION):
                covariance[i, axis] += covariance[i, VELOCITY + axis] * ahead_s
        for axis in range(2):
            covariance[axis, axis] += (_UNSEEN_MPS2 * ahead_s**2 / 2) ** 2
            covariance[VELOCITY + axis, VELOCITY + axis] += (_UNSEEN_MPS2 * ahead_s) ** 2
    return states, covariances, margins


@compiled
def _turn(covariance: Floats, cos: float, sin: float) -> None:
    """Turn each pair of x and y in a covariance."""
    for at in range(0, len(covariance), 2):
        for i in range(len(covariance)):
            x, y = covariance[at, i], covariance[at + 1, i]
            covariance[at, i], covariance[at + 1, i] = cos * x - sin * y, sin * x + cos * y
        for i in range(len(covariance)):
            x, y = covariance[i, at], covariance[i, at + 1]
            covariance[i, at], covariance[i, at + 1] = cos * x - sin * y, sin * x + cos * y
