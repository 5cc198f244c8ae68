"""What each kind of object list says of its objects, still in the list's own frame."""

from __future__ import annotations

import math
import uuid
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from gaze_fusion_ros.detection.classes import Kind, kind_of
from gaze_fusion_ros.formats.ros.detections import best_guess
from gaze_fusion_ros.samples import UNKNOWN_CLASS, Label
from gaze_fusion_ros.support.arrays import Floats

_AUTOWARE_LABELS = {
    1: Label.CAR,
    2: Label.TRUCK,
    3: Label.BUS,
    4: Label.TRUCK,  # a trailer
    5: Label.MOTORCYCLIST,
    6: Label.CYCLIST,
    7: Label.PERSON,
}
_DRIVABLE = (10, 11)  # Over it, as a leaf, and under it, as a bridge.
# Autoware's radar drivers put its labels in the range that RadarTrack leaves to vendors.
_RADAR_LABELS = {32000 + number: label for number, label in _AUTOWARE_LABELS.items()}
# In a list, a two-wheeler stands for its rider too.
_RIDDEN = {Label.BICYCLE: Label.CYCLIST, Label.MOTORCYCLE: Label.MOTORCYCLIST}
_FURTHER_WORDS = {
    "vehicle": Label.CAR,
    "trailer": Label.TRUCK,
    "construction_vehicle": Label.TRUCK,
    "bike": Label.CYCLIST,
    "human": Label.PERSON,
}
_ALIKE = (
    (Label.PERSON,),
    (Label.CYCLIST, Label.MOTORCYCLIST),
    (Label.CAR, Label.TRUCK, Label.BUS),
)
_ID_NAMESPACE = uuid.UUID("5c0f3a52-8f0b-4b53-9a6e-0d6c1f2b7e41")
_LONGEST_NAME = 100

_XYZ, _XYZW = attrgetter("x", "y", "z"), attrgetter("x", "y", "z", "w")
_PROBABILITY = attrgetter("probability")
_NOT_SAID, _NO_TURN = (math.nan,) * 3, (0.0, 0.0, 0.0, 1.0)
_NO_COVARIANCE = np.zeros(36)
_NO_COVARIANCE.flags.writeable = False

LABEL, SCORE, HAS_HEADING = 0, 1, 2
POSITION, ORIENTATION, SIZE, OFFSET, VELOCITY = (
    slice(3, 6),
    slice(6, 10),
    slice(10, 13),
    slice(13, 15),
    slice(15, 18),
)
NUMBERS = 18
"""The places in `Sent.numbers`. Size, offset and velocity are along the object's own axes.

The offset leads from the position to the centre. A score of zero was not filled in.
"""


class Sent(NamedTuple):
    """One object. Its numbers lie in a row, as a list's rows then become an array at once."""

    uuid: bytes | None
    numbers: tuple[float, ...]
    covariance: Floats
    """As the message has it: a pose's 36 numbers, or a position's upper triangle."""


def tracked_objects(message: Any) -> Iterator[Sent]:
    """Read Autoware's TrackedObjects."""
    twists = [_XYZ(each.kinematics.twist_with_covariance.twist.linear) for each in message.objects]
    # No flag says that a tracker leaves the twists out.
    has_twists = any(map(any, twists))
    for each, twist in zip(message.objects, twists, strict=True):
        kinematics = each.kinematics
        velocity = twist if has_twists or kinematics.is_stationary else _NOT_SAID
        if numbers := _autoware_numbers(each, velocity):
            covariance = kinematics.pose_with_covariance.covariance
            yield Sent(each.object_id.uuid.tobytes(), numbers, covariance)


def detected_objects(message: Any) -> Iterator[Sent]:
    """Read Autoware's DetectedObjects."""
    for each in message.objects:
        kinematics = each.kinematics
        twist, pose = kinematics.twist_with_covariance.twist, kinematics.pose_with_covariance
        velocity = _XYZ(twist.linear) if kinematics.has_twist else _NOT_SAID
        if numbers := _autoware_numbers(each, velocity):
            has_covariance = kinematics.has_position_covariance
            yield Sent(None, numbers, pose.covariance if has_covariance else _NO_COVARIANCE)


def _autoware_numbers(each: Any, velocity: tuple[float, ...]) -> tuple[float, ...] | None:
    kind, score, classes = 0, each.existence_probability, each.classification
    if classes:
        best = classes[0] if len(classes) == 1 else max(classes, key=_PROBABILITY)
        kind, score = best.label, score or best.probability
    if kind in _DRIVABLE:
        return None
    pose = each.kinematics.pose_with_covariance.pose
    turn = _XYZW(pose.orientation)
    has_heading = each.kinematics.orientation_availability > 0 or turn != _NO_TURN
    label, extent = _AUTOWARE_LABELS.get(kind, UNKNOWN_CLASS), _extent(each.shape)
    return (label, score, has_heading, *_XYZ(pose.position), *turn, *extent, *velocity)


def _extent(shape: Any) -> tuple[float, ...]:
    """Return the size and the offset."""
    size = shape.dimensions
    if shape.type == shape.POLYGON and (points := shape.footprint.points):
        xs, ys = [point.x for point in points], [point.y for point in points]
        back, front, right, left = min(xs), max(xs), min(ys), max(ys)
        return front - back, left - right, size.z, (front + back) / 2, (left + right) / 2
    return size.x, size.x if shape.type == shape.CYLINDER else size.y, size.z, 0.0, 0.0


def detections_3d(message: Any) -> Iterator[Sent]:
    """Read a Detection3DArray."""
    for each in message.detections:
        pose, size = each.bbox.center, _XYZ(each.bbox.size)
        label, score, covariance = UNKNOWN_CLASS, 0.0, _NO_COVARIANCE
        if each.results:
            name, score, best = best_guess(each.results)
            label, covariance = _label_of(name, size), best.pose.covariance
            if not any(_XYZ(pose.position)):  # Depth cameras' drivers fill only the other pose.
                pose = best.pose.pose
        place = *_XYZ(pose.position), *_XYZW(pose.orientation)
        numbers = (label, score, True, *place, *size, 0.0, 0.0, *_NOT_SAID)
        yield Sent(_uuid_of(getattr(each, "id", "")[:_LONGEST_NAME]), numbers, covariance)


def _label_of(name: str, size: tuple[float, ...]) -> int:
    """Each data set numbers its classes in its own way, so COCO's holds only if the size agrees."""
    label = _named(name[:_LONGEST_NAME])
    if not name.isdecimal() or not (alike := _alike_in_size(*size)):
        return label
    return label if label in alike else alike[0]


@lru_cache(maxsize=256)
def _named(name: str) -> int:
    # The last word that is known counts, as in nuScenes' `vehicle.bus.rigid`.
    for word in reversed(name.lower().split(".")):
        if word in _FURTHER_WORDS:
            return _FURTHER_WORDS[word]
        if (kind := kind_of(word)) is not None and kind != Kind.TRAFFIC_LIGHT:
            return _RIDDEN.get(Label(kind), Label(kind))
    return UNKNOWN_CLASS


def _alike_in_size(x_m: float, y_m: float, height_m: float) -> tuple[Label, ...]:
    """Return the classes that an upright box of this size may be of, the likeliest first."""
    people, riders, vehicles = _ALIKE
    length_m, width_m = max(x_m, y_m), min(x_m, y_m)
    if not (height_m > 1.2 and width_m > 0.2):
        return ()
    if width_m < 1.2:
        return people if length_m < 1.3 else riders + people if length_m < 2.6 else ()
    return () if length_m < 2.3 else vehicles if length_m < 6 else (Label.TRUCK, *vehicles)


@lru_cache(maxsize=4096)
def _uuid_of(name: str) -> bytes | None:
    """An id that is no UUID always gives the same one."""
    try:
        return uuid.UUID(name).bytes
    except ValueError:
        return uuid.uuid5(_ID_NAMESPACE, name).bytes if name else None


def radar_tracks(message: Any) -> Iterator[Sent]:
    """Read RadarTracks, whose objects have the radar's axes."""
    for each in message.tracks:
        label = _RADAR_LABELS.get(each.classification, UNKNOWN_CLASS)
        place = *_XYZ(each.position), *_NO_TURN
        numbers = (label, 0.0, False, *place, *_XYZ(each.size), 0.0, 0.0, *_XYZ(each.velocity))
        yield Sent(each.uuid.uuid.tobytes(), numbers, each.position_covariance)
