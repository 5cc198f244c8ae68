"""`gaze-fusion train tracker`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ConfigFile,
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, progress_bar

if TYPE_CHECKING:
    from gaze_fusion_ros.learning.tracker.hazard_training import HazardFit
    from gaze_fusion_ros.learning.tracker.training import TrackerFit

_NO_CARRY_OVER = "The fit does not carry over to other drives. Keep the parameters that you have."


def train_tracker(
    drives: Annotated[
        list[Path],
        typer.Argument(
            metavar="drive",
            help="Folders that hold bag and truth.csv. For the warnings, any bags or videos.",
        ),
    ],
    *,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON file for the parameters.")],
    warnings: Annotated[
        bool,
        typer.Option("--warnings", help="Fit the warnings, to drives where none is needed."),
    ] = False,
    crashes: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV",
            help="Fit the warnings, also to the drives that this table marks as crashes.",
        ),
    ] = None,
    free: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A parameter to fit; repeat it for more. Default: the eight that matter most.",
        ),
    ] = None,
    trials: Annotated[
        int, typer.Option(min=2, max=2048, help="How often each drive is replayed.")
    ] = 64,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier file.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Fit the tracker or the warnings to your own drives.

    It is validated on each drive that is left out in turn.
    """
    from gaze_fusion_ros.learning.tracker import training
    from gaze_fusion_ros.learning.tracker.hazard_training import train_hazards
    from gaze_fusion_ros.support.staging import check_file, write_output

    check_file(out, [*drives, *filter(None, [crashes])], force=force)
    settings = settings_for(config, overrides, model=model, backend=backend)
    start_title, search = "Start" if settings.tracking.parameters_file else "Bundled", free or ()
    fit: TrackerFit | HazardFit
    with progress_bar("replays") as progress:
        if warnings or crashes:
            fit = train_hazards(
                drives, crashes, settings, trials, search, report=note, progress=progress
            )
            lines = _describe_hazards(fit, start_title)
        else:
            fit = training.train_tracker(
                drives, settings, trials, search, report=note, progress=progress
            )
            lines = _describe_tracker(fit, start_title)
    write_output(out, fit.parameters.to_json().encode())
    print(
        *(f"{name:34}x {factor:.2f}" for name, factor in fit.factors.items()),
        *lines,
        f"\nWritten to {out}. Use it with --set tracking.parameters_file={out}",
        sep="\n",
    )


def _describe_tracker(fit: TrackerFit, start_title: str) -> Iterator[str]:
    from gaze_fusion_ros.learning.tracker.scoring import Score

    scores = {start_title: fit.start, "Fitted": fit.fitted, "Left out": fit.held_out}
    columns = {title: Score.pooled(each).figures() for title, each in scores.items() if each}
    yield from _figure_table(columns)
    if fit.held_out:
        better = sum(new.loss < old.loss for new, old in zip(fit.held_out, fit.start, strict=True))
        drives = len(fit.start)
        yield f"\nLeft out in turn, {better} of {drives} drives have a lower loss than before."
        if columns["Left out"]["Loss"] >= columns[start_title]["Loss"]:
            yield _NO_CARRY_OVER


def _describe_hazards(fit: HazardFit, start_title: str) -> Iterator[str]:
    from gaze_fusion_ros.learning.tracker.hazard_training import figures

    outcomes = {start_title: fit.start, "Fitted": fit.fitted, "Left out": fit.held_out}
    columns = {title: figures(each) for title, each in outcomes.items() if each}
    yield from _figure_table(columns)
    if set(fit.factors.values()) == {1}:
        yield "\nNo trial did better without warning later, so the parameters are unchanged."
    elif fit.held_out and columns["Left out"]["Worth"] <= columns[start_title]["Worth"]:
        yield f"\n{_NO_CARRY_OVER}"


def _figure_table(columns: dict[str, dict[str, float]]) -> Iterator[str]:
    yield f"\n{'':28}" + "".join(f"{title:>10}" for title in columns)
    for name in columns["Fitted"]:
        cells = (column[name] for column in columns.values())
        texts = (str(cell) if isinstance(cell, int) else f"{cell:.3f}" for cell in cells)
        yield f"{name:28}" + "".join(f"{text.replace('nan', '-'):>10}" for text in texts)
    if "Left out" not in columns:
        yield "\nOne drive cannot be left out, so the fitted figures flatter. Give two or more."
