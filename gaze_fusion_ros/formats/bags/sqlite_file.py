"""rosbag2's SQLite storage, in every schema since Dashing, and its recovery after damage.

SQLite reaches its rows through a tree whose inner pages are written later than the rows below
them. A cut takes those pages too, and with them up to megabytes of whole rows.
"""

from __future__ import annotations

import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.span_file import SPAN_BYTES, Entry, Span, SpanFile
from gaze_fusion_ros.formats.bags.storage import Record, Storage, Topic, over_limit, written_size
from gaze_fusion_ros.support.limits import MESSAGE_BYTES

_TABLE_LEAF = 13
# For each serial type of an integer: its width in bytes, and its value if that is 0.
_INTEGERS = {1: (1, 0), 2: (2, 0), 3: (3, 0), 4: (4, 0), 5: (6, 0), 6: (8, 0), 8: (0, 0), 9: (0, 1)}

MAGIC = b"SQLite format 3\0"
DAMAGE = (sqlite3.DatabaseError, UnicodeDecodeError)
"""SQLite quotes a damaged schema in its error, which Python then fails to decode."""


def open_database(path: Path) -> Storage:
    """Open a database with no write-ahead log pending. Nothing is written to it or beside it."""
    with ExitStack() as unless_whole:
        # Even with mode=ro, SQLite creates files beside a WAL-mode database. Not when immutable.
        database = sqlite3.connect(
            f"{path.resolve().as_uri()}?immutable=1", uri=True, check_same_thread=False
        )
        unless_whole.callback(database.close)
        topics = _topics(database)
        stated_bytes = Layout.of(path).file_bytes
        if not written_size(path) <= stated_bytes <= path.stat().st_size:
            return SqlitePages(path, topics, "its size is not what its header says")
        try:
            file = _WholeDatabase(path.name, database, topics)
        except DAMAGE as error:
            return SqlitePages(path, topics, str(error))
        unless_whole.pop_all()
        return file


class Layout(NamedTuple):
    """What a database's header says of its size."""

    page_bytes: int
    file_bytes: int

    @staticmethod
    def of(path: Path) -> Layout:
        """Read the header of a file that SQLite has accepted."""
        with path.open("rb") as file:
            page_bytes, pages = struct.unpack(">16xH10xI", file.read(32))
        page_bytes = 2**16 if page_bytes == 1 else page_bytes
        return Layout(page_bytes, page_bytes * pages)


class SqlitePages(SpanFile):
    """Takes every whole row that has the columns of `messages`, wherever it lies."""

    def __init__(self, path: Path, topics: Mapping[int, Topic], damage: str) -> None:
        self._layout, self._known = Layout.of(path), topics
        super().__init__(path)
        if not self.losses:
            self.losses.append(
                f"{path.name} is damaged ({damage}). Every whole message in it is read, and "
                "others may be lost."
            )

    def _indexed_spans(self) -> list[Span]:
        return []

    def _extents(self) -> Iterator[tuple[int, int]]:
        self._channels.update(self._known)
        if self._size < self._layout.file_bytes:
            self._cut_at = self._size
        for offset in range(0, self._size, SPAN_BYTES):
            yield offset, min(SPAN_BYTES, self._size - offset)

    def _entries(self, offset: int, length: int) -> Iterator[Entry]:
        pages, size = self._read(offset, length), self._layout.page_bytes
        # Rows fill a page from its end, so a cut page has lost its first.
        for start in range(0, len(pages) - size + 1, size):
            if pages[start] == _TABLE_LEAF:
                try:
                    yield from self._rows(pages[start : start + size])
                except (struct.error, ValueError, IndexError) as error:
                    self._note_damage(offset + start, size, error)

    def _rows(self, page: memoryview) -> Iterator[Entry]:
        (count,) = struct.unpack_from(">H", page, 3)
        for cell_at in struct.unpack_from(f">{count}H", page, 8):
            length, at = _varint(page, cell_at)
            _, row_at = _varint(page, at)  # The row's id.
            _, at = _varint(page, row_at)  # The length of the list of serial types.
            kinds = []
            for _ in range(4):
                kind, at = _varint(page, at)
                kinds.append(kind)
            key, topic, time, data = kinds
            if key or topic not in _INTEGERS or time not in _INTEGERS or data < 12 or data % 2:
                continue  # It belongs to another table.
            channel, at = _integer(page, at, topic)
            recorded_ns, at = _integer(page, at, time)
            if at - row_at + (data - 12) // 2 != length:
                raise ValueError("a row has a wrong length")
            if row := self._row(page[row_at:], length):
                yield recorded_ns, channel, row[at - row_at :]

    def _row(self, start: memoryview, length: int) -> bytes | None:
        """Join a row with its overflow pages. Return None if some are beyond the cut."""
        if length > MESSAGE_BYTES:
            raise ValueError(f"a message is {over_limit()}")
        size = self._layout.page_bytes
        # How much stays in the leaf, by "Cell Payload Overflow Pages" of the format.
        most, least = size - 35, (size - 12) * 32 // 255 - 23
        local = length if length <= most else least + (length - least) % (size - 4)
        local = local if local <= most else least
        parts, link = [start[:local]], start[local : local + 4]
        for left in range(length - local, 0, 4 - size):
            if not (number := int.from_bytes(link, "big")):
                return None
            page = self._read((number - 1) * size, min(size, left + 4))
            parts.append(page[4:])
            link = page[:4]
        row = b"".join(parts)
        return row if len(row) == length else None


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """Return the number that starts here, and where it ends. A ninth byte is all value."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 127
        if data[end] < 128:
            return value, end + 1
    return value << 8 | data[at + 8], at + 9


def _integer(data: memoryview, at: int, serial_type: int) -> tuple[int, int]:
    width, constant = _INTEGERS[serial_type]
    return constant + int.from_bytes(data[at : at + width], "big", signed=True), at + width


def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
    definitions: dict[str, str] = {}
    topics = {}
    try:
        # This lets SQLite open a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        with suppress(*DAMAGE):  # Bags have this table from Iron on.
            definitions.update(
                database.execute(
                    "SELECT topic_type, CAST(encoded_message_definition AS TEXT) "
                    "FROM message_definitions WHERE encoding = 'ros2msg'"
                )
            )
        for key, name, kind, serialization in database.execute(
            "SELECT id, name, type, serialization_format FROM topics"
        ):
            if not all(isinstance(text, str) for text in (name, kind, serialization)):
                raise sqlite3.DatabaseError("a page is incomplete")
            topics[key] = Topic(name, kind, 0, serialization, definitions.get(kind) or "")
    except DAMAGE as error:
        # Otherwise the messages of the other topics show the damage.
        if not topics:
            raise GazeFusionError(f"it is no rosbag2 database, or is damaged ({error})") from error
    return topics


class _WholeDatabase:
    """A `Storage` that SQLite itself reads. Opening raises one of `DAMAGE` if it cannot."""

    def __init__(self, name: str, database: sqlite3.Connection, topics: dict[int, Topic]) -> None:
        self.losses: list[str] = []
        self._name, self._database = name, database
        self._oversize: set[int] = set()
        """Such a message is a loss only to someone who asks for its topic."""
        counts: Counter[int] = Counter()
        self.start_ns = 2**63
        for key, recorded_ns, size in database.execute(
            "SELECT topic_id, timestamp, length(data) FROM messages"
        ):
            if key not in topics or not isinstance(recorded_ns, int) or size is None:
                raise sqlite3.DatabaseError("a message has no topic, time or data")
            if size > MESSAGE_BYTES:
                self._oversize.add(key)
            counts[key] += 1
            self.start_ns = min(self.start_ns, recorded_ns)
        self._topics = {key: replace(each, messages=counts[key]) for key, each in topics.items()}
        self.topics = list(self._topics.values())

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        wanted = {key: topic for key, topic in self._topics.items() if topic.name in topics}
        self.losses += [
            f"{self._name} has a message on {topic.name} {over_limit()}."
            for key, topic in wanted.items()
            if key in self._oversize
        ]
        try:
            for recorded_ns, key, data in self._database.execute(
                "SELECT timestamp, topic_id, data FROM messages "
                f"WHERE topic_id IN ({', '.join('?' * len(wanted))}) AND length(data) <= ? "
                "AND typeof(data) = 'blob' AND typeof(timestamp) = 'integer' "
                "ORDER BY timestamp, id LIMIT ?",
                (*wanted, MESSAGE_BYTES, sum(topic.messages for topic in wanted.values())),
            ):
                yield Record(recorded_ns, wanted[key].name, data)
        except DAMAGE as error:
            self.losses.append(
                f"{self._name} is damaged ({error}). It is read up to the damage, and whatever "
                "was recorded after that is lost."
            )

    def close(self) -> None:
        self._database.close()
