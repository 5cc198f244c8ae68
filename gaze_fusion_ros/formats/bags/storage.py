"""What every kind of bag file offers: records in order, and decompression within a limit."""

from __future__ import annotations

import bz2
import heapq
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import lz4.frame  # type: ignore[import-untyped]
import zstandard

from gaze_fusion_ros.support.limits import CHUNK_BYTES, MESSAGE_BYTES, PACKING_RATIO

_SECTOR_BYTES = 512

_PIECE_BYTES = 2**17
_READERS: dict[str, Callable[[BinaryIO], Any]] = {
    "zstd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, closefd=False),
    "lz4": lz4.frame.LZ4FrameFile,
    "bz2": bz2.BZ2File,
}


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


def unpacked_pieces(compression: str, file: BinaryIO) -> Iterator[bytes]:
    """Yield a stream's content up to its end or its cut, or raise `ValueError`."""
    if compression not in _READERS:
        raise ValueError(f"unknown compression {compression[:20]!r}")
    try:
        with _READERS[compression](file) as reader, suppress(EOFError):
            while piece := reader.read1(_PIECE_BYTES):
                yield piece
    except (zstandard.ZstdError, RuntimeError, OSError) as error:  # Of zstd, lz4 and bz2.
        raise ValueError(str(error)) from error


def most_unpacked_bytes(packed_bytes: int) -> int:
    """Return the most that so many bytes of any real recording unpack to."""
    return max(PACKING_RATIO * packed_bytes, MESSAGE_BYTES)


def over_limit(most_bytes: int = MESSAGE_BYTES) -> str:
    """Return the words for a size that is refused."""
    return f"over the limit of {most_bytes // 2**20:,} MiB"


def unpacked(compression: str, data: bytes | memoryview, chunk_bytes: int = -1) -> memoryview:
    """Return the content of a message, or of a chunk that states its size, or raise `ValueError`.

    A ROS 1 chunk that was never ended states 0.
    """
    is_chunk = chunk_bytes >= 0
    most_bytes = min(most_unpacked_bytes(len(data)), CHUNK_BYTES) if is_chunk else MESSAGE_BYTES
    if (size := max(chunk_bytes, len(data))) > most_bytes:
        raise ValueError(f"its {size:,} bytes are {over_limit(most_bytes)}")
    if compression in ("", "none"):
        return memoryview(data)
    content = BytesIO()  # Joining the pieces would hold them twice.
    for piece in unpacked_pieces(compression, BytesIO(data)):
        content.write(piece)
        if 0 < chunk_bytes < content.tell():
            raise ValueError("unpacked, it is more than its stated size")
        if content.tell() > most_bytes:
            raise ValueError(f"unpacked, it is {over_limit(most_bytes)}")
    return memoryview(content.getvalue())
