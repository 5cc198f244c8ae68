"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.support.limits import MIN_CONFIDENCE as MIN_CONFIDENCE

if TYPE_CHECKING:
    from gaze_fusion_ros.config import Settings

ConfigFile = Annotated[
    list[Path] | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="A YAML settings file in ROS parameter form. A further one overrules it.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. May be repeated."),
]
FieldOfView = Annotated[
    float | None,
    typer.Option(
        "--fov", min=10, max=180, metavar="DEG", help="A video's field of view from left to right."
    ),
]
ImageFiles = Annotated[list[Path], typer.Argument(metavar="image", help="JPEG or PNG files.")]
ModelName = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="NAME", help="A model's name, or its .weights, .onnx or folder."
    ),
]
BackendChoice = Annotated[
    str | None,
    typer.Option(
        "--backend", metavar="NAME", help="auto, tensorrt, onnxruntime, openvino or torch."
    ),
]

DrivesOrStills = Annotated[
    list[Path],
    typer.Argument(
        metavar="data", help="Drives with images and gaze, or stills with their fixations.csv."
    ),
]
ViewerGroup = Annotated[
    str | None,
    typer.Option("--group", metavar="NAME", help="Of stills, use only this group's fixations."),
]
Credit = Annotated[
    str, typer.Option(metavar="TEXT", help="Whose stills they are. It is kept in the file.")
]

Jobs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Replay N drives at once, each into its own folder."),
]
RayAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, or on `local`.")
]
TimeLimit = Annotated[
    float,
    typer.Option(
        "--time-limit",
        min=1,
        metavar="S",
        help="Of many drives, stop one that hangs for this long.",
    ),
]

ClassNames = Annotated[
    str | None,
    typer.Option(
        "--classes",
        metavar="NAMES",
        help="What YOLO labels' numbers mean: coco, a file, or names between commas. "
        "Default: a classes.txt, .names or data.yaml file near the labels.",
    ),
]
ClassRules = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="FROM=TO",
        help="Take classes of the labels and of the model for one of ours, as in truck,bus=car "
        "or crowd=ignore. May be repeated.",
    ),
]

RECORDING_HELP = "A Pupil Labs, Tobii or SMI recording's folder or file of gaze, or a CSV table."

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
SceneVideo = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The scene video that goes with a table.")
]
Offset = Annotated[
    float | None,
    typer.Option(
        metavar="S",
        help="Seconds from the first road frame to the recording's start. Without it, they "
        "are estimated from the motion that the road and scene videos share.",
    ),
]
WallClock = Annotated[
    bool, typer.Option("--wall-clock", help="Take the offset from the two wall clocks.")
]
GazeInRoadCamera = Annotated[
    bool, typer.Option("--gaze-in-road-camera", help="The gaze is in the road camera already.")
]
Blur = Annotated[
    bool, typer.Option("--blur", help="Blur the detected people and vehicles in all pictures.")
]


def settings_for(
    config: list[Path] | None,
    overrides: list[str] | None,
    fov_deg: float | None = None,
    *,
    blur: bool = False,
    **detector: object,
) -> "Settings":
    """Return the settings from `--config`, `--set`, `--fov`, `--blur` and the detector options."""
    from gaze_fusion_ros.adapters.settings_file import load_settings

    given = [f"detector.{key}={value}" for key, value in detector.items() if value is not None]
    given += [] if fov_deg is None else [f"camera.fov_deg={fov_deg}"]
    given += ["outputs.blur=true"] * blur
    return load_settings(config, [*(overrides or []), *given])
