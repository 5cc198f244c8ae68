"""`gaze-fusion train detector`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from gaze_fusion_ros.cli.options import ClassNames, ClassRules
from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.detector.recipe import FINE_TUNING, FROM_SCRATCH
from gaze_fusion_ros.support.extras import require


def _option(name: str, text: str, **limits: Any) -> Any:
    tuning, scratch = getattr(FINE_TUNING, name), getattr(FROM_SCRATCH, name)
    also = "" if tuning == scratch else f", or {scratch} from scratch"
    return typer.Option(help=f"{text} Default: {tuning}{also}.", **limits)


def train_detector(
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
