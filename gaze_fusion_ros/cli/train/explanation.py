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
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.extras import require

if TYPE_CHECKING:
    from gaze_fusion_ros.research.explanation.outputs import ParameterFile


def train_explanation(
    bags: Annotated[list[Path], typer.Argument(metavar="bag", help="Drives with images and gaze.")],
    *,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON file for the parameters.")],
    every_s: Annotated[
        float, typer.Option("--every", metavar="SECONDS", help="The time between moments.")
    ] = 1.0,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier file.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Fit HAG-XAI to your drivers' gaze, and cross-validate it."""
    from gaze_fusion_ros.support.staging import check_file, write_output

    require("torch", "torch")
    check_times([], every_s)
    if out.is_dir() or out.suffix != ".json":
        raise GazeFusionError(f"{out} is no name for a JSON file. Give --out one like hag.json.")
    check_file(out, bags, force=force)
    settings = settings_for(config, overrides, model=model, backend=backend)

    from gaze_fusion_ros.research.explanation.training import gather, train

    # A drive that is named twice would be both trained on and held out.
    bags = list({bag.resolve(): bag for bag in bags}.values())
    with progress_bar("frames") as progress:
        examples, network = gather(bags, settings, every_s, note, progress)
    with progress_bar("fits") as progress:
        file = train(examples, network, progress)
    write_output(out, f"{file.model_dump_json(indent=2)}\n".encode())
    print(
        *_describe_explanation(file),
        f"\nWritten to {out}. Use it with --parameters {out}",
        sep="\n",
    )


def _describe_explanation(file: ParameterFile) -> Iterator[str]:
    yield f"{f'{file.moments} moments, held out by {file.folds_by}':34}{'PCC':>7}{'RMSE':>8}"
    for row in file.held_out:
        yield f"{row.method:34}{row.pcc:7.3f}{row.rmse:8.3f}"
    if file.caveat:
        yield file.caveat
    yield ""
    for name, value in file.parameters.items():
        yield f"{name:34}{value:7.3f}"
