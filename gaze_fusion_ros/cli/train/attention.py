"""`gaze-fusion train attention`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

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
    from gaze_fusion_ros.config import Settings
    from gaze_fusion_ros.research.attention.training import Trained
    from gaze_fusion_ros.results import Phase

STEPS, MAX_CLIPS = 400, 600


def train_attention(
    data: DrivesOrStills,
    *,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The generator: .onnx of drives, .json of stills.")
    ],
    phase: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="scanning, examining or re-evaluating. Default: examining; of stills, all.",
        ),
    ] = None,
    group: ViewerGroup = None,
    credit: Credit = "",
    held_out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each still's map, by a fit that has not seen it."),
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Of drives, batches of four clips.")] = STEPS,
    max_clips: Annotated[
        int, typer.Option(min=10, help="Clips of 1 s to keep on disk. Longer drives are sampled.")
    ] = MAX_CLIPS,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Of all that is random.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Learn from your drivers' gaze where a driver would look."""
    from gaze_fusion_ros.awareness.phase_maps import PHASES
    from gaze_fusion_ros.research.attention.stills import stills_among
    from gaze_fusion_ros.support.staging import check_file

    if not (table := stills_among(data)):
        if group or credit or held_out or out.suffix == ".json":
            raise GazeFusionError(
                f"There is no fixations.csv at {data[0]}. --group, --credit, --held-out and a "
                ".json file are for stills; drives give a file that ends in .onnx."
            )
        require("torch", "torch")
    if phase and phase not in PHASES:
        raise GazeFusionError(f"There is no phase {phase!r}. Choose one of {', '.join(PHASES)}.")
    known = next((each for each in PHASES if each == phase), None)
    ending = ".json" if table else ".onnx"
    if out.suffix != ending or out.is_dir():
        raise GazeFusionError(f"--out names a file that ends in {ending}, and {out} is none.")
    check_file(out, [table] if table else data, force=force)
    settings = settings_for(config, overrides, model=model, backend=backend)
    if table:
        _from_stills(
            table, out, settings, known, group=group, credit=credit, maps=held_out, force=force
        )
    else:
        _from_drives(
            data, out, settings, known or "examining", steps=steps, max_clips=max_clips, seed=seed
        )
    print(f"Written to {out}. Use it with --set predicted_attention.model={out}")


def _from_stills(
    table: Path,
    out: Path,
    settings: Settings,
    phase: Phase | None,
    *,
    group: str | None,
    credit: str,
    maps: Path | None,
    force: bool,
) -> None:
    from gaze_fusion_ros.detection.attention.features import GRID
    from gaze_fusion_ros.detection.detector import Detector
    from gaze_fusion_ros.formats.attention_maps import grey_png, map_names
    from gaze_fusion_ros.research.attention.still_training import MEAN_MAP, train_on_stills
    from gaze_fusion_ros.research.attention.stills import read_fixations, stills_of
    from gaze_fusion_ros.support.staging import check_files, staged_files, write_output

    stills = stills_of(read_fixations(table, note), group, phase)
    pictures = [still.picture for still in stills]
    names = map_names(pictures)
    if maps:
        check_files(maps, names, pictures, force=force)
    detector = Detector(settings.detector, report=note, one_camera=False)
    with progress_bar("stills") as progress:
        trained = train_on_stills(
            stills, detector, group=group, phase=phase, credit=credit, progress=progress
        )
    write_output(out, f"{trained.generator.model_dump_json(indent=2)}\n".encode())
    if maps:
        with staged_files(maps, names, force=force) as scratch:
            for name, each in zip(names, trained.held_out_maps, strict=True):
                (scratch / name).write_bytes(grey_png(each, GRID))
    scores = trained.generator.held_out
    print(f"Trained on {trained.generator.trained_on}.")
    print("Correlation with the fixations, held out by image:")
    for name, score in scores.items():
        print(f"  {name:20}{score:.3f}")
    if scores["pixels and boxes"] <= scores[MEAN_MAP]:
        note("The generator is no better than a fixed map. Give it more stills.")


def _from_drives(
    bags: list[Path],
    out: Path,
    settings: Settings,
    phase: Phase,
    *,
    steps: int,
    max_clips: int,
    seed: int,
) -> None:
    from gaze_fusion_ros.research.attention.clips import ClipStore
    from gaze_fusion_ros.research.attention.training import gather, train
    from gaze_fusion_ros.support.staging import scratch_folder, write_output

    if len({bag.resolve() for bag in bags}) < len(bags):
        raise GazeFusionError("A bag is named twice, so it could not be held out. Name it once.")
    # Beside the output, since the system's temporary folder may be held in memory.
    with scratch_folder(out.parent) as scratch:
        store = ClipStore(scratch, phase, max_clips, seed)
        with progress_bar("frames") as progress:
            source = gather(bags, settings, store, note, progress)
        note(f"Training on {source}")
        with progress_bar("steps") as progress:
            trained = train(store, source, steps, seed, progress)
    write_output(out, trained.content)
    _describe(trained, bags, phase)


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
