"""What the readers of MCAP, ROS 1 and damaged SQLite files share.

Each divides its file into spans that are read at once. An index gives the spans and the counts.
Without a usable one, a pass over the file does, and damage costs only the span that it is in.
"""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

from mcap.exceptions import McapError

from gaze_fusion_ros.formats.bags.storage import (
    Record,
    Topic,
    in_recorded_order,
    over_limit,
    written_size,
)
from gaze_fusion_ros.support.limits import CHUNK_BYTES

SPAN_BYTES = 2**20
"""For files that have no chunks of their own."""
_DAMAGE = (struct.error, ValueError, LookupError, OverflowError, McapError)


@dataclass(frozen=True, slots=True)
class Span:
    """A part of the file that is read at once."""

    offset: int
    length: int
    start_ns: int
    channels: frozenset[int]
    """Empty where the index does not say."""


Entry: TypeAlias = tuple[int, int, bytes | memoryview]
"""A `Record` with its file's number for the topic. A plain tuple is quicker to make."""


class SpanFile(ABC):
    """A `Storage`. Subclasses raise `ValueError` or the like wherever they meet damage."""

    def __init__(self, path: Path) -> None:
        self.losses: list[str] = []
        self._name = path.name
        self._size = written_size(path)
        self._file = path.open("rb")
        self._channels: dict[int, Topic] = {}
        self._counts: Counter[int] = Counter()
        self._cut_at: int | None = None
        self._last_read: tuple[Span | None, list[Record]] = None, []
        """Each look ahead begins in the same span as the replay itself."""
        self._spans = self._trusted_spans() or self._scanned_spans()
        self.start_ns = min((span.start_ns for span in self._spans), default=0)
        self._names = {key: topic.name for key, topic in self._channels.items()}
        self.topics = [
            replace(topic, messages=self._counts[key]) for key, topic in self._channels.items()
        ]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the records of these topics by the time at which they were recorded."""
        keys = {key for key, name in self._names.items() if name in topics}
        return in_recorded_order(
            (span.start_ns, self._records_in(span, topics))
            for span in self._spans
            if not span.channels or not span.channels.isdisjoint(keys)
        )

    def close(self) -> None:
        """Release the file."""
        self._file.close()

    @abstractmethod
    def _indexed_spans(self) -> Iterable[Span]:
        """Read the index if there is one, and fill `_channels` and `_counts` from it."""

    @abstractmethod
    def _extents(self) -> Iterable[tuple[int, int]]:
        """Give each span's offset and length, and set `_cut_at` if the file ends too early."""

    @abstractmethod
    def _entries(self, offset: int, length: int) -> Iterable[Entry]:
        """Give a span's whole messages, and add the topics that it defines to `_channels`."""

    def _read(self, offset: int, length: int) -> memoryview:
        """Return these bytes, as far as the file has them."""
        length = min(length, self._size - offset)
        if length > CHUNK_BYTES:
            raise ValueError(f"a record is {over_limit(CHUNK_BYTES)}")
        self._file.seek(min(offset, self._size))
        return memoryview(self._file.read(max(length, 0)))

    def _trusted_spans(self) -> list[Span]:
        with suppress(*_DAMAGE):
            spans = list(self._indexed_spans())
            if self._counts and self._counts.keys() <= self._channels.keys():
                return spans
        self._channels.clear()
        self._counts.clear()
        return []

    def _scanned_spans(self) -> list[Span]:
        spans, end_ns = [], 0
        stated = self._counts.total()  # An unchunked MCAP file's summary has counts and no spans.
        self._counts.clear()
        for offset, length in self._extents():
            if entries := self._sorted_entries(offset, length):
                channels = Counter(channel for _, channel, _ in entries)
                spans.append(Span(offset, length, entries[0][0], frozenset(channels)))
                self._counts += channels
                end_ns = max(end_ns, entries[-1][0])
        if self._cut_at is not None:
            kept_s = (end_ns - min((span.start_ns for span in spans), default=0)) / 1e9
            self.losses.append(
                f"{self._name} was cut short at byte {self._cut_at:,}. It is read up to its last "
                f"whole message, {kept_s:.1f} s in, and whatever was recorded after that is lost."
            )
        if (found := self._counts.total()) < stated:
            self.losses.append(f"{self._name} counts {stated} messages, and holds {found}.")
        if nameless := sum(n for key, n in self._counts.items() if key not in self._channels):
            self.losses.append(f"{self._name} has {nameless} messages whose topic is lost.")
        return spans

    def _records_in(self, span: Span, topics: Collection[str]) -> Iterator[Record]:
        last, records = self._last_read
        if span is not last:
            records = [
                Record(recorded_ns, self._names[channel], data)
                for recorded_ns, channel, data in self._sorted_entries(span.offset, span.length)
                if channel in self._names
            ]
            self._last_read = span, records
        yield from [record for record in records if record.topic in topics]

    def _sorted_entries(self, offset: int, length: int) -> list[Entry]:
        found: list[Entry] = []
        try:
            found.extend(self._entries(offset, length))  # It keeps what came before an error.
        except _DAMAGE as error:
            self._note_damage(offset, length, error)
        return sorted(found, key=itemgetter(0))

    def _note_damage(self, offset: int, length: int, error: Exception) -> None:
        self.losses.append(
            f"{self._name} is damaged in the {length:,} bytes from byte {offset:,} ({error}). "
            "Messages there are lost."
        )
