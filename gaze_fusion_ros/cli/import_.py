"""`gaze-fusion import`."""

from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.options import (
    MIN_CONFIDENCE,
    RECORDING_HELP,
    Columns,
    ConfigFile,
    MinConfidence,
    Overrides,
    SceneCalibration,
    SceneFov,
    recording_for,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import progress_bar
from gaze_fusion_ros.errors import GazeFusionError

_LONGEST_OFFSET_S = 1e9


def import_(
    road: Annotated[Path, typer.Argument(help="The road camera's video, or a bag.")],
    recording: Annotated[Path, typer.Argument(help=RECORDING_HELP)],
    *,
    out: Annotated[Path, typer.Option(metavar="BAG", help="The folder for the new bag.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier bag.")] = False,
    offset: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help="Seconds from the first road frame to the recording's start. Without it, they "
            "are estimated from the motion that the road and scene videos share.",
        ),
    ] = None,
    wall_clock: Annotated[
        bool, typer.Option("--wall-clock", help="Take the offset from the two wall clocks.")
    ] = False,
    gaze_in_road_camera: Annotated[
        bool, typer.Option("--gaze-in-road-camera", help="The gaze is in the road camera already.")
    ] = False,
    scene_video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The scene video that goes with a table.")
    ] = None,
    scene_calibration: SceneCalibration = None,
    scene_fov: SceneFov = None,
    columns: Columns = None,
    min_confidence: MinConfidence = MIN_CONFIDENCE,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Join a road video or bag and a tracker's recording into a bag."""
    from gaze_fusion_ros.formats.bags.writer import check_destination
    from gaze_fusion_ros.formats.eye_trackers.scene_camera import find_scene_camera
    from gaze_fusion_ros.importing.importer import import_drive, open_road

    if offset is not None and (wall_clock or not abs(offset) < _LONGEST_OFFSET_S):
        raise GazeFusionError("Give either --offset with a number of seconds, or --wall-clock.")
    check_destination(out, [road, recording], force=force)
    settings = settings_for(config, overrides)
    gaze = recording_for(recording, columns, min_confidence, scene_video)
    scene = None if gaze_in_road_camera else find_scene_camera(gaze, scene_calibration, scene_fov)
    with open_road(road, settings) as source, progress_bar("frames") as progress:
        report = import_drive(
            source,
            gaze,
            scene,
            out,
            offset="wall clock" if wall_clock else "motion" if offset is None else offset,
            progress=progress,
        )
    print(*report, f"Written to {out}", sep="\n")
