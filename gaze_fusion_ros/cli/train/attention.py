"""`gaze-fusion train attention`."""

from __future__ import annotations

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
from gaze_fusion_ros.support.extras import require

if TYPE_CHECKING:
    from gaze_fusion_ros.research.attention.training import Trained

STEPS, MAX_CLIPS = 400, 600


def train_attention(
    bags: Annotated[list[Path], typer.Argument(metavar="bag", help="Drives with images and gaze.")],
    *,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The new generator.")],
    phase: Annotated[
        str, typer.Option(metavar="NAME", help="scanning, examining or re-evaluating.")
    ] = "examining",
    steps: Annotated[int, typer.Option(min=1, help="How many batches of four clips.")] = STEPS,
    max_clips: Annotated[
        int, typer.Option(min=10, help="Clips of 1 s to keep on disk. Longer drives are sampled.")
    ] = MAX_CLIPS,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Of all that is random.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier file.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Learn from your drivers' gaze where a driver would look."""
    from gaze_fusion_ros.awareness.phase_maps import PHASES
    from gaze_fusion_ros.research.attention.clips import ClipStore
    from gaze_fusion_ros.research.attention.training import gather, train
    from gaze_fusion_ros.support.staging import check_file, scratch_folder, write_output

    require("torch", "torch")
    if phase not in PHASES:
        raise GazeFusionError(f"There is no phase {phase!r}. Choose one of {', '.join(PHASES)}.")
    if out.suffix != ".onnx" or out.is_dir():
        raise GazeFusionError(f"--out names a file that ends in .onnx, and {out} is none.")
    check_file(out, bags, force=force)
    if len({bag.resolve() for bag in bags}) < len(bags):
        raise GazeFusionError("A bag is named twice, so it could not be held out. Name it once.")
    settings = settings_for(config, overrides, model=model, backend=backend)
    # Beside the output, since the system's temporary folder may be held in memory.
    with scratch_folder(out.parent) as scratch:
        store = ClipStore(scratch, PHASES[PHASES.index(phase)], max_clips, seed)
        with progress_bar("frames") as progress:
            source = gather(bags, settings, store, note, progress)
        note(f"Training on {source}")
        with progress_bar("steps") as progress:
            trained = train(store, source, steps, seed, progress)
    write_output(out, trained.content)
    _describe(trained, bags, phase)
    print(f"Written to {out}. Use it with --set predicted_attention.model={out}")


def _describe(trained: Trained, bags: list[Path], phase: str) -> None:
    split = trained.split
    learnt, held_out = (
        sum(look is not None for clip in clips for look in clip.looks)
        for clips in (split.training, split.held_out)
    )
    names = ", ".join(str(bags[i]) for i in sorted({clip.drive for clip in split.held_out}))
    print(f"Trained on {learnt} frames of {phase} gaze.")
    print(f"Held out: {held_out} frames, of {'the end of ' if split.by == 'time' else ''}{names}")
    print(
        f"Correlation with the held-out gaze: generator {trained.correlation:.3f}, "
        f"mean map {trained.mean_map_correlation:.3f}"
    )
    if trained.correlation <= trained.mean_map_correlation:
        note("The generator is no better than a fixed map. Give it more drives, or more --steps.")
