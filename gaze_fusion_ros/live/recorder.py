"""Writes messages to an MCAP file, on a thread that nothing waits for."""

from __future__ import annotations

import itertools
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import BinaryIO, NamedTuple

from mcap.writer import CompressionType, Writer

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.ros.topics import (
    is_static,
)
from gaze_fusion_ros.live.status import RecordingStatus

_SYNC_S = 0.5  # A power cut costs about this much of the drive.
_BACKLOG_BYTES = 256 * 2**20
"""Beyond this, images are left out. At twice as much the disk has failed, and recording ends."""
_RESERVE_BYTES = 2**30
"""With less free space, images are left out. What a replay needs then fits for a long while yet."""
# In the form that `ros2 bag play` reads in every release. Durability 1 is transient local.
_NEVER = "{sec: 0, nsec: 0}"
_LATCHED = (
    f"- {{history: 1, depth: 100, reliability: 1, durability: 1, deadline: {_NEVER}, "
    f"lifespan: {_NEVER}, liveliness: 1, liveliness_lease_duration: {_NEVER}, "
    "avoid_ros_namespace_conventions: false}"
)


class _Entry(NamedTuple):
    topic: str
    kind: str
    data: bytes
    time_ns: int


class Recorder:
    """Creates a new file in `folder`, named after the time. Times are on the steady clock."""

    def __init__(self, folder: Path) -> None:
        self.path, self._file = _new_file(folder)
        self._failure: str | None = None
        self._images_left_out = 0
        self._is_nearly_full = _is_nearly_full(self.path)
        self._entries: SimpleQueue[_Entry | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._backlog_bytes, self._last_ns = 0, time.monotonic_ns()
        # Taken once, because the wall clock may step when the receiver first gets a fix.
        self._epoch_ns = time.time_ns() - time.monotonic_ns()
        self._writer = Writer(self._file, compression=CompressionType.NONE)
        self._channels: dict[str, int] = {}
        self._types = standard_types()
        self._thread = threading.Thread(target=self._write_all, name="recorder", daemon=True)
        self._thread.start()

    @property
    def status(self) -> RecordingStatus:
        """How it is going. Any thread may ask."""
        return RecordingStatus(
            self.path, self._failure, self._is_nearly_full, self._images_left_out
        )

    def add(self, topic: str, kind: str, data: bytes, time_ns: int | None = None) -> None:
        """Add a message that a replay must meet after all those that were added before it."""
        with self._lock:
            time_ns = self._last_ns = max(self._last_ns + 1, time_ns or 0)
        self._queue(_Entry(topic, kind, data, time_ns))

    def add_image(self, topic: str, kind: str, data: bytes, time_ns: int) -> None:
        """Add a message that a replay can do without, if the disk keeps up and has room."""
        if self._is_nearly_full or self._backlog_bytes > _BACKLOG_BYTES:
            self._images_left_out += 1
        else:
            self._queue(_Entry(topic, kind, data, time_ns))

    def close(self) -> None:
        """Write what is left, and the index."""
        self._entries.put(None)
        self._thread.join()

    def _queue(self, entry: _Entry) -> None:
        if self._backlog_bytes > 2 * _BACKLOG_BYTES:
            self._failure = self._failure or "the disk does not keep up"
        if not self._failure:
            with self._lock:
                self._backlog_bytes += len(entry.data)
            self._entries.put(entry)

    def _write_all(self) -> None:
        try:
            with self._file:
                self._writer.start(profile="ros2")
                while self._write_for(_SYNC_S):
                    self._writer.flush()  # type: ignore[no-untyped-call]
                    os.fsync(self._file.fileno())
                    self._is_nearly_full = _is_nearly_full(self.path)
                self._writer.finish()  # type: ignore[no-untyped-call]
                self._file.flush()
                os.fsync(self._file.fileno())
        except OSError as error:
            self._failure = error.strerror or str(error)
            self._entries = SimpleQueue()  # Frees the backlog.

    def _write_for(self, duration_s: float) -> bool:
        """Write entries as they come. Return whether more may follow."""
        until_s = time.monotonic() + duration_s
        with suppress(Empty):
            while (left_s := until_s - time.monotonic()) > 0:
                entry = self._entries.get(timeout=left_s)
                if entry is None:
                    return False
                time_ns = entry.time_ns + self._epoch_ns
                self._writer.add_message(self._channel(entry), time_ns, entry.data, time_ns)
                with self._lock:
                    self._backlog_bytes -= len(entry.data)
        return True

    def _channel(self, entry: _Entry) -> int:
        if entry.topic not in self._channels:
            definition = self._types.generate_msgdef(entry.kind, ros_version=2)[0]
            schema = self._writer.register_schema(entry.kind, "ros2msg", definition.encode())
            qos = {"offered_qos_profiles": _LATCHED if is_static(entry.topic, entry.kind) else ""}
            self._channels[entry.topic] = self._writer.register_channel(
                entry.topic, "cdr", schema, qos
            )
        return self._channels[entry.topic]


def _is_nearly_full(path: Path) -> bool:
    with suppress(OSError):  # The file can still be written after its folder has been renamed.
        return shutil.disk_usage(path).free < _RESERVE_BYTES
    return False


def _new_file(folder: Path) -> tuple[Path, BinaryIO]:
    """Never reuse a name: a computer without a battery may wake at the same time every day."""
    stem = time.strftime("drive-%Y%m%d-%H%M%S")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            path = folder / (f"{stem}.mcap" if number == 1 else f"{stem}-{number}.mcap")
            with suppress(FileExistsError):
                file = path.open("xb")
                break
        # Until its folder is synchronised, a new file may not survive a power cut.
        descriptor = os.open(folder, os.O_RDONLY)
        with suppress(OSError):
            os.fsync(descriptor)
        os.close(descriptor)
    except OSError as error:
        raise GazeFusionError(
            f"cannot record into {folder}: {error.strerror}. Choose another recording.folder."
        ) from None
    return path, file
