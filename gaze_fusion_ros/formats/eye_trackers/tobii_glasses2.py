"""A recording of Tobii Pro Glasses 2, as it lies on the card: a folder for each segment."""

from __future__ import annotations

import gzip
import json
import os
import struct
from array import array
from collections.abc import Sequence
from pathlib import Path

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

_NOMINAL = NominalLens("Tobii Glasses 2", (1920, 1080), 82, is_fisheye=False)
# et.tslv is a run of records: type, status, length, and a value padded to four bytes.
_RECORD = struct.Struct("<HHI")
_CAMERA_TYPE = 300
# After the camera's id and pose: focal lengths, skew, principal point, three radial and two
# tangential coefficients, a spare one, and the image's size.
_CAMERA = struct.Struct("<52x2f4x2f3f2f4x2h")


def read_tobii_glasses2(paths: Sequence[Path]) -> Recording:
    """Read the `livedata.json.gz` of each segment. They share one clock, in microseconds."""
    rows, clips, to_unix_ns = array("d"), [], None
    notes: list[str] = []
    for path in paths:
        video_start_ns = None
        for line in json_lines(path, notes):
            if "gp" in line:
                x, y = line["gp"] if line["s"] == 0 else (np.nan, np.nan)
                rows.extend((line["ts"] / 1e6, x, y))
            elif "vts" in line and line["s"] == 0 and video_start_ns is None:
                video_start_ns = int(seconds_as_ns((line["ts"] - line["vts"]) / 1e6))
        if video_start_ns is None:
            continue
        if (video := path.with_name("fullstream.mp4")).exists():
            clips.append(Clip.starting(Video(video), video_start_ns))
        if to_unix_ns is None and (segment := path.with_name("segment.json")).exists():
            to_unix_ns = unix_ns(json.loads(segment.read_bytes())["seg_t_start"]) - video_start_ns
    table = np.array(rows).reshape(-1, 3)
    return Recording(
        _NOMINAL.name,
        seconds_as_ns(table[:, 0]),
        table[:, 1:],
        "share",
        [_NOMINAL],
        _lenses(paths[0].with_name("et.tslv.gz")),
        clips=sorted(clips, key=lambda clip: int(clip.stamps_ns[0])),
        to_unix_ns=to_unix_ns,
        notes=notes,
    )


def _lenses(path: Path) -> list[Intrinsics]:
    if not path.exists():
        return []
    with gzip.open(path) as file:
        while head := file.read(_RECORD.size):
            kind, _, length = _RECORD.unpack(head)
            if kind == _CAMERA_TYPE:
                fx, fy, cx, cy, k1, k2, k3, p1, p2, *size = _CAMERA.unpack(file.read(_CAMERA.size))
                matrix = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
                return [checked_intrinsics(size, matrix, [k1, k2, p1, p2, k3], "plumb_bob")]
            file.seek(length + -length % 4, os.SEEK_CUR)
    return []
