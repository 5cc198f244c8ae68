"""Which files are one drive. That takes a pass through each video, so it is remembered."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gaze_fusion_ros.adapters.fleet.recipe import software, state_of
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.drive_files import DriveFiles, drives_of
from gaze_fusion_ros.formats.video.reader import is_video
from gaze_fusion_ros.support.cache import CacheEntry, cache_folder


def drives_among(paths: Iterable[Path]) -> list[DriveFiles]:
    """Return what `drives_of` does, and open only the videos of folders that have changed."""
    roads: list[tuple[Path, ...]] = []
    videos: dict[Path, list[Path]] = {}
    for path in sorted(set(paths)):
        if is_video(path):
            videos.setdefault(path.parent, []).append(path)
        else:
            roads.append((path,))
    roads += [road for of_folder in videos.values() for road in _roads(of_folder)]
    return list(map(DriveFiles, sorted(roads)))


def _roads(videos: Sequence[Path]) -> list[tuple[Path, ...]]:
    if len(videos) == 1:
        return [(videos[0],)]
    key = software(), ascii(videos), state_of(DriveFiles(tuple(videos)))
    entry = CacheEntry("split", key, ".json", cache_folder() / "drives")
    if stored := entry.read():
        return [tuple(map(Path, road)) for road in json.loads(stored)]
    roads = [drive.road for drive in drives_of(videos)]
    with suppress(GazeFusionError):  # Without a cache, the next run only takes longer.
        entry.write(json.dumps(roads, default=str).encode())
    return roads
