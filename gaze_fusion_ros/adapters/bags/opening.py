"""Opening one file of a bag by what it holds, whatever its name."""

from __future__ import annotations

import shutil
import sqlite3
from contextlib import AbstractContextManager, closing
from pathlib import Path

import zstandard

from gaze_fusion_ros.adapters.bags import mcap_file, ros1_file, sqlite_file
from gaze_fusion_ros.adapters.bags.storage import Storage
from gaze_fusion_ros.adapters.bags.unpacking import most_unpacked_bytes, unpacked_pieces
from gaze_fusion_ros.cache import cache_folder
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.limits import PACKING_RATIO
from gaze_fusion_ros.staging import scratch_folder


def open_storage(path: Path) -> Storage:
    """Open one file, or raise `GazeFusionError` with a clause that says what is wrong with it."""
    is_packed = _start(path).startswith(zstandard.FRAME_HEADER)
    return _open_packed(path) if is_packed else _open_plain(path)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(sqlite_file.MAGIC))


def _open_plain(path: Path) -> Storage:
    start = _start(path)
    if start.startswith(mcap_file.MAGIC):
        return mcap_file.McapFile(path)
    if start.startswith(ros1_file.MAGIC):
        return ros1_file.Ros1File(path)
    if start == sqlite_file.MAGIC:
        log = path.with_name(f"{path.name}-wal")
        pending = log.exists() and log.stat().st_size
        return _open_with_log(path, log) if pending else sqlite_file.open_database(path)
    raise GazeFusionError("it is no MCAP, SQLite or ROS 1 bag" if start else "it is empty")


def _scratch() -> AbstractContextManager[Path]:
    """Return a folder for a working copy, which lives on without a name once it is open.

    It is in the cache because /tmp is often in memory.
    """
    return scratch_folder(cache_folder() / "unpacked")


def _open_packed(path: Path) -> Storage:
    """Open what a file unpacks to. If it is cut, that is cut too, and its reader says so."""
    most_bytes, fault = most_unpacked_bytes(path.stat().st_size), ""
    with _scratch() as folder:
        copy = folder / path.name
        with path.open("rb") as packed, copy.open("wb") as unpacked:
            try:
                for piece in unpacked_pieces("zstd", packed):
                    unpacked.write(piece)
                    if unpacked.tell() > most_bytes:
                        raise GazeFusionError(
                            f"it unpacks to over {PACKING_RATIO} times its size, as no drive "
                            "does. If that is right, unpack it with `zstd -d`"
                        )
            except ValueError as error:
                fault = str(error)
        if not copy.stat().st_size:
            raise GazeFusionError(f"it does not decompress ({fault or 'it is cut short'})")
        file = _open_plain(copy)
    if fault:
        file.losses.append(f"{path.name} decompresses only in part ({fault}).")
    return file


def _open_with_log(path: Path, log: Path) -> Storage:
    """Open a database whose recorder died, leaving the last messages in the write-ahead log."""
    with _scratch() as folder:
        copy = folder / path.name
        shutil.copyfile(path, copy)
        shutil.copyfile(log, folder / log.name)
        fate = "is read up to its last whole entry"
        try:
            with closing(sqlite3.connect(copy)) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite_file.DAMAGE as error:
            fate = f"cannot be applied ({error})"
        file = sqlite_file.open_database(copy)
    file.losses.append(
        f"{path.name} was not closed by its recorder. Its write-ahead log {fate}, and whatever "
        "was recorded after that is lost."
    )
    return file
