"""The tree of frames, as /tf and /tf_static give it."""

from __future__ import annotations

import math
import threading
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gaze_fusion_ros.formats.ros.standard_outputs import ODOMETRY_FRAME
from gaze_fusion_ros.geometry.rotations import Rigid, partway
from gaze_fusion_ros.support.arrays import Floats

_FARTHEST_M = 1e8  # Room for Earth-centred coordinates.

# A pose may trail the image. Braking hard for this long puts a constant velocity 0.2 m off.
EXTRAPOLATION_NS = 200_000_000
# Two poses further apart than this say little about the way between them, or lie across a jump.
_GAP_NS = 1_000_000_000
_KEPT = 500  # Poses of each link: 5 s at 100 Hz, far longer than an image is in the pipeline.
# Other nodes may give a frame to every object that they see, without end. Beyond so many, only the
# frames that are asked for are kept.
_ANY_FRAMES = 32


class TransformTree:
    """The sensors' static places on the vehicle, and the vehicle's pose in the frames above it.

    Any thread may use it.
    """

    def __init__(self, base_frame: str) -> None:
        self.base_frame = frame_name(base_frame)
        # Each link is kept under its child, as a frame has only one parent.
        self._static: dict[str, _Link] = {}
        self._moving: dict[str, deque[_Link]] = {}
        self._base_from = {self.base_frame: Rigid.identity()}
        self._followed: deque[str] = deque(maxlen=_ANY_FRAMES)
        self._lock = threading.Lock()

    @property
    def static_frames(self) -> list[str]:
        """Every frame that /tf_static has named, whether or not it is joined to the base."""
        with self._lock:
            return sorted({*self._static, *(link.parent for link in self._static.values())})

    @property
    def base_has_parent(self) -> bool:
        """Whether another node publishes the base frame's pose."""
        return self.base_frame in self._static or self.base_frame in self._moving

    def add(self, message: Any, *, static: bool) -> list[str]:
        """Take in a `TFMessage`, and return the child frames whose transforms are unusable."""
        unusable = []
        for each in message.transforms:
            parent, child = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
            # Our own odometry comes back on /tf.
            if not static and (parent == ODOMETRY_FRAME or not self._is_kept(child)):
                continue
            parent_from_child = rigid_of(each.transform.translation, each.transform.rotation)
            if parent_from_child is None:
                unusable.append(child)
                continue
            link = _Link(nanoseconds(each.header.stamp), parent, parent_from_child)
            with self._lock:
                if static:
                    self._static[child] = link
                else:
                    _extend(self._moving.setdefault(child, deque(maxlen=_KEPT)), link)
        if static:
            with self._lock:
                self._base_from = _static_places(self.base_frame, self._static)
        return unusable

    def base_from(self, frame_id: str) -> Rigid | None:
        """Return a frame's place on the vehicle, or None if no static chain joins the two."""
        return self._base_from.get(frame_name(frame_id))

    def follow(self, frame_id: str) -> None:
        """Keep the transforms above this frame from now on, however many others there are."""
        if (frame := frame_name(frame_id)) not in self._followed:
            self._followed.append(frame)

    def base_from_at(self, frame_id: str, stamp_ns: int, ahead_ns: int) -> Rigid | None:
        """Return any frame's place at a time, at most `ahead_ns` after the newest transforms."""
        if placed := self.base_from(frame_id):
            return placed
        choose = partial(_at, stamp_ns=stamp_ns, ahead_ns=ahead_ns)
        above_base = self._poses_above(self.base_frame, choose)
        for frame, pose in self._poses_above(frame_name(frame_id), choose).items():
            if placed := self._base_from.get(frame):
                return placed @ pose
            if frame in above_base:
                return above_base[frame].inverse() @ pose
        return None

    def from_base(self, frame: str, stamp_ns: int) -> Rigid | None:
        """Return the base frame's pose in a frame above it, or None if it is unknown just then."""
        choose = partial(_at, stamp_ns=stamp_ns, ahead_ns=EXTRAPOLATION_NS)
        return self._poses_above(self.base_frame, choose).get(frame_name(frame))

    def _poses_above(self, frame: str, choose: _Choice) -> dict[str, Rigid]:
        """Return a frame's pose in itself and in each frame above it."""
        pose = Rigid.identity()
        poses = {frame: pose}
        for link in self._chain(frame, choose):
            pose = link.parent_from_child @ pose
            poses.setdefault(link.parent, pose)
        return poses

    def _is_kept(self, frame: str) -> bool:
        if frame in self._moving or len(self._moving) < _ANY_FRAMES:
            return True
        starts = self.base_frame, *self._followed
        links = (link for start in starts for link in self._chain(start, itemgetter(-1)))
        return frame in starts or any(link.parent == frame for link in links)

    def _chain(self, reached: str, choose: _Choice) -> list[_Link]:
        """Return the links from a frame upwards, up to a gap or a loop."""
        links: dict[str, _Link] = {}
        with self._lock:
            while reached not in links:
                history = self._moving.get(reached)
                link = self._static.get(reached) or (choose(history) if history else None)
                if link is None:
                    break
                links[reached] = link
                reached = link.parent
        return list(links.values())


def frame_name(frame_id: str) -> str:
    """Return a frame's name without the leading slash that ROS 1 allowed."""
    return frame_id.lstrip("/")


def nanoseconds(stamp: Any) -> int:
    """Return a `builtin_interfaces/Time` as one number."""
    return int(stamp.sec * 10**9 + stamp.nanosec)


def stamp_of_message(message: Any) -> int:
    """Return a message's stamp. Foxglove's messages and some of Autoware's have no header."""
    header = getattr(message, "header", message)
    return nanoseconds(header.stamp if hasattr(header, "stamp") else header.timestamp)


def frame_of_message(message: Any) -> str:
    """Return the name of a message's frame, with a header or without."""
    return frame_name(getattr(message, "header", message).frame_id)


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


class _Link(NamedTuple):
    stamp_ns: int
    parent: str
    parent_from_child: Rigid


_Choice: TypeAlias = Callable[[deque[_Link]], _Link | None]


def _static_places(base_frame: str, links: dict[str, _Link]) -> dict[str, Rigid]:
    """Return `base_from_frame` for each frame that these links join to the base, up or down."""
    neighbours = defaultdict(list)
    for child, (_, parent, parent_from_child) in links.items():
        neighbours[parent].append((child, parent_from_child))
        neighbours[child].append((parent, parent_from_child.inverse()))
    places, reached = {base_frame: Rigid.identity()}, [base_frame]
    for frame in reached:
        for neighbour, frame_from_neighbour in neighbours[frame]:
            if neighbour not in places:
                places[neighbour] = places[frame] @ frame_from_neighbour
                reached.append(neighbour)
    return places


def _extend(history: deque[_Link], link: _Link) -> None:
    if history and (
        link.parent != history[-1].parent or link.stamp_ns < history[-1].stamp_ns - _GAP_NS
    ):
        history.clear()
    if not history or link.stamp_ns > history[-1].stamp_ns:
        history.append(link)


def _at(history: deque[_Link], stamp_ns: int, ahead_ns: int) -> _Link | None:
    """Interpolate between the two nearest poses, or carry their motion on a little."""
    if stamp_ns < history[0].stamp_ns:
        return None
    index = min(bisect_left(history, stamp_ns, key=attrgetter("stamp_ns")), len(history) - 1)
    before, after = history[max(index - 1, 0)], history[index]
    if after.stamp_ns == stamp_ns:
        return after
    span_ns = after.stamp_ns - before.stamp_ns
    if not 0 < span_ns <= _GAP_NS or stamp_ns - after.stamp_ns > ahead_ns:
        return None
    share = (stamp_ns - before.stamp_ns) / span_ns
    start, end = before.parent_from_child, after.parent_from_child
    rotation = partway(start.rotation, end.rotation, share)
    translation = start.translation + share * (end.translation - start.translation)
    return _Link(stamp_ns, after.parent, Rigid(rotation, translation))
