"""`gaze-fusion evaluate`, on a drive or a folder of labelled images."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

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
from gaze_fusion_ros.support.extras import require

if TYPE_CHECKING:
    from gaze_fusion_ros.config import DetectorSettings
    from gaze_fusion_ros.evaluation.images.scores import Scores

if TYPE_CHECKING:
    from gaze_fusion_ros.evaluation.evaluate import Evaluation

_LONGEST_LEVER_M = 20


def evaluate(
    source: Annotated[
        Path, typer.Argument(help="A bag, or a folder of images with YOLO or KITTI labels.")
    ],
    *,
    truth: Annotated[
        Path | None, typer.Option(metavar="CSV", help="A table of stamp_ns, id, x and y.")
    ] = None,
    target_topic: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="A target vehicle's own NavSatFix.")
    ] = None,
    target_antenna: Annotated[
        tuple[float, float],
        typer.Option(metavar="FORWARD LEFT", help="Its antenna, in metres from its centre."),
    ] = (0, 0),
    classes: ClassNames = None,
    rules: ClassRules = None,
    min_score: Annotated[
        float | None, typer.Option(help="Leave out weaker detections, except from AP.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Score a drive against its truth, or a detector on images."""
    from gaze_fusion_ros.evaluation.evaluate import against_table, against_target
    from gaze_fusion_ros.formats.bags.files import is_bag

    if not all(abs(metres) <= _LONGEST_LEVER_M for metres in target_antenna):
        raise GazeFusionError("--target-antenna is not on the vehicle. Give it in metres.")
    settings = settings_for(config, overrides, model=model, backend=backend, min_score=min_score)
    if not (truth or target_topic or any(target_antenna) or is_bag(source)):
        scores = _score_folder(source, classes, rules or [], settings.detector)
        print(json.dumps(asdict(scores)) if as_json else "\n".join(_describe_scores(scores)))
        return
    if classes or rules:
        raise GazeFusionError("--classes and --map are for a folder of labelled images.")
    with progress_bar("frames") as progress:
        if truth and not target_topic and not any(target_antenna):
            result = against_table(source, truth, settings, progress)
        elif target_topic and not truth:
            result = against_target(source, target_topic, target_antenna, settings, progress)
        else:
            raise GazeFusionError(
                "Give either --truth CSV, or --target-topic TOPIC with any --target-antenna."
            )
    print(json.dumps(asdict(result)) if as_json else "\n".join(_describe(result)))


def _score_folder(
    folder: Path, classes: str | None, rules: list[str], settings: DetectorSettings
) -> Scores:
    """Run the detector on labelled images, and score it."""
    require("pycocotools", "training")
    from gaze_fusion_ros.detection.detector import Detector, workers_for_throughput
    from gaze_fusion_ros.evaluation.images.dataset import read_dataset
    from gaze_fusion_ros.evaluation.images.labels import ClassMap
    from gaze_fusion_ros.evaluation.images.scores import (
        CURVE_MIN_SCORE,
        detect_all,
        score_detections,
    )

    class_map = ClassMap.parse(rules)
    with progress_bar("labels") as progress:
        images = read_dataset(folder, classes, class_map, note, progress)
    keen = settings.model_copy(update={"min_score": min(CURVE_MIN_SCORE, settings.min_score)})
    detector = Detector(keen, workers_for_throughput(), note, one_camera=False)
    with progress_bar("images") as progress:
        found = detect_all(detector, images, progress)
    return score_detections(images, found, class_map, settings.min_score)


def _describe_scores(scores: Scores) -> Iterator[str]:
    """Yield the lines of a table, in per cent."""
    yield (
        f"{scores.images} images. Precision, recall and F1 are at IoU 0.5, "
        f"for scores of {scores.min_score:g} or more.\n"
    )
    titles = ("Boxes", "AP50", "AP50-95", "Precision", "Recall", "F1")
    yield f"{'Class':14}" + "".join(f"{title:>10}" for title in titles)
    for name, row in [*scores.classes.items(), ("mean", scores.mean)]:
        shares = (row.ap50, row.ap, row.precision, row.recall, row.f1)
        yield f"{name:14}{row.boxes:10}" + "".join(f"{100 * share:10.1f}" for share in shares)


def _describe(result: Evaluation) -> Iterator[str]:
    tracked = result.errors["all"].samples
    yield f"{result.frames} frames. {tracked} of {result.true_samples} true positions were tracked."
    yield f"\n{'RMS error':30}{'Samples':>8}{'m':>8}{'px':>8}{'px at 480x270':>15}"
    for case, errors in result.errors.items():
        for source in ("detector", "gaze", "fused"):
            if error := getattr(errors, source):
                name = f"{case.replace('_', ' ')}: {source}"
                sizes = f"{error.m:8.2f}{error.px:8.1f}{error.px_480x270:15.2f}"
                yield f"{name:30}{errors.samples:8}{sizes}"
    yield f"\n{'Time to collision':20}{'Samples':>8}{'Looked at':>11}{'On box':>8}  Across, down"
    for band in result.gaze_place:
        place = f"{band.across:.2f}, {band.down:.2f}" if band.looked_at else "-"
        yield f"{band.ttc:20}{band.samples:8}{band.looked_at:11}{band.on_box:8}  {place}"
    yield from result.losses
