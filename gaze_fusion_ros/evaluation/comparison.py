"""The errors of detector alone, gaze alone and fused, for each true road user in each frame."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.evaluation.matching import Estimate, Matcher
from gaze_fusion_ros.evaluation.paired import Pair
from gaze_fusion_ros.evaluation.reference import TrueState, Truth
from gaze_fusion_ros.geometry.angles import angle_to_bounds, azimuth_elevation
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import unit

PAPER_SIZE_PX = (480, 270)
_CENTRE_HEIGHT_M = 0.75
_FOVEA_RAD = math.radians(2.5)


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


def _with_truth(pairs: Iterator[Pair], truth: Truth) -> Iterator[tuple[Pair, dict[int, TrueState]]]:
    before = pair = next(pairs, None)
    while before and pair:
        after = next(pairs, None)
        yield pair, truth.at(*(each.fused.stamp_ns for each in (before, pair, after or pair)))
        before, pair = pair, after


def _look(pair: Pair, found: dict[int, Estimate]) -> tuple[int | None, Floats | None]:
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
    scaled = offset * PAPER_SIZE_PX / (camera.lens.width, camera.lens.height)
    return Error(metres, math.hypot(*offset), math.hypot(*scaled))


def _ttc_s(truth: TrueState, estimate: Estimate, front_m: float) -> float:
    gap_m = truth.position_m[0] - front_m
    if user := estimate.user:
        gap_m -= np.abs([np.cos(user.heading_rad), np.sin(user.heading_rad)]) @ user.size_m[:2] / 2
    return float(max(gap_m, 0) / truth.closing_mps) if truth.closing_mps > 0 else math.inf
