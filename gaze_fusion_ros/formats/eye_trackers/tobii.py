"""Recordings of Tobii Pro Glasses 2 and 3, as they lie on the card."""

from __future__ import annotations

import gzip
import json
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from gaze_fusion_ros.formats.eye_trackers.recording import (
    Description,
    NominalIntrinsics,
    SceneFile,
    TrackerMarker,
    checked_intrinsics,
    json_in,
    seconds_as_ns,
)
from gaze_fusion_ros.formats.eye_trackers.samples import PART_ROWS, GazeStore, angles_of
from gaze_fusion_ros.formats.video.reader import unix_ns
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.batches import batches

GLASSES_2 = NominalIntrinsics("Tobii Glasses 2", (1920, 1080), 82, is_fisheye=False)
GLASSES_3 = NominalIntrinsics("Tobii Glasses 3", (1920, 1080), 95, is_fisheye=False)
_LOST, _NO_POINT = (np.nan, np.nan), (0, 0, 0)
_LONGEST_LINE = 2**20  # A sample takes a few hundred bytes.

# et.tslv is a run of records: type, status, length, and a value padded to four bytes.
_RECORD = struct.Struct("<HHI")
_CAMERA_TYPE = 300
# After the camera's id and pose: focal lengths, skew, principal point, three radial and two
# tangential coefficients, a spare one, and the image's size.
_CAMERA = struct.Struct("<52x2f4x2f3f2f4x2h")


def read_tobii_glasses2(paths: Sequence[Path], store: GazeStore) -> Description:
    """Read the `livedata.json.gz` of each segment. They share one clock, in microseconds."""
    files, to_unix_ns = [], None
    notes: list[str] = []
    markers: list[TrackerMarker] = []
    for path in paths:
        starts_ns: list[int] = []
        _store(_live_data(_json_lines(path, notes), starts_ns, markers), store)
        for start_ns in starts_ns:
            files.append(SceneFile(path.with_name("fullstream.mp4"), start_ns=start_ns))
            if to_unix_ns is None and (segment := path.with_name("segment.json")).exists():
                to_unix_ns = unix_ns(json.loads(segment.read_bytes())["seg_t_start"]) - start_ns
    return Description(
        tracker=GLASSES_2.name,
        unit="share",
        nominal_intrinsics=[GLASSES_2],
        intrinsics=_intrinsics_in_tslv(paths[0].with_name("et.tslv.gz")),
        scene_files=sorted(files, key=lambda file: file.start_ns),
        to_unix_ns=to_unix_ns,
        markers=markers,
        notes=notes,
    )


def read_tobii_glasses3(path: Path, store: GazeStore) -> Description:
    """Read `gazedata.gz`, whose times are those of the scene video."""
    notes: list[str] = []
    samples = (
        (line["timestamp"], *data.get("gaze2d", _LOST), *data.get("gaze3d", _NO_POINT))
        for line in _json_lines(path, notes)
        if line.get("type", "gaze") == "gaze"
        for data in [line.get("data", {})]
    )
    _store(samples, store)
    info, events = json_in(path.with_name("recording.g3")), path.with_name("eventdata.gz")
    calibration = info.get("scenecamera", {}).get("camera-calibration")
    return Description(
        tracker=GLASSES_3.name,
        unit="share",
        nominal_intrinsics=[GLASSES_3],
        intrinsics=[_intrinsics_in_json(calibration)] if calibration else [],
        scene_files=[SceneFile(path.with_name("scenevideo.mp4"))],
        zero_ns=0,
        to_unix_ns=unix_ns(info["created"]) if "created" in info else None,
        markers=[
            TrackerMarker(str(line["data"]["tag"]), int(seconds_as_ns(line["timestamp"])))
            for line in (_json_lines(events, notes) if events.exists() else ())
            if line.get("type") == "event"
        ],
        notes=notes,
    )


def _live_data(
    lines: Iterable[Any], starts_ns: list[int], markers: list[TrackerMarker]
) -> Iterator[Sequence[float]]:
    """Yield the samples for `_store`, and add the video's start and the events to the lists."""
    sample: list[float] = []
    for line in lines:
        if "gp" in line:
            yield from [sample] if sample else []
            sample = [line["ts"] / 1e6, *(line["gp"] if line["s"] == 0 else _LOST), *_NO_POINT]
        elif "gp3" in line and sample[:1] == [line["ts"] / 1e6]:
            sample[3:] = line["gp3"]
        elif "vts" in line and line["s"] == 0 and not starts_ns:
            starts_ns.append(int(seconds_as_ns((line["ts"] - line["vts"]) / 1e6)))
        elif "ets" in line:
            name = f"{line.get('type', '')} {line.get('tag', '')}".strip()
            markers.append(TrackerMarker(name, int(seconds_as_ns(line["ts"] / 1e6))))
    yield from [sample] if sample else []


def _store(samples: Iterable[Sequence[float]], store: GazeStore) -> None:
    """Each is seconds, two shares of the image, and a point: leftwards, upwards and forwards."""
    for rows in batches(samples, lambda _: 1, PART_ROWS):
        table = np.array(rows, float).reshape(len(rows), 6)
        angles_deg = angles_of(-table[:, 3], -table[:, 4], table[:, 5])
        store.add(seconds_as_ns(table[:, 0]), table[:, 1:3], angles_deg=angles_deg)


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
