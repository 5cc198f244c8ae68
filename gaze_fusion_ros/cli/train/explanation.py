"""`gaze-fusion train explanation`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.explain import check_times
from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ConfigFile,
    Credit,
    DrivesOrStills,
    ModelName,
    Overrides,
    ViewerGroup,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.extras import require

if TYPE_CHECKING:
    from gaze_fusion_ros.research.explanation.outputs import ParameterFile


def train_explanation(
    bags: DrivesOrStills,
    *,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON file for the parameters.")],
    every_s: Annotated[
        float, typer.Option("--every", metavar="SECONDS", help="The time between moments.")
    ] = 1.0,
    group: ViewerGroup = None,
    credit: Credit = "",
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier file.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Fit HAG-XAI to your drivers' gaze, and cross-validate it."""
    from gaze_fusion_ros.research.attention.stills import read_fixations, stills_among, stills_of
    from gaze_fusion_ros.support.staging import check_file, write_output

    require("torch", "torch")
    check_times([], every_s)
    if out.is_dir() or out.suffix != ".json":
        raise GazeFusionError(f"{out} is no name for a JSON file. Give --out one like hag.json.")
    table = stills_among(bags)
    check_file(out, [table] if table else bags, force=force)
    if group and not table:
        raise GazeFusionError("--group chooses among the viewers of stills. Leave it out.")
    settings = settings_for(config, overrides, model=model, backend=backend)
    stills = stills_of(read_fixations(table, note), group) if table else None

    from gaze_fusion_ros.research.explanation.training import gather, gather_stills, train

    # A drive that is named twice would be both trained on and held out.
    bags = list({bag.resolve(): bag for bag in bags}.values())
    with progress_bar("frames") as progress:
        if stills:
            examples, network = gather_stills(stills, settings, note, progress)
        else:
            examples, network = gather(bags, settings, every_s, note, progress)
    with progress_bar("fits") as progress:
        file = train(examples, network, progress)
    of_stills = {"drives": 0, "folds_by": "image"} if stills else {}
    file = file.model_copy(update={"credit": credit, **of_stills})
    write_output(out, f"{file.model_dump_json(indent=2)}\n".encode())
    print(
        *_describe_explanation(file),
        f"\nWritten to {out}. Use it with --parameters {out}",
        sep="\n",
    )


def _describe_explanation(file: ParameterFile) -> Iterator[str]:
    kind = "stills" if file.folds_by == "image" else "moments"
    yield f"{f'{file.moments} {kind}, held out by {file.folds_by}':34}{'PCC':>7}{'RMSE':>8}"
    for row in file.held_out:
        yield f"{row.method:34}{row.pcc:7.3f}{row.rmse:8.3f}"
    if file.caveat:
        yield file.caveat
    yield ""
    for name, value in file.parameters.items():
        yield f"{name:34}{value:7.3f}"
