"""The commands about the install itself: `doctor`, `compile` and `settings`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from traceback import walk_tb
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
from gaze_fusion_ros.errors import GazeFusionError, first_line

if TYPE_CHECKING:
    from gaze_fusion_ros.config import Settings
    from gaze_fusion_ros.detection.checkup import Finding


def compile_() -> None:
    """Compile the hot loops now, so that no first run has to."""
    from gaze_fusion_ros.config import Settings
    from gaze_fusion_ros.eye.pupil.tracker import PupilTracker
    from gaze_fusion_ros.pipeline import Pipeline

    # Each loads all of its machine code as it is made, so that no frame has to wait for it.
    Pipeline(Settings())
    PupilTracker()


def settings(config: ConfigFile = None, overrides: Overrides = None) -> None:
    """Print and describe every setting, as a file for --config."""
    from gaze_fusion_ros.adapters.settings_file import load_settings, settings_text

    sys.stdout.write(settings_text(load_settings(config, overrides)))


def doctor(
    size: Annotated[
        str, typer.Option(metavar="WxH", help="The camera's image size.")
    ] = "1920x1080",
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Run a few frames, check and time each back end, and check ROS."""
    settings = settings_for(config, overrides, model=model, backend=backend)
    checks = {
        "pipeline": _check_pipeline(settings),
        "detector": _check_detection(settings, size),
        "tones": _check_tones(settings),
        "ROS": _check_ros(),
    }
    has_failed = False
    for name, findings in checks.items():
        for verdict, text in _lines(name, findings):
            print(f"{verdict:7}{text}", flush=True)
            has_failed |= verdict == "FAILED"
    raise typer.Exit(int(has_failed))


def _lines(name: str, findings: Iterator[Finding]) -> Iterator[tuple[str, str]]:
    try:
        for finding in findings:
            yield finding.verdict, finding.text
    except (GazeFusionError, OSError):
        raise
    except Exception as error:  # noqa: BLE001 - A library that does not fit may raise anything.
        yield "FAILED", f"{name}: {_crash_text(error)}"


def _check_pipeline(settings: Settings) -> Iterator[Finding]:
    from gaze_fusion_ros.detection.checkup import Finding
    from gaze_fusion_ros.simulation.demo import replay_a_few_frames

    try:
        summary = replay_a_few_frames(settings.awareness)
    except GazeFusionError as error:
        yield Finding("FAILED", f"pipeline: {error}")
        return
    text = f"pipeline: {summary.frames} drawn frames give {summary.road_users} tracked road users"
    if summary.road_users:
        yield Finding("ok", text)
    else:
        yield Finding("FAILED", f"{text}. Install again, into a new virtual environment.")


def _check_tones(settings: Settings) -> Iterator[Finding]:
    from gaze_fusion_ros.detection.checkup import Finding
    from gaze_fusion_ros.live.tones import Speaker

    if settings.tones.enabled:
        report = Speaker(settings.tones).sound_check()
        # A machine that only replays needs no sound.
        yield Finding("ok" if report.level == "OK" else "absent", f"tones: {report.message}")


def _check_detection(settings: Settings, size: str) -> Iterator[Finding]:
    from gaze_fusion_ros.detection.checkup import check_backends, check_generator
    from gaze_fusion_ros.detection.plan import Size

    camera, asked = Size.parse(size), settings.predicted_attention
    yield from check_backends(settings.detector, camera, note, with_features=asked.reads_features)
    if asked.model:
        yield check_generator(settings, camera)


def _check_ros() -> Iterator[Finding]:
    from gaze_fusion_ros.detection.checkup import Finding
    from gaze_fusion_ros.nodes.installation import ros_problems

    problems = ros_problems()
    for problem in problems:
        # Replay needs no ROS, so having none at all is no fault.
        yield Finding("FAILED" if find_spec("rclpy") else "absent", f"ROS: {problem}")
    if not problems:
        yield Finding("ok", "ROS: rclpy and the message packages load, and ours match this release")


def _crash_text(error: Exception) -> str:
    """Return the cause, the library that raised it, and a remedy."""
    from importlib.metadata import packages_distributions, version

    cause = f"{type(error).__name__}: {first_line(error)}"
    owners = packages_distributions()
    modules = [frame.f_globals for frame, _ in walk_tb(error.__traceback__)]
    for module in reversed(modules):
        package = module.get("__name__", "").partition(".")[0]
        if package in owners and package != "gaze_fusion_ros":
            name = owners[package][0]
            return (
                f"{name} {version(name)} fails in {module.get('__file__')} ({cause}). With the "
                f"virtual environment active, run `pip install --upgrade {name}`."
            )
    return f"{cause}. Run `pip install .` in the checkout again, in a new virtual environment."
