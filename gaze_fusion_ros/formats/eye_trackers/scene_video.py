"""Finds a recording's scene video, also under another name than the tracker gave it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import av

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.recording import SPARE_FRAMES, Description, SceneFile
from gaze_fusion_ros.formats.video.reader import is_video, open_container

_SPARE_S = 2.0  # The video and the gaze stop within this of each other.
_OTHER_CAMERA = re.compile(r"\.|eye(\d|s)|neon sensor|pi (left|right)|.*(road|dash)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class VideoHeader:
    """What a video says of itself. That may be wrong, but takes no pass through the file."""

    size: tuple[int, int]
    frames: int
    length_s: float


def header_of(path: Path) -> VideoHeader | None:
    """Return nothing for what is no video."""
    with (
        suppress(av.FFmpegError, OSError, IndexError, AttributeError),
        open_container(path) as container,
    ):
        stream, length_s = container.streams.video[0], (container.duration or 0) / av.time_base
        frames = stream.frames or round(length_s * float(stream.average_rate or 0))
        size = stream.codec_context.width, stream.codec_context.height
        return VideoHeader(size, frames, length_s)
    return None


def with_videos(description: Description, given: Path | None, end_ns: int) -> Description:
    """Keep the scene files that are given or can be found. `end_ns` is when the gaze ends."""
    files = description.scene_files
    if given:
        timed = [file for file in files if file.is_timed] or files
        if len(timed) != 1:
            raise GazeFusionError(
                f"--scene-video names one video, and this {description.tracker} recording has the "
                f"times of {len(timed)}. Leave its videos where the tracker put them."
            )
        return replace(description, scene_files=[replace(timed[0], path=given)])
    found, notes = [], list(description.notes)
    for file, following in zip(files, [*files[1:], None], strict=False):
        if file.path.is_file() and file.is_timed:
            found.append(file)
        elif file.path.is_file() and file.times:
            notes.append(f"{file.path} is left out, because {file.times.path.name} is missing.")
        elif file.is_timed and file.may_be_renamed:
            until_ns = following.start_ns if following else end_ns
            if path := _renamed(file, description, [*files, *found], until_ns):
                found.append(replace(file, path=path))
                notes.append(f"{path.name} is taken for the scene video, by its size and length.")
    return replace(description, scene_files=found, notes=notes)


def _renamed(
    file: SceneFile, description: Description, taken: Sequence[SceneFile], until_ns: int
) -> Path | None:
    """The road camera's video may lie in the same folder, so size and length must both fit."""
    sizes = {description.scene_size, *(each.size for each in description.nominal_intrinsics)}
    sizes |= {(each.width, each.height) for each in description.intrinsics}

    def fits(header: VideoHeader | None) -> bool:
        if not header or header.size not in sizes:
            return False
        if file.times:
            return abs(header.frames - len(file.times.read_ns())) <= SPARE_FRAMES
        return abs(header.length_s - (until_ns - file.start_ns) / 1e9) <= _SPARE_S

    others = set(filter(is_video, file.path.parent.iterdir())) - {each.path for each in taken}
    paths = sorted(p for p in others if not _OTHER_CAMERA.match(p.name) and fits(header_of(p)))
    if len(paths) > 1:
        raise GazeFusionError(
            f"{', '.join(map(str, paths))} could each be the scene video. Name it with "
            "--scene-video, or move the others away."
        )
    return next(iter(paths), None)
