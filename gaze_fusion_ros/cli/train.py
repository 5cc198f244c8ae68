"""`gaze-fusion train`, with one command a model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gaze_fusion_ros.cli.explain import check_times
from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ClassNames,
    ClassRules,
    ConfigFile,
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.detector.recipe import FINE_TUNING, FROM_SCRATCH
from gaze_fusion_ros.support.extras import require

if TYPE_CHECKING:
    from gaze_fusion_ros.learning.awareness.validation import Validation
    from gaze_fusion_ros.learning.tracker.hazard_training import HazardFit
    from gaze_fusion_ros.learning.tracker.training import TrackerFit
    from gaze_fusion_ros.research.attention.training import Trained
    from gaze_fusion_ros.research.explanation.outputs import ParameterFile

STEPS, MAX_CLIPS = 400, 600
_NO_CARRY_OVER = "The fit does not carry over to other drives. Keep the parameters that you have."


def attention(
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


def awareness(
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


def _option(name: str, text: str, **limits: Any) -> Any:
    tuning, scratch = getattr(FINE_TUNING, name), getattr(FROM_SCRATCH, name)
    also = "" if tuning == scratch else f", or {scratch} from scratch"
    return typer.Option(help=f"{text} Default: {tuning}{also}.", **limits)


def detector(
    folder: Annotated[Path, typer.Argument(help="Images, with YOLO or KITTI labels.")],
    *,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="The new model, as in models/mine: no ending.")
    ],
    model: Annotated[
        str, typer.Option(metavar="NAME", help="The Darknet model to start from: name or path.")
    ] = "yolov4-tiny",
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Use only --model's .cfg, with random weights.")
    ] = False,
    classes: ClassNames = None,
    rules: ClassRules = None,
    side_px: Annotated[
        int | None,
        typer.Option(min=64, max=1280, help="The model's input side. More sees farther, slower."),
    ] = None,
    steps: Annotated[int | None, _option("steps", "How many batches.", min=1)] = None,
    batch: Annotated[int | None, _option("batch", "Pictures in a batch.", min=2, max=1024)] = None,
    learning_rate: Annotated[float | None, _option("learning_rate", "At its peak.")] = None,
    frozen_stride: Annotated[
        int | None, _option("frozen_stride", "Fix the first layers, up to this stride.", min=0)
    ] = None,
    seed: Annotated[int | None, _option("seed", "Of all that is random.", min=0)] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a stopped run.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
) -> None:
    """Adapt a YOLOv4 detector to your own labelled images."""
    from gaze_fusion_ros.detection.lookup import darknet_only, load_any_model
    from gaze_fusion_ros.evaluation.images.dataset import read_dataset
    from gaze_fusion_ros.evaluation.images.labels import ClassMap
    from gaze_fusion_ros.learning.detector.outputs import (
        Outputs,
        description_file,
        random_start,
        resized,
        transferred,
    )

    require("torch", "training")
    if learning_rate is not None and not 0 < learning_rate <= 1:
        raise GazeFusionError("--learning-rate must be above 0, and at most 1.")
    given: dict[str, Any] = {
        "steps": steps,
        "batch": batch,
        "learning_rate": learning_rate,
        "frozen_stride": frozen_stride,
        "seed": seed,
    }
    recipe = FROM_SCRATCH if from_scratch else FINE_TUNING
    recipe = replace(recipe, **{key: value for key, value in given.items() if value is not None})
    outputs, class_map = Outputs(out), ClassMap.parse(rules or [])
    outputs.check_start(description_file(model))
    outputs.check(resume=resume, force=force)
    earlier = None if from_scratch else darknet_only(load_any_model(model), "Training")
    with progress_bar("images") as progress:
        images = read_dataset(folder, classes, class_map, note, progress)

    # Only now, so that no error above waits for torch to load.
    from gaze_fusion_ros.learning.detector.training import boxes_by_kind, describe_classes, train

    counts = boxes_by_kind(images)
    if earlier:
        start = transferred(earlier, list(counts), class_map)
    else:
        start = random_start(model, list(counts), recipe.seed)
    if side_px:
        start = resized(start, side_px)
    note("\n".join([f"{len(images)} images", *describe_classes(start, counts)]))
    try:
        with progress_bar("steps") as progress:
            train(start, images, recipe, outputs, resume=resume, report=note, progress=progress)
    except KeyboardInterrupt:
        if outputs.checkpoint.exists():
            note("Stopped. Repeat the command with --resume to go on from the last checkpoint.")
        raise
    print(f"Written to {outputs.weights}. Use it with --model {outputs.weights}")


def explanation(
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


def tracker(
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
    from gaze_fusion_ros.learning.tracker.hazard_training import train_hazards
    from gaze_fusion_ros.learning.tracker.training import train_tracker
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
            fit = train_tracker(drives, settings, trials, search, report=note, progress=progress)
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


train = typer.Typer(help="Train a model on your own data.", no_args_is_help=True)
train.command()(attention)
train.command()(awareness)
train.command()(detector)
train.command()(explanation)
train.command()(tracker)
