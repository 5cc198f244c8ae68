"""`gaze-fusion events`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.terminal import note
from gaze_fusion_ros.cli.tracker_options import (
    MIN_CONFIDENCE,
    RECORDING_HELP,
    Columns,
    MinConfidence,
    SceneCalibration,
    SceneFov,
    recording_for,
)


def events(
    gaze_file: Annotated[Path, typer.Argument(metavar="recording", help=RECORDING_HELP)],
    *,
    columns: Columns = None,
    min_confidence: MinConfidence = MIN_CONFIDENCE,
    scene_calibration: SceneCalibration = None,
    scene_fov: SceneFov = None,
) -> None:
    """List a recording's fixations, pursuits, saccades and losses.

    Times are in seconds, on the recording's own clock.
    """
    from gaze_fusion_ros.adapters.trackers.scene_camera import find_scene_camera, gaze_angles
    from gaze_fusion_ros.eye.events import find_events

    recording = recording_for(gaze_file, columns, min_confidence)
    camera = find_scene_camera(recording, scene_calibration, scene_fov)
    for text in recording.notes:
        note(text)
    if recording.unit != "degree":
        note(camera.source)
    for event in find_events(recording.stamps_ns / 1e9, gaze_angles(recording, camera.lens)):
        print(json.dumps({"kind": event.kind, "start_s": event.start_s, "end_s": event.end_s}))
