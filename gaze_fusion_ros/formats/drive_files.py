"""The files that make up one drive, and how they belong together."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.files import is_bag
from gaze_fusion_ros.formats.eye_trackers.formats import column_titles, read_recording
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.video.reader import is_video
from gaze_fusion_ros.formats.video.split_files import consecutive
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.limits import MIN_CONFIDENCE

_LONGEST_S, _ROUNDING_S = 1e9, 1e-4
_OF_A_RECORDING = (
    *("*.pldata", "gaze_positions.csv", "gaze ps*.raw", "gazedata.gz", "livedata.json.gz"),
    *("info.json", "recording.json", "scene_camera.json", "*_timestamps.csv"),
)
_GAZE_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".json", ".g3", ".pldata", ".raw"}


@dataclass(frozen=True, slots=True)
class DriveFiles:
    """Each field but `road` is the option of `replay` and `import` that has its name."""

    road: tuple[Path, ...]
    """A bag, a camera's consecutive videos, or an eye tracker's recording with a scene video."""
    gaze: Path | None = None
    """An eye tracker's recording."""
    track: Path | None = None
    """GPX, NMEA, or a table of speed or position."""
    start_s: float | None = None
    end_s: float | None = None
    """These two count from the first frame. A frame at `end_s` is left out."""
    offset_s: float | None = None
    """From the first road frame to the recording's start. None estimates it."""
    wall_clock: bool = False
    track_offset_s: float | None = None
    """From the first road frame to the track's first point. None estimates it."""
    gaze_in_road_camera: bool = False
    scene_video: Path | None = None
    scene_calibration: Path | None = None
    scene_fov_deg: float | None = None
    columns: str | None = None
    """TIME,X,Y of a table of gaze."""
    min_confidence: float = MIN_CONFIDENCE

    def __post_init__(self) -> None:
        if not self.road or (len(self.road) > 1 and not all(map(is_video, self.road))):
            raise GazeFusionError("A drive is one bag, or one camera's videos. Name only those.")
        if self.offset_s is not None and (self.wall_clock or not abs(self.offset_s) < _LONGEST_S):
            raise GazeFusionError("Give either --offset with a number of seconds, or --wall-clock.")
        if not abs(self.track_offset_s or 0) < _LONGEST_S:
            raise GazeFusionError("Give --track-offset as a number of seconds.")
        if self.track_offset_s is not None and not self.track:
            raise GazeFusionError("--track-offset is for a track. Give --track too.")
        end_s = math.inf if self.end_s is None else self.end_s
        if not 0 <= (self.start_s or 0) < min(end_s, _LONGEST_S):
            raise GazeFusionError(
                "--start and --end are seconds from the first frame. Give an end after the start."
            )

    @staticmethod
    def of(source: DriveFiles | Path | str) -> DriveFiles:
        """Return the drive that a path is on its own."""
        return source if isinstance(source, DriveFiles) else DriveFiles((Path(source),))

    @property
    def name(self) -> Path:
        """The path that stands for the drive in outputs and messages."""
        return self.road[0]

    @property
    def is_recording(self) -> bool:
        """Tell by names alone whether the road is an eye tracker's recording."""
        path = self.name
        if is_video(path) or is_bag(path):
            return False
        if path.is_dir():
            return any(any(path.glob(name)) for name in _OF_A_RECORDING)
        return path.suffix.lower() in _GAZE_SUFFIXES and path.exists()

    def recording(self) -> Recording | None:
        """Read the eye tracker's recording, if there is one."""
        path = self.name if self.is_recording else self.gaze
        if path is None:
            return None
        try:
            return recording_at(path, self.columns, self.min_confidence, self.scene_video)
        except GazeFusionError as error:
            if not self.is_recording:
                raise
            raise GazeFusionError(
                f"{path} is no MCAP, SQLite or ROS 1 bag, and no video. As an eye tracker's "
                f"recording it fails too: {error}"
            ) from None

    def cut(self, times_s: Floats) -> range:
        """Return the numbers of the frames that are kept, given the times of all."""
        # A frame at 0.3 s may be stamped a few microseconds earlier.
        bounds_s = np.array([self.start_s or 0, self.end_s or math.inf]) - _ROUNDING_S
        if not (kept := range(*times_s.searchsorted(bounds_s))):
            raise GazeFusionError(
                f"{self.name} has no frame between --start and --end. Its frames run from 0 to "
                f"{times_s[-1]:.2f} s."
            )
        return kept

    def paths(self) -> list[Path]:
        """Return every file and folder that decides the result."""
        others = self.gaze, self.track, self.scene_video, self.scene_calibration
        return [*self.road, *filter(None, others)]


def recording_at(
    path: Path, columns: str | None, min_confidence: float, scene_video: Path | None = None
) -> Recording:
    """Read an eye tracker's recording as the options ask."""
    titles = column_titles(columns)
    return read_recording(
        path, columns=titles, scene_video=scene_video, min_confidence=min_confidence
    )


def drives_of(paths: Iterable[Path]) -> list[DriveFiles]:
    """Return a drive for each bag or video, but only one for a camera's consecutive files."""
    every = sorted(set(paths))
    bags = [(path,) for path in every if not is_video(path)]
    return list(map(DriveFiles, sorted([*bags, *consecutive(filter(is_video, every))])))
