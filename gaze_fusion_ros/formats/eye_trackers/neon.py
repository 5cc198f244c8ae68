"""Neon and Pupil Invisible: the phone's own recording, and the exports of Cloud and Neon Player.

The vendor's `pupil-labs-neon-recording` holds whole streams in memory, so the tests use it as
their oracle, and the raw files are read here in parts.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gaze_fusion_ros.formats.eye_trackers.recording import (
    Description,
    FrameTimes,
    NominalIntrinsics,
    SceneFile,
    TrackerMarker,
    checked_intrinsics,
    json_in,
    markers_in,
    times_in,
)
from gaze_fusion_ros.formats.eye_trackers.samples import PART_ROWS, GazeStore, Rows
from gaze_fusion_ros.formats.tables.column import in_parts
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Bools, Ints

EXPORT_COLUMNS = ("timestamp_ns", "gaze_x_px", "gaze_y_px")
RAW_GAZE = re.compile(r"gaze( ps\d+|_200hz)\.(raw|time)")
NEON = NominalIntrinsics("Neon", (1600, 1200), 103, is_fisheye=True)
INVISIBLE = NominalIntrinsics("Pupil Invisible", (1088, 1080), 82, is_fisheye=True)

_ANGLES = ("azimuth_deg", "elevation_deg")
_SCENE_STREAMS = {NEON: "Neon Scene Camera v1", INVISIBLE: "PI world v1"}
_TIME = np.dtype("<i8")
_GAZE = np.dtype([("x", "<f4"), ("y", "<f4")])
_BLINK = np.dtype([("start_timestamp_ns", "<i8"), ("end_timestamp_ns", "<i8")])
# The start of Neon's calibration.bin. The eye cameras follow.
_CALIBRATION = np.dtype([("version_and_serial", "V7"), ("matrix", "<f8", (3, 3)), ("d", "<f8", 8)])


def read_native(folder: Path, store: GazeStore) -> Description:
    """Read the phone's files. Each stream is in numbered parts, with their times beside them."""
    is_invisible = any(folder.glob("PI *")) or _device_in_info(folder) is INVISIBLE
    device, notes = INVISIBLE if is_invisible else NEON, []
    blinks = [_records(path, _BLINK) for path in _parts(folder, "blinks", ".raw")]
    spans_ns = np.array([[row[name] for name in _BLINK.names or ()] for b in blinks for row in b])
    spans_ns = np.sort(spans_ns.astype(np.int64).reshape(-1, 2), axis=0)
    # Cloud adds gaze at the full rate, where the phone could not keep up.
    for path in [*folder.glob("gaze_200hz.raw")] or _parts(folder, "gaze", ".raw"):
        times, record = path.with_suffix(".time"), _record_type(path, _GAZE)
        count, timed = path.stat().st_size / record.itemsize, times.stat().st_size / _TIME.itemsize
        if count != timed:
            notes.append(f"{path} or its times are cut short, and are read up to there.")
        for stamps_ns, gaze, is_worn in _raw_gaze(path, record, int(min(count, timed))):
            begun, ended = spans_ns[:, 0].searchsorted(stamps_ns, "right"), spans_ns[:, 1]
            gaze[~is_worn | (begun > ended.searchsorted(stamps_ns))] = np.nan
            store.add(stamps_ns, gaze)
    stream = _SCENE_STREAMS[device]
    stems = {p.with_suffix("") for end in (".time", ".mp4") for p in _parts(folder, stream, end)}
    times_files = [stem.with_suffix(".time") for stem in sorted(stems, key=_part_number)]
    return Description(
        tracker=device.name,
        unit="pixel",
        nominal_intrinsics=[device],
        intrinsics=[] if is_invisible else _intrinsics_in_bin(folder / "calibration.bin"),
        scene_files=[
            SceneFile(path.with_suffix(".mp4"), FrameTimes(path, partial(_stamps_in, path)))
            for path in times_files
        ],
        to_unix_ns=0,
        markers=_events(folder / "event.txt"),
        notes=notes,
    )


def read_export(table: Table, store: GazeStore) -> Description:
    """Read `gaze.csv` and the files beside it."""
    others = [name for name in (*_ANGLES, "worn", "blink_id") if name in table.names]
    for times, x, y, *rest in in_parts(table.columns(*EXPORT_COLUMNS, *others)):
        gaze = np.column_stack([x.numbers(), y.numbers()])
        named = dict(zip(others, rest, strict=True))
        # The network gives a gaze for closed eyes and for glasses on a table too.
        if "worn" in named:
            gaze[named["worn"].numbers() == 0] = np.nan
        if "blink_id" in named:
            gaze[named["blink_id"].is_filled()] = np.nan
        angles = [named[name].numbers() for name in _ANGLES if name in named]
        angles_deg = np.column_stack(angles) if len(angles) == len(_ANGLES) else None
        store.add(times.stamps_ns(1), gaze, angles_deg=angles_deg)

    folder = table.path.parent
    intrinsics = _intrinsics_in_json(folder)
    is_cloud = "section_id" in table.names or (folder / "scene_camera.json").exists()
    return Description(
        tracker="Pupil Cloud" if is_cloud else "Neon Player",
        unit="pixel",
        nominal_intrinsics=(_device_in_info(folder), NEON, INVISIBLE),
        intrinsics=intrinsics,
        scene_files=[_exported_video(folder)],
        to_unix_ns=0,
        markers=[
            *markers_in(folder / "events.csv", "timestamp_ns", 1, "name"),
            *markers_in(folder / "annotations.csv", "timestamp_ns", 1, "label"),
        ],
        notes=table.notes,
    )


def _device_in_info(folder: Path) -> NominalIntrinsics:
    info = json_in(folder / "info.json")
    is_invisible = "glasses_serial_number" in info and "module_serial_number" not in info
    return INVISIBLE if is_invisible else NEON


def _parts(folder: Path, stream: str, suffix: str) -> list[Path]:
    paths = folder.glob(f"{stream} ps*{suffix}")
    return sorted((path for path in paths if re.search(r" ps\d+$", path.stem)), key=_part_number)


def _part_number(path: Path) -> int:
    return int(path.stem.rpartition(" ps")[2])


def _record_type(path: Path, usual: np.dtype[Any]) -> np.dtype[Any]:
    """Newer recordings describe each stream's records."""
    file = path.with_name(f"{path.stem.partition(' ps')[0]}.dtype")
    return np.dtype(ast.literal_eval(file.read_text("utf-8"))) if file.exists() else usual


def _records(path: Path, usual: np.dtype[Any]) -> Rows:
    return np.fromfile(path, _record_type(path, usual))


def _stamps_in(path: Path) -> Ints:
    return np.trim_zeros(np.fromfile(path, _TIME), "b")


def _raw_gaze(path: Path, record: np.dtype[Any], count: int) -> Iterator[tuple[Ints, Rows, Bools]]:
    worn_file = path.with_name(path.name.replace("gaze", "worn"))
    for first in range(0, count, PART_ROWS):
        rows = min(PART_ROWS, count - first)
        stamps_ns = np.fromfile(path.with_suffix(".time"), _TIME, rows, offset=first * 8)
        points = np.fromfile(path, record, rows, offset=first * record.itemsize)
        is_worn = np.ones(rows, bool)
        if worn_file.exists():
            worn = np.fromfile(worn_file, np.uint8, rows, offset=first)
            is_worn[: len(worn)] = worn > 0
        gaze = np.column_stack([points[name] for name in (record.names or ())[:2]]).astype(float)
        is_written = stamps_ns > 0  # Power loss leaves zeros at the end of a file.
        yield stamps_ns[is_written], gaze[is_written], is_worn[is_written]


def _events(path: Path) -> list[TrackerMarker]:
    if not (path.exists() and path.with_suffix(".time").exists()):
        return []
    names = path.read_text("utf-8", "replace").splitlines()
    return list(map(TrackerMarker, names, _stamps_in(path.with_suffix(".time")).tolist()))


def _intrinsics_in_bin(path: Path) -> list[Intrinsics]:
    if not path.exists():
        return []
    (stored,) = np.frombuffer(path.read_bytes(), _CALIBRATION, 1)
    return [_intrinsics(stored["matrix"], stored["d"])]


def _intrinsics_in_json(folder: Path) -> list[Intrinsics]:
    if cloud := json_in(folder / "scene_camera.json"):
        distortion = cloud.get("distortion_coefficients") or cloud["dist_coefs"]
        return [_intrinsics(cloud["camera_matrix"], distortion)]
    if "scene_camera_matrix" in (player := json_in(folder / "calibration.json")):
        return [_intrinsics(player["scene_camera_matrix"], player["scene_distortion_coefficients"])]
    return _intrinsics_in_bin(folder / "calibration.bin")


def _intrinsics(matrix: Any, distortion: Any) -> Intrinsics:
    # The files do not give the image's size, but its middle tells the two devices apart.
    device = min(NEON, INVISIBLE, key=lambda each: abs(each.size[0] / 2 - matrix[0][2]))
    return checked_intrinsics(device.size, matrix, distortion, "rational_polynomial")


def _exported_video(folder: Path) -> SceneFile:
    """Neon Player's `scene` is the plain video, and its `world` has drawings on it."""
    plain, drawn = (
        SceneFile(
            folder / f"{name}.mp4", times_in(folder / f"{name}_timestamps.csv", "timestamp_ns", 1)
        )
        for name in ("scene", "world")
    )
    if plain.path.exists() or (plain.is_timed and not drawn.path.exists()):
        return plain
    # Cloud names the video after its section: the start of the id, and the span in seconds.
    sections = list(folder.glob("????????_*.*-*.*.mp4"))
    return SceneFile(sections[0], drawn.times) if len(sections) == 1 else drawn
