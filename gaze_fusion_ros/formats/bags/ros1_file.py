"""ROS 1 bags, in format 2.0.

rosbags' reader needs the index, which a recorder writes last, and holds an entry for each message
in memory. This one does neither.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.span_file import Entry, Span, SpanFile
from gaze_fusion_ros.formats.bags.storage import Topic, ros2_type, unpacked

MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\2", b"\5", b"\6", b"\7"
_LENGTH, _PAIR = struct.Struct("<I"), struct.Struct("<II")
_HEADER_BYTES = 1024
"""Enough for the header of any record outside a chunk."""
_Fields = dict[bytes, bytes]


class Ros1File(SpanFile):
    """A ROS 1 bag, read through its index, or by a scan where it has none (`.bag.active`)."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            start = memoryview(file.read(_HEADER_BYTES))
        try:
            self._header, _, self._chunks_at = _record_at(start, len(MAGIC))
            self._index_at = _number(self._header[b"index_pos"])
        except (struct.error, KeyError) as error:
            raise GazeFusionError("its ROS 1 header is cut or damaged") from error
        if self._header.get(b"encryptor"):
            raise GazeFusionError("it is encrypted, and needs `rosbag decrypt` first")
        super().__init__(path)

    def _indexed_spans(self) -> Iterator[Span]:
        if not self._index_at:
            return
        chunks = []
        for fields, body in _records(self._read(self._index_at, self._size), whole=True):
            if fields[b"op"] == _CONNECTION:
                self._note_connection(fields, body)
            elif fields[b"op"] == _CHUNK_INFO:
                counts = dict(_PAIR.iter_unpack(body))
                self._counts.update(counts)
                start_ns = _nanoseconds(fields[b"start_time"])
                chunks.append((_number(fields[b"chunk_pos"]), start_ns, frozenset(counts)))
        if len(chunks) != _number(self._header[b"chunk_count"]):
            raise ValueError("the index is cut")
        for offset, start_ns, channels in chunks:
            _, _, length = _record_at(self._read(offset, _HEADER_BYTES), 0)
            yield Span(offset, length, start_ns, channels)

    def _extents(self) -> Iterator[tuple[int, int]]:
        offset = self._chunks_at
        with suppress(struct.error, KeyError):
            while offset != self._index_at:
                fields, body_at, length = _record_at(self._read(offset, _HEADER_BYTES), 0)
                if fields[b"op"] == _CHUNK:
                    # The recorder fills in a chunk's length only when it ends the chunk.
                    length = self._size - offset if length == body_at else length
                    yield offset, min(length, self._size - offset)
                offset += length
        if offset != self._index_at or offset > self._size:
            self._cut_at = min(offset, self._size)

    def _entries(self, offset: int, length: int) -> Iterator[Entry]:
        chunk = self._read(offset, length)
        header, body_at, end = _record_at(chunk, 0)
        size, whole = _number(header[b"size"]), body_at < end <= len(chunk)
        content = unpacked(header[b"compression"].decode(), chunk[body_at:], size)
        if whole and len(content) < size:
            raise ValueError("a chunk has a wrong size")
        for fields, body in _records(content, whole=whole):
            if fields[b"op"] == _MESSAGE:
                yield _nanoseconds(fields[b"time"]), _number(fields[b"conn"]), body
            elif fields[b"op"] == _CONNECTION:
                self._note_connection(fields, body)
            else:
                raise ValueError("a record is of an unknown kind")

    def _note_connection(self, fields: _Fields, body: memoryview) -> None:
        about = _fields(body)
        self._channels[_number(fields[b"conn"])] = Topic(
            name=fields[b"topic"].decode(),
            type=ros2_type(about[b"type"].decode()),
            messages=0,
            serialization="ros1",
            definition=about[b"message_definition"].decode(errors="replace"),
        )


def _records(data: memoryview, *, whole: bool) -> Iterator[tuple[_Fields, memoryview]]:
    """Yield the header and body of each whole record."""
    end = 0
    with suppress(struct.error):
        while end < len(data):
            fields, body_at, end = _record_at(data, end)
            if end <= len(data):
                yield fields, data[body_at:end]
    if whole and end != len(data):
        raise ValueError("a record has a wrong length")


def _record_at(data: memoryview, offset: int) -> tuple[_Fields, int, int]:
    """Return a record's header, and where its body starts and ends."""
    header_end = offset + 4 + _LENGTH.unpack_from(data, offset)[0]
    end = header_end + 4 + _LENGTH.unpack_from(data, header_end)[0]
    return _fields(data[offset + 4 : header_end]), header_end + 4, end


def _fields(header: memoryview) -> _Fields:
    data, fields, end = bytes(header), {}, 0
    while end < len(data):
        start = end + 4
        end = start + _LENGTH.unpack_from(data, end)[0]
        name, equals, value = data[start:end].partition(b"=")
        if not equals:
            raise struct.error("a header's field has no name")
        fields[name] = value
    return fields


def _number(value: bytes) -> int:
    return int.from_bytes(value, "little")


def _nanoseconds(value: bytes) -> int:
    seconds, nanoseconds = _PAIR.unpack(value)
    return int(seconds * 10**9 + nanoseconds)
