"""Which files make up a bag, and opening each by what it holds, whatever its name."""

from __future__ import annotations

import re
import shutil
import sqlite3
from contextlib import AbstractContextManager, closing
from pathlib import Path

import zstandard
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gaze_fusion_ros.adapters.bags import mcap_file, ros1_file, sqlite_file
from gaze_fusion_ros.adapters.bags.storage import Storage
from gaze_fusion_ros.cache import cache_folder
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.staging import scratch_folder

METADATA = "metadata.yaml"

_STORAGE_NAME = re.compile(r"[^.].*\.(mcap|db3|bag)(\.zstd)?")
# rosbag2 numbers the parts of a split bag. ROS 1 puts each part's date before the number.
_PART_NUMBER = re.compile(r"(\d{4}(-\d\d){5})?_\d+(?=\.\w+$)")
# Parsing all of the metadata takes ten times as long as parsing this one entry.
_PATHS_ENTRY = re.compile(rb"^( +)relative_file_paths:.*(\n\1[ -].*|\n\s*(#.*)?$)*", re.MULTILINE)


def storage_files(folder: Path) -> list[Path]:
    """Return the files of the one bag in a folder, in the order of their numbers."""
    # `ros2 bag play` leaves an unpacked copy, perhaps a partial one, beside a compressed file.
    files = {
        path.name.removesuffix(".zstd"): path
        for path in sorted(folder.iterdir())
        if _STORAGE_NAME.fullmatch(path.name) and path.is_file()
    }
    if not files:
        raise GazeFusionError(
            f"{folder} is no bag: it holds no .mcap, .db3 or .bag file. Name the folder that does."
        )
    if len({_PART_NUMBER.sub("", name) for name in files}) > 1 and not _listed(folder) >= set(
        files
    ):
        raise GazeFusionError(
            f"{folder} holds several bags ({', '.join(files)}). Name one of them."
        )
    return [files[name] for name in sorted(files, key=lambda name: (len(name), name))]


def missing_files(folder: Path) -> list[str]:
    """Return the files that `metadata.yaml` lists and the folder lacks."""
    return sorted(_listed(folder) - {path.name.removesuffix(".zstd") for path in folder.iterdir()})


def open_storage(path: Path) -> Storage:
    """Open one file, or raise `GazeFusionError` with a clause that says what is wrong with it."""
    with path.open("rb") as file:
        start = file.read(len(sqlite_file.MAGIC))
    if start.startswith(mcap_file.MAGIC):
        return mcap_file.McapFile(path)
    if start.startswith(ros1_file.MAGIC):
        return ros1_file.Ros1File(path)
    if start.startswith(zstandard.FRAME_HEADER):
        return _open_compressed(path)
    if start == sqlite_file.MAGIC:
        log = path.with_name(f"{path.name}-wal")
        pending = log.exists() and log.stat().st_size
        return _open_with_log(path, log) if pending else sqlite_file.SqliteFile(path)
    raise GazeFusionError("it is no MCAP, SQLite or ROS 1 bag" if start else "it is empty")


def _listed(folder: Path) -> set[str]:
    """Return the file names in `metadata.yaml`: all that it is used for, as it is often wrong."""
    try:
        text = (folder / METADATA).read_bytes()
        if entry := _PATHS_ENTRY.search(text):
            text = b"rosbag2_bagfile_information:\n" + entry[0]
        metadata = YAML(typ="base", pure=True).load(text)
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return {Path(path).name.removesuffix(".zstd") for path in paths}
    except (OSError, YAMLError, LookupError, TypeError):
        return set()


def _scratch() -> AbstractContextManager[Path]:
    """Return a folder for a working copy, which lives on without a name once it is open.

    It is in the cache because /tmp is often in memory.
    """
    return scratch_folder(cache_folder() / "unpacked")


def _open_compressed(path: Path) -> Storage:
    with _scratch() as folder:
        copy = Path(folder, path.stem)
        try:
            with path.open("rb") as packed, copy.open("wb") as unpacked:
                zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
        except zstandard.ZstdError as error:
            raise GazeFusionError(f"it does not decompress ({error})") from error
        return open_storage(copy)


def _open_with_log(path: Path, log: Path) -> Storage:
    """Open a database whose recorder died, leaving the last messages in the write-ahead log."""
    with _scratch() as folder:
        copy = Path(folder, path.name)
        shutil.copyfile(path, copy)
        shutil.copyfile(log, Path(folder, log.name))
        try:
            with closing(sqlite3.connect(copy)) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.DatabaseError as error:
            raise GazeFusionError(f"its write-ahead log cannot be applied ({error})") from error
        return sqlite_file.SqliteFile(copy)
