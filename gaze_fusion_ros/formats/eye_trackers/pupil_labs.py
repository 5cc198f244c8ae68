"""Pupil Labs' recordings: Pupil Capture's own, and the exports of Pupil Player and Pupil Cloud."""

from __future__ import annotations

import json
from array import array
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.pupil_messages import FARTHEST_WIDTHS
from gaze_fusion_ros.formats.eye_trackers.recording import (
    Clip,
    NominalIntrinsics,
    Recording,
    checked_intrinsics,
    seconds_as_ns,
)
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Floats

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

CLOUD_COLUMNS = ("timestamp_ns", "gaze_x_px", "gaze_y_px")
_NEON = NominalIntrinsics("Neon", (1600, 1200), 103, is_fisheye=True)
_INVISIBLE = NominalIntrinsics("Pupil Invisible", (1088, 1080), 82, is_fisheye=True)


def read_pupil_core(path: Path) -> Recording:
    """Read a `.pldata` file of gaze."""
    rows, is_cut = _gaze_rows(path)
    table, folder = np.array(rows).reshape(-1, 4), _recording_folder(path)
    videos = sorted([*folder.glob("world*.mp4"), *folder.glob("world*.mjpeg")])
    times = {video: folder / f"{video.stem}_timestamps.npy" for video in videos}
    notes = [f"{path.name} is damaged or cut short, and is read up to there."] if is_cut else []
    return Recording(
        "Pupil Core",
        seconds_as_ns(table[:, 0]),
        _from_top_left(table[:, 2:]),
        "share",
        _CORE_WIDE_ANGLE,
        _intrinsics_in(folder),
        confidence=table[:, 1],
        clips=[
            Clip(Video(video), seconds_as_ns(np.load(file, mmap_mode="r")))
            for video, file in times.items()
            if file.exists()
        ],
        to_unix_ns=_to_unix_ns(folder),
        notes=notes + _untimed_notes(folder / "world.mp4", folder / "world_timestamps.npy"),
    )


def read_pupil_player(table: Table) -> Recording:
    """Read `gaze_positions.csv`, with the exported video and the recording above, if any."""
    times, confidence, x, y = table.columns(*PLAYER_COLUMNS)
    video, frame_times = (table.path.with_name(n) for n in ("world.mp4", "world_timestamps.csv"))
    clips = []
    if video.exists() and frame_times.exists():
        (seconds,) = Table(frame_times).columns("timestamps_seconds")
        clips.append(Clip(Video(video), seconds.stamps_ns(10**9)))
    folder = _recording_folder(table.path)
    return Recording(
        "Pupil Player",
        times.stamps_ns(10**9),
        _from_top_left(np.column_stack([x.numbers(), y.numbers()])),
        "share",
        (*_CORE_WIDE_ANGLE, _INVISIBLE, _NEON),
        _intrinsics_in(folder),
        confidence=confidence.numbers(),
        clips=clips,
        to_unix_ns=_to_unix_ns(folder),
        notes=table.notes + _untimed_notes(video, frame_times),
    )


def _gaze_rows(path: Path) -> tuple[array[float], bool]:
    """Return time, confidence, x and y of each sample before any damage, and whether it has any."""
    rows, read_bytes = array("d"), 0
    with path.open("rb") as file, suppress(TypeError, ValueError, msgpack.UnpackException):
        stream = msgpack.Unpacker(file, max_buffer_size=_LARGEST_RECORD)
        for topic, packed in stream:
            if topic.startswith("gaze"):
                sample = _unpacked(packed)
                x, y = sample["norm_pos"]
                rows += array("d", (sample["timestamp"], sample["confidence"], x, y))
            read_bytes = stream.tell()
    return rows, read_bytes < path.stat().st_size


def _recording_folder(path: Path) -> Path:
    """Return the recording of a file. Exports and gaze mapped afterwards lie two folders down."""
    folder = path.absolute().parent
    is_inside = folder.parent.name in ("exports", "offline_data")
    return folder.parents[1] if is_inside else folder


def _from_top_left(norm_pos: Floats) -> Floats:
    """Return shares of the image, NaN if absurd. Pupil counts them from the bottom left."""
    return np.where(np.abs(norm_pos - 0.5) < FARTHEST_WIDTHS, norm_pos * [1, -1] + [0, 1], np.nan)


def _untimed_notes(video: Path, times: Path) -> list[str]:
    """Return a sentence if the video is there without the times of its frames."""
    is_untimed = video.exists() and not times.exists()
    return [f"{video} is left out, because {times.name} is missing."] if is_untimed else []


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


def read_pupil_cloud(table: Table, scene_video: Path | None) -> Recording:
    """Read `gaze.csv` and the files beside it."""
    flags = [name for name in ("worn", "blink_id") if name in table.names]
    times, x, y, *rest = table.columns(*CLOUD_COLUMNS, *flags)
    gaze = np.column_stack([x.numbers(), y.numbers()])
    # The network gives a gaze for closed eyes and for glasses on a table too.
    for name, column in zip(flags, rest, strict=True):
        gaze[column.numbers() == 0 if name == "worn" else column.is_filled()] = np.nan

    folder = table.path.parent
    camera, info = _json_in(folder / "scene_camera.json"), _json_in(folder / "info.json")
    device, stated = _INVISIBLE if "glasses_serial_number" in info else _NEON, []
    if camera:
        # The file does not give the image's size, but its middle tells the two devices apart.
        matrix = camera["camera_matrix"]
        device = min(_NEON, _INVISIBLE, key=lambda each: abs(each.size[0] / 2 - matrix[0][2]))
        distortion = camera.get("distortion_coefficients") or camera["dist_coefs"]
        stated.append(checked_intrinsics(device.size, matrix, distortion, "rational_polynomial"))
    return Recording(
        "Pupil Cloud",
        times.stamps_ns(1),
        gaze,
        "pixel",
        (device, _NEON, _INVISIBLE),
        stated,
        clips=_clips(folder, scene_video),
        to_unix_ns=0,
        notes=table.notes,
    )


def _clips(folder: Path, scene_video: Path | None) -> list[Clip]:
    # The video is named after its section: the start of the id, and the span in seconds.
    videos = [scene_video] if scene_video else sorted(folder.glob("????????_*.*-*.*.mp4"))
    if len(videos) > 1:
        raise GazeFusionError(f"{folder} holds several videos. Name one with --scene-video.")
    if not videos:
        return []
    (times,) = Table(folder / "world_timestamps.csv").columns("timestamp_ns")
    return [Clip(Video(videos[0]), times.stamps_ns(1))]


def _json_in(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}
