"""Where messages wait for the worker: every sample, but only the newest frame."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from gaze_fusion_ros.adapters.bags.storage import Topic

RIG_ROLES = ("camera_info", "scene_info", "tf_static")
"""They may be sent only once, so no flood of samples may push them out."""
_CAPACITY = 4096  # Seconds of samples. It bounds memory while an engine is being built.
_SCENE_IMAGES = 8  # The head is followed from each to the next, so they wait out a slow frame.


class Arrival(NamedTuple):
    """A message, still serialised, so that a dropped frame costs nothing."""

    role: str
    topic: Topic
    data: bytes
    arrived_ns: int
    """On the steady clock."""


class Inbox:
    """Hands messages out in the order of their arrival. Putting one in never waits."""

    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        """By role."""
        self._samples: deque[Arrival] = deque(maxlen=_CAPACITY)
        self._by_role: dict[str, deque[Arrival]] = {
            **{role: deque(maxlen=_CAPACITY) for role in RIG_ROLES},
            "camera": deque(maxlen=1),
            "scene": deque(maxlen=_SCENE_IMAGES),
        }
        self._changed = threading.Condition()
        self.is_closed = False

    def put(self, arrival: Arrival) -> None:
        """Add a message. It may push out the oldest of its kind."""
        queue = self._by_role.get(arrival.role, self._samples)
        with self._changed:
            if len(queue) == queue.maxlen:
                self.dropped[queue[0].role] += 1
            queue.append(arrival)
            self._changed.notify()

    def close(self) -> None:
        """End the iteration, whatever is still waiting."""
        with self._changed:
            self.is_closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[Arrival]:
        queues = (self._samples, *self._by_role.values())
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.is_closed or any(queues))
                if self.is_closed:
                    return
                first = min(filter(None, queues), key=lambda queue: queue[0].arrived_ns).popleft()
            yield first
