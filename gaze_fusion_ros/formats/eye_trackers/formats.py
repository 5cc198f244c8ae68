"""Which tracker wrote a file or folder, and its recording, whole or in parts."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from tokenize import TokenError

import msgpack
import numpy as np

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.neon import (
    EXPORT_COLUMNS,
    RAW_GAZE,
    read_export,
    read_native,
)
from gaze_fusion_ros.formats.eye_trackers.plain_table import holds_gaze, read_plain_table
from gaze_fusion_ros.formats.eye_trackers.pupil_labs import (
    PLAYER_COLUMNS,
    read_pupil_core,
    read_pupil_player,
)
from gaze_fusion_ros.formats.eye_trackers.recording import Description, Recording
from gaze_fusion_ros.formats.eye_trackers.samples import GazeStore, Rows
from gaze_fusion_ros.formats.eye_trackers.scene_video import header_of, with_videos
from gaze_fusion_ros.formats.eye_trackers.tobii import read_tobii_glasses2, read_tobii_glasses3
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.formats.video.reader import VideoError

_GAZE_FILES = (
    "gaze.pldata",
    "*gaze.pldata",
    "gaze_positions.csv",
    "gaze.csv",
    "gaze_200hz.raw",
    "gaze ps1.raw",
    "livedata.json.gz",
    "gazedata.gz",
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_DEPTH = 3  # A download unpacks into a folder or two round the recording.
_DESCRIPTIONS = ("info.json", "info.player.json", "recording.json", "recording.g3")
_READ_BESIDE = (
    *("event*", "annotation*", "world*", "scene*", "calibration.*", "* ps[0-9]*", "*_200hz.*"),
    *("fullstream.mp4", "et.tslv.gz", "segment.json", "????????_*.*-*.*.mp4"),
    *_DESCRIPTIONS,
)
# What the parsers raise for a file that is damaged, or not what its name says.
_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, TypeError, ValueError),
    *(RecursionError, SyntaxError, TokenError),
    *(BadMessageError, msgpack.UnpackException, struct.error, zlib.error),
)


def read_recording(
    path: Path,
    *,
    columns: Sequence[str] = (),
    scene_video: Path | None = None,
    min_confidence: float,
) -> Recording:
    """Read a recording's folder or its file of gaze. The stamps that come back rise strictly."""
    store = GazeStore(min_confidence)
    description = _describe(path, columns, scene_video, store)
    try:
        with _plain_errors(path):
            clips = [file.clip() for file in description.scene_files]
    except VideoError as error:
        if scene_video:
            raise
        raise GazeFusionError(f"{error} To read the gaze alone, move the video away.") from error
    recording = _with_gaze(description, store.whole(), store)
    size = clips[0].video.size if clips else description.scene_size
    return replace(recording, clips=clips, scene_size=size)


def read_in_parts(
    path: Path, *, columns: Sequence[str] = (), min_confidence: float
) -> Iterator[Recording]:
    """Check the whole recording, and give the same gaze in parts, in constant memory.

    There is at least one part, and none has clips.
    """
    store = GazeStore(min_confidence)
    description = _describe(path, columns, None, store)
    if description.scene_files and (header := header_of(description.scene_files[0].path)):
        description = replace(description, scene_size=header.size)
    return (_with_gaze(description, rows, store) for rows in store.in_order())


def files_beside(path: Path) -> list[Path]:
    """Return the events, videos and calibrations that are read with a tracker's file of gaze."""
    if not any(map(path.match, (*_GAZE_FILES, *_DESCRIPTIONS))):
        return []
    found = {each for name in (*_READ_BESIDE, *_GAZE_FILES) for each in path.parent.glob(name)}
    return sorted(filter(Path.is_file, found - {path}))


def column_titles(columns: str | None) -> list[str]:
    """Return the three titles of `--columns`, or none."""
    titles = columns.split(",") if columns else []
    if len(titles) not in (0, 3):
        raise GazeFusionError(f"--columns needs three names, as TIME,X,Y, and has {columns!r}.")
    return titles


def _describe(
    path: Path, columns: Sequence[str], scene_video: Path | None, store: GazeStore
) -> Description:
    """Put the samples into the store, and return the rest."""
    with _plain_errors(path):
        description = _read(_gaze_files(path), columns, store)
        if not store.count:
            raise GazeFusionError(
                " ".join([f"{path} holds no gaze samples.", *description.notes])
                + " Check that the tracker was calibrated, and that gaze was exported."
            )
        store.check_times(path)
        description = with_videos(description, scene_video, store.span_ns[1])
    return replace(description, markers=sorted(description.markers, key=lambda m: m.stamp_ns))


def _with_gaze(description: Description, rows: Rows, store: GazeStore) -> Recording:
    return Recording(
        **{field.name: getattr(description, field.name) for field in fields(description)},
        stamps_ns=rows["stamp_ns"],
        gaze=rows["gaze"],
        angles_deg=rows["angles_deg"] if store.has_angles else None,
    )


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # What overflows is not finite, and so counts as lost.
            yield
    except OSError as error:
        raise GazeFusionError(
            f"Cannot read {error.filename or path}: {error.strerror or error}. Give an eye "
            "tracker's whole recording."
        ) from error
    except _DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise GazeFusionError(
            f"{path} is damaged, or not as the tracker writes it ({cause}). Copy or export the "
            "recording again."
        ) from error


def _gaze_files(path: Path) -> list[Path]:
    """Return the file of gaze, or one for each segment of a Tobii Glasses 2 recording."""
    if path.name in _DESCRIPTIONS and path.exists():
        path = path.parent
    if not path.is_dir():
        return [path]
    patterns = ("*/" * depth + name for depth in range(_DEPTH + 1) for name in _GAZE_FILES)
    for pattern in patterns:
        # macOS leaves a hidden ._ twin of each file on a memory card.
        found = sorted(file for file in path.glob(pattern) if not file.name.startswith("."))
        folders = {file.absolute().parent.parent for file in found}
        if [folder.name for folder in folders] == ["segments"]:
            return found
        if found:
            return _only(found, path)
    if tables := [file for file in sorted(path.iterdir()) if _is_table_of_gaze(file)]:
        return _only(tables, path)
    raise GazeFusionError(
        f"{path} holds none of {', '.join(_GAZE_FILES[:1] + _GAZE_FILES[2:])}, and no table of "
        "gaze. Give a tracker's recording, or name the table itself."
    )


def _only(found: list[Path], folder: Path) -> list[Path]:
    if len(found) > 1:
        names = ", ".join(str(file.relative_to(folder)) for file in found)
        raise GazeFusionError(f"{folder} holds several recordings ({names}). Name one of them.")
    return found


def _is_table_of_gaze(path: Path) -> bool:
    with suppress(GazeFusionError):
        return path.suffix.lower() in _TABLE_SUFFIXES and path.is_file() and holds_gaze(Table(path))
    return False


def _read(files: list[Path], columns: Sequence[str], store: GazeStore) -> Description:
    path = files[0]
    if path.suffix == ".pldata":
        return read_pupil_core(path, store)
    if RAW_GAZE.fullmatch(path.name):
        return read_native(path.parent, store)
    if path.name.removesuffix(".gz").endswith("livedata.json"):
        return read_tobii_glasses2(files, store)
    if path.name.removesuffix(".gz").endswith("gazedata"):
        return read_tobii_glasses3(path, store)
    table = Table(path)
    if not columns and set(PLAYER_COLUMNS) <= set(table.names):
        return read_pupil_player(table, store)
    if not columns and set(EXPORT_COLUMNS) <= set(table.names):
        return read_export(table, store)
    return read_plain_table(table, columns, store)
