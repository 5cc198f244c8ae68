"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gaze_fusion_ros.config import Settings

ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="A YAML settings file in ROS parameter form."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. May be repeated."),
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


def settings_for(
    config: Path | None, overrides: list[str] | None, **detector: object
) -> "Settings":
    """Return the settings from `--config`, `--set`, and the detector's own options."""
    from gaze_fusion_ros.adapters.settings_file import load_settings

    given = [f"detector.{key}={value}" for key, value in detector.items() if value is not None]
    return load_settings(config, [*(overrides or []), *given])
