"""`gaze-fusion evaluate` on a folder of labelled images."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.extras import require

if TYPE_CHECKING:
    from gaze_fusion_ros.config import DetectorSettings
    from gaze_fusion_ros.evaluation.images.scores import Scores


def score_folder(
    folder: Path, classes: str | None, rules: list[str], settings: DetectorSettings
) -> Scores:
    """Run the detector on labelled images, and score it."""
    require("pycocotools", "training")
    from gaze_fusion_ros.detection.detector import Detector, lanes_for_throughput
    from gaze_fusion_ros.evaluation.images.class_names import ClassMap
    from gaze_fusion_ros.evaluation.images.dataset import read_dataset
    from gaze_fusion_ros.evaluation.images.scores import (
        CURVE_MIN_SCORE,
        detect_all,
        score_detections,
    )

    class_map = ClassMap.parse(rules)
    with progress_bar("labels") as progress:
        images = read_dataset(folder, classes, class_map, note, progress)
    keen = settings.model_copy(update={"min_score": min(CURVE_MIN_SCORE, settings.min_score)})
    detector = Detector(keen, lanes_for_throughput(), note, one_camera=False)
    with progress_bar("images") as progress:
        found = detect_all(detector, images, progress)
    return score_detections(images, found, class_map, settings.min_score)


def describe_scores(scores: Scores) -> Iterator[str]:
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
