"""`gaze-fusion demo`."""

from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.terminal import note, progress_bar

_DRIVE = "drive"


def demo(
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs.")],
    seed: Annotated[int, typer.Option(min=0, help="Another street, cast and noise.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier demo.")] = False,
) -> None:
    """Draw a short drive, and replay it from its pixels into a report and a video."""
    from gaze_fusion_ros.adapters.replay import replay
    from gaze_fusion_ros.adapters.replay_folder import FRAMES, check_folder
    from gaze_fusion_ros.config import DetectorSettings, GazeSettings, Settings
    from gaze_fusion_ros.display.report.output import REPORT_PAGE
    from gaze_fusion_ros.display.video import OVERLAY_VIDEO
    from gaze_fusion_ros.simulation.demo import demo_glances, demo_scene
    from gaze_fusion_ros.simulation.drive import drive_through
    from gaze_fusion_ros.simulation.folder import BAG, CALIBRATION, write_picture_folder
    from gaze_fusion_ros.simulation.pictures.film import Film
    from gaze_fusion_ros.simulation.story import read_story

    drive = out / _DRIVE
    check_folder(out, drive / BAG, (), force=force)
    note("Drawing the road camera, the glasses' scene camera and the eye, and calibrating the gaze")
    with progress_bar("frames") as progress:
        film = Film(drive_through(demo_scene, seed, demo_glances), seed)
        write_picture_folder(film, drive, force=force, progress=progress)

    note("Replaying the images")
    settings = Settings(
        detector=DetectorSettings(model="demo", device="cpu"),
        gaze=GazeSettings(calibration_file=str((drive / CALIBRATION).absolute())),
    )
    with progress_bar("frames") as progress:
        outputs = REPORT_PAGE, OVERLAY_VIDEO
        summary = replay(
            drive / BAG, out, settings, force=force, outputs=outputs, report=note, progress=progress
        )
    known = summary.status["gaze"].get("ok", 0)
    print(
        f"{summary.frames} frames, with the gaze known, blinks aside, in {known}",
        *read_story(out / FRAMES),
        f"Open {out / REPORT_PAGE.name} in a browser, or play {out / OVERLAY_VIDEO.name}.",
        sep="\n",
    )
