"""`gaze-fusion study`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.adapters.fleet.watchdog import TIME_LIMIT_S
from gaze_fusion_ros.cli.options import (
    BackendChoice,
    Blur,
    ConfigFile,
    FieldOfView,
    Jobs,
    ModelName,
    Overrides,
    RayAddress,
    TimeLimit,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, printable, progress_bar
from gaze_fusion_ros.errors import GazeFusionError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from gaze_fusion_ros.experiment.tables import DriveResult


def study(
    table: Annotated[
        Path,
        typer.Argument(help="A CSV file with a row a drive: participant, condition and its files."),
    ],
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs.")],
    tasks: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The task windows. Default: tasks.csv beside the table, or the tracker's events.",
        ),
    ] = None,
    fov: FieldOfView = None,
    blur: Blur = False,
    force: Annotated[bool, typer.Option("--force", help="Replay finished drives too.")] = False,
    jobs: Jobs = None,
    ray: RayAddress = None,
    time_limit_s: TimeLimit = TIME_LIMIT_S,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Turn a study's drives into tidy tables and one page."""
    from gaze_fusion_ros.experiment.page import PAGE
    from gaze_fusion_ros.experiment.run import run_study
    from gaze_fusion_ros.experiment.tables import DRIVES

    settings = settings_for(config, overrides, fov, blur=blur, model=model, backend=backend)
    with progress_bar("drives") as progress:
        done = run_study(
            table,
            out,
            settings,
            tasks=tasks,
            jobs=jobs,
            ray=ray,
            force=force,
            time_limit_s=time_limit_s,
            report=lambda text: note(printable(text)),
            progress=progress,
        )
    for drive in done.drives:
        print(*map(printable, _describe(drive)), sep="\n")
    print(f"Written to {out}", f"Open {out / PAGE} in a browser.", sep="\n")
    if done.failed:
        raise GazeFusionError(
            f"{done.failed} of {len(done.drives)} drives failed. {out / DRIVES} has the causes. "
            "Without --force, another run tries only those again."
        )


def _describe(drive: DriveResult) -> Iterator[str]:
    title, row = drive.whole.drive.title, drive.whole.row
    if row.failure:
        yield f"{title}: failed: {row.failure}"
        return
    tasks = ", ".join(dict.fromkeys(each.window.task for each in drive.tasks))
    gaze = f"gaze known for {row.gaze_coverage or 0:.0%}"
    yield f"{title}: {row.state}, {(row.duration_s or 0) / 60:.1f} min, {gaze}. Tasks: {tasks}"
    for window in (each.window for each in drive.tasks if each.window.fault):
        yield f"  {window.task}: {window.fault}"
