"""rosbag2's SQLite storage, in every schema since Dashing."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from gaze_fusion_ros.adapters.bags.storage import Record, Topic
from gaze_fusion_ros.errors import GazeFusionError

MAGIC = b"SQLite format 3\0"


class SqliteFile:
    """A database with no write-ahead log pending. Nothing is written to it or beside it."""

    def __init__(self, path: Path) -> None:
        self.losses: list[str] = []
        self._name = path.name
        # Even with mode=ro, SQLite creates files beside a WAL-mode database. Not when immutable.
        self._database = sqlite3.connect(
            f"{path.resolve().as_uri()}?immutable=1", uri=True, check_same_thread=False
        )
        try:
            # This lets SQLite open a file that is shorter than its header says.
            self._database.execute("PRAGMA writable_schema = ON")
            rows = self._database.execute(
                "SELECT id, name, type, serialization_format FROM topics"
            ).fetchall()
            definitions = self._definitions()
        except sqlite3.DatabaseError as error:
            self.close()
            raise GazeFusionError(f"it is no rosbag2 database ({error})") from error
        counts: Counter[int] = Counter()
        self.start_ns = 2**63
        for key, recorded_ns in self._rows("SELECT topic_id, timestamp FROM messages"):
            counts[key] += 1
            self.start_ns = min(self.start_ns, recorded_ns)
        # In a damaged file the time index may end before the messages do.
        self._order = "id" if self.losses else "timestamp, id"
        self._names = {key: name for key, name, *_ in rows}
        self.topics = [
            Topic(name, kind, counts[key], serialization, definitions.get(kind, ""))
            for key, name, kind, serialization in rows
        ]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the records of these topics by the time at which they were recorded."""
        keys = ", ".join(f"{key:d}" for key, name in self._names.items() if name in topics)
        count = sum(topic.messages for topic in self.topics if topic.name in topics)
        for recorded_ns, key, data in self._rows(
            f"SELECT timestamp, topic_id, data FROM messages WHERE topic_id IN ({keys}) "
            f"ORDER BY {self._order} LIMIT {count}"
        ):
            yield Record(recorded_ns, self._names[key], data)

    def close(self) -> None:
        """Release the file."""
        self._database.close()

    def _definitions(self) -> dict[str, str]:
        """Return the `.msg` text of each type. Bags have it from Iron on."""
        if not self._database.execute("PRAGMA table_info(message_definitions)").fetchall():
            return {}
        return dict(
            self._database.execute(
                "SELECT topic_type, encoded_message_definition FROM message_definitions "
                "WHERE encoding = 'ros2msg'"
            )
        )

    def _rows(self, query: str) -> Iterator[Any]:
        try:
            for row in self._database.execute(query):
                if None in row:  # SQLite reads the missing part of a cut page as zeros.
                    raise sqlite3.DatabaseError("a page is incomplete")
                yield row
        except sqlite3.DatabaseError as error:
            self.losses.append(
                f"{self._name} is damaged ({error}). It is read up to the damage, and whatever "
                "was recorded after that is lost."
            )
