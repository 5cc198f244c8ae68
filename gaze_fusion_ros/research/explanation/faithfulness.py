"""Whether the pixels that a map ranks first are those that the detector needs."""

from __future__ import annotations

from dataclasses import dataclass, fields

import cv2
import numpy as np

from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.workers import WorkerPool
from gaze_fusion_ros.geometry.boxes import area
from gaze_fusion_ros.research.explanation.gradients import Evidence
from gaze_fusion_ros.support.arrays import Floats, Image, Ints

STEPS = 100


@dataclass(frozen=True, slots=True)
class Faithfulness:
    """Areas under the curves of the objects' mean score, each between 0 and 1."""

    insertion_auc: float
    """As pixels appear on black. Higher is better."""
    deletion_auc: float
    """As pixels turn into random colours. Lower is better."""


def faithfulness(
    detector: Detector, image: Image, evidence: Evidence, heat: Floats, steps: int = STEPS
) -> Faithfulness | None:
    """Insert and delete as many pixels as the boxes hold, hottest first. None without objects."""
    if not len(evidence.found):
        return None
    plan = detector.plan(evidence.image_size)
    backend = detector.backend(plan)
    # The pixels are those that the back end is given, so no step has to scale the image again.
    picture = np.asarray(cv2.resize(image, plan.image_size), np.uint8)
    share = min(area(evidence.found.boxes).sum() / np.prod(evidence.image_size), 1)
    noise = np.random.default_rng(0).integers(0, 256, picture.shape, np.uint8)
    ranks = pixel_ranks(np.asarray(cv2.resize(heat, plan.image_size), np.float32))
    counts = np.linspace(0, share * ranks.size, steps + 1).round().tolist()

    def area_under_curve(before: Image, after: Image) -> float:
        def score(count: float) -> float:
            mixed = before.copy()
            cv2.copyTo(after, (ranks < count).view(np.uint8), mixed)
            return float(evidence.targets.confidences(backend.run(mixed)).mean())

        with WorkerPool(detector.workers) as pool:
            curve = np.array([job.result() for job in [pool.submit(score, n) for n in counts]])
        return float((curve[1:] + curve[:-1]).mean() / 2)

    insertion = area_under_curve(np.zeros_like(picture), picture)
    return Faithfulness(insertion, area_under_curve(picture, noise))


def json_fields(areas: Faithfulness | None) -> dict[str, float | None]:
    """Return the areas as a line of JSON has them."""
    names = (field.name for field in fields(Faithfulness))
    return {name: round(getattr(areas, name), 4) if areas else None for name in names}


def pixel_ranks(heat: Floats) -> Ints:
    """Return each pixel's turn: by its heat, then by its distance from any heat, then by lot.

    A sparse map runs out before the boxes' area is used up. Going on at random would sprinkle
    the whole picture, and measure how the detector takes that noise.
    """
    distances = cv2.distanceTransform((heat <= 0).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    lots = np.random.default_rng(0).permutation(heat.size)
    order = np.lexsort((lots, distances.ravel(), -heat.ravel()))
    return np.argsort(order).reshape(heat.shape)
