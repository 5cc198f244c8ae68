"""The vehicle's own localisation, as /tf and /tf_static give it."""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections import deque
from operator import attrgetter
from typing import Any, NamedTuple

import cv2
import numpy as np

from gaze_fusion_ros.adapters.standard_outputs import ODOMETRY_FRAME
from gaze_fusion_ros.adapters.transforms import frame_name, nanoseconds, rigid_of
from gaze_fusion_ros.geometry.rigid import Rigid

# A pose may trail the image. Braking hard for this long puts a constant velocity 0.2 m off.
_EXTRAPOLATION_NS = 200_000_000
# Two poses further apart than this say little about the way between them, or lie across a jump.
_GAP_NS = 1_000_000_000
_KEPT = 500  # Seconds of any usual localisation, and so longer than a frame takes.


class _Link(NamedTuple):
    stamp_ns: int
    parent: str
    parent_from_child: Rigid


class Localisation:
    """The chain of frames above the base frame. Any thread may use it."""

    def __init__(self, base_frame: str) -> None:
        self._base_frame = frame_name(base_frame)
        self._fixed: dict[str, _Link] = {}
        self._moving: dict[str, deque[_Link]] = {}
        self._lock = threading.Lock()

    @property
    def base_has_parent(self) -> bool:
        """Whether the vehicle has placed its base frame. A frame can have only one parent."""
        return self._base_frame in self._fixed or self._base_frame in self._moving

    def add(self, message: Any, *, static: bool) -> None:
        """Take in a `TFMessage`. Our own transform and unusable ones are passed over."""
        for each in message.transforms:
            parent, child = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
            # Other nodes may give a frame to every object that they see, without end.
            if not (static or self._is_on_chain(child)):
                continue
            moved = rigid_of(each.transform.translation, each.transform.rotation)
            if moved and parent != ODOMETRY_FRAME:
                link = _Link(nanoseconds(each.header.stamp), parent, moved)
                with self._lock:
                    if static:
                        self._fixed[child] = link
                    else:
                        _extend(self._moving.setdefault(child, deque(maxlen=_KEPT)), link)

    def from_base(self, frame: str, stamp_ns: int) -> Rigid | None:
        """Return the base frame's pose in a frame above it, or None if it is unknown just then."""
        reached, pose, passed = self._base_frame, Rigid.identity(), set()
        with self._lock:
            while reached != frame_name(frame):
                link = self._fixed.get(reached) or _at(self._moving.get(reached), stamp_ns)
                if link is None or reached in passed:
                    return None
                passed.add(reached)
                reached, pose = link.parent, link.parent_from_child @ pose
        return pose

    def _is_on_chain(self, frame: str) -> bool:
        reached, passed = self._base_frame, set()
        with self._lock:
            while reached != frame:
                history = self._moving.get(reached)
                link = self._fixed.get(reached) or (history[-1] if history else None)
                if link is None or reached in passed:
                    return False
                passed.add(reached)
                reached = link.parent
        return True


def _extend(history: deque[_Link], link: _Link) -> None:
    if history and (
        link.parent != history[-1].parent or link.stamp_ns < history[-1].stamp_ns - _GAP_NS
    ):
        history.clear()
    if not history or link.stamp_ns > history[-1].stamp_ns:
        history.append(link)


def _at(history: deque[_Link] | None, stamp_ns: int) -> _Link | None:
    """Interpolate between the two nearest poses, or carry their motion on a little."""
    if not history or stamp_ns < history[0].stamp_ns:
        return None
    index = min(bisect_left(history, stamp_ns, key=attrgetter("stamp_ns")), len(history) - 1)
    before, after = history[max(index - 1, 0)], history[index]
    if after.stamp_ns == stamp_ns:
        return after
    span_ns = after.stamp_ns - before.stamp_ns
    if not 0 < span_ns <= _GAP_NS or stamp_ns - after.stamp_ns > _EXTRAPOLATION_NS:
        return None
    share = (stamp_ns - before.stamp_ns) / span_ns
    step = before.parent_from_child.inverse() @ after.parent_from_child
    rotation = cv2.Rodrigues(cv2.Rodrigues(step.rotation)[0] * share)[0]
    part = Rigid(np.asarray(rotation, dtype=float), step.translation * share)
    return _Link(stamp_ns, after.parent, before.parent_from_child @ part)
