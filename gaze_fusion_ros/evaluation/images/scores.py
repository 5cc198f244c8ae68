"""Average precision, precision, recall and F1. pycocotools does the matching and the curves."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from gaze_fusion_ros.detection.classes import road_users, without_machines
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.workers import WorkerPool
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.images.dataset import LabelledImage
from gaze_fusion_ros.evaluation.images.labels import ClassMap
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.samples import Detections, Label
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Progress

CURVE_MIN_SCORE = 0.005
"""The detector's minimum for average precision, which needs the weak detections too."""


@dataclass(frozen=True, slots=True)
class DetectionScore:
    """Of one class, or the mean over the classes. All but `ap` are at an IoU of 0.5."""

    boxes: int
    ap50: float
    ap: float
    """COCO's mean over IoUs from 0.5 to 0.95."""
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, slots=True)
class Scores:
    """For each class that has labels."""

    images: int
    min_score: float
    """At which precision, recall and F1 are taken."""
    classes: dict[str, DetectionScore]
    mean: DetectionScore


def detect_all(
    detector: Detector, images: Sequence[LabelledImage], progress: Progress
) -> list[Detections]:
    """Run the ordinary detector on each image."""
    found = []
    with WorkerPool(detector.workers) as pool:
        jobs = [pool.submit(lambda path: detector.detect(read_image(path)), e.path) for e in images]
        for job in jobs:
            found.append(job.result())
            progress(len(found), len(images))
    return found


def score_detections(
    images: Sequence[LabelledImage],
    found: Sequence[Detections],
    class_map: ClassMap,
    min_score: float,
) -> Scores:
    """Compare each image's detections with its labels."""
    # Labels of a person on a bicycle are joined, just as detections are.
    truths = [
        without_machines(road_users(each.boxes, np.ones(len(each.kinds)), each.kinds))
        for each in images
    ]
    labels = sorted({int(label) for truth in truths for label in truth.labels})
    if not labels:
        raise GazeFusionError("the labels hold only machines that nobody rides: nothing to score")
    counts_as = {label: class_map.kind(label.text) for label in Label}
    true_rows, found_rows = [], []
    for number, (image, truth, detections) in enumerate(zip(images, truths, found, strict=True)):
        true_rows += [_row(number, *each) for each in zip(truth.boxes, truth.labels, strict=True)]
        true_rows += [
            _row(number, box, label, iscrowd=1) for box in image.unjudged for label in labels
        ]
        found_rows += [
            _row(number, box, kind, score=score)
            for box, score, label in zip(
                detections.boxes, detections.scores, detections.labels, strict=True
            )
            if (kind := counts_as[label]) in labels
        ]
    with redirect_stdout(io.StringIO()):  # The library prints its progress.
        coco = COCOeval(
            *(_coco(rows, len(images), labels) for rows in (true_rows, found_rows)), "bbox"
        )
        coco.params.areaRng, coco.params.maxDets = coco.params.areaRng[:1], [100]
        coco.evaluate()
        coco.accumulate()
    classes = {Label(label).text: _score(coco, label, min_score) for label in labels}
    figures = [[s.ap50, s.ap, s.precision, s.recall, s.f1] for s in classes.values()]
    mean = DetectionScore(
        sum(s.boxes for s in classes.values()), *np.mean(figures, axis=0).tolist()
    )
    return Scores(len(images), min_score, classes, mean)


def _row(image: int, box: Floats, label: int, **more: float) -> dict[str, Any]:
    width, height = box[2:] - box[:2]
    place = {"bbox": [*box[:2], width, height], "area": width * height}
    return {"image_id": image, "category_id": int(label), "iscrowd": 0, **place, **more}


def _coco(rows: list[dict[str, Any]], images: int, labels: list[int]) -> Any:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(images)],
        "categories": [{"id": label} for label in labels],
        # The library takes an id of 0 for no match.
        "annotations": [row | {"id": number} for number, row in enumerate(rows, start=1)],
    }
    coco.createIndex()
    return coco


def _score(coco: Any, label: int, min_score: float) -> DetectionScore:
    curves = coco.eval["precision"][:, :, coco.params.catIds.index(label)]
    boxes = right = claimed = 0
    for image in coco.evalImgs:
        if image and image["category_id"] == label:
            counts = (np.array(image["dtScores"]) >= min_score) & ~image["dtIgnore"][0]
            boxes += int((image["gtIgnore"] == 0).sum())
            right += int((image["dtMatches"][0][counts] > 0).sum())
            claimed += int(counts.sum())
    return DetectionScore(
        boxes,
        ap50=float(curves[0].mean()),
        ap=float(curves.mean()),
        precision=right / max(claimed, 1),
        recall=right / boxes,
        f1=2 * right / (claimed + boxes),
    )
