"""A recording of Tobii Pro Glasses 3, as it lies on the card."""

from __future__ import annotations

import json
from array import array
from pathlib import Path
from typing import Any

import numpy as np

from gaze_fusion_ros.formats.eye_trackers.json_lines import json_lines
from gaze_fusion_ros.formats.eye_trackers.recording import (
    Clip,
    NominalLens,
    Recording,
    checked_intrinsics,
    seconds_as_ns,
)
from gaze_fusion_ros.formats.video.reader import Video, unix_ns
from gaze_fusion_ros.geometry.camera import Intrinsics

_NOMINAL = NominalLens("Tobii Glasses 3", (1920, 1080), 95, is_fisheye=False)


def read_tobii_glasses3(path: Path) -> Recording:
    """Read `gazedata.gz`, whose times are those of the scene video."""
    notes: list[str] = []
    rows = array("d")
    for line in json_lines(path, notes):
        if line.get("type", "gaze") == "gaze":
            x, y = line.get("data", {}).get("gaze2d", (np.nan, np.nan))
            rows.extend((line["timestamp"], x, y))
    table = np.array(rows).reshape(-1, 3)
    description, video = path.with_name("recording.g3"), path.with_name("scenevideo.mp4")
    info = json.loads(description.read_bytes()) if description.exists() else {}
    calibration = info.get("scenecamera", {}).get("camera-calibration")
    return Recording(
        _NOMINAL.name,
        seconds_as_ns(table[:, 0]),
        table[:, 1:],
        "share",
        [_NOMINAL],
        [_intrinsics(calibration)] if calibration else [],
        clips=[Clip.starting(Video(video), 0)] if video.exists() else [],
        zero_ns=0,
        to_unix_ns=unix_ns(info["created"]) if "created" in info else None,
        notes=notes,
    )


def _intrinsics(calibration: dict[str, Any]) -> Intrinsics:
    (fx, fy), (cx, cy) = calibration["focal-length"], calibration["principal-point"]
    k1, k2, k3 = calibration["radial-distortion"]
    distortion = [k1, k2, *calibration["tangential-distortion"], k3]
    matrix = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    return checked_intrinsics(calibration["resolution"], matrix, distortion, "plumb_bob")
