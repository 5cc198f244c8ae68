"""Whether an object list can be trusted: it may stop, freeze, or contradict the camera."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gaze_fusion_ros.fusion.association import may_be_one
from gaze_fusion_ros.fusion.estimates import Estimates
from gaze_fusion_ros.fusion.list_offset import ListOffset
from gaze_fusion_ros.fusion.measurements import RADAR
from gaze_fusion_ros.fusion.merging import disagreements, partners_in
from gaze_fusion_ros.fusion.poses import Pose
from gaze_fusion_ros.results import SourceState
from gaze_fusion_ros.samples import ObjectList
from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.timeline import Cadence

LIST_FAULTS: dict[SourceState, str] = {
    "lost": "has stopped. Check its node, and its topic's publisher.",
    "unsynchronised": "is on another clock than the camera, or over 0.5 s late. Synchronise it.",
    "frozen": "repeats one list under new stamps, so it is left out. Restart its node.",
    "contradicted": (
        "puts road users elsewhere than the camera does, so it is left out. Check its frame_id, "
        "its transform, its stamps and the camera's extrinsics."
    ),
}
"""The cause and the remedy."""

# A source that pads its rate repeats a list for less time than this.
_FROZEN_S, _MOVING_MPS = 0.3, 1.0
# Beyond this, a camera's range is too rough to hold against a list.
_FURTHEST_M = 45.0
# Agreement is counted in seconds of one road user, and fades with each of these times. Disagreement
# that exceeds it, and the least amount, makes a list suspect in the first, and wrong in the second.
_MEMORIES_S = np.array([0.3, 1.5])
_RECENT, _LASTING = range(2)
_SUSPECT_S, _WRONG_S = 0.01, 0.6
# As for ego motion, a source is taken back once it has agreed for this long.
_PROBATION_S = 5.0
# Where a mirrored list, or one in a frame that is turned, would have a road user.
_WRONG_FRAMES = np.array(
    [[[1, 0], [0, -1]], [[0, -1], [1, 0]], [[0, 1], [-1, 0]], [[-1, 0], [0, -1]], [[0, 1], [1, 0]]]
)
# There, the camera's place may be off by a metre and this share. A wrong origin adds up to this.
_SAME_PLACE_SHARE, _OFFSET_M = 0.15, 6.0


def fault_sentences(
    states: Mapping[str, SourceState], faults: Mapping[SourceState, str]
) -> tuple[str, ...]:
    """Return a sentence for each role that is not ok."""
    failed = ((role, state) for role, state in states.items() if state != "ok")
    return tuple(f"The {role} input {faults[state]}" for role, state in failed)


class ListCheck:
    """A verdict outlasts the scene, as a wrong transform does."""

    def __init__(self, role: str) -> None:
        # A radar places a reflection, which may lie anywhere on a lorry.
        self._offset = None if role == RADAR else ListOffset()
        self._is_contradicted = False
        self._agreed_s = self._reach_m = 0.0
        self._agreeing_s, self._disagreeing_s = np.zeros((2, len(_MEMORIES_S)))
        self.start_afresh()

    def start_afresh(self) -> None:
        """Forget what rests on stamps."""
        self.cadence = Cadence()
        self._last: ObjectList | None = None
        self._repeated_s = 0.0

    @property
    def advice(self) -> tuple[str, ...]:
        """A cause and a remedy for an offset that is too small to leave the list out for."""
        return (self._offset.advice,) if self._offset and self._offset.advice else ()

    @property
    def is_suspect(self) -> bool:
        """It has mostly contradicted the camera just now, which may yet be chance."""
        return bool(self._disagreeing_s[_RECENT] > self._agreeing_s[_RECENT] + _SUSPECT_S)

    def covers(self, positions_m: Floats) -> Bools:
        """Tell at which places in the camera's view the list has shown that it finds things."""
        is_covered: Bools = (np.hypot(*positions_m.T) < self._reach_m) & (not self.is_suspect)
        return is_covered

    def is_fresh(self, found: ObjectList, pose: Pose, tracked: Estimates | None) -> bool:
        """Tell whether a list holds news. An exact repeat does only if nothing should move."""
        last = self._last
        is_repeat = last and np.array_equal(found.positions_m[:, :2], last.positions_m[:, :2])
        if last and is_repeat and (self._repeated_s or _should_move(found, pose, tracked)):
            self._repeated_s = (found.stamp_ns - last.stamp_ns) / 1e9
            return False
        self._last, self._repeated_s = found, 0.0
        return True

    def compare(
        self, own: Estimates, clearly_seen: Estimates | None, camera_m: Floats, dt_s: float
    ) -> None:
        """Weigh the list's tracks against those that the main camera sees clearly."""
        agreeing = disagreeing = 0
        if clearly_seen and len(own.ids):
            partners = partners_in(own, clearly_seen)
            agrees = partners >= 0
            pairs = own.take(partners[agrees]), clearly_seen.take(agrees)
            if self._offset:
                self._offset.update(*pairs, camera_m, dt_s)
            apart = disagreements(*pairs, camera_m)
            agrees[agrees] = ~(apart.across | apart.along)
            is_spare = own.stands_alone.copy()
            is_spare[partners[agrees]] = False
            is_near = np.hypot(*clearly_seen.states[:, :2].T) < _FURTHEST_M
            agreeing = int((is_near & agrees).sum())
            if (is_missing := is_near & ~agrees).any():
                disagreeing = _misplaced(
                    clearly_seen.take(is_missing), own.take(is_spare), agreeing
                )
            if agreeing:
                self._reach_m = np.hypot(*own.states[:, :2].T).max(initial=self._reach_m)
        self._weigh(agreeing, disagreeing, dt_s)

    def state(self, stamp_ns: int, *, unsynchronised: bool) -> SourceState:
        """Return the list's state at a result."""
        if self.cadence.has_stopped(stamp_ns):
            return "unsynchronised" if unsynchronised else "lost"
        if self._repeated_s > _FROZEN_S:
            return "frozen"
        return "contradicted" if self._is_contradicted else "ok"

    def _weigh(self, agreeing: int, disagreeing: int, dt_s: float) -> None:
        kept = np.exp(-dt_s / _MEMORIES_S)
        self._agreeing_s = kept * self._agreeing_s + agreeing * dt_s
        self._disagreeing_s = kept * self._disagreeing_s + disagreeing * dt_s
        if self._disagreeing_s[_LASTING] > max(self._agreeing_s[_LASTING], _WRONG_S):
            self._is_contradicted = True
        self._agreed_s = 0.0 if self.is_suspect else self._agreed_s + dt_s * bool(agreeing)
        self._is_contradicted &= self._agreed_s < _PROBATION_S


def _should_move(found: ObjectList, pose: Pose, tracked: Estimates | None) -> bool:
    own_mps = np.array([pose.forward_mps, pose.left_mps])
    relative_mps = found.velocities_mps - (0 if found.velocities_are_relative else own_mps)
    if tracked and not np.isfinite(relative_mps).any():
        relative_mps = tracked.states[:, 2:4] - own_mps
    return bool(len(found) and (np.hypot(*relative_mps.T) > _MOVING_MPS).any())


def _misplaced(missing: Estimates, spare: Estimates, agreeing: int) -> int:
    """Return how many of the road users that the list lacks it seems to have elsewhere.

    That it lacks one says nothing: it may not cover that side or that class, or the camera may be
    wrong.
    """
    missing_m, spare_m = missing.states[:, :2], spare.states[:, :2]
    fits = may_be_one(missing.labels, spare.labels)
    is_ahead = spare_m[:, 0] > np.abs(spare_m[:, 1])
    if not agreeing and (count := _most_pairs(fits & is_ahead)) > 1:
        return count
    slack_m = 1 + _SAME_PLACE_SHARE * np.hypot(*missing_m.T)[:, None]
    is_offset = np.linalg.norm(missing_m[:, None] - spare_m, axis=-1) < slack_m + _OFFSET_M
    elsewhere_m = (missing_m @ _WRONG_FRAMES)[:, :, None] - spare_m
    in_frames = fits & (np.linalg.norm(elsewhere_m, axis=-1) < slack_m)
    # One road user fits a wrong frame by chance, as a follower at the lead car's distance does.
    is_explained = fits & is_offset
    for in_frame in in_frames:
        is_explained |= in_frame & (_most_pairs(in_frame) > 1)
    return _most_pairs(is_explained)


def _most_pairs(may_pair: Bools) -> int:
    """Return a bound on how many rows can each have a column of their own."""
    return int(min(may_pair.any(axis=0).sum(), may_pair.any(axis=1).sum()))
