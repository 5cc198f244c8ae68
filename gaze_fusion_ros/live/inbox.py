"""Where messages wait for the worker: every sample, but only the newest frame."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.ros.topics import DETECTIONS_TYPE, IMAGE_TYPES, TRANSFORMS_TYPE
from gaze_fusion_ros.support import limits
from gaze_fusion_ros.support.limits import MESSAGE_BYTES

TOO_LARGE, TOO_FAST = "too_large", "too_fast"
_MOST_BYTES = {
    **dict.fromkeys(IMAGE_TYPES, limits.MESSAGE_BYTES),
    **dict.fromkeys((DETECTIONS_TYPE, TRANSFORMS_TYPE), limits.LIVE_LIST_BYTES),
}
_PERIOD_NS = 10**9 // limits.SAMPLES_PER_S
_BURST_NS = 10**9  # A second's messages may come at once, as after a hiccup of the network.

RIG_ROLES = ("camera_info", "scene_info", "tf_static")
"""They may be sent only once, so no flood of samples may push them out."""
_CAPACITY = 4096  # Seconds of samples. It bounds memory while an engine is being built.
_SCENE_IMAGES = 8  # The head is followed from each to the next, so they wait out a slow frame.
_PATIENCE_NS = 150_000_000  # Far longer than the samples between two frames take.


class Refusal(NamedTuple):
    """Why a message was turned away, with the remedy, and when on the steady clock."""

    text: str
    at_ns: int


class Gate:
    """Each topic has an allowance of its own, so a flood on one costs the others nothing."""

    def __init__(self) -> None:
        self.refused: Counter[tuple[str, str]] = Counter()
        """By role and cause."""
        self.latest: dict[str, Refusal] = {}
        """By role."""
        self._spent_until_ns: dict[str, int] = {}

    def admits(self, arrival: Arrival) -> bool:
        """Tell whether a message is within the limits, and count it if not."""
        most_bytes = _MOST_BYTES.get(arrival.topic.type, limits.LIVE_SAMPLE_BYTES)
        # The generic cell rate algorithm: each message spends one period of its topic's time.
        spent_until_ns = max(self._spent_until_ns.get(arrival.role, 0), arrival.arrived_ns)
        if len(arrival.data) > most_bytes:
            self._refuse(arrival, TOO_LARGE, f"messages of over {most_bytes:,} bytes")
        elif spent_until_ns - arrival.arrived_ns >= _BURST_NS:
            self._refuse(arrival, TOO_FAST, f"over {limits.SAMPLES_PER_S:,} messages a second")
        else:
            self._spent_until_ns[arrival.role] = spent_until_ns + _PERIOD_NS
            return True
        return False

    def _refuse(self, arrival: Arrival, cause: str, excess: str) -> None:
        text = f"{arrival.topic.name} sends {excess}. The excess is dropped. Check its publisher."
        self.refused[arrival.role, cause] += 1
        self.latest[arrival.role] = Refusal(text, arrival.arrived_ns)


class Arrival(NamedTuple):
    """A message, still serialised, so that a dropped frame costs nothing."""

    role: str
    topic: Topic
    data: bytes
    arrived_ns: int
    """On the steady clock."""


class _Queue:
    """Holds so many messages, and no more bytes than the largest message has."""

    def __init__(self, capacity: int) -> None:
        self.waiting: deque[Arrival] = deque()
        self._capacity, self._bytes = capacity, 0

    @property
    def is_overfull(self) -> bool:
        return len(self.waiting) > self._capacity or self._bytes > MESSAGE_BYTES

    def put(self, arrival: Arrival) -> None:
        self.waiting.append(arrival)
        self._bytes += len(arrival.data)

    def take(self) -> Arrival:
        self._bytes -= len(self.waiting[0].data)
        return self.waiting.popleft()


class Inbox:
    """Hands messages out in the order of their arrival. Putting one in never waits.

    Where other messages come faster than they are taken, each frame would be replaced before its
    turn. Frames that have been kept waiting therefore go ahead.
    """

    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        """By role."""
        self._samples, self._frame = _Queue(_CAPACITY), _Queue(1)
        self._by_role = {
            **{role: _Queue(_CAPACITY) for role in RIG_ROLES},
            "camera": self._frame,
            "scene": _Queue(_SCENE_IMAGES),
        }
        self._queues = (self._samples, *self._by_role.values())
        self._passed_over_ns: int | None = None
        """The arrival of the first frame that others have gone ahead of, since one was taken."""
        self._changed = threading.Condition()
        self.is_closed = False

    def put(self, arrival: Arrival) -> None:
        """Add a message. It may push out the oldest of its kind."""
        queue = self._by_role.get(arrival.role, self._samples)
        with self._changed:
            queue.put(arrival)
            while queue.is_overfull:
                self.dropped[queue.take().role] += 1
            self._changed.notify()

    def close(self) -> None:
        """End the iteration, whatever is still waiting."""
        with self._changed:
            self.is_closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[Arrival]:
        while True:
            with self._changed:
                while not (self.is_closed or any(queue.waiting for queue in self._queues)):
                    self._changed.wait()
                if self.is_closed:
                    return
                first = self._next_queue().take()
            yield first

    def _next_queue(self) -> _Queue:
        filled = (queue for queue in self._queues if queue.waiting)
        oldest = min(filled, key=lambda queue: queue.waiting[0].arrived_ns)
        if not self._frame.waiting:
            return oldest
        newest_ns = self._frame.waiting[0].arrived_ns
        if self._passed_over_ns is None:
            self._passed_over_ns = newest_ns
        if oldest is self._frame or newest_ns - self._passed_over_ns > _PATIENCE_NS:
            self._passed_over_ns = None
            return self._frame
        return oldest
