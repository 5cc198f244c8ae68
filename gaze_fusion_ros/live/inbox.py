"""Where messages wait for the worker: every sample within the limits, but only the newest frame."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.ros.inputs import CAMERA, ROLES, SAMPLE_BACKLOG, Role
from gaze_fusion_ros.live.status import Losses
from gaze_fusion_ros.support import limits

_PERIOD_NS = 10**9 // limits.SAMPLES_PER_S
_BURST_NS = 10**9  # A second's messages may come at once, as after a hiccup of the network.
_PATIENCE_NS = 150_000_000  # Far longer than the samples between two frames take.


class Arrival(NamedTuple):
    """A message, still serialised, so that a dropped frame costs nothing."""

    role: Role
    topic: Topic
    data: bytes
    arrived_ns: int
    """On the steady clock."""


class RateLimiter:
    """Each topic has an allowance of its own, so a flood on one costs the others nothing."""

    def __init__(self) -> None:
        self._losses: dict[Role, Losses] = {}
        self._spent_until_ns: dict[Role, int] = {}

    def admits(self, arrival: Arrival) -> bool:
        """Tell whether a message is within the limits of size and rate, and count it if not."""
        role = arrival.role
        most_bytes = role.most_bytes.get(arrival.topic.type, limits.LIVE_SAMPLE_BYTES)
        # The generic cell rate algorithm: each message spends one period of its topic's time.
        spent_until_ns = max(self._spent_until_ns.get(role, 0), arrival.arrived_ns)
        if len(arrival.data) > most_bytes:
            self._refuse(arrival, f"messages of over {most_bytes:,} bytes", too_large=1)
        elif spent_until_ns - arrival.arrived_ns >= _BURST_NS:
            self._refuse(arrival, f"over {limits.SAMPLES_PER_S:,} messages a second", too_fast=1)
        else:
            self._spent_until_ns[role] = spent_until_ns + _PERIOD_NS
            return True
        return False

    def losses(self, role: Role) -> Losses:
        """Return what has been refused of a role's messages."""
        return self._losses.get(role, Losses())

    def _refuse(self, arrival: Arrival, excess: str, too_large: int = 0, too_fast: int = 0) -> None:
        text = f"{arrival.topic.name} sends {excess}. The excess is dropped. Check its publisher."
        before = self.losses(arrival.role)
        self._losses[arrival.role] = Losses(
            too_large=before.too_large + too_large,
            too_fast=before.too_fast + too_fast,
            refusal=text,
            refused_ns=arrival.arrived_ns,
        )


class _Queue:
    """Holds so many messages, and no more bytes than the largest message has."""

    def __init__(self, capacity: int) -> None:
        self.waiting: deque[Arrival] = deque()
        self._capacity, self._bytes = capacity, 0

    @property
    def is_overfull(self) -> bool:
        return len(self.waiting) > self._capacity or self._bytes > limits.MESSAGE_BYTES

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
        self._samples = _Queue(SAMPLE_BACKLOG)
        self._by_role = {role: _Queue(role.backlog) for role in ROLES.values() if role.backlog}
        self._frame = self._by_role[CAMERA]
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
                self.dropped[queue.take().role.name] += 1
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
