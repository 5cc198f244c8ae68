"""`gaze-fusion replay`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.explain_drive import TrainedParameters, report_explainer
from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ConfigFile,
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.explanation.choices import Method

if TYPE_CHECKING:
    from gaze_fusion_ros.adapters.summary import Summary


def replay(
    bag: Annotated[Path, typer.Argument(help="A rosbag2 folder or file, or a ROS 1 bag.")],
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs.")],
    report: Annotated[bool, typer.Option("--report", help="Also write report.html.")] = False,
    explain: Annotated[
        Method | None, typer.Option(help="Show in the report what the detector responded to.")
    ] = None,
    parameters: TrainedParameters = None,
    video: Annotated[bool, typer.Option("--video", help="Also write overlay.mp4.")] = False,
    heat_maps: Annotated[
        bool, typer.Option("--heat-maps", help="Also draw the attention phases in attention.png.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Turn a recorded drive into trajectories and warnings."""
    from gaze_fusion_ros.adapters import replay as shell
    from gaze_fusion_ros.adapters.replay_folder import REPORT

    if explain and not report:
        raise GazeFusionError("--explain adds to the report. Give --report too.")
    if parameters and not explain:
        raise GazeFusionError("--parameters are for --explain hag-xai. Give that too.")
    settings = settings_for(config, overrides, model=model, backend=backend)
    outputs = []
    if report:
        from gaze_fusion_ros.display.report.output import report_page

        explainer = report_explainer(bag, settings, explain, parameters) if explain else None
        outputs.append(report_page(explainer))
    if video:
        from gaze_fusion_ros.display.video import OVERLAY_VIDEO

        outputs.append(OVERLAY_VIDEO)
    if heat_maps:
        from gaze_fusion_ros.display.heat_maps import HEAT_MAP_PICTURE

        outputs.append(HEAT_MAP_PICTURE)
    with progress_bar("frames") as progress:
        summary = shell.replay(
            bag, out, settings, force=force, outputs=outputs, report=note, progress=progress
        )
    if heat_maps and not (out / HEAT_MAP_PICTURE.name).exists():
        note("There are no heat maps, since the gaze never rested within the image.")
    print(*_describe(summary), f"Written to {out}", sep="\n")
    if report:
        print(f"Open {out / REPORT} in a browser.")


def _describe(summary: Summary) -> Iterator[str]:
    rate = summary.frames / summary.processing_s
    yield f"{summary.frames} frames in {summary.processing_s:.1f} s ({rate:.0f} frames/s)"
    warnings = f"advisories: {summary.advisories}, alerts: {summary.alerts}"
    yield f"Road users: {summary.road_users}, {warnings}"
    for name, states in summary.status.items():
        shares = (f"{state} in {count} frames" for state, count in states.items())
        yield f"{name.capitalize()}: {', '.join(shares)}"
    if eyes := summary.eyes_off_road:
        yield (
            f"Eyes off the road: {eyes.off_road_s:.1f} s, longest {eyes.longest_look_s:.1f} s, "
            f"distracted for {eyes.distracted_s:.1f} s"
        )
    for cause, count in summary.skipped.items():
        example = summary.skipped_examples.get(cause)
        yield f"Skipped {count}: {cause}" + (f" ({example})" if example else "")
    yield from summary.advice
    yield from summary.assumptions
    yield from summary.losses
