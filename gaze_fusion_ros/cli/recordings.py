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
    GazeInRoadCamera,
    MinConfidence,
    Offset,
    Overrides,
    SceneCalibration,
    SceneFov,
    SceneVideo,
    WallClock,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import progress_bar
from gaze_fusion_ros.errors import GazeFusionError

if TYPE_CHECKING:
    from gaze_fusion_ros.config import Settings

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
    road: Annotated[list[Path], typer.Argument(help="The road camera's video files, or a bag.")],
    recording: Annotated[Path, typer.Argument(help=RECORDING_HELP)],
    *,
    out: Annotated[Path, typer.Option(metavar="BAG", help="The folder for the new bag.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier bag.")] = False,
    offset: Offset = None,
    wall_clock: WallClock = False,
    gaze_in_road_camera: GazeInRoadCamera = False,
    scene_video: SceneVideo = None,
    scene_calibration: SceneCalibration = None,
    scene_fov: SceneFov = None,
    columns: Columns = None,
    min_confidence: MinConfidence = MIN_CONFIDENCE,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Join a road video or bag and a tracker's recording into a bag."""
    from gaze_fusion_ros.formats.bags.writer import check_destination
    from gaze_fusion_ros.formats.drive_files import DriveFiles
    from gaze_fusion_ros.importing.importer import import_drive

    files = DriveFiles(
        tuple(road),
        recording,
        offset_s=offset,
        wall_clock=wall_clock,
        gaze_in_road_camera=gaze_in_road_camera,
        scene_video=scene_video,
        scene_calibration=scene_calibration,
        scene_fov_deg=scene_fov,
        columns=columns,
        min_confidence=min_confidence,
    )
    check_destination(out, [*road, recording], force=force)
    with progress_bar("frames") as progress:
        report = import_drive(files, out, settings_for(config, overrides), progress)
    print(*report, f"Written to {out}", sep="\n")


def _inspect_bag(bag: Path, settings: "Settings") -> tuple[dict[str, Any], str]:
    from gaze_fusion_ros.adapters.drive import Drive
    from gaze_fusion_ros.formats.bags.bag import Bag
    from gaze_fusion_ros.formats.bags.survey import Survey, dropped_inputs
    from gaze_fusion_ros.formats.ros.inputs import EYE_ROLES
    from gaze_fusion_ros.formats.ros.roles import lead_role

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
            "limits": [*survey.roles.limits, *survey.notes, *survey.left_out],
            "losses": opened.losses,
        }
    if survey.problems or lead_role(topics) in dropped:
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
    # A topic that is folded to fit the terminal could not be copied into the settings.
    console = Console(markup=False, emoji=False, highlight=False, width=200)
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
