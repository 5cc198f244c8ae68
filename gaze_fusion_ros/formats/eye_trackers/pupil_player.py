"""An export of Pupil Player, from a Pupil Core or Pupil Invisible recording."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.formats.eye_trackers.pupil_cloud import INVISIBLE, NEON
from gaze_fusion_ros.formats.eye_trackers.pupil_core import (
    CORE_LENSES,
    from_top_left,
    lenses_in,
    recording_folder,
    to_unix_ns,
    untimed_notes,
)
from gaze_fusion_ros.formats.eye_trackers.recording import Clip, Recording
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.formats.video.reader import Video

PLAYER_COLUMNS = ("gaze_timestamp", "confidence", "norm_pos_x", "norm_pos_y")


def read_pupil_player(table: Table) -> Recording:
    """Read `gaze_positions.csv`, with the exported video and the recording above, if any."""
    times, confidence, x, y = table.columns(*PLAYER_COLUMNS)
    video, frame_times = (table.path.with_name(n) for n in ("world.mp4", "world_timestamps.csv"))
    clips = []
    if video.exists() and frame_times.exists():
        (seconds,) = Table(frame_times).columns("timestamps_seconds")
        clips.append(Clip(Video(video), seconds.stamps_ns(10**9)))
    folder = recording_folder(table.path)
    return Recording(
        "Pupil Player",
        times.stamps_ns(10**9),
        from_top_left(np.column_stack([x.numbers(), y.numbers()])),
        "share",
        (*CORE_LENSES, INVISIBLE, NEON),
        lenses_in(folder),
        confidence=confidence.numbers(),
        clips=clips,
        to_unix_ns=to_unix_ns(folder),
        notes=table.notes + untimed_notes(video, frame_times),
    )
