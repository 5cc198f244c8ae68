"""Pupil Core's recordings: Pupil Capture's own, and the export of Pupil Player."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgpack
import numpy as np

from gaze_fusion_ros.formats.eye_trackers.neon import INVISIBLE, NEON
from gaze_fusion_ros.formats.eye_trackers.pupil_messages import FARTHEST_WIDTHS
from gaze_fusion_ros.formats.eye_trackers.recording import (
    Description,
    FrameTimes,
    NominalIntrinsics,
    SceneFile,
    TrackerMarker,
    checked_intrinsics,
    markers_in,
    seconds_as_ns,
    times_in,
)
from gaze_fusion_ros.formats.eye_trackers.samples import PART_ROWS, GazeStore, angles_of
from gaze_fusion_ros.formats.tables.column import in_parts
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.batches import batches

_Item = TypeVar("_Item")

PLAYER_COLUMNS = ("gaze_timestamp", "confidence", "norm_pos_x", "norm_pos_y")

# The wide-angle lens. Each angle gives the vendor's default calibration near the middle.
_CORE_WIDE_ANGLE = (
    NominalIntrinsics("Pupil Core", (1280, 720), 93, is_fisheye=True),
    NominalIntrinsics("Pupil Core", (1920, 1080), 137, is_fisheye=True),
    NominalIntrinsics("Pupil Core", (640, 480), 94, is_fisheye=True),
)
_INFO = "info.player.json"
_LARGEST_RECORD = 2**20  # A sample takes two kilobytes.
_MODELS = {"fisheye": "equidistant", "radial": "plumb_bob"}
_POINT_3D = [f"gaze_point_3d_{axis}" for axis in "xyz"]


def read_pupil_core(path: Path, store: GazeStore) -> Description:
    """Read a `.pldata` file of gaze."""
    folder = _recording_folder(path)
    notes: list[str] = []
    for rows in batches(_records(path, "gaze", _gaze_row, notes), lambda _: 1, PART_ROWS):
        table = np.array(rows, float).reshape(-1, 7)
        store.add(
            seconds_as_ns(table[:, 0]),
            _from_top_left(table[:, 2:4]),
            confidence=table[:, 1],
            angles_deg=angles_of(*table[:, 4:].T),
        )
    stems = {file.name.removesuffix("_timestamps.npy") for file in folder.glob("world*stamps.npy")}
    return Description(
        tracker="Pupil Core",
        unit="share",
        nominal_intrinsics=_CORE_WIDE_ANGLE,
        intrinsics=_intrinsics_in(folder),
        scene_files=[_scene_file(folder, stem) for stem in sorted(stems or ["world"])],
        to_unix_ns=_to_unix_ns(folder),
        markers=[
            marker
            for file in folder.glob("annotation*.pldata")
            for marker in _records(file, "", _annotation, notes)
        ],
        notes=notes,
    )


def read_pupil_player(table: Table, store: GazeStore) -> Description:
    """Read `gaze_positions.csv`, with the exported video and the recording above, if any."""
    in_3d = _POINT_3D if set(_POINT_3D) <= set(table.names) else []
    for times, confidence, x, y, *point in in_parts(table.columns(*PLAYER_COLUMNS, *in_3d)):
        store.add(
            times.stamps_ns(10**9),
            _from_top_left(np.column_stack([x.numbers(), y.numbers()])),
            confidence=confidence.numbers(),
            angles_deg=angles_of(*(axis.numbers() for axis in point)) if point else None,
        )
    beside, folder = table.path.with_name, _recording_folder(table.path)
    frame_times = times_in(beside("world_timestamps.csv"), "timestamps_seconds", 10**9)
    return Description(
        tracker="Pupil Player",
        unit="share",
        nominal_intrinsics=(*_CORE_WIDE_ANGLE, INVISIBLE, NEON),
        intrinsics=_intrinsics_in(folder),
        scene_files=[SceneFile(beside("world.mp4"), frame_times)],
        to_unix_ns=_to_unix_ns(folder),
        markers=markers_in(beside("annotations.csv"), "timestamp", 10**9, "label"),
        notes=table.notes,
    )


def _records(
    path: Path, topics: str, convert: Callable[[Any], _Item], notes: list[str]
) -> Iterator[_Item]:
    """Yield what begins with this topic up to any damage, and add a note of that."""
    read_bytes = 0
    with path.open("rb") as file, suppress(TypeError, ValueError, msgpack.UnpackException):
        stream = msgpack.Unpacker(file, max_buffer_size=_LARGEST_RECORD)
        for topic, packed in stream:
            if topic.startswith(topics):
                yield convert(_unpacked(packed))
            read_bytes = stream.tell()
    if read_bytes < path.stat().st_size:
        notes.append(f"{path.name} is damaged or cut short, and is read up to there.")


def _gaze_row(sample: Any) -> list[float]:
    (x, y), (right, down, forward) = sample["norm_pos"], sample.get("gaze_point_3d") or (0, 0, 0)
    return list(map(float, (sample["timestamp"], sample["confidence"], x, y, right, down, forward)))


def _annotation(record: Any) -> TrackerMarker:
    return TrackerMarker(str(record["label"]), int(seconds_as_ns(record["timestamp"])))


def _scene_file(folder: Path, stem: str) -> SceneFile:
    times, raw = folder / f"{stem}_timestamps.npy", folder / f"{stem}.mjpeg"
    video = raw if raw.exists() else raw.with_suffix(".mp4")
    return SceneFile(video, FrameTimes(times, partial(_stamps_in, times)))


def _stamps_in(path: Path) -> Ints:
    return seconds_as_ns(np.load(path, mmap_mode="r"))


def _recording_folder(path: Path) -> Path:
    """Return the recording of a file. Exports and gaze mapped afterwards lie two folders down."""
    folder = path.absolute().parent
    is_inside = folder.parent.name in ("exports", "offline_data")
    return folder.parents[1] if is_inside else folder


def _from_top_left(norm_pos: Floats) -> Floats:
    """Return shares of the image, NaN if absurd. Pupil counts them from the bottom left."""
    return np.where(np.abs(norm_pos - 0.5) < FARTHEST_WIDTHS, norm_pos * [1, -1] + [0, 1], np.nan)


def _intrinsics_in(folder: Path) -> list[Intrinsics]:
    """Return the scene camera's calibrations."""
    path = folder / "world.intrinsics"
    entries = _unpacked(path.read_bytes()).values() if path.exists() else ()
    return [
        checked_intrinsics(each["resolution"], each["camera_matrix"], each["dist_coefs"], model)
        for each in entries
        if isinstance(each, dict) and (model := _MODELS.get(each["cam_type"]))
    ]


def _to_unix_ns(folder: Path) -> int | None:
    """Return how far the computer's clock was ahead of the tracker's."""
    if not (folder / _INFO).exists():
        return None
    info = json.loads((folder / _INFO).read_bytes())
    return int(seconds_as_ns(info["start_time_system_s"] - info["start_time_synced_s"]))


def _unpacked(packed: bytes) -> Any:
    return msgpack.unpackb(packed, strict_map_key=False)  # Old maps have the eye's id as a key.
