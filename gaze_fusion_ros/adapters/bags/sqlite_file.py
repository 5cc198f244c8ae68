"""rosbag2's SQLite storage, in every schema since Dashing."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from gaze_fusion_ros.adapters.bags.sqlite_pages import Layout, SqlitePages
from gaze_fusion_ros.adapters.bags.storage import Record, Storage, Topic, written_size
from gaze_fusion_ros.adapters.bags.unpacking import over_limit
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.limits import MESSAGE_BYTES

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
