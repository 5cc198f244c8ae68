"""ROS 1 bags."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

from rosbags.rosbag1 import Reader, ReaderError

from gaze_fusion_ros.adapters.bags.storage import Record, Topic
from gaze_fusion_ros.errors import GazeFusionError

MAGIC = b"#ROSBAG V"

# rosbags checks a bag's index with assertions, and passes on the errors of bz2 and lz4.
_DAMAGE = (ReaderError, AssertionError, LookupError, OSError, RuntimeError, ValueError)


class Ros1File:
    """An indexed ROS 1 bag."""

    def __init__(self, path: Path) -> None:
        self.losses: list[str] = []
        self._name = path.name
        self._reader = Reader(path)
        try:
            self._reader.open()
        except _DAMAGE as error:
            raise GazeFusionError(
                f"it is a ROS 1 bag that `rosbag reindex` must mend first ({error})"
            ) from error
        self.start_ns = self._reader.start_time
        self.topics = [
            Topic(each.topic, each.msgtype, each.msgcount, "ros1", each.msgdef.data)
            for each in self._reader.connections
        ]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the records of these topics by the time at which they were recorded."""
        connections = [each for each in self._reader.connections if each.topic in topics]
        if not connections:  # To rosbags, no connections means all.
            return
        try:
            for connection, recorded_ns, data in self._reader.messages(connections):
                yield Record(recorded_ns, connection.topic, data)
        except _DAMAGE as error:
            self.losses.append(
                f"{self._name} is damaged ({error}). It is read up to the damage, and whatever "
                "was recorded after that is lost."
            )

    def close(self) -> None:
        """Release the file."""
        self._reader.close()
