"""MCAP storage (https://mcap.dev/spec).

The `mcap` package's readers give up on a file without its footer, and on the whole of a chunk that
was cut. This one walks the records itself and leaves their fields to that package.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, ChunkIndex, Schema, Statistics

from gaze_fusion_ros.formats.bags.span_file import SPAN_BYTES, Entry, Span, SpanFile
from gaze_fusion_ros.formats.bags.storage import Topic, ros2_type, unpacked

MAGIC = b"\x89MCAP0\r\n"

_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<H4xQ8x")  # channel, log time
_CHUNK = struct.Struct("<16xQII")  # unpacked size, CRC, length of the compression's name
_FOOTER = struct.Struct("<9xQ8xI8s")  # start of the summary, its CRC, magic
_NO_SCHEMA = Schema(id=0, data=b"", encoding="", name="")


class McapFile(SpanFile):
    """An MCAP file, read through its summary, or by a scan where it has none."""

    def __init__(self, path: Path) -> None:
        self._schemas: dict[int, Schema] = {}
        super().__init__(path)

    def _indexed_spans(self) -> Iterator[Span]:
        footer_at = max(self._size - _FOOTER.size, 0)
        summary_at, crc, magic = _FOOTER.unpack(self._read(footer_at, _FOOTER.size))
        if magic != MAGIC or not 0 < summary_at < footer_at:
            return
        summary = self._read(summary_at, self._size - summary_at)
        _check(summary[: -4 - len(MAGIC)], crc)
        for opcode, body in _records(summary[: -_FOOTER.size], whole=True):
            self._note_definition(opcode, body)
            if opcode == Opcode.STATISTICS:
                self._counts.update(Statistics.read(_fields(body)).channel_message_counts)
            elif opcode == Opcode.CHUNK_INDEX:
                index = ChunkIndex.read(_fields(body))
                place = index.chunk_start_offset, index.chunk_length
                yield Span(*place, index.message_start_time, frozenset(index.message_index_offsets))

    def _extents(self) -> Iterator[tuple[int, int]]:
        start = end = len(MAGIC)
        opcode = 0
        while end + _RECORD.size <= self._size:
            opcode, length = _RECORD.unpack(self._read(end, _RECORD.size))
            # No record has the opcode 0: that is space which was allocated and never written.
            if opcode in (0, Opcode.DATA_END):
                break
            record_at, end = end, min(end + _RECORD.size + length, self._size)
            if opcode == Opcode.ATTACHMENT:  # It may be of any size, and holds no message.
                yield start, record_at - start
                start = end
            elif opcode == Opcode.CHUNK or end - start >= SPAN_BYTES:
                yield start, end - start
                start = end
        yield start, end - start
        if opcode != Opcode.DATA_END:
            self._cut_at = end

    def _entries(self, offset: int, length: int) -> Iterator[Entry]:
        for opcode, body in _records(self._read(offset, length), whole=False):
            if opcode == Opcode.MESSAGE:
                channel, recorded_ns = _MESSAGE.unpack_from(body)
                yield recorded_ns, channel, body[_MESSAGE.size :]
            else:
                self._note_definition(opcode, body)

    def _note_definition(self, opcode: int, body: memoryview) -> None:
        if opcode == Opcode.SCHEMA:
            schema = Schema.read(_fields(body))
            self._schemas[schema.id] = schema
        elif opcode == Opcode.CHANNEL:
            channel = Channel.read(_fields(body))
            schema = self._schemas.get(channel.schema_id, _NO_SCHEMA)
            has_text = schema.encoding in ("ros1msg", "ros2msg")
            self._channels[channel.id] = Topic(
                name=channel.topic,
                type=ros2_type(schema.name),
                messages=0,
                serialization=channel.message_encoding,
                definition=schema.data.decode(errors="replace") if has_text else "",
            )


def _fields(body: memoryview) -> ReadDataStream:
    return ReadDataStream(BytesIO(body))


def _records(
    data: memoryview, *, whole: bool, in_chunk: bool = False
) -> Iterator[tuple[int, memoryview]]:
    """Yield the opcode and body of each whole record, with chunks unpacked in their place."""
    end = 0
    while end + _RECORD.size <= len(data):
        opcode, length = _RECORD.unpack_from(data, end)
        if not opcode:
            break
        start = end + _RECORD.size
        end = start + length
        if opcode == Opcode.CHUNK and not in_chunk:
            yield from _chunk_records(data[start:end], whole=end <= len(data))
        elif end <= len(data):
            yield opcode, data[start:end]
    if whole and end != len(data):
        raise ValueError("a record has a wrong length")


def _chunk_records(chunk: memoryview, *, whole: bool) -> Iterator[tuple[int, memoryview]]:
    if not whole and len(chunk) < _CHUNK.size + 12:  # The cut is in its header.
        return
    size, crc, name_length = _CHUNK.unpack_from(chunk)
    name_end = _CHUNK.size + name_length
    data = unpacked(str(chunk[_CHUNK.size : name_end], "utf-8"), chunk[name_end + 8 :], size)
    if whole:
        _check(data, crc, size)
    yield from _records(data, whole=whole, in_chunk=True)


def _check(data: memoryview, crc: int, size: int = 0) -> None:
    if len(data) < size or (crc and zlib.crc32(data) != crc):
        raise ValueError("wrong size or checksum")
