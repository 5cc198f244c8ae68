"""Recordings of Tobii Pro Glasses 2 and 3, as they lie on the card."""

from __future__ import annotations

import gzip
import json
import os
import struct
import zlib
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from gaze_fusion_ros.formats.eye_trackers.recording import (
    Clip,
    NominalIntrinsics,
    Recording,
    checked_intrinsics,
    seconds_as_ns,
)
from gaze_fusion_ros.formats.video.reader import Video, unix_ns
from gaze_fusion_ros.geometry.camera import Intrinsics

_GLASSES_2 = NominalIntrinsics("Tobii Glasses 2", (1920, 1080), 82, is_fisheye=False)
_GLASSES_3 = NominalIntrinsics("Tobii Glasses 3", (1920, 1080), 95, is_fisheye=False)
_LONGEST_LINE = 2**20  # A sample takes a few hundred bytes.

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
        for line in _json_lines(path, notes):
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
        _GLASSES_2.name,
        seconds_as_ns(table[:, 0]),
        table[:, 1:],
        "share",
        [_GLASSES_2],
        _intrinsics_in_tslv(paths[0].with_name("et.tslv.gz")),
        clips=sorted(clips, key=lambda clip: int(clip.stamps_ns[0])),
        to_unix_ns=to_unix_ns,
        notes=notes,
    )


def read_tobii_glasses3(path: Path) -> Recording:
    """Read `gazedata.gz`, whose times are those of the scene video."""
    notes: list[str] = []
    rows = array("d")
    for line in _json_lines(path, notes):
        if line.get("type", "gaze") == "gaze":
            x, y = line.get("data", {}).get("gaze2d", (np.nan, np.nan))
            rows.extend((line["timestamp"], x, y))
    table = np.array(rows).reshape(-1, 3)
    description, video = path.with_name("recording.g3"), path.with_name("scenevideo.mp4")
    info = json.loads(description.read_bytes()) if description.exists() else {}
    calibration = info.get("scenecamera", {}).get("camera-calibration")
    return Recording(
        _GLASSES_3.name,
        seconds_as_ns(table[:, 0]),
        table[:, 1:],
        "share",
        [_GLASSES_3],
        [_intrinsics_in_json(calibration)] if calibration else [],
        clips=[Clip.starting(Video(video), 0)] if video.exists() else [],
        zero_ns=0,
        to_unix_ns=unix_ns(info["created"]) if "created" in info else None,
        notes=notes,
    )


def _json_lines(path: Path, notes: list[str]) -> Iterator[Any]:
    """Yield the objects up to any damage, as a flat battery leaves it, and add a note of that."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        try:
            lines = iter(partial(file.readline, _LONGEST_LINE), b"")
            yield from (orjson.loads(line) for line in lines if line.strip())
        except (EOFError, gzip.BadGzipFile, zlib.error, orjson.JSONDecodeError):
            notes.append(f"{path} is damaged or cut short, and is read up to there.")


def _intrinsics_in_tslv(path: Path) -> list[Intrinsics]:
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


def _intrinsics_in_json(calibration: dict[str, Any]) -> Intrinsics:
    (fx, fy), (cx, cy) = calibration["focal-length"], calibration["principal-point"]
    k1, k2, k3 = calibration["radial-distortion"]
    distortion = [k1, k2, *calibration["tangential-distortion"], k3]
    matrix = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    return checked_intrinsics(calibration["resolution"], matrix, distortion, "plumb_bob")
