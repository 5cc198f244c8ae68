"""`gaze-fusion train awareness`."""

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
from gaze_fusion_ros.errors import GazeFusionError

if TYPE_CHECKING:
    from gaze_fusion_ros.learning.awareness.validation import Validation


def train_awareness(
    drives: Annotated[
        list[Path] | None, typer.Argument(metavar="drive", help="Bags, or folders of replays.")
    ] = None,
    *,
    answers: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="stamp_ns, x1, y1, x2, y2, aware, driver and pause."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs.")],
    simulated: Annotated[
        bool,
        typer.Option(
            "--simulated",
            help="Write the default model to the file --out. It is trained in simulation, and its "
            "accuracy says nothing about people.",
        ),
    ] = False,
    components: Annotated[
        int | None,
        typer.Option(min=1, max=30, help="Of the PCA. Default: chosen within the training data."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Fit the awareness classifier to drivers' SAGAT answers.

    It is validated on each pause and each driver that is left out in turn.
    """
    from gaze_fusion_ros.learning.awareness.training import MODEL, describe_unused, train

    if simulated:
        if drives or answers or components:
            raise GazeFusionError("--simulated takes no drives, --answers or --components.")
        _write_simulated(out, force=force)
        return
    if not (drives and answers):
        raise GazeFusionError("Give one or more drives, and their answers with --answers CSV.")
    settings = settings_for(config, overrides, model=model, backend=backend)
    with progress_bar("steps") as progress:
        report = train(
            drives,
            answers,
            out,
            settings,
            components=components,
            force=force,
            report=note,
            progress=progress,
        )
    print(f"Trained on {report.trained_on}, with {report.components} components")
    for sentence in describe_unused(report.unused):
        print(sentence)
    for group, validation in report.leave_one_out.items():
        print("", *_table(f"Leave one {group} out", validation), sep="\n")
        if validation.is_no_better_than_the_rule:
            print("The model does no better than the fixation rule. Gather more answers first.")
    print(f"\nWritten to {out}. Use the model with --set awareness.model={out / MODEL}")


def _write_simulated(out: Path, *, force: bool) -> None:
    from gaze_fusion_ros.learning.awareness.simulated import train_simulated
    from gaze_fusion_ros.support.staging import check_file, staged_files

    check_file(out, (), force=force)
    note("Simulating the drives")
    classifier = train_simulated()
    with staged_files(out.parent, [out.name], force=force) as scratch:
        classifier.save(scratch / out.name)
    print(f"Trained on {classifier.parameters.trained_on}\nWritten to {out}")


def _table(title: str, validation: Validation) -> Iterator[str]:
    if validation.impossible_because:
        yield f"{title}: not possible, since {validation.impossible_because}."
        return
    yield f"{f'{title}, {validation.folds} folds':38}{'Accuracy':>9}{'AUC':>8}{'Brier':>8}"
    for row in validation.table:
        accuracy = "-" if row.accuracy is None else f"{row.accuracy:.1%}"
        auc, brier = ("-" if each is None else f"{each:.3f}" for each in (row.auc, row.brier))
        yield f"{row.method:38}{accuracy:>9}{auc:>8}{brier:>8}"
