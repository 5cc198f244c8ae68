"""Joins the sources' tracks into road users, one source after another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.fusion.association import NO_KEY, associate
from gaze_fusion_ros.fusion.estimates import Estimates
from gaze_fusion_ros.fusion.filter import ACCELERATION, POSITION, VELOCITY
from gaze_fusion_ros.fusion.measurements import RADAR
from gaze_fusion_ros.samples import UNKNOWN_CLASS
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

# The squared Mahalanobis distance within which two sources' tracks may be one road user.
_GATE = 12.0
# A radar knows a velocity, so a bridge over a moving car is not taken for that car.
_RADAR_VELOCITY_GATE = 9.0
# Two estimates disagree beyond the first number of standard deviations. Where the difference would
# delay a warning, the second is enough.
_SIGMAS, _SAFER_SIGMAS = 2.5, 1.5
# Tracks of one road user share its manoeuvres and the ego motion's error, so the second to be
# taken counts as if its covariance were this many times as large.
_SHARED_ERROR = 2.0
# To a radar, a person who crosses its line of sight at this pace seems to stand.
_UNSEEN_CROSSING_MPS = 1.5
# A radar's return that has never moved may be a bridge, even if the radar gives it a class. It is
# then taken to be this likely real, which is enough for an advisory, and too little for an alert.
_NAMED_RETURN_EXISTENCE = 0.6


class SourceTracks(NamedTuple):
    """One input's share of a result."""

    role: str
    estimates: Estimates
    camera_m: Floats | None
    """Where the camera is. None for a list."""


class Merged(NamedTuple):
    """The road users, and what each is made of."""

    estimates: Estimates
    members: Ints
    """A column for each source: the road user's row there, or -1."""
    is_ranged: Bools
    """A list has measured its range."""

    @property
    def is_single(self) -> Bools:
        """Which have one source only."""
        is_single: Bools = (self.members >= 0).sum(axis=1) == 1
        return is_single

    def only(self, stays: Bools) -> Merged:
        """Return these road users."""
        if stays.all():
            return self
        return Merged(self.estimates.take(stays), self.members[stays], self.is_ranged[stays])

    def of_members(self, columns: Sequence[Ints | Bools], missing: int) -> Ints:
        """Return a value of each member, given a column for each source."""
        values = np.full(self.members.shape, missing)
        for source, column in enumerate(columns):
            if len(column):
                values[:, source] = column[self.members[:, source]]
        values[self.members < 0] = missing
        return values


class Disagreements(NamedTuple):
    """For each pair of estimates, as seen from the camera that made the second."""

    across: Bools
    along: Bools
    is_safer: Bools
    """The first has it clearly further off, or closing more slowly."""


def partners_in(first: Estimates, second: Estimates) -> Ints:
    """Return the row of the first that each of the second is, or -1, whatever they were before."""
    one, other = (each.candidates(np.full(len(each.ids), NO_KEY)) for each in (first, second))
    return associate(one, other, _GATE, math.inf).partners


def disagreements(listed: Estimates, pictured: Estimates, camera_m: Floats) -> Disagreements:
    """Compare parallel rows."""
    rays = pictured.states[:, :VELOCITY] - camera_m[:2]
    rays /= np.maximum(np.hypot(*rays.T), 1e-9)[:, None]
    axes = np.stack([rays, rays[:, ::-1] * (-1, 1)], axis=1)
    errors, covariances = listed.states - pictured.states, listed.covariances + pictured.covariances

    def sigmas(at: int, spreads: Floats) -> Floats:
        """Return by how many standard deviations they differ, along the ray and across it."""
        apart = (axes @ errors[:, at : at + 2, None])[..., 0]
        ratios: Floats = apart / np.sqrt(((axes @ spreads) * axes).sum(axis=2))
        return ratios.T

    along, across = np.abs(sigmas(POSITION, position_spreads(listed, pictured))) > _SIGMAS
    further, _ = sigmas(POSITION, covariances[:, :VELOCITY, :VELOCITY])
    slower, _ = sigmas(VELOCITY, covariances[:, VELOCITY:, VELOCITY:])
    return Disagreements(across, along, np.maximum(further, slower) > _SAFER_SIGMAS)


def position_spreads(listed: Estimates, pictured: Estimates) -> Floats:
    """Return the covariances of parallel rows' differences. Margins are wider, being for gates."""
    covariances = (listed.covariances + pictured.covariances)[:, :VELOCITY, :VELOCITY]
    return covariances + listed.margins / 2 + pictured.margins / 4


def merge(sources: list[SourceTracks], keys: list[Ints]) -> Merged:
    """Return the road users. `keys` are the ids that each source's rows were last published under.

    An earlier source decides class and shape. What needs a partner and has none is left out.
    """
    merged, own_keys = sources[0].estimates, keys[0]
    members = np.full((len(own_keys), len(sources)), -1)
    members[:, 0] = np.arange(len(own_keys))
    is_ranged = np.full(len(own_keys), sources[0].camera_m is None)
    for column, (role, added, camera_m) in enumerate(sources[1:], 1):
        if not len(added.ids):
            continue
        sides = merged.candidates(own_keys), added.candidates(keys[column])
        pairs = associate(*sides, _GATE, _RADAR_VELOCITY_GATE if role == RADAR else math.inf)
        # A track that coasts beside another's partner is a second one of that road user, and so
        # is a further reflection from it.
        is_new = (pairs.partners < 0) & ~(pairs.is_near & (~added.seen | (role == RADAR)))
        (paired,), (new,) = (pairs.partners >= 0).nonzero(), is_new.nonzero()
        merged, rows = merged.followed_by(added.take(new)), pairs.partners[paired]
        own_keys = np.append(own_keys, keys[column][new])
        own_keys[rows] = np.where(own_keys[rows] == NO_KEY, keys[column][paired], own_keys[rows])
        members = np.vstack([members, np.full((len(new), len(sources)), -1)])
        members[rows, column], members[len(is_ranged) :, column] = paired, new
        weighed = _perhaps_crossing(added) if role == RADAR else added
        absorb(merged, rows, weighed, paired, is_ranged, camera_m is None)
        is_ranged[rows] |= camera_m is None
        is_ranged = np.append(is_ranged, np.full(len(new), camera_m is None))
    return Merged(merged, members, is_ranged).only(merged.stands_alone)


def on_its_own(radar: SourceTracks) -> SourceTracks:
    """Let a radar's standing returns with a class count, as there is no other source to ask."""
    own = radar.estimates
    is_named = ~own.stands_alone & (own.labels != UNKNOWN_CLASS) & (own.existences == 1)
    existences = np.where(is_named, _NAMED_RETURN_EXISTENCE, own.existences)
    named = own._replace(existences=existences, stands_alone=own.stands_alone | is_named)
    return radar._replace(estimates=named)


def _perhaps_crossing(returns: Estimates) -> Estimates:
    """Leave it to the other sources whether a return that seems to stand moves sideways."""
    across = returns.states[:, 1::-1] * (1, -1) * ~returns.stands_alone[:, None]
    across *= _UNSEEN_CROSSING_MPS / np.maximum(np.hypot(*across.T), 1e-9)[:, None]
    covariances = returns.covariances.copy()
    covariances[:, VELOCITY:, VELOCITY:] += across[:, :, None] * across[:, None]
    return returns._replace(covariances=covariances)


@compiled
def absorb(
    merged: Estimates,
    rows: Ints,
    added: Estimates,
    added_rows: Ints,
    is_ranged: Bools,
    is_list: bool,  # noqa: FBT001
) -> None:
    """Improve these rows by another source's tracks of the same road users."""
    for index, row in enumerate(rows):
        other = added_rows[index]
        state, covariance = merged.states[row], merged.covariances[row]
        given, noise = added.states[other], added.covariances[other].copy()
        margin = added.margins[other].copy()
        if is_list and not is_ranged[row]:  # The list leads, and the camera is what is added.
            given, noise, margin = state.copy(), covariance.copy(), merged.margins[row].copy()
            _copy(state, added.states[other])
            _copy(covariance.ravel(), added.covariances[other].ravel())
            _copy(merged.margins[row].ravel(), added.margins[other].ravel())
        innovation = np.zeros(ACCELERATION)
        for i in range(ACCELERATION):
            innovation[i] = given[i] - state[i]
            for j in range(ACCELERATION):
                noise[i, j] *= _SHARED_ERROR
                if max(i, j) < VELOCITY:
                    noise[i, j] += margin[i, j] + merged.margins[row, i, j]
        kalman.update(state[:ACCELERATION], covariance, innovation, np.eye(ACCELERATION), noise)

        if merged.labels[row] == UNKNOWN_CLASS:
            merged.labels[row] = added.labels[other]
        for i, size_m in enumerate(merged.shapes_m[row]):
            merged.shapes_m[row, i] = added.shapes_m[other, i] if math.isnan(size_m) else size_m
        if math.isnan(merged.headings_rad[row]):
            merged.headings_rad[row] = added.headings_rad[other]
        merged.scores[row] = max(merged.scores[row], added.scores[other])
        merged.existences[row] = max(merged.existences[row], added.existences[other])
        merged.seen[row] |= added.seen[other]
        merged.stands_alone[row] = True


@compiled
def _copy(target: Floats, source: Floats) -> None:
    for i, value in enumerate(source):
        target[i] = value
