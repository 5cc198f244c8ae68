"""The options of the commands that read an eye tracker's recording."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.errors import GazeFusionError

if TYPE_CHECKING:
    from gaze_fusion_ros.adapters.trackers.recording import Recording

MIN_CONFIDENCE = 0.6
"""Pupil Labs' own threshold."""
RECORDING_HELP = "A Pupil Labs or Tobii recording's folder or file of gaze, or a CSV table."

Columns = Annotated[
    str | None,
    typer.Option(metavar="TIME,X,Y", help="A table's columns, where their names do not say."),
]
MinConfidence = Annotated[
    float, typer.Option(min=0, max=1, metavar="C", help="Less confident gaze counts as lost.")
]
SceneCalibration = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The scene camera's calibration, if the recording has none."),
]
SceneFov = Annotated[
    float | None,
    typer.Option(min=10, max=170, metavar="DEG", help="Or its field of view from left to right."),
]


def recording_for(
    path: Path, columns: str | None, min_confidence: float, scene_video: Path | None = None
) -> "Recording":
    """Read the recording as the options ask."""
    from gaze_fusion_ros.adapters.trackers.formats import read_recording

    titles = columns.split(",") if columns else []
    if len(titles) not in (0, 3):
        raise GazeFusionError(f"--columns needs three names, as TIME,X,Y, and has {columns!r}.")
    return read_recording(
        path, columns=titles, scene_video=scene_video, min_confidence=min_confidence
    )
