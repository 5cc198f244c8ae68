"""`gaze-fusion simulate` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import GazeFusionError

_DRIVE, _STUDY = "drive", "study"


def simulate(
    scenario: Annotated[
        str | None, typer.Argument(help="Such as left-turn, or study. A wrong name lists all.")
    ] = None,
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for bag and truth.csv.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same drive.")] = 0,
    driver: Annotated[
        str, typer.Option(metavar="NAME", help="attentive, distracted, biased or wandering.")
    ] = "attentive",
    detector: Annotated[
        str, typer.Option(metavar="NAME", help="Whose box errors to imitate: tiny or large.")
    ] = "tiny",
    miss: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="FROM TO", help="The target is not detected between these seconds."),
    ] = None,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="Draw the road, scene and eye cameras' images.")
    ] = False,
    training_images: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Write labelled road images, and no scenario."),
    ] = None,
    hazard_pictures: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Or images for `train axanet`, with labels.csv."),
    ] = None,
    participants: Annotated[
        int | None, typer.Option(min=1, max=99, metavar="N", help="Of a study. Default: 3.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier drive.")] = False,
) -> None:
    """Write a simulated drive or a small study, with its truth."""
    if [scenario, training_images, hazard_pictures].count(None) != 2:
        raise GazeFusionError(
            "Give either a scenario, such as left-turn, or --training-images N, or "
            "--hazard-pictures N."
        )
    if scenario == _STUDY:
        if miss or (detector, driver) != ("tiny", "attentive"):
            raise GazeFusionError("A study is scripted. Leave out --miss, --detector and --driver.")
        _write_study(out, participants or 3, seed, force=force)
        return
    if participants:
        raise GazeFusionError("--participants is for `simulate study`. Leave it out.")
    if (pictures or not scenario) and (miss or detector != "tiny" or driver == "biased"):
        raise GazeFusionError(
            "--miss, --detector and --driver biased imitate errors, and images have their own. "
            "Leave them out, or simulate boxes."
        )
    if scenario is None:
        _write_images(out, training_images, hazard_pictures, seed)
        return

    from gaze_fusion_ros.learning.calibration import calibrate
    from gaze_fusion_ros.simulation import drive as simulator
    from gaze_fusion_ros.simulation.bag import (
        BAG,
        CALIBRATION,
        TARGET_TOPIC,
        TRUTH,
        write_folder,
        write_picture_folder,
    )
    from gaze_fusion_ros.simulation.pictures.film import Film

    drive = simulator.simulate(scenario, seed, driver, miss or (0, 0), detector, with_flow=False)
    scene = drive.scene
    if miss and not 0 <= miss[0] < min(miss[1], scene.duration_s):
        raise GazeFusionError(
            f"--miss covers nothing of this drive. Give FROM between 0 and {scene.duration_s:.1f} "
            "seconds, and a later TO."
        )
    if pictures:
        with progress_bar("frames") as progress:
            write_picture_folder(
                Film(drive, seed), out, calibrate=calibrate, force=force, progress=progress
            )
    else:
        write_folder(drive, out, force=force)
    ending = "no conflict" if scene.impact_s is None else f"impact due at {scene.impact_s:.2f} s"
    onset = f", manoeuvre from {scene.onset_s:.2f} s" if scene.onset_s else ""
    forward_m, left_m, _ = drive.target_fixes[0].antenna_m
    print(f"{len(drive.truth.times_s)} frames, {ending}{onset}")
    print(
        f"The target's RTK: --target-topic {TARGET_TOPIC} --target-antenna {forward_m:g} {left_m:g}"
    )
    print(f"Written to {out / BAG} and {out / TRUTH}")
    if pictures:
        print(f"Replay it with --model demo --set gaze.calibration_file={out / CALIBRATION}")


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
    from gaze_fusion_ros.config import DetectorSettings, GazeSettings, Settings
    from gaze_fusion_ros.detection.darknet.model import BUNDLED
    from gaze_fusion_ros.display.report.output import REPORT_PAGE
    from gaze_fusion_ros.display.video import OVERLAY_VIDEO
    from gaze_fusion_ros.formats.replay_folder import FRAMES, check_folder, staged
    from gaze_fusion_ros.learning.calibration import calibrate
    from gaze_fusion_ros.simulation import bag as folder
    from gaze_fusion_ros.simulation.demo import demo_glances, demo_scene, read_story
    from gaze_fusion_ros.simulation.drive import drive_through
    from gaze_fusion_ros.simulation.pictures.film import Film

    check_folder(out, [out / _DRIVE / folder.BAG], (), force=force)
    folder.check_folder(out / _DRIVE, force=force)
    # The drive and its replay appear together, so a report never stands beside another drive.
    with staged(out, [f"{_DRIVE}/{name}" for name in folder.FILES], force=force) as scratch:
        drive = scratch / _DRIVE
        note("Drawing the road, the driver's view and the eye, and calibrating the gaze")
        with progress_bar("frames") as progress:
            film = Film(drive_through(demo_scene, seed, demo_glances), seed)
            folder.write_picture_folder(
                film, drive, calibrate=calibrate, force=False, progress=progress
            )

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


def _write_study(out: Path, participants: int, seed: int, *, force: bool) -> None:
    from gaze_fusion_ros.simulation.study import SETTINGS, STUDY, TASKS, TRUE_GLANCES, write_study

    with progress_bar("frames") as progress:
        count = write_study(
            out, participants=participants, seed=seed, force=force, progress=progress
        )
    print(
        f"{count} drives are listed in {out / STUDY}.",
        f"Beside it are {SETTINGS}, {TASKS} and {TRUE_GLANCES}.",
        sep="\n",
    )


def _write_images(out: Path, for_detector: int | None, for_axanet: int | None, seed: int) -> None:
    from gaze_fusion_ros.formats.tables.picture_labels import LABELS
    from gaze_fusion_ros.simulation.pictures.hazards import write_hazard_pictures
    from gaze_fusion_ros.simulation.pictures.training import write_training_images

    if for_detector:
        with progress_bar("images") as progress:
            labels = write_training_images(out, for_detector, seed, progress)
        print(f"{for_detector} images with {labels} labels", f"Written to {out}", sep="\n")
    if for_axanet:
        with progress_bar("images") as progress:
            write_hazard_pictures(out, for_axanet, seed, progress)
        print(f"{for_axanet} images are listed in {out / LABELS}")


def _name_final_paths(scratch: Path) -> None:
    """The outputs say where their inputs are, and those are about to move."""
    detour = f"{scratch.parent.name}/{scratch.name}/".encode()
    for path in scratch.iterdir():
        if path.suffix in (".json", ".csv", ".html"):
            path.write_bytes(path.read_bytes().replace(detour, b""))
