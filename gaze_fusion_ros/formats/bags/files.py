"""Which files make up a bag, and opening each by what it holds, whatever its name."""

from __future__ import annotations

import re
import shutil
import sqlite3
from collections.abc import Collection
from contextlib import AbstractContextManager, closing
from itertools import pairwise
from pathlib import Path

import zstandard

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags import mcap_file, ros1_file, sqlite_file
from gaze_fusion_ros.formats.bags.storage import Storage, most_unpacked_bytes, unpacked_pieces
from gaze_fusion_ros.formats.text import parse_yaml
from gaze_fusion_ros.support.cache import cache_folder
from gaze_fusion_ros.support.limits import PACKING_RATIO
from gaze_fusion_ros.support.staging import scratch_folder

METADATA = "metadata.yaml"

# A ROS 1 recorder takes ".active" off the name when it closes the file.
_STORAGE_NAME = re.compile(r"([^.].*\.(?:mcap|db3|bag))(\.zstd|\.active)?")
# rosbag2 numbers the parts of a split bag. ROS 1 puts each part's date before the number.
_PART_NUMBER = re.compile(r"(?:\d{4}(?:-\d\d){5})?_(\d+)(?=\.\w+$)")
# Parsing all of the metadata takes ten times as long as parsing these entries.
_PATHS_ENTRY = re.compile(rb"^( +)relative_file_paths:.*(\n\1[ -].*|\n\s*(#.*)?$)*", re.MULTILINE)
_COUNT_ENTRY = re.compile(rb"^  message_count: (\d{1,18})\s*$", re.MULTILINE)


def bags_in(folder: Path) -> list[Path]:
    """Return the folder itself if it is a bag, or else the loose files in it, which each are one.

    Without `metadata.yaml`, files are one recording's parts only if they are numbered from 0.
    """
    files = _parts(folder)
    broken = [p for p in folder.iterdir() if _STORAGE_NAME.fullmatch(p.name) and not p.exists()]
    is_split = _are_one_series(files) and any(Path(name).stem.endswith("_0") for name in files)
    return [folder] if is_split or _listed(folder) else [*files.values(), *broken]


def is_bag(path: Path) -> bool:
    """Tell by names alone whether this is a bag's folder, storage file or `metadata.yaml`."""
    parts = (path, *path.glob("*"))
    return path.name == METADATA or any(_STORAGE_NAME.fullmatch(part.name) for part in parts)


def storage_files(folder: Path) -> list[Path]:
    """Return the files of the one bag in a folder, in the order of their numbers."""
    files = _own_parts(folder)
    if not files:
        raise GazeFusionError(
            f"{folder} is no bag: it holds no .mcap, .db3 or .bag file. Name the folder that does."
        )
    if not _are_one_series(files) and not _listed(folder) >= files.keys():
        raise GazeFusionError(
            f"{folder} holds several bags ({', '.join(files)}). Name one of them."
        )
    return [files[name] for name in sorted(files, key=lambda name: (len(name), name))]


def missing_parts(folder: Path) -> list[str]:
    """Return a sentence for each file that the metadata or the parts' numbers show to be gone."""
    names = _own_parts(folder).keys()
    numbers = sorted(int(found[1]) for name in names if (found := _PART_NUMBER.search(name)))
    return [
        f"{name} is listed in {METADATA} but is not in the folder. Its messages are lost."
        for name in sorted(_listed(folder) - names)
    ] or [
        f"The folder has no part between numbers {before} and {after}. Those messages are lost."
        for before, after in pairwise(numbers)
        if after > before + 1
    ]


def stray_files(folder: Path) -> list[str]:
    """Return a sentence for each storage file in the folder that is no part of its bag."""
    return [
        f"{name} is left out, as {METADATA} does not list it. To read it, name the file itself."
        for name in sorted(_parts(folder).keys() - _own_parts(folder).keys())
    ]


def stated_count(folder: Path) -> int:
    """Return how many messages `metadata.yaml` says were recorded, or 0."""
    entry = _COUNT_ENTRY.search(_metadata(folder))
    return int(entry[1]) if entry else 0


def open_storage(path: Path) -> Storage:
    """Open one file, or raise `GazeFusionError` with a clause that says what is wrong with it."""
    is_packed = _start(path).startswith(zstandard.FRAME_HEADER)
    return _open_packed(path) if is_packed else _open_plain(path)


def _are_one_series(names: Collection[str]) -> bool:
    """ROS 1 recordings that are named by date alone show as several by a repeated number."""
    numbers = [found[1] for name in names if (found := _PART_NUMBER.search(name))]
    is_one_name = len({_PART_NUMBER.sub("", name) for name in names}) == 1
    return is_one_name and len(set(numbers)) == len(numbers)


def _parts(folder: Path) -> dict[str, Path]:
    """Return the files by their plain names. Of two with one such name, the packed one wins."""
    return {
        found[1]: path
        for path in sorted(folder.iterdir())
        if (found := _STORAGE_NAME.fullmatch(path.name)) and path.is_file()
    }


def _own_parts(folder: Path) -> dict[str, Path]:
    """Return those that the metadata lists, and further parts of their series, or else all."""
    files = _parts(folder)
    listed = _listed(folder) & files.keys()
    series = {_PART_NUMBER.sub("", name) for name in listed}
    own = {name for name in files if _PART_NUMBER.sub("", name) in series}
    own = own if _are_one_series(own) else listed
    return {name: path for name, path in files.items() if name in own} or files


def _metadata(folder: Path) -> bytes:
    """Return the file's text. It is often wrong, so it serves only to notice losses and strays."""
    try:
        return (folder / METADATA).read_bytes()
    except OSError:
        return b""


def _listed(folder: Path) -> set[str]:
    text = _metadata(folder)
    if entry := _PATHS_ENTRY.search(text):
        text = b"rosbag2_bagfile_information:\n" + entry[0]
    try:
        metadata = parse_yaml(text.decode(errors="replace"), "base")[0]
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return {Path(path).name.removesuffix(".zstd") for path in paths}
    except (ValueError, LookupError, TypeError):
        return set()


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
