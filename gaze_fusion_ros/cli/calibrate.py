"""`gaze-fusion calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.options import ConfigFile, Overrides, settings_for
from gaze_fusion_ros.cli.terminal import progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.staging import check_file, write_output


def calibrate(
    bag: Annotated[
        Path | None, typer.Argument(help="A recording of the marker, or a drive for --camera.")
    ] = None,
    *,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The file to write.")] = None,
    driver: Annotated[str, typer.Option(metavar="NAME", help="Whose calibration it is.")] = "",
    marker: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the marker to print, as a PNG.")
    ] = None,
    camera: Annotated[
        bool,
        typer.Option("--camera", help="Find the road camera's extrinsics, as a settings file."),
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier file.")] = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Calibrate a driver's gaze, or the road camera's extrinsics.

    Pupils or a vendor's gaze are fitted to a recording of the printed marker. With --camera, the
    extrinsics are fitted to the cars that a drive passes.
    """
    target = marker or out
    if not target or bool(bag) == bool(marker) or (marker and (out or camera)):
        raise GazeFusionError("give either BAG and --out FILE, or --marker FILE alone.")
    check_file(target, [bag] if bag else [], force=force)
    if bag and camera:
        from gaze_fusion_ros.adapters.settings_file import settings_text
        from gaze_fusion_ros.learning.calibration import calibrate_camera

        with progress_bar("frames") as progress:
            found = calibrate_camera(bag, settings_for(config, overrides), progress)
        extrinsics = [f"camera.{name}={value}" for name, value in found.values.items()]
        settings = settings_for(config, [*(overrides or []), *extrinsics])
        write_output(target, settings_text(settings, only_given=True).encode())
        print(*found.findings, f"Use it with --config {target}", sep="\n")
    elif bag:
        from gaze_fusion_ros.learning import calibration as shell

        with progress_bar("images") as progress:
            outcome = shell.calibrate(bag, settings_for(config, overrides), driver, progress)
        write_output(target, outcome.calibration.model_dump_json(indent=2).encode() + b"\n")
        print(*outcome.findings, f"Use it with --set gaze.calibration_file={target}", sep="\n")
    else:
        import cv2

        from gaze_fusion_ros.eye.calibration.fit import marker_picture

        write_output(target, cv2.imencode(".png", marker_picture())[1].tobytes())
        print(f"Print {target} as large as the sheet allows.")
