"""What every kind of bag file offers, and the order in which records are handed out."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, Protocol

_SECTOR_BYTES = 512


@dataclass(frozen=True, slots=True)
class Topic:
    """A recorded topic."""

    name: str
    type: str
    """In ROS 2 spelling, such as `sensor_msgs/msg/Image`."""
    messages: int
    serialization: str
    """`cdr` or `ros1` for any topic that can be read."""
    definition: str
    """The embedded `.msg` text with its dependencies. Empty where the bag has none."""


class Record(NamedTuple):
    """One message, still serialised."""

    recorded_ns: int
    topic: str
    data: bytes | memoryview


class Storage(Protocol):
    """One open file of a bag. Opening raises `GazeFusionError` if nothing in it can be read."""

    topics: list[Topic]
    start_ns: int
    """No record is earlier."""
    losses: list[str]
    """A sentence for each piece of damage met so far."""

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the records of these topics by the time at which they were recorded."""

    def close(self) -> None:
        """Release the file."""


def ros2_type(name: str) -> str:
    """Return a message type's name in ROS 2 spelling."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


def written_size(path: Path) -> int:
    """Return a file's size without the sectors of zeros that power loss can leave at its end.

    They would otherwise complete a half-written message with wrong numbers.
    """
    size = end = path.stat().st_size
    with path.open("rb") as file:
        while end:
            start = file.seek(max(end - 2**16, 0))
            end = start + len(file.read(end - start).rstrip(b"\0"))
            if end > start:
                break
    return end if size - end >= _SECTOR_BYTES else size


def in_recorded_order(parts: Iterable[tuple[int, Iterator[Record]]]) -> Iterator[Record]:
    """Merge sorted parts, each given with its start time. Ties keep the order of the parts.

    Unlike `heapq.merge`, this leaves a part untouched until its time has come, so only parts that
    overlap are in memory together.
    """
    heap: list[tuple[int, int, Record | None, Iterator[Record]]] = [
        (start_ns, place, None, part)
        for place, (start_ns, part) in enumerate(sorted(parts, key=itemgetter(0)))
    ]
    while heap:
        _, place, record, part = heap[0]
        if record is not None:
            yield record
        following = next(part, None)
        if following is None:
            heapq.heappop(heap)
        else:
            heapq.heapreplace(heap, (following.recorded_ns, place, following, part))
