"""The errors of detector alone, gaze alone and fused, for each true road user in each frame."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaze_fusion_ros.evaluation.reference import TrueState, Truth
from gaze_fusion_ros.geometry.angles import angle_to_bounds, azimuth_elevation
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.results import FrameResult, RoadUser
from gaze_fusion_ros.support.arrays import Floats

_LEAST_IOU = 0.3
# Without true boxes: a camera is far surer of a direction than of a range.
_ACROSS_M, _ALONG_M, _ALONG_SHARE = 2.0, 2.0, 0.3
_HOLD_S = 1.5

_PAPER_SIZE_PX = (480, 270)
_CENTRE_HEIGHT_M = 0.75
_FOVEA_RAD = math.radians(2.5)


@dataclass(frozen=True, slots=True, eq=False)
class Pair:
    """The results of one frame, without and with gaze fusion."""

    camera: Camera
    detector: FrameResult
    fused: FrameResult


@dataclass(frozen=True, slots=True)
class Error:
    """A distance from the true centre: on the road, in the image, and at the paper's size."""

    m: float
    px: float
    px_480x270: float


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """One scored road user in one frame, where both runs have an estimate of it."""

    stamp_ns: int
    detector: Error
    fused: Error
    is_missed: bool
    """The detector gave no box for it."""
    gaze: Error | None
    """None unless the driver looks at it. Gaze has no range, so metres are at the true one."""
    place: Floats | None
    """The gaze across and down its box, from 0 to 1 inside. None unless the driver looks at it."""
    ttc_s: float
    """The paper's Eq. 7 on the truth: the gap ahead over its rate. Infinite unless it closes."""


@dataclass(frozen=True, slots=True, eq=False)
class ComparedFrame:
    """What one frame adds to an evaluation."""

    stamp_ns: int
    true_samples: int
    """Scored road users, whether they were tracked or not."""
    rows: list[Comparison]


def compare(pairs: Iterable[Pair], truth: Truth, front_m: float) -> Iterator[ComparedFrame]:
    """Yield each frame's comparisons. No result is kept for longer than its track is held."""
    alone, fused = Matcher(), Matcher()
    for pair, known in _with_truth(iter(pairs), truth):
        without, with_gaze = alone.update(pair.detector, known), fused.update(pair.fused, known)
        looked_at, place = _look(pair, with_gaze)
        rows = []
        for index in sorted(without.keys() & with_gaze.keys()):
            if known[index].is_scored:
                true_m, user = known[index].position_m, without[index].user
                row = Comparison(
                    stamp_ns=pair.fused.stamp_ns,
                    detector=_track_error(pair.camera, without[index].position_m, true_m),
                    fused=_track_error(pair.camera, with_gaze[index].position_m, true_m),
                    is_missed=not (user and user.seen),
                    gaze=_gaze_error(pair, true_m) if index == looked_at else None,
                    place=place if index == looked_at else None,
                    ttc_s=_ttc_s(known[index], with_gaze[index], front_m),
                )
                rows.append(row)
        yield ComparedFrame(pair.fused.stamp_ns, sum(s.is_scored for s in known.values()), rows)


class Matcher:
    """Follows one run of results.

    A track that drifts off or ends while nothing is detected still answers for its road user for
    a while. Otherwise losing a road user would count as making no error.
    """

    def __init__(self) -> None:
        self._matched: dict[int, tuple[int, int]] = {}
        """For each true road user, its track's id and when the two last matched."""
        self._published: dict[int, tuple[FrameResult, RoadUser]] = {}

    def update(self, result: FrameResult, known: dict[int, TrueState]) -> dict[int, _Estimate]:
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


@dataclass(frozen=True, slots=True, eq=False)
class _Estimate:
    """Where a planner would take a true road user to be."""

    position_m: Floats
    user: RoadUser | None
    """None while the track is not published, and its last path stands in for it."""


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
    distances: Floats = np.hypot(
        along_m / (_ALONG_M + _ALONG_SHARE * range_m), across_m / _ACROSS_M
    )
    return distances


def _estimate(now: FrameResult, then: FrameResult, user: RoadUser) -> _Estimate:
    if now is then:
        return _Estimate(user.position_m, user)
    elapsed_s = (now.stamp_ns - then.stamp_ns) / 1e9
    times_s, *axes = user.path.T
    place_m = np.array([*(np.interp(elapsed_s, times_s, axis) for axis in axes), 0])
    if now.ego and then.ego:
        place_m = (now.ego.world_from_base.inverse() @ then.ego.world_from_base).apply(place_m)
    return _Estimate(place_m[:2], None)


def _with_truth(pairs: Iterator[Pair], truth: Truth) -> Iterator[tuple[Pair, dict[int, TrueState]]]:
    before = pair = next(pairs, None)
    while before and pair:
        after = next(pairs, None)
        yield pair, truth.at(*(each.fused.stamp_ns for each in (before, pair, after or pair)))
        before, pair = pair, after


def _look(pair: Pair, found: dict[int, _Estimate]) -> tuple[int | None, Floats | None]:
    """Return the road user whose box is nearest to the gaze, and the gaze's place on that box."""
    gaze = pair.fused.gaze
    boxes = {i: e.user.box for i, e in found.items() if e.user and e.user.box is not None}
    if not gaze or gaze.pixel is None or gaze.event == "saccade" or not boxes:
        return None, None
    pixel = np.array(gaze.pixel)

    def distance(index: int) -> tuple[float, float]:
        corners = boxes[index].reshape(2, 2)
        angles = azimuth_elevation(pair.camera.directions(np.vstack([pixel, corners])))
        outside = angle_to_bounds(angles[0], np.sort(angles[1:], axis=0).ravel())
        return float(outside), math.dist(pixel, corners.mean(axis=0))

    nearest = min(boxes, key=distance)
    if distance(nearest)[0] > _FOVEA_RAD:
        return None, None
    box = boxes[nearest]
    return nearest, (pixel - box[:2]) / np.maximum(box[2:] - box[:2], 1)


def _from_camera(camera: Camera, position_m: Floats) -> Floats:
    offset_m: Floats = (
        np.append(position_m, _CENTRE_HEIGHT_M)[None] - camera.base_from_camera.translation
    )
    return offset_m


def _track_error(camera: Camera, position_m: Floats, true_m: Floats) -> Error:
    pixel = camera.pixels(_from_camera(camera, position_m))[0]
    return _error(camera, math.dist(position_m, true_m), pixel, true_m)


def _gaze_error(pair: Pair, true_m: Floats) -> Error:
    assert pair.fused.gaze
    pixel, centre_m = np.array(pair.fused.gaze.pixel), _from_camera(pair.camera, true_m)
    miss_m = np.cross(unit(pair.camera.directions(pixel[None])), centre_m)
    return _error(pair.camera, float(np.linalg.norm(miss_m)), pixel, true_m)


def _error(camera: Camera, metres: float, pixel: Floats, true_m: Floats) -> Error:
    """The pixels are NaN where a centre lies behind the camera."""
    offset = pixel - camera.pixels(_from_camera(camera, true_m))[0]
    scaled = offset * _PAPER_SIZE_PX / (camera.lens.width, camera.lens.height)
    return Error(metres, math.hypot(*offset), math.hypot(*scaled))


def _ttc_s(truth: TrueState, estimate: _Estimate, front_m: float) -> float:
    gap_m = truth.position_m[0] - front_m
    if user := estimate.user:
        gap_m -= np.abs([np.cos(user.heading_rad), np.sin(user.heading_rad)]) @ user.size_m[:2] / 2
    return float(max(gap_m, 0) / truth.closing_mps) if truth.closing_mps > 0 else math.inf
