"""Where messages wait for the worker: every sample within the limits, but only the newest frame."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.ros.inputs import (
    CAMERA_ROLES,
    LIST_ROLES,
    PACKET_BACKLOG,
    ROLES,
    SAMPLE_BACKLOG,
    Role,
)
from gaze_fusion_ros.live.status import Losses
from gaze_fusion_ros.samples import Input
from gaze_fusion_ros.support import limits

_PERIOD_NS = 10**9 // limits.SAMPLES_PER_S
_BURST_NS = 10**9  # A second's messages may come at once, as after a hiccup of the network.
_PATIENCE_NS = 150_000_000  # Far longer than the samples between two frames take.
_STOPPED_NS = 300_000_000  # Three periods of the slowest cameras.

Request: TypeAlias = Callable[[], Iterable[Input] | None]
"""It may give inputs for the data flow."""


class Arrival(NamedTuple):
    """A message, still serialised, so that a dropped frame costs nothing."""

    role: Role
    topic: Topic
    data: bytes
    arrived_ns: int
    """On the steady clock."""
    is_packet: bool = False
    """Of a video, whose later pictures cannot be decoded without it."""
    is_superseded: bool = False
    """A packet that is to be decoded only for the sake of those behind it."""
    follows_gap: bool = False
    """A packet ahead of which the inbox had to drop some."""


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


class _TopicQueue:
    """The waiting messages of one role, or all samples."""

    def __init__(self) -> None:
        self.waiting: deque[Arrival] = deque()
        self.pauses = 0
        self.since_ns: int | None = None
        """The arrival of the first message since this queue last had its turn."""
        self.passed_over_ns: int | None = None
        """The arrival of what was its newest message when another first went ahead of it."""
        self._bytes = 0
        self._has_gap = False
        self._turn_ends_ns: int | None = None

    def is_overdue(self, since_ns: int | None) -> bool:
        return since_ns is not None and self.waiting[-1].arrived_ns - since_ns > _PATIENCE_NS

    def put(self, arrival: Arrival, capacity: int) -> list[Arrival]:
        """Return what it pushes out, beyond so many messages or the largest message's bytes."""
        self.waiting.append(arrival)
        self._bytes += len(arrival.data)
        if self.since_ns is None:
            self.since_ns = arrival.arrived_ns
        dropped = []
        while len(self.waiting) > capacity or self._bytes > limits.MESSAGE_BYTES:
            dropped.append(self._pop())
            self._has_gap = True
        return dropped

    def take(self) -> Arrival:
        """A video's turn lasts up to the packet that was the newest when the turn began."""
        if self._turn_ends_ns is None:
            self._turn_ends_ns = self.waiting[-1].arrived_ns
        first = self._pop()
        if first.is_packet:
            is_superseded = first.arrived_ns < self._turn_ends_ns
            first = first._replace(is_superseded=is_superseded, follows_gap=self._has_gap)
        self._has_gap = False
        if not first.is_superseded:
            self._turn_ends_ns = self.passed_over_ns = None
            self.since_ns = self.waiting[0].arrived_ns if self.waiting else None
        return first

    def _pop(self) -> Arrival:
        self._bytes -= len(self.waiting[0].data)
        return self.waiting.popleft()


class Inbox:
    """Hands messages out in the order of their arrival. Putting one in never waits.

    Where other messages come faster than they are taken, each frame or list would be replaced
    before its turn. Those that have been passed over for long therefore go ahead.

    Further cameras get the time that is left. If there is none, they get one image between two of
    the main camera's.
    """

    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        """By role."""
        self._requests: deque[Request] = deque()
        self._samples = _TopicQueue()
        self._by_role = {role: _TopicQueue() for role in ROLES.values() if role.backlog}
        self._main, *self._further = (self._by_role[role] for role in CAMERA_ROLES.values())
        self._leading = [self._main, *(self._by_role[ROLES[name]] for name in LIST_ROLES)]
        self._in_order = [
            queue
            for queue in (self._samples, *self._by_role.values())
            if queue not in self._further
        ]
        self._main_went_last = True
        self._main_ns = self._period_ns = 0
        self._changed = threading.Condition()
        self.is_closed = False

    def put(self, arrival: Arrival) -> None:
        """Add a message. It may push out the oldest of its kind."""
        queue = self._by_role.get(arrival.role, self._samples)
        with self._changed:
            for dropped in queue.put(arrival, self._capacity_for(arrival)):
                self.dropped[dropped.role.name] += 1
            if queue is self._main:
                self._period_ns = min(arrival.arrived_ns - self._main_ns, _PATIENCE_NS)
                self._main_ns = arrival.arrived_ns
            self._changed.notify()

    def ask(self, request: Request) -> None:
        """Add something for the worker's thread to do, ahead of all messages."""
        with self._changed:
            self._requests.append(request)
            self._changed.notify()

    def pause(self, role: Role) -> None:
        """Keep a role's messages waiting, until as many calls of `resume`."""
        with self._changed:
            self._by_role[role].pauses += 1

    def resume(self, role: Role) -> None:
        """Undo one `pause`."""
        with self._changed:
            self._by_role[role].pauses -= 1
            self._changed.notify()

    def close(self) -> None:
        """End the iteration, whatever is still waiting."""
        with self._changed:
            self.is_closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[Arrival | Request]:
        while True:
            with self._changed:
                while not (self.is_closed or (item := self._next())):
                    self._changed.wait(self._main_due_in_s() if _ready(self._further) else None)
                if self.is_closed:
                    return
            assert item
            yield item

    def _capacity_for(self, arrival: Arrival) -> int:
        if arrival.is_packet:
            return PACKET_BACKLOG
        # With no camera, each list gives a result, and so only the newest is worth the time.
        if arrival.role.informs == "objects" and arrival.arrived_ns - self._main_ns > _STOPPED_NS:
            return 1
        return arrival.role.backlog or SAMPLE_BACKLOG

    def _next(self) -> Arrival | Request | None:
        if self._requests:
            return self._requests.popleft()
        if not (queue := self._next_queue()):
            return None
        first = queue.take()
        if first.is_superseded:
            self.dropped[first.role.name] += 1
        elif first.role.informs == "camera":
            self._main_went_last = queue is self._main
        return first

    def _next_queue(self) -> _TopicQueue | None:
        ready = _ready(self._in_order)
        further = min(_ready(self._further), key=lambda queue: queue.since_ns or 0, default=None)
        if further and self._is_turn_of(further, others_wait=bool(ready)):
            # If this image's time counted as theirs, a slow detector would starve the samples.
            self._main.passed_over_ns = None
            return further
        overdue = []
        for queue in _ready(self._leading):
            if queue.passed_over_ns is None:
                queue.passed_over_ns = queue.waiting[-1].arrived_ns
            elif queue.is_overdue(queue.passed_over_ns):
                overdue.append(queue)
        return min(overdue or ready, key=lambda queue: queue.waiting[0].arrived_ns, default=None)

    def _is_turn_of(self, further: _TopicQueue, *, others_wait: bool) -> bool:
        if further.is_overdue(further.since_ns):
            return self._main_went_last or not others_wait
        # An image taken just before the main camera's, as with a common trigger, waits for it.
        is_just_before = (further.since_ns or 0) - self._main_ns > self._period_ns / 2
        return not (others_wait or (is_just_before and self._main_due_in_s()))

    def _main_due_in_s(self) -> float:
        """Return how much longer the main camera's next frame is waited for."""
        return max(self._main_ns + 1.5 * self._period_ns - time.monotonic_ns(), 0) / 1e9


def _ready(queues: Iterable[_TopicQueue]) -> list[_TopicQueue]:
    return [queue for queue in queues if queue.waiting and not queue.pauses]
