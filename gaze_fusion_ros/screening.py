"""Keeps numbers that no filter survives out of the core, whoever has built the sample.

`formats` knows what a message means, and says what is wrong with it. This only asks whether the
numbers can be computed with. Each function counts what it leaves out in `skipped`.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from itertools import compress

import numpy as np

from gaze_fusion_ros.geometry.camera import Camera, Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import (
    UNKNOWN_CLASS,
    Flow,
    Frame,
    GazePoint,
    GazeRay,
    GlassesSample,
    GnssFix,
    GroundVelocity,
    HeadGaze,
    ImuReading,
    Label,
    ObjectList,
    Odometry,
    PupilSample,
    Sample,
    SceneImage,
    Steering,
    TurnSignal,
    Twist,
)
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.limits import FLOW_POINTS, LANE_MARKS, LATEST_NS, OBJECTS_PER_FRAME

# No pixel, metre or variance is larger, and products of a few such numbers stay finite.
_LARGEST = 1e12
# A lever arm multiplies the heading's error, so a far longer one ruins the ego filter's covariance.
_LONGEST_VEHICLE_M = 100.0
# Rates are the flow over its time, so a shorter step gives only noise, and a longer one no rate.
_FLOW_STEP_NS = 10**6, 10**9
_LEAST_FLOW_NOISE_PX = 1e-3
_LABELS = frozenset(map(int, Label))
# No sensor reaches further, and no road user is longer or faster.
_FURTHEST_M, _LONGEST_M, _FASTEST_MPS = 1000.0, 100.0, 150.0
_UUID_BYTES = 16


def admits(sample: Sample | GlassesSample | Frame, skipped: Counter[str]) -> bool:
    """Tell whether the core can take this. A frame's boxes and flow are screened apart."""
    if not _is_stamp(sample.stamp_ns):
        skipped["no stamp"] += 1
    elif not _is_sound(sample):
        skipped[f"absurd numbers in {type(sample).__name__}"] += 1
    else:
        return True
    return False


def with_usable_boxes(frame: Frame, skipped: Counter[str]) -> Frame:
    """Return the frame without unusable boxes, and with only the surest beyond the limit."""
    found = frame.detections
    rows = zip(found.boxes.tolist(), found.scores.tolist(), found.labels.tolist(), strict=True)
    usable = [
        -_LARGEST < left < right < _LARGEST
        and -_LARGEST < top < bottom < _LARGEST
        and 0 <= score <= 1
        and label in _LABELS
        for (left, top, right, bottom), score, label in rows
    ]
    if unusable := usable.count(False):
        skipped["unusable detection"] += unusable
        found = found[np.array(usable)]
    if len(found) > OBJECTS_PER_FRAME:
        skipped[f"box beyond the surest {OBJECTS_PER_FRAME} of a frame"] += (
            len(found) - OBJECTS_PER_FRAME
        )
        found = found[np.sort(np.argsort(-found.scores, kind="stable")[:OBJECTS_PER_FRAME])]
    return frame if found is frame.detections else replace(frame, detections=found)


def with_usable_flow(frame: Frame, skipped: Counter[str]) -> Frame:
    """Return the frame without its flow, if any part of that is unusable."""
    if (flow := frame.flow) is None:
        return frame
    if not _is_flow_into(frame, flow):
        skipped["unusable optical flow"] += 1
        return replace(frame, flow=None)
    # Compiled code would be built anew, in the middle of a drive, for any other type or layout.
    before, after = (np.require(each, float, ["C", "W"]) for each in (flow.before, flow.after))
    return replace(frame, flow=Flow(int(flow.since_ns), before, after, float(flow.noise_px)))


def with_usable_lane_marks(frame: Frame, skipped: Counter[str]) -> Frame:
    """Return the frame without its lane marks, if any part of them is unusable."""
    if (marks := frame.lane_marks) is None:
        return frame
    is_shaped = np.shape(marks)[1:] == (4,) and len(marks) <= LANE_MARKS
    if is_shaped and (abs(marks) < _LARGEST).all():
        return frame
    skipped["unusable lane marks"] += 1
    return replace(frame, lane_marks=None)


def with_usable_objects(found: ObjectList, skipped: Counter[str]) -> ObjectList:
    """Return the list without objects that have no place, and with the nearest beyond the limit.

    Any other value that is absurd becomes one that the source does not say.
    """
    positions_m = np.asarray(found.positions_m, float)
    ranges_m = np.hypot(positions_m[:, 0], positions_m[:, 1])
    usable = ranges_m < _FURTHEST_M
    if unusable := len(found) - np.count_nonzero(usable):
        skipped["unusable object"] += int(unusable)
    if (surplus := len(found) - unusable - OBJECTS_PER_FRAME) > 0:
        skipped[f"object beyond the nearest {OBJECTS_PER_FRAME} of a list"] += int(surplus)
        usable[ranges_m.argsort(kind="stable")[OBJECTS_PER_FRAME:]] = False

    def within(values: Floats, limit: float) -> Floats:
        kept: Floats = np.array(
            values[usable] if unusable or surplus > 0 else values, float, order="C"
        )
        kept[abs(kept) >= limit] = np.nan
        return kept

    velocities_mps = within(found.velocities_mps, _FASTEST_MPS)
    covariances = within(found.position_covariances, _FURTHEST_M)
    covariances += 0 * covariances[:, :1, 1:]  # One NaN makes all unknown.
    labels, uuids = found.labels[usable].astype(int), compress(found.uuids, usable.tolist())
    return replace(
        found,
        stamp_ns=int(found.stamp_ns),
        uuids=tuple(each if each and len(each) == _UUID_BYTES else None for each in uuids),
        labels=np.where((labels >= 0) & (labels <= Label.BUS.value), labels, UNKNOWN_CLASS),
        scores=within(found.scores, _LARGEST).clip(0, 1),
        positions_m=within(positions_m, _FURTHEST_M),
        position_covariances=covariances,
        sizes_m=within(found.sizes_m, _LONGEST_M),
        headings_rad=within(found.headings_rad, _LARGEST),
        velocities_mps=velocities_mps,
    )


def _is_stamp(stamp_ns: int) -> bool:
    return isinstance(stamp_ns, int | np.int64) and 0 <= stamp_ns < LATEST_NS


def _is_flow_into(frame: Frame, flow: Flow) -> bool:
    """A point may have left the image, but not by more than the image's own size."""
    shape, lens = np.shape(flow.before), frame.camera.lens
    side_px = max(lens.width, lens.height)
    return bool(
        _is_stamp(flow.since_ns)
        and _FLOW_STEP_NS[0] <= frame.stamp_ns - flow.since_ns <= _FLOW_STEP_NS[1]
        and _LEAST_FLOW_NOISE_PX <= flow.noise_px < side_px
        and shape[1:] == (2,)
        and shape == np.shape(flow.after)
        and shape[0] <= FLOW_POINTS
        and (abs(np.array([flow.before, flow.after]) - side_px / 2) < 1.5 * side_px).all()
    )


def _is_sound(sample: Sample | GlassesSample | Frame) -> bool:  # noqa: C901
    """Every comparison here is false for NaN."""
    match sample:
        case GazePoint():
            return sample.pixel is None or math.hypot(*sample.pixel) < _LARGEST
        case ImuReading():
            rotation, rates = sample.enu_from_base, sample.angular_velocity_rps
            return (rotation is None or _is_rotation(rotation)) and _size(rates) < _LARGEST
        case Twist():
            return _size(sample.linear_mps) + _size(sample.angular_rps) < _LARGEST
        case GroundVelocity():
            return _size(sample.east_north_mps) < _LARGEST
        case Odometry():
            twist = sample.twist
            is_its_own = twist is None or (twist.stamp_ns == sample.stamp_ns and _is_sound(twist))
            return is_its_own and _is_pose(sample.odom_from_base)
        case GnssFix():
            on_earth = abs(sample.latitude_deg) <= 90 and abs(sample.longitude_deg) < _LARGEST
            on_vehicle = _size(sample.antenna_m) < _LONGEST_VEHICLE_M
            return on_earth and on_vehicle and _size(sample.covariance) < _LARGEST
        case TurnSignal():
            return sample.side in (-1, 0, 1)
        case Steering():
            return abs(sample.curvature) < _LARGEST
        case GazeRay():
            on_vehicle = _size(sample.origin_m) < _LONGEST_VEHICLE_M
            return _is_look(sample) and 0 <= sample.slip_deg < _LARGEST and on_vehicle
        case HeadGaze():
            return _is_look(sample)
        case PupilSample():
            centre_px = sample.pupil.center_px if sample.pupil else ()
            return sample.eye in (0, 1) and math.hypot(*centre_px) < _LARGEST
        case SceneImage():
            return _is_intrinsics(sample.intrinsics)
        case Frame():
            return _is_camera(sample.camera)
        case ObjectList():
            return _is_table(sample) and _size(sample.sensor_m) < _LONGEST_VEHICLE_M


def _is_table(found: ObjectList) -> bool:
    columns = (
        (found.labels, ()),
        (found.scores, ()),
        (found.positions_m, (3,)),
        (found.position_covariances, (2, 2)),
        (found.sizes_m, (3,)),
        (found.headings_rad, ()),
        (found.velocities_mps, (2,)),
    )
    return all(np.shape(column) == (len(found.uuids), *shape) for column, shape in columns)


def _is_look(look: GazeRay | HeadGaze) -> bool:
    has_length = look.direction is None or 1 / _LARGEST < _size(look.direction) < _LARGEST
    return has_length and 0 <= look.sigma_deg < _LARGEST


@lru_cache(maxsize=8)
def _is_camera(camera: Camera) -> bool:
    has_horizon = 0 <= camera.horizon_sigma_rad <= math.pi and camera.bonnet_row_px >= 0
    return has_horizon and _is_intrinsics(camera.lens) and _is_pose(camera.base_from_camera)


def _is_intrinsics(intrinsics: Intrinsics) -> bool:
    least_px = min(
        intrinsics.width, intrinsics.height, intrinsics.matrix[0, 0], intrinsics.matrix[1, 1]
    )
    return (
        bool(least_px >= 1) and _size(intrinsics.matrix) + _size(intrinsics.distortion) < _LARGEST
    )


def _is_pose(pose: Rigid) -> bool:
    return _is_rotation(pose.rotation) and _size(pose.translation) < _LARGEST


def _is_rotation(matrix: Floats) -> bool:
    """Three unit vectors have this size together. A whole proof would cost more than the filter."""
    return abs(_size(matrix) - math.sqrt(3)) < 0.01


def _size(numbers: Floats | None) -> float:
    return 0.0 if numbers is None else math.hypot(*numbers.ravel().tolist())
