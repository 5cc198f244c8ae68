"""A bag of any kind, as one stream of messages."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.codec import Decoder
from gaze_fusion_ros.formats.bags.files import (
    METADATA,
    missing_parts,
    open_storage,
    stated_count,
    storage_files,
    stray_files,
)
from gaze_fusion_ros.formats.bags.storage import Record, Storage, Topic, in_recorded_order

_MOST_LOSSES = 20


class Bag:
    """A rosbag2 folder, or one MCAP, SQLite or ROS 1 file. It is never written to."""

    def __init__(self, path: Path) -> None:
        self._files: list[Storage] = []
        self._losses: list[str] = []
        self._decoders: dict[str, Decoder] = {}
        if path.name == METADATA:
            path = path.parent
        try:
            if path.is_dir():
                self._open_folder(path)
            else:
                self._open_file(path)
        except OSError as error:
            self.close()
            raise GazeFusionError(
                f"Cannot open the bag {path}: {error.strerror}. {_remedy(error, path)}"
            ) from error

        self.topics: dict[str, Topic] = {}
        """By name, with the counts that the storage files themselves give."""
        every = (topic for file in self._files for topic in file.topics)
        for topic in sorted(every, key=lambda topic: (topic.name, -topic.messages)):
            known = self.topics.get(topic.name, replace(topic, messages=0))
            self.topics[topic.name] = replace(known, messages=known.messages + topic.messages)

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def losses(self) -> list[str]:
        """A sentence for each piece of damage. Some is found only when the messages are read."""
        found = [loss for file in self._files for loss in file.losses]
        every = list(dict.fromkeys(found + self._losses))
        if len(every) > _MOST_LOSSES:
            left_out = len(every) - _MOST_LOSSES
            every[_MOST_LOSSES - 2 : -2] = [f"There are {left_out} more such losses."]
        return every

    def recorded(self) -> list[tuple[str, str]]:
        """Return the name and the type of each topic that has messages."""
        return [(topic.name, topic.type) for topic in self.topics.values() if topic.messages]

    def messages(self, topic: str | None) -> Iterator[Any]:
        """Yield one topic's readable messages, for a look ahead."""
        if topic:
            # Stopping at the count spares a search through the rest of the bag.
            for record in islice(self.records([topic]), self.topics[topic].messages):
                with suppress(BadMessageError):
                    yield self.message(record)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the records of these topics by the time at which they were recorded."""
        unread = expected = sum(self.topics[name].messages for name in topics)
        parts = ((file.start_ns, file.records(topics)) for file in self._files)
        for record in in_recorded_order(parts):
            unread -= 1
            yield record
        if unread > 0:
            self._losses.append(
                f"{unread} of the {expected} messages on {', '.join(topics)} could not be read."
            )

    def message(self, record: Record) -> Any:
        """Deserialise a record, or raise `BadMessageError`."""
        if record.topic not in self._decoders:
            self._decoders[record.topic] = Decoder(self.topics[record.topic])
        return self._decoders[record.topic](record.data)

    def close(self) -> None:
        """Release the files."""
        for file in self._files:
            file.close()

    def _open_file(self, path: Path) -> None:
        try:
            self._files.append(open_storage(path))
        except GazeFusionError as error:
            raise GazeFusionError(
                f"Cannot read {path}: {error}. Give a rosbag2 folder, or a whole .mcap, .db3 or "
                ".bag file."
            ) from error

    def _open_folder(self, folder: Path) -> None:
        self._losses = missing_parts(folder) + stray_files(folder)
        for path in storage_files(folder):
            self._open_part(path)
        if not self._files:
            raise GazeFusionError(
                f"Cannot read {folder}. {' '.join(self._losses)} Copy the recording again."
            )
        found, stated = sum(map(_count, self._files)), stated_count(folder)
        if found < stated:
            self._losses.append(f"{METADATA} counts {stated} messages, and the files hold {found}.")

    def _open_part(self, path: Path) -> None:
        # Packing and unpacking each leave both copies behind when they are broken off.
        plain = path.with_name(path.name.removesuffix(".zstd"))
        copies, fault = [], None
        for each in dict.fromkeys([path, plain] if plain.is_file() else [path]):
            try:
                copies.append(open_storage(each))
            except GazeFusionError as error:
                fault = error
            if copies and not copies[0].losses:
                break
        copies.sort(key=lambda file: (_count(file), not file.losses))
        if copies:
            self._files.append(copies.pop())
        else:
            self._losses.append(f"{path.name} is left out: {fault}.")
        for file in copies:
            file.close()


def _count(file: Storage) -> int:
    return sum(topic.messages for topic in file.topics)


def _remedy(error: OSError, path: Path) -> str:
    if error.filename and Path(error.filename).is_relative_to(path):
        return "Check the path and its permissions."
    return "It must be unpacked into the cache: make room there, or set XDG_CACHE_HOME."
