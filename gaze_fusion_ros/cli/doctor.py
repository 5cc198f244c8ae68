"""`gaze-fusion doctor`."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ConfigFile,
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note

if TYPE_CHECKING:
    from gaze_fusion_ros.config import Settings
    from gaze_fusion_ros.detection.checkup import Finding
    from gaze_fusion_ros.detection.plan import Size


def doctor(
    size: Annotated[
        str, typer.Option(metavar="WxH", help="The camera's image size.")
    ] = "1920x1080",
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Check and time each back end, and check ROS and the messages."""
    from gaze_fusion_ros.detection.plan import Size

    settings = settings_for(config, overrides, model=model, backend=backend)
    has_failed = False
    for finding in chain(_check_detection(settings, Size.parse(size)), _check_ros()):
        print(f"{finding.verdict:7}{finding.text}", flush=True)
        has_failed |= finding.verdict == "FAILED"
    raise typer.Exit(int(has_failed))


def _check_detection(settings: Settings, camera: Size) -> Iterator[Finding]:
    from gaze_fusion_ros.config import path_of
    from gaze_fusion_ros.detection.checkup import check_backends, check_generator

    generator = settings.predicted_attention.model
    yield from check_backends(settings.detector, camera, note, with_features=bool(generator))
    if generator:
        yield check_generator(path_of(generator), settings.detector, camera)


def _check_ros() -> Iterator[Finding]:
    from gaze_fusion_ros.detection.checkup import Finding
    from gaze_fusion_ros.nodes.installation import ros_problems

    problems = ros_problems()
    for problem in problems:
        # Replay needs no ROS, so having none at all is no fault.
        yield Finding("FAILED" if find_spec("rclpy") else "absent", f"ROS: {problem}")
    if not problems:
        yield Finding("ok", "ROS: rclpy and the message packages load, and ours match this release")
