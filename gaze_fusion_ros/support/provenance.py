"""Telling our own outputs from all other files. Only the former may be replaced or removed.

A hidden record in each folder lists what was written there, with checksums. An output that it does
not list, as from an earlier release or a checkout, is ours only if its content shows that.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from gaze_fusion_ros.errors import GazeFusionError

RECORD = ".gaze-fusion-outputs"
_FORMAT_VERSION = 1
_BLOCK_BYTES = 2**20
_SAME_RUN_S = 10.0
"""The files of one output are closed within this time of each other, and so are their copies."""


class Entry(NamedTuple):
    """A line of the record: a file or folder as it was written."""

    name: str
    output: str
    """The last name of those that were written together, such as `summary.json`."""
    sha256: str


def read_record(folder: Path) -> list[Entry]:
    """Return what has been written into a folder."""
    path = folder / RECORD
    try:
        return [Entry(**entry) for entry in json.loads(path.read_bytes())["files"]]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (ValueError, KeyError, TypeError):
        raise GazeFusionError(
            f"{path} should list the folder's outputs, but is damaged. Move it away."
        ) from None


def record_content(entries: Iterable[Entry]) -> bytes:
    """Return what `read_record` reads."""
    files = [entry._asdict() for entry in entries]
    return f"{json.dumps({'format_version': _FORMAT_VERSION, 'files': files}, indent=1)}\n".encode()


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file, or of all names and contents in a folder. A link has none."""
    digest = hashlib.sha256()
    if path.is_symlink() or not (path.is_dir() or path.is_file()):
        return ""
    if path.is_dir():
        parts = sorted((part.name, checksum(part)) for part in _inside(path))
        digest.update(json.dumps(parts).encode())
    else:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
    return digest.hexdigest()


def is_ours(path: Path, output: str, record: Sequence[Entry]) -> bool:
    """Tell whether this is an unchanged part of an earlier such output.

    A file that is an output by itself is named by the user, so any command may have written it.
    """
    is_named = path.name == output
    if listed := [entry for entry in record if entry.name == path.name]:
        known = {entry.sha256 for entry in listed if is_named or entry.output == output}
        return bool(known) and checksum(path) in known
    if any(entry.output == output for entry in record):
        return False  # The record lists every part of that output.
    return any(each.fits(path) for each in (*_PARTS, *(_SINGLE_FILES if is_named else ())))


class _Signature(NamedTuple):
    name: str
    """A glob pattern."""
    content: bytes = b""
    """A regular expression for the start of the file, or of a bag's `metadata.yaml`."""
    witness: str = ""
    """Where the content proves too little: a file of ours that is written with it."""

    def fits(self, path: Path) -> bool:
        if path.is_symlink() or not fnmatchcase(path.name, self.name):
            return False
        start = _start(path)
        if not start or not re.match(self.content, start, re.DOTALL):
            return False
        if not self.witness:
            return True
        witness = path.with_name(self.witness.format(stem=path.stem))
        if not any(each.fits(witness) for each in _PARTS if not each.witness):
            return False
        # A file that is moved here keeps its age. A folder's time is that of its first file.
        later_s = path.stat().st_mtime - witness.stat().st_mtime
        return (later_s if path.is_dir() else abs(later_s)) <= _SAME_RUN_S


def _json(*keys: str) -> bytes:
    """Match a file of ours that has these keys, the first of them right after its version."""
    return rb'\{\s*"format_version": ?1,\s*' + ".*".join(f'"{key}":' for key in keys).encode()


def _bag(topic: str) -> bytes:
    return rb".*ros_distro: rosbags\n.*name: " + topic.encode()


_PNG = rb"\x89PNG.{33}IDAT"  # OpenCV writes no chunk between the header and the pixels.
_EXPLANATION = "*.*grad-cam*", "*.hag-xai*"
_PARTS = (
    _Signature("summary.json", _json("bag", "frames", "processing_s", "stages")),
    _Signature("frames.jsonl", rb'\{[^\n]*"stamp_ns":[^\n]*"status":[^\n]*"held_back":'),
    _Signature("results_bag", _bag("/gaze_fusion/")),
    _Signature("*conflicts.csv", rb"format_version,bag,[^\n]*least_ttc_at_s,"),
    _Signature("*glances.csv", rb"format_version,bag,[^\n]*dwell_s,"),
    _Signature("*road_users.csv", rb"format_version,bag,[^\n]*time_to_first_look_s,"),
    _Signature("attention.json", _json("image_size", "grid_size", "sigma_px")),
    _Signature("recipe.json", _json("software", "bag_state")),
    _Signature("report.html", rb"<!doctype html>.*Drive report</title>", "summary.json"),
    _Signature("overlay.mp4", rb".{4}ftyp.*Lavf", "summary.json"),
    _Signature("attention.png", _PNG, "summary.json"),
    _Signature("fleet.csv", rb"format_version,bag,folder,state,"),
    _Signature("truth.csv", rb"stamp_ns,id,class,scored,x1,y1,x2,y2,x,y,vx,vy,x_in_2s,"),
    _Signature("bag", _bag("/gaze_fusion/target/fix\n"), "truth.csv"),
    _Signature("calibration.json", _json("driver") + rb' "simulated",'),
    _Signature("marker_bag", _bag("/glasses/eye0/"), "calibration.json"),
    _Signature("matches.csv", rb"line,drive,frame_stamp_ns,id,iou,unused_because\r"),
    _Signature("validation.json", _json("trained_on", "leave_one_out")),
    _Signature("roc.png", _PNG, "validation.json"),
    _Signature("*.training.json", _json("steps", "start_checksum")),
    _Signature("*.checkpoint.npz", rb"PK\x03\x04.{26}run\.npy"),
    *(
        _Signature(f"*.{end}", witness="{stem}.training.json")
        for end in ("cfg", "names", "weights")
    ),
    *(_Signature(f"{name}.npy", rb"\x93NUMPY.{4}\{'descr': '<f4'") for name in _EXPLANATION),
    *(_Signature(f"{name}.png", _PNG, "{stem}.npy") for name in _EXPLANATION),
)
_SINGLE_FILES = (
    _Signature("*", _json("driver", "recorded_ns", "mappings")),
    _Signature("*", _json("trained_on", "features")),
    _Signature("*", _json("model", "model_sha256", "folds_by")),
    _Signature("*.int8.json", _json("weights_sha256", "ranges")),
    _Signature("*.onnx", rb".*gaze_fusion_attention"),
)


def _inside(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name != RECORD]


def _start(path: Path) -> bytes:
    """Return what a signature is matched against, or nothing where that is no plain file or bag."""
    with suppress(OSError):
        if path.is_dir():
            if {part.name for part in _inside(path)} != {f"{path.name}.mcap", "metadata.yaml"}:
                return b""
            path /= "metadata.yaml"
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4 * _BLOCK_BYTES)
    return b""
