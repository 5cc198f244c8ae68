"""The vehicle's fixed frames, as /tf_static gives them."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.geometry.rigid import Rigid

_FARTHEST_M = 1e8  # Room for Earth-centred coordinates.


def frame_name(frame_id: str) -> str:
    """Return a frame's name without the leading slash that ROS 1 allowed."""
    return frame_id.lstrip("/")


def nanoseconds(stamp: Any) -> int:
    """Return a `builtin_interfaces/Time` as one number."""
    return int(stamp.sec * 10**9 + stamp.nanosec)


def rotation_of(quaternion: Any) -> Floats | None:
    """Return a `geometry_msgs/Quaternion` as a matrix, or None if it is far from unit length."""
    x, y, z, w = quaternion.x, quaternion.y, quaternion.z, quaternion.w
    norm = x * x + y * y + z * z + w * w
    if not 0.5 < norm < 2:
        return None
    # Written out, since SciPy's Rotation takes longer than all the rest of a message's conversion.
    s = 2 / norm
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)],
        ]
    )


def vector_of(vector: Any, limit: float) -> Floats | None:
    """Return a Vector3 or Point as an array, or None unless it is finite and within the limit."""
    values = vector.x, vector.y, vector.z
    return np.array(values) if math.hypot(*values) <= limit else None


def rigid_of(position: Any, quaternion: Any) -> Rigid | None:
    """Return the two halves of a pose or transform as one, or None if either is unusable."""
    rotation, translation = rotation_of(quaternion), vector_of(position, _FARTHEST_M)
    return None if rotation is None or translation is None else Rigid(rotation, translation)


class FrameTree:
    """Static transforms, gathered from any number of messages."""

    def __init__(self, base_frame: str) -> None:
        self.base_frame = frame_name(base_frame)
        self._parents: dict[str, tuple[str, Rigid]] = {}
        self._placed = {self.base_frame: Rigid.identity()}

    @property
    def frames(self) -> list[str]:
        """Every frame named so far, whether or not it is joined to the base."""
        return sorted({*self._parents, *(parent for parent, _ in self._parents.values())})

    def add(self, message: Any) -> None:
        """Take in a `TFMessage`. Unusable transforms raise, once the others are in."""
        unusable = []
        for each in message.transforms:
            child = frame_name(each.child_frame_id)
            parent_from_child = rigid_of(each.transform.translation, each.transform.rotation)
            if parent_from_child is None:
                unusable.append(child)
            else:
                self._parents[child] = frame_name(each.header.frame_id), parent_from_child
        self._place_frames()
        if unusable:
            raise BadMessageError(
                "unusable transform", f"no finite, unit transform for {', '.join(unusable)}"
            )

    def base_from(self, frame_id: str) -> Rigid | None:
        """Return a frame's place on the vehicle, or None if no chain joins it to the base."""
        return self._placed.get(frame_name(frame_id))

    def _place_frames(self) -> None:
        self._placed = {self.base_frame: Rigid.identity()}
        neighbours = defaultdict(list)
        for child, (parent, parent_from_child) in self._parents.items():
            neighbours[parent].append((child, parent_from_child))
            neighbours[child].append((parent, parent_from_child.inverse()))
        reached = [self.base_frame]
        for frame in reached:
            for neighbour, frame_from_neighbour in neighbours[frame]:
                if neighbour not in self._placed:
                    self._placed[neighbour] = self._placed[frame] @ frame_from_neighbour
                    reached.append(neighbour)
