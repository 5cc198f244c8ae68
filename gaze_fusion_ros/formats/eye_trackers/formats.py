"""Which tracker wrote a file or folder, and its samples put in order."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import msgpack
import numpy as np

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.plain_table import read_plain_table
from gaze_fusion_ros.formats.eye_trackers.pupil_labs import (
    CLOUD_COLUMNS,
    PLAYER_COLUMNS,
    read_pupil_cloud,
    read_pupil_core,
    read_pupil_player,
)
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.eye_trackers.tobii import read_tobii_glasses2, read_tobii_glasses3
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.formats.video.reader import VideoError
from gaze_fusion_ros.support.arrays import Bools, Ints
from gaze_fusion_ros.support.limits import SAMPLES_PER_S

_GAZE_FILES = (
    "gaze.pldata",
    "*gaze.pldata",
    "gaze_positions.csv",
    "gaze.csv",
    "livedata.json.gz",
    "gazedata.gz",
)
_DEPTH = 3  # A download unpacks into a folder or two round the recording.
_DESCRIPTIONS = ("info.json", "info.player.json", "recording.json", "recording.g3")
# What the parsers raise for a file that is damaged, or not what its name says.
_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, TypeError, ValueError),
    *(RecursionError, TokenError),
    *(BadMessageError, msgpack.UnpackException, struct.error, zlib.error),
)
_FARTHEST = 1e6  # In any unit. Some programs mark lost gaze with the largest number they have.
_OTHER_EYE_WITHIN_NS = 10**7  # One frame of the slowest eye cameras, at 120 Hz.


def read_recording(
    path: Path,
    *,
    columns: Sequence[str] = (),
    scene_video: Path | None = None,
    min_confidence: float,
) -> Recording:
    """Read a recording's folder or its file of gaze. The stamps that come back rise strictly."""
    try:
        with np.errstate(all="ignore"):  # What overflows is not finite, and so counts as lost.
            recording = _read(_gaze_files(path), columns, scene_video)
    except VideoError as error:
        if scene_video:
            raise
        raise GazeFusionError(f"{error} To read the gaze alone, move the video away.") from error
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
    if scene_video and all(clip.video.path != scene_video for clip in recording.clips):
        raise GazeFusionError(
            f"--scene-video is for tables and Pupil Cloud. Leave the video of a "
            f"{recording.tracker} recording where the tracker put it, under its own name."
        )
    return _in_order(recording, path, min_confidence)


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
        if len(found) == 1 or [folder.name for folder in folders] == ["segments"]:
            return found
        if found:
            names = ", ".join(str(file.relative_to(path)) for file in found)
            raise GazeFusionError(f"{path} holds several recordings ({names}). Name one of them.")
    raise GazeFusionError(
        f"{path} holds none of {', '.join(_GAZE_FILES[:1] + _GAZE_FILES[2:])}. Give a tracker's "
        "recording, or name the table itself. For Neon and Pupil Invisible, download the time "
        "series from Pupil Cloud."
    )


def _read(files: list[Path], columns: Sequence[str], scene_video: Path | None) -> Recording:
    path = files[0]
    if path.suffix == ".pldata":
        return read_pupil_core(path)
    if path.name.removesuffix(".gz").endswith("livedata.json"):
        return read_tobii_glasses2(files)
    if path.name.removesuffix(".gz").endswith("gazedata"):
        return read_tobii_glasses3(path)
    table = Table(path)
    if not columns and set(PLAYER_COLUMNS) <= set(table.names):
        return read_pupil_player(table)
    if not columns and set(CLOUD_COLUMNS) <= set(table.names):
        return read_pupil_cloud(table, scene_video)
    return read_plain_table(table, columns, scene_video)


def _in_order(recording: Recording, path: Path, min_confidence: float) -> Recording:
    stamps_ns, confidence = recording.stamps_ns, recording.confidence
    if not len(stamps_ns):
        raise GazeFusionError(
            " ".join([f"{path} holds no gaze samples.", *recording.notes])
            + " Check that the tracker was calibrated, and that gaze was exported."
        )
    is_lost = ~(np.abs(recording.gaze).max(axis=1) < _FARTHEST)
    if confidence is not None:
        is_lost |= ~(confidence >= min_confidence)
    # Of samples within one microsecond, a valid one stays. Seconds as floats could not part them.
    rows = np.lexsort((is_lost, stamps_ns // 1000))
    rows = rows[np.unique(stamps_ns[rows] // 1000, return_index=True)[1]]
    if len(rows) < len(stamps_ns) / 3:
        raise GazeFusionError(
            f"The {len(stamps_ns)} samples of {path} have only {len(rows)} different times. A "
            "spreadsheet may have rounded them: use the file as the tracker exported it."
        )
    span_s = (int(stamps_ns[rows[-1]]) - int(stamps_ns[rows[0]])) / 1e9
    if len(rows) > SAMPLES_PER_S * (span_s + 0.01):
        raise GazeFusionError(
            f"{path} has {len(rows)} samples in {span_s:g} s, and the limit is {SAMPLES_PER_S} a "
            "second. Check the unit of its times."
        )
    if confidence is not None:
        rows = rows[~_covered_by_other_eye(stamps_ns[rows], is_lost[rows])]
    gaze = np.where(is_lost[:, None], np.nan, recording.gaze)
    return replace(recording, stamps_ns=stamps_ns[rows], gaze=gaze[rows], confidence=None)


def _covered_by_other_eye(stamps_ns: Ints, is_lost: Bools) -> Bools:
    """Find the lost samples that Pupil puts between good ones while it tracks only one eye."""
    covered = np.zeros_like(is_lost)
    is_brief = stamps_ns[2:] - stamps_ns[:-2] <= _OTHER_EYE_WITHIN_NS
    covered[1:-1] = is_lost[1:-1] & ~is_lost[:-2] & ~is_lost[2:] & is_brief
    return covered
