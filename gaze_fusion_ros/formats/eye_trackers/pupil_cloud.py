"""The time series that Pupil Cloud exports, for Neon and Pupil Invisible."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.recording import (
    Clip,
    NominalLens,
    Recording,
    checked_intrinsics,
)
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.formats.video.reader import Video

CLOUD_COLUMNS = ("timestamp_ns", "gaze_x_px", "gaze_y_px")
NEON = NominalLens("Neon", (1600, 1200), 103, is_fisheye=True)
INVISIBLE = NominalLens("Pupil Invisible", (1088, 1080), 82, is_fisheye=True)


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
    device, lenses = INVISIBLE if "glasses_serial_number" in info else NEON, []
    if camera:
        # The file does not give the image's size, but its middle tells the two devices apart.
        matrix = camera["camera_matrix"]
        device = min(NEON, INVISIBLE, key=lambda each: abs(each.size[0] / 2 - matrix[0][2]))
        distortion = camera.get("distortion_coefficients") or camera["dist_coefs"]
        lenses.append(checked_intrinsics(device.size, matrix, distortion, "rational_polynomial"))
    return Recording(
        "Pupil Cloud",
        times.stamps_ns(1),
        gaze,
        "pixel",
        (device, NEON, INVISIBLE),
        lenses,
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
