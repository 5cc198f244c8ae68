"""Which track stands for which true road user, frame by frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.evaluation.reference import TrueState
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.results import FrameResult, RoadUser

_LEAST_IOU = 0.3
# Without true boxes: a camera is far surer of a direction than of a range.
_ACROSS_M, _ALONG_M, _ALONG_SHARE = 2.0, 2.0, 0.3
_HOLD_S = 1.5


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    """Where a planner would take a true road user to be."""

    position_m: Floats
    user: RoadUser | None
    """None while the track is not published, and its last path stands in for it."""


class Matcher:
    """Follows one run of results.

    A track that drifts off or ends while nothing is detected still answers for its road user for
    a while. Otherwise losing a road user would count as making no error.
    """

    def __init__(self) -> None:
        self._matched: dict[int, tuple[int, int]] = {}
        """For each true road user, its track's id and when the two last matched."""
        self._published: dict[int, tuple[FrameResult, RoadUser]] = {}

    def update(self, result: FrameResult, known: dict[int, TrueState]) -> dict[int, Estimate]:
        """Return this frame's estimates, under the keys of `known`."""
        pairs = _assign(known, [user for user in result.objects if user.seen])
        self._matched = {
            index: (id_, stamp_ns)
            for index, (id_, stamp_ns) in self._matched.items()
            if 0 <= result.stamp_ns - stamp_ns <= _HOLD_S * 1e9
        } | {index: (id_, result.stamp_ns) for index, id_ in pairs.items()}
        published = self._published | {user.id: (result, user) for user in result.objects}
        self._published = {id_: published[id_] for id_, _ in self._matched.values()}
        return {
            index: _estimate(result, *published[id_])
            for index, (id_, _) in self._matched.items()
            if index in known and (index in pairs or id_ not in pairs.values())
        }


def _assign(known: dict[int, TrueState], users: list[RoadUser]) -> dict[int, int]:
    if not known or not users:
        return {}
    costs = np.array([_costs(truth, users) for truth in known.values()])
    indices, pairs = list(known), zip(*linear_sum_assignment(costs.clip(max=1)), strict=True)
    return {indices[row]: users[column].id for row, column in pairs if costs[row, column] < 1}


def _costs(truth: TrueState, users: list[RoadUser]) -> Floats:
    """Return how badly each track fits. From 1 on, it is another road user."""
    if np.isfinite(truth.box).all():
        boxes = np.array([np.zeros(4) if user.box is None else user.box for user in users])
        costs: Floats = (1 - iou(truth.box[None], boxes)[0]) / (1 - _LEAST_IOU)
        return costs
    x, y = place_m = truth.position_m
    range_m = max(np.hypot(x, y), 1e-6)
    errors_m = np.array([user.position_m for user in users]) - place_m
    along_m, across_m = np.array([[x, y], [-y, x]]) @ errors_m.T / range_m
    misfits: Floats = np.hypot(along_m / (_ALONG_M + _ALONG_SHARE * range_m), across_m / _ACROSS_M)
    return misfits


def _estimate(now: FrameResult, then: FrameResult, user: RoadUser) -> Estimate:
    if now is then:
        return Estimate(user.position_m, user)
    elapsed_s = (now.stamp_ns - then.stamp_ns) / 1e9
    times_s, *axes = user.path.T
    place_m = np.array([*(np.interp(elapsed_s, times_s, axis) for axis in axes), 0])
    if now.ego and then.ego:
        place_m = (now.ego.world_from_base.inverse() @ then.ego.world_from_base).apply(place_m)
    return Estimate(place_m[:2], None)
