"""Holds a message back until /tf has told where its frame was, as tf2's message filter does."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.ros.transforms import EXTRAPOLATION_NS, TransformTree, frame_name
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import DISORDER_NS, Input, Skipped

Read: TypeAlias = Callable[[Any, int, Rigid], Sequence[Input]]
"""Takes a message, its stamp and `base_from_frame`. It may raise `BadMessageError`."""

# Carrying a pose on for this long errs by millimetres, which is not worth a warning's delay.
_AT_ONCE_NS = 30_000_000
_MOST_WAITING = 128


class TransformWait:
    """One topic's messages leave it in order, each as what `read` makes of it or as `Skipped`."""

    def __init__(self, tree: TransformTree, read: Read, cause: str) -> None:
        self._tree, self._read, self._cause = tree, read, cause
        self._waiting: deque[tuple[int, Any]] = deque()

    def add(self, message: Any, stamp_ns: int) -> list[Input]:
        """Take a message, and return what is ready."""
        self._tree.follow(message.header.frame_id)
        self._waiting.append((stamp_ns, message))
        return self.ready()

    def ready(self, *, is_last_call: bool = False) -> list[Input]:
        """Return what the transforms now place, and what has waited in vain."""
        ready: list[Input] = []
        while self._waiting:
            stamp_ns, message = self._waiting[0]
            frame = frame_name(message.header.frame_id)
            is_overdue = (
                is_last_call
                or len(self._waiting) > _MOST_WAITING
                or abs(self._waiting[-1][0] - stamp_ns) > DISORDER_NS
                or self._is_overtaken()
            )
            ahead_ns = EXTRAPOLATION_NS if is_overdue else _AT_ONCE_NS
            place = self._tree.base_from_at(frame, stamp_ns, ahead_ns)
            if not (place or is_overdue):
                break
            self._waiting.popleft()
            try:
                ready += self._read(message, stamp_ns, place) if place else [self._skip(frame)]
            except BadMessageError as error:
                ready.append(Skipped(error.cause, error.detail))
        return ready

    def _is_overtaken(self) -> bool:
        """A message from before the first transform must not hold up those behind it."""
        stamp_ns, newest = self._waiting[-1]
        return len(self._waiting) > 1 and bool(
            self._tree.base_from_at(newest.header.frame_id, stamp_ns, _AT_ONCE_NS)
        )

    def _skip(self, frame: str) -> Skipped:
        base = self._tree.base_frame
        return Skipped(
            self._cause, f"neither /tf_static nor /tf joins {frame!r} to {base} just then"
        )
