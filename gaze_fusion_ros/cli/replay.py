"""`gaze-fusion replay`."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.adapters.fleet.watchdog import TIME_LIMIT_S
from gaze_fusion_ros.cli.explain import TrainedParameters, report_explainer
from gaze_fusion_ros.cli.options import (
    MIN_CONFIDENCE,
    RECORDING_HELP,
    BackendChoice,
    Blur,
    Columns,
    ConfigFile,
    FieldOfView,
    GazeInRoadCamera,
    Jobs,
    MinConfidence,
    ModelName,
    Offset,
    Overrides,
    RayAddress,
    SceneCalibration,
    SceneFov,
    SceneVideo,
    TimeLimit,
    WallClock,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, printable, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.explanation_method import Method

_FIGURES = {
    "Minutes": ("minutes", ".1f"),
    "Advisories\nan hour": ("advisories_per_hour", ".1f"),
    "Alerts\nan hour": ("alerts_per_hour", ".1f"),
    "Gaze": ("gaze_coverage", ".0%"),
    "Losses": ("losses", "d"),
}
_WIDTH_IN_A_FILE = 10_000

if TYPE_CHECKING:
    from gaze_fusion_ros.adapters.fleet.replay import Fleet
    from gaze_fusion_ros.adapters.fleet.table import BagRow
    from gaze_fusion_ros.adapters.replay import Output
    from gaze_fusion_ros.config import Settings
    from gaze_fusion_ros.formats.drive_files import DriveFiles
    from gaze_fusion_ros.formats.summary import Summary


def print_fleet(fleet: Fleet) -> None:
    """Print a row a bag and the total, and under them each cause once."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        Column("Bag", overflow="fold"),
        *(Column(title, justify="right", no_wrap=True) for title in _FIGURES),
        Column("State", no_wrap=True),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    top = Path(os.path.commonpath([bag.parent for bag in fleet.rows]))
    causes = Counter(cause for row in fleet.rows.values() if (cause := row.failure or row.remarks))
    marks = {cause: f"[{number}]" for number, cause in enumerate(causes, 1)}
    for bag, row in fleet.rows.items():
        state = f"{row.state} {marks.get(row.failure or row.remarks or '', '')}".strip()
        name = bag.relative_to(top) if top.name else bag  # Cut off, a bare / would mislead.
        table.add_row(printable(str(name)), *_cells(row), state)
    table.add_section()
    table.add_row("Total", *_cells(fleet.total), f"{fleet.failed} failed")
    width = None if sys.stdout.isatty() else _WIDTH_IN_A_FILE
    # Names are the user's text, and none of it is markup.
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
    for cause, count in causes.items():
        print(marks[cause], *([f"{count} bags:"] if count > 1 else []), printable(cause))


def replay(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="path",
            help="Bags, videos, folders of them, or an eye tracker's recording.",
        ),
    ],
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs.")],
    fov: FieldOfView = None,
    start: Annotated[
        float | None, typer.Option(min=0, metavar="S", help="Begin so long after the first frame.")
    ] = None,
    end: Annotated[
        float | None, typer.Option(min=0, metavar="S", help="Stop so long after the first frame.")
    ] = None,
    gaze: Annotated[Path | None, typer.Option(metavar="RECORDING", help=RECORDING_HELP)] = None,
    offset: Offset = None,
    wall_clock: WallClock = False,
    gaze_in_road_camera: GazeInRoadCamera = False,
    scene_video: SceneVideo = None,
    scene_calibration: SceneCalibration = None,
    scene_fov: SceneFov = None,
    columns: Columns = None,
    min_confidence: MinConfidence = MIN_CONFIDENCE,
    track: Annotated[
        Path | None, typer.Option(metavar="FILE", help="GPX, NMEA, or a CSV of speed or position.")
    ] = None,
    track_offset: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help="Seconds from the first road frame to the track's first point. Without it, they "
            "are estimated from the camera's own motion, or from the dates.",
        ),
    ] = None,
    report: Annotated[bool, typer.Option("--report", help="Also write report.html.")] = False,
    explain: Annotated[
        Method | None, typer.Option(help="Show in the report what the detector responded to.")
    ] = None,
    parameters: TrainedParameters = None,
    video: Annotated[bool, typer.Option("--video", help="Also write overlay.mp4.")] = False,
    heat_maps: Annotated[
        bool, typer.Option("--heat-maps", help="Also draw the attention phases in attention.png.")
    ] = False,
    blur: Blur = False,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
    jobs: Jobs = None,
    ray: RayAddress = None,
    time_limit_s: TimeLimit = TIME_LIMIT_S,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Turn recorded drives into trajectories and warnings."""
    from gaze_fusion_ros.formats.drive_files import DriveFiles

    if explain and not report:
        raise GazeFusionError("--explain adds to the report. Give --report too.")
    if parameters and not explain:
        raise GazeFusionError("--parameters are for --explain hag-xai. Give that too.")
    settings = settings_for(config, overrides, fov, blur=blur, model=model, backend=backend)
    extras = _Extras(report, explain, parameters, video, heat_maps)
    files = DriveFiles(
        (paths[0],),
        gaze,
        track,
        start,
        end,
        offset_s=offset,
        wall_clock=wall_clock,
        track_offset_s=track_offset,
        gaze_in_road_camera=gaze_in_road_camera,
        scene_video=scene_video,
        scene_calibration=scene_calibration,
        scene_fov_deg=scene_fov,
        columns=columns,
        min_confidence=min_confidence,
    )
    if not (jobs or ray) and (road := _one_road(paths, out, files)):
        _replay_one(replace(files, road=road), out, settings, extras, force=force)
        return
    if files != DriveFiles(files.road):
        raise GazeFusionError(
            "--gaze, --track, --start, --end and their options are for one drive, without --jobs "
            "or --ray. For several drives, list each with its files for `gaze-fusion study`."
        )

    from gaze_fusion_ros.adapters.fleet.replay import replay_fleet
    from gaze_fusion_ros.adapters.fleet.table import TABLE

    with progress_bar("bags") as progress:
        fleet = replay_fleet(
            paths,
            out,
            settings,
            jobs=jobs,
            ray=ray,
            time_limit_s=time_limit_s,
            force=force,
            outputs=extras.files(),
            outputs_for=extras.outputs,
            report=lambda text: note(printable(text)),
            progress=progress,
        )
    print_fleet(fleet)
    print(f"Written to {out}")
    if fleet.failed:
        raise GazeFusionError(
            f"{fleet.failed} of {len(fleet.rows)} bags failed. {out / TABLE} has the causes. "
            "Without --force, another run tries only those again."
        )


def _one_road(paths: list[Path], out: Path, files: DriveFiles) -> tuple[Path, ...]:
    """Return the files of the road camera, unless these paths hold several drives."""
    from gaze_fusion_ros.adapters.fleet.drives import drives_among
    from gaze_fusion_ros.adapters.fleet.replay import find_bags, is_one_bag
    from gaze_fusion_ros.formats.drive_files import DriveFiles
    from gaze_fusion_ros.formats.video.reader import is_video

    if len(paths) == 1 and (files.is_recording or is_one_bag(paths, out)):
        return files.road
    if all(map(is_video, paths)) and (files.gaze or files.track):
        return _in_order(paths)  # One recording or track says that they are one drive.
    first, *others = drives_among(find_bags(paths, out))
    wants_one = files != DriveFiles(files.road)
    if others and wants_one:
        raise GazeFusionError(
            f"--gaze, --track, --start and --end are for one drive, and here are {len(others) + 1} "
            f"drives or cameras, such as {first.name} and {others[0].name}. Name one drive's "
            "files, or list each drive with its files for `gaze-fusion study`."
        )
    # A folder with one video is a fleet, unless an option asks for one drive.
    is_one = is_video(first.name) and not others and (len(first.road) > 1 or wants_one)
    return first.road if is_one else ()


def _in_order(videos: list[Path]) -> tuple[Path, ...]:
    """A shell's pattern puts part10 before part2, and a rear camera's files between the others."""
    from gaze_fusion_ros.adapters.fleet.drives import drives_among

    runs = [drive.road for drive in drives_among(videos)]
    if len(runs) == 1:
        return runs[0]
    for before, after in (pair for run in runs for pair in pairwise(run)):
        if (before, after) not in pairwise(videos):
            raise GazeFusionError(
                f"{after} goes on from {before}, but is not named after it. Name the files of one "
                "camera, in their order."
            )
    return tuple(videos)


def _cells(row: BagRow) -> list[str]:
    values = ((getattr(row, name), form) for name, form in _FIGURES.values())
    return ["" if value is None else format(value, form) for value, form in values]


@dataclass(frozen=True, slots=True)
class _Extras:
    """The further files that are asked for."""

    report: bool
    explain: Method | None
    parameters: Path | None
    video: bool
    heat_maps: bool

    def files(self) -> dict[str, str]:
        """Return their names, each with whatever decides its content besides the settings."""
        from gaze_fusion_ros.adapters.fleet.recipe import checksum
        from gaze_fusion_ros.formats.replay_folder import HEAT_MAPS, REPORT, VIDEO

        how = self.explain.value if self.explain else ""
        how += f" {checksum([self.parameters])}" if self.parameters else ""
        asked = {REPORT: self.report, VIDEO: self.video, HEAT_MAPS: self.heat_maps}
        return {name: how if name == REPORT else "" for name in asked if asked[name]}

    def outputs(self, bag: Path, settings: Settings) -> list[Output]:
        """Return what writes them for one bag."""
        outputs = []
        if self.report:
            from gaze_fusion_ros.display.report.output import report_page

            method = self.explain
            explainer = report_explainer(bag, settings, method, self.parameters) if method else None
            outputs.append(report_page(explainer))
        if self.video:
            from gaze_fusion_ros.display.video import OVERLAY_VIDEO

            outputs.append(OVERLAY_VIDEO)
        if self.heat_maps:
            from gaze_fusion_ros.display.heat_maps import HEAT_MAP_PICTURE

            outputs.append(HEAT_MAP_PICTURE)
        return outputs


def _replay_one(
    files: DriveFiles, out: Path, settings: Settings, extras: _Extras, *, force: bool
) -> None:
    from gaze_fusion_ros.adapters import replay as shell
    from gaze_fusion_ros.formats.replay_folder import HEAT_MAPS, REPORT

    outputs = extras.outputs(files.name, settings)
    with progress_bar("frames") as progress:
        summary = shell.replay(
            files, out, settings, force=force, outputs=outputs, report=note, progress=progress
        )
    if extras.heat_maps and not (out / HEAT_MAPS).exists():
        note("There are no heat maps, since the gaze never rested within the image.")
    print(*_describe(summary), f"Written to {out}", sep="\n")
    if extras.report:
        print(f"Open {out / REPORT} in a browser.")


def _describe(summary: Summary) -> Iterator[str]:
    rate = summary.frames / summary.processing_s
    yield f"{summary.frames} frames in {summary.processing_s:.1f} s ({rate:.0f} frames/s)"
    warnings = f"advisories: {summary.advisories}, alerts: {summary.alerts}"
    yield f"Road users: {summary.road_users}, {warnings}"
    for name, states in summary.status.items():
        shares = (f"{count} {state}" for state, count in states.items())
        yield f"{name.capitalize()} by frame: {', '.join(shares)}"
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
