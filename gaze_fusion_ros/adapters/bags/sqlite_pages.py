"""The messages of a damaged rosbag2 database, page by page (sqlite.org/fileformat2.html).

SQLite reaches its rows through a tree whose inner pages are written later than the rows below
them. A cut takes those pages too, and with them up to megabytes of whole rows.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gaze_fusion_ros.adapters.bags.span_file import SPAN_BYTES, Entry, Span, SpanFile
from gaze_fusion_ros.adapters.bags.storage import Topic
from gaze_fusion_ros.adapters.bags.unpacking import over_limit
from gaze_fusion_ros.limits import MESSAGE_BYTES

_TABLE_LEAF = 13
# For each serial type of an integer: its width in bytes, and its value if that is 0.
_INTEGERS = {1: (1, 0), 2: (2, 0), 3: (3, 0), 4: (4, 0), 5: (6, 0), 6: (8, 0), 8: (0, 0), 9: (0, 1)}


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
