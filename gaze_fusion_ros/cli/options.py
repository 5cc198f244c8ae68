"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="A YAML settings file in ROS parameter form."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. May be repeated."),
]
ModelName = Annotated[
    str | None,
    typer.Option("--model", metavar="NAME", help="A model's name, or the path of its weights."),
]
BackendChoice = Annotated[
    str | None,
    typer.Option(
        "--backend", metavar="NAME", help="auto, tensorrt, onnxruntime, openvino or torch."
    ),
]


def with_shortcuts(overrides: list[str] | None, **detector: object) -> list[str]:
    """Return `--set` values followed by the options that stand for a detector setting."""
    given = [f"detector.{key}={value}" for key, value in detector.items() if value is not None]
    return [*(overrides or []), *given]
