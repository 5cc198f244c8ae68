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
    """Simulate a short drive, and replay it from its pixels.

    It writes a report and a video, and needs no ROS, download or data.
    """
    from gaze_fusion_ros.adapters.replay import replay
    from gaze_fusion_ros.adapters.replay_folder import FRAMES, check_folder, staged
    from gaze_fusion_ros.config import DetectorSettings, GazeSettings, Settings
    from gaze_fusion_ros.detection.model import BUNDLED
    from gaze_fusion_ros.display.report.output import REPORT_PAGE
    from gaze_fusion_ros.display.video import OVERLAY_VIDEO
    from gaze_fusion_ros.simulation import folder
    from gaze_fusion_ros.simulation.demo import demo_glances, demo_scene
    from gaze_fusion_ros.simulation.drive import drive_through
    from gaze_fusion_ros.simulation.pictures.film import Film
    from gaze_fusion_ros.simulation.story import read_story

    check_folder(out, out / _DRIVE / folder.BAG, (), force=force)
    folder.check_folder(out / _DRIVE, force=force)
    # The drive and its replay appear together, so a report never stands beside another drive.
    with staged(out, [f"{_DRIVE}/{name}" for name in folder.FILES], force=force) as scratch:
        drive = scratch / _DRIVE
        note("Drawing the road, the driver's view and the eye, and calibrating the gaze")
        with progress_bar("frames") as progress:
            film = Film(drive_through(demo_scene, seed, demo_glances), seed)
            folder.write_picture_folder(film, drive, force=False, progress=progress)

        note("Replaying the images")
        settings = Settings(
            # By its path, since the name would find a model of the user's first.
            detector=DetectorSettings(model=str(BUNDLED / "demo.weights"), device="cpu"),
            gaze=GazeSettings(calibration_file=str((drive / folder.CALIBRATION).absolute())),
        )
        with progress_bar("frames") as progress:
            bag, extras = drive / folder.BAG, (REPORT_PAGE, OVERLAY_VIDEO)
            summary = replay(bag, scratch, settings, outputs=extras, report=note, progress=progress)
        _name_final_paths(scratch)
    known = summary.status["gaze"].get("ok", 0)
    print(
        f"Blinks aside, the gaze is known in {known} of {summary.frames} frames.",
        *read_story(out / FRAMES),
        f"Open {out / REPORT_PAGE.name} in a browser, or play {out / OVERLAY_VIDEO.name}.",
        sep="\n",
    )


def _name_final_paths(scratch: Path) -> None:
    """The outputs say where their inputs are, and those are about to move."""
    detour = f"{scratch.parent.name}/{scratch.name}/".encode()
    for path in scratch.iterdir():
        if path.suffix in (".json", ".csv", ".html"):
            path.write_bytes(path.read_bytes().replace(detour, b""))
