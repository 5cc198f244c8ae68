"""MCAP storage (https://mcap.dev/spec).

The `mcap` package's readers give up on a file without its footer, and on the whole of a chunk that
was cut. This one walks the records itself and leaves their fields to that package.
"""

from __future__ import annotations

import struct
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from io import BytesIO
from operator import itemgetter
from pathlib import Path

import lz4.frame  # type: ignore[import-untyped]
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, ChunkIndex, Schema, Statistics

from gaze_fusion_ros.adapters.bags.storage import Record, Topic, in_recorded_order

MAGIC = b"\x89MCAP0\r\n"

_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<H4xQ8x")  # channel, log time
_CHUNK = struct.Struct("<24xII")  # CRC, length of the compression's name
_FOOTER = struct.Struct("<9xQ12x8s")  # start of the summary, magic
_SPAN_BYTES = 2**20
# python-lz4 raises RuntimeError.
_DAMAGE = (struct.error, ValueError, RuntimeError, McapError, zstandard.ZstdError)


@dataclass(frozen=True, slots=True)
class _Span:
    """A run of records that is read at once."""

    offset: int
    length: int
    start_ns: int
    channels: frozenset[int]
    """Empty where the index does not say."""


class McapFile:
    """An MCAP file, read through its summary, or by a scan where it has none."""

    def __init__(self, path: Path) -> None:
        self.losses: list[str] = []
        self._name = path.name
        self._size = path.stat().st_size
        self._file = path.open("rb")
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._counts: Counter[int] = Counter()
        self._last_read: tuple[_Span | None, list[Record]] = None, []
        """Each look ahead begins in the same span as the replay itself."""
        self._spans = self._indexed_spans() or self._scanned_spans()
        self.start_ns = min((span.start_ns for span in self._spans), default=0)
        self.topics = [self._topic(channel) for channel in self._channels.values()]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the records of these topics by the time at which they were recorded."""
        keys = {key for key, each in self._channels.items() if each.topic in topics}
        return in_recorded_order(
            (span.start_ns, self._messages(span, topics))
            for span in self._spans
            if not span.channels or not span.channels.isdisjoint(keys)
        )

    def close(self) -> None:
        """Release the file."""
        self._file.close()

    def _indexed_spans(self) -> list[_Span]:
        """Read the summary. Return no spans unless it is whole and describes every channel."""
        spans = []
        try:
            footer_at = max(self._size - _FOOTER.size, 0)
            summary_at, magic = _FOOTER.unpack(self._read(footer_at, _FOOTER.size))
            if magic != MAGIC or not 0 < summary_at < footer_at:
                return []
            for opcode, body in _records(self._read(summary_at, footer_at - summary_at)):
                self._note_definition(opcode, body)
                if opcode == Opcode.STATISTICS:
                    self._counts = Counter(Statistics.read(_fields(body)).channel_message_counts)
                elif opcode == Opcode.CHUNK_INDEX:
                    index = ChunkIndex.read(_fields(body))
                    place = index.chunk_start_offset, index.chunk_length
                    channels = frozenset(index.message_index_offsets)
                    spans.append(_Span(*place, index.message_start_time, channels))
        except _DAMAGE:
            return []
        return spans if self._counts and self._counts.keys() <= self._channels.keys() else []

    def _scanned_spans(self) -> list[_Span]:
        spans = []
        self._counts.clear()
        for offset, length in self._extents():
            times = []
            channels: Counter[int] = Counter()
            try:
                for opcode, body in _records(self._read(offset, length)):
                    self._note_definition(opcode, body)
                    if opcode == Opcode.MESSAGE:
                        channel, recorded_ns = _MESSAGE.unpack_from(body)
                        channels[channel] += 1
                        times.append(recorded_ns)
            except _DAMAGE as error:
                self._note_damage(offset, length, error)
            if times:
                spans.append(_Span(offset, length, min(times), frozenset(channels)))
                self._counts += channels
        return spans

    def _extents(self) -> Iterator[tuple[int, int]]:
        """Divide the data section at record borders, and note if it ends too early."""
        start = end = len(MAGIC)
        opcode = 0
        while end + _RECORD.size <= self._size:
            opcode, length = _RECORD.unpack(self._read(end, _RECORD.size))
            # No record has the opcode 0: that is space which was allocated and never written.
            if opcode in (0, Opcode.DATA_END):
                break
            end = min(end + _RECORD.size + length, self._size)
            if opcode == Opcode.CHUNK or end - start >= _SPAN_BYTES:
                yield start, end - start
                start = end
        yield start, end - start
        if opcode != Opcode.DATA_END:
            self.losses.append(
                f"{self._name} was cut short at byte {end:,}. It is read up to its last whole "
                "message, and whatever was recorded after that is lost."
            )

    def _messages(self, span: _Span, topics: Collection[str]) -> Iterator[Record]:
        last, records = self._last_read
        if span is not last:
            records = self._sorted_records(span)
            self._last_read = span, records
        yield from [record for record in records if record.topic in topics]

    def _sorted_records(self, span: _Span) -> list[Record]:
        names = {key: channel.topic for key, channel in self._channels.items()}
        found = []
        try:
            for opcode, body in _records(self._read(span.offset, span.length)):
                if opcode == Opcode.MESSAGE:
                    channel, recorded_ns = _MESSAGE.unpack_from(body)
                    if channel in names:
                        found.append(Record(recorded_ns, names[channel], body[_MESSAGE.size :]))
        except _DAMAGE as error:
            self._note_damage(span.offset, span.length, error)
        return sorted(found, key=itemgetter(0))

    def _read(self, offset: int, length: int) -> memoryview:
        self._file.seek(offset)
        return memoryview(self._file.read(min(length, self._size)))

    def _note_definition(self, opcode: int, body: memoryview) -> None:
        if opcode == Opcode.SCHEMA:
            schema = Schema.read(_fields(body))
            self._schemas[schema.id] = schema
        elif opcode == Opcode.CHANNEL:
            channel = Channel.read(_fields(body))
            self._channels[channel.id] = channel

    def _note_damage(self, offset: int, length: int, error: Exception) -> None:
        self.losses.append(
            f"{self._name} is damaged in the {length:,} bytes from byte {offset:,} ({error}). "
            "The messages there are lost."
        )

    def _topic(self, channel: Channel) -> Topic:
        schema = self._schemas.get(channel.schema_id) or Schema(
            id=0, data=b"", encoding="", name=""
        )
        has_text = schema.encoding in ("ros1msg", "ros2msg")
        return Topic(
            name=channel.topic,
            type=schema.name.replace("/", "/msg/") if schema.name.count("/") == 1 else schema.name,
            messages=self._counts[channel.id],
            serialization=channel.message_encoding,
            definition=schema.data.decode(errors="replace") if has_text else "",
        )


def _fields(body: memoryview) -> ReadDataStream:
    return ReadDataStream(BytesIO(body))


def _records(data: memoryview, *, in_chunk: bool = False) -> Iterator[tuple[int, memoryview]]:
    """Yield the opcode and body of each whole record, with chunks unpacked in their place."""
    end = 0
    while end + _RECORD.size <= len(data):
        opcode, length = _RECORD.unpack_from(data, end)
        if not opcode:
            return
        start = end + _RECORD.size
        end = start + length
        whole = end <= len(data)
        if opcode == Opcode.CHUNK and not in_chunk:
            yield from _records(_unpacked(data[start:end], whole=whole), in_chunk=True)
        elif whole:
            yield opcode, data[start:end]


def _unpacked(chunk: memoryview, *, whole: bool) -> memoryview:
    """Return a chunk's records. The streaming decompressors give what they can of a cut one."""
    crc, name_length = _CHUNK.unpack_from(chunk)
    name_end = _CHUNK.size + name_length
    compression = bytes(chunk[_CHUNK.size : name_end]).decode()
    data = chunk[name_end + 8 :]
    if compression == "zstd":
        data = memoryview(zstandard.ZstdDecompressor().decompressobj().decompress(data))
    elif compression == "lz4":
        data = memoryview(lz4.frame.LZ4FrameDecompressor().decompress(data))
    elif compression:
        raise ValueError(f"unknown compression {compression!r}")
    if whole and crc and zlib.crc32(data) != crc:
        raise ValueError("wrong checksum")
    return data
