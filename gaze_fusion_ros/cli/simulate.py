"""`gaze-fusion simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.terminal import progress_bar
from gaze_fusion_ros.errors import GazeFusionError


def simulate(
    scenario: Annotated[
        str | None, typer.Argument(help="Such as left-turn. A wrong name lists all.")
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
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier drive.")] = False,
) -> None:
    """Write a simulated drive as a bag, with its truth."""
    if (scenario is None) == (training_images is None):
        raise GazeFusionError("Give either a scenario, such as left-turn, or --training-images N.")
    if (pictures or training_images) and (miss or detector != "tiny" or driver == "biased"):
        raise GazeFusionError(
            "--miss, --detector and --driver biased imitate errors, and images have their own. "
            "Leave them out, or simulate boxes."
        )
    if training_images:
        _write_training_images(out, training_images, seed)
        return
    assert scenario is not None

    from gaze_fusion_ros.simulation import drive as simulator
    from gaze_fusion_ros.simulation.bag import TARGET_TOPIC
    from gaze_fusion_ros.simulation.folder import (
        BAG,
        CALIBRATION,
        TRUTH,
        write_folder,
        write_picture_folder,
    )
    from gaze_fusion_ros.simulation.pictures.film import Film

    drive = simulator.simulate(scenario, seed, driver, miss or (0, 0), detector)
    scene = drive.scene
    if miss and not 0 <= miss[0] < min(miss[1], scene.duration_s):
        raise GazeFusionError(
            f"--miss covers nothing of this drive. Give FROM between 0 and {scene.duration_s:.1f} "
            "seconds, and a later TO."
        )
    if pictures:
        with progress_bar("frames") as progress:
            write_picture_folder(Film(drive, seed), out, force=force, progress=progress)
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


def _write_training_images(out: Path, count: int, seed: int) -> None:
    from gaze_fusion_ros.simulation.pictures.training import write_training_images

    with progress_bar("images") as progress:
        labels = write_training_images(out, count, seed, progress)
    print(f"{count} images with {labels} labels", f"Written to {out}", sep="\n")
