"""The commands that prepare a recording for replay: `inspect` and `import`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gaze_fusion_ros.cli.options import (
    MIN_CONFIDENCE,
    RECORDING_HELP,
    Columns,
    ConfigFile,
    FieldOfView,
    MinConfidence,
    Overrides,
    SceneCalibration,
    SceneFov,
    recording_for,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import progress_bar
from gaze_fusion_ros.errors import GazeFusionError

if TYPE_CHECKING:
    from gaze_fusion_ros.config import Settings

_LONGEST_OFFSET_S = 1e9
_READY, _NOT_READY = "Ready to replay.", "Not ready to replay."


def inspect(
    bag: Annotated[Path, typer.Argument(help="A rosbag2 folder, a bag's file, or a video.")],
    *,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    fov: FieldOfView = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Show a drive's topics and roles, and what a replay lacks."""
    from gaze_fusion_ros.formats.video.reader import is_video

    settings = settings_for(config, overrides, fov_deg=fov)
    report, verdict = (_inspect_video if is_video(bag) else _inspect_bag)(bag, settings)
    if as_json:
        print(json.dumps(report))
    else:
        _show(report, verdict)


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


def _inspect_bag(bag: Path, settings: "Settings") -> tuple[dict[str, Any], str]:
    from gaze_fusion_ros.adapters.drive import Drive
    from gaze_fusion_ros.formats.bags.bag import Bag
    from gaze_fusion_ros.formats.bags.survey import Survey, dropped_inputs
    from gaze_fusion_ros.formats.ros.inputs import EYE_ROLES

    with Bag(bag) as opened:
        survey = Survey(opened, settings)
        topics = survey.roles.topics
        if not (survey.problems or topics.keys().isdisjoint(("pupils", *EYE_ROLES))):
            with Drive(bag, settings) as drive:  # It knows which of the glasses' topics are read.
                topics = drive.topics
        dropped = {} if survey.problems else dropped_inputs(opened, topics, survey.rig)
        report = {
            "topics": [
                {
                    "name": topic.name,
                    "type": topic.type,
                    "messages": topic.messages,
                    "role": survey.roles.of(topic.name),
                }
                for topic in opened.topics.values()
            ],
            "missing": [*survey.problems, *dropped.values()],
            "limits": [*survey.roles.limits, *survey.notes],
            "losses": opened.losses,
        }
    if survey.problems or "camera" in dropped:
        return report, _NOT_READY
    lost = ", ".join(survey.roles.topics[role] for role in dropped)
    return report, f"A replay would run without {lost}." if lost else _READY


def _inspect_video(path: Path, settings: "Settings") -> tuple[dict[str, Any], str]:
    """Decode every frame, since only that finds all damage and gives the true count."""
    from gaze_fusion_ros.formats.summary import storable
    from gaze_fusion_ros.formats.video.reader import Video
    from gaze_fusion_ros.formats.video.road_camera import video_camera

    video, frames = Video(path), 0
    with progress_bar("frames") as progress:
        for frames, _ in enumerate(video.unconverted_frames(), 1):
            progress(frames, len(video.times_ns))
    try:
        missing, assumptions = [], video_camera(video, settings.camera)[1]
    except GazeFusionError as error:
        missing, assumptions = [storable(str(error))], []
    width, height = video.shown_size
    kind = f"video, {width}x{height}, {video.times_ns[-1] / 1e9:.1f} s"
    topic = {"name": storable(path.name), "type": kind, "messages": frames, "role": "camera"}
    losses = list(map(storable, video.losses))
    report = {"topics": [topic], "missing": missing, "limits": assumptions, "losses": losses}
    return report, _NOT_READY if missing else _READY


def _show(report: dict[str, Any], verdict: str) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    # Names come from the bag, so nothing in them may act as markup.
    console = Console(markup=False, emoji=False, highlight=False)
    table = Table(
        Column("Topic", overflow="fold"),
        Column("Type", overflow="fold"),
        Column("Messages", justify="right", no_wrap=True),
        Column("Role", no_wrap=True),
        box=None,
        pad_edge=False,
    )
    for topic in report["topics"]:
        table.add_row(topic["name"], topic["type"], str(topic["messages"]), topic["role"])
    console.print(table)
    console.print()
    for heading, key in ("Damage", "losses"), ("Missing", "missing"), ("Note", "limits"):
        for sentence in report[key]:
            console.print(f"{heading}: {sentence}", soft_wrap=True)
    console.print(verdict)
