"""Checks a back end's boxes against the CPU reference, on a drawn street."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from gaze_fusion_ros.detection.backends import Backend, Job
from gaze_fusion_ros.detection.backends.choice import reference_runtime
from gaze_fusion_ros.detection.plan import Plan, Precision, Size, corners
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.cache import digest

_COMPARED = 32
"""The best candidates of each side, however weak, must all be found among the other's."""
_TOLERANCES: dict[Precision, tuple[float, float]] = {
    "fp32": (0.99, 0.02),
    "fp16": (0.95, 0.1),
    "int8": (0.6, 0.8),
}
"""The least IoU, and the greatest change of a score as a share of the best score."""


@dataclass(frozen=True, slots=True)
class Agreement:
    """How far the worst of the compared boxes is from its counterpart."""

    least_iou: float
    score_error: float
    precision: Precision

    def __bool__(self) -> bool:
        min_iou, max_score_error = _TOLERANCES[self.precision]
        return self.least_iou >= min_iou and self.score_error <= max_score_error

    def __str__(self) -> str:
        return f"IoU {self.least_iou:.3f} or more, scores within {self.score_error:.1%}"


def check_against_reference(backend: Backend, plan: Plan) -> Agreement:
    """Run the back end on the drawn street, and compare with float32 on the CPU."""
    picture = drawn_street(plan.image_size)
    exact = plan.in_fp32()
    expected = exact.cache_entry(".candidates", digest(picture.tobytes())).read_or_build(
        lambda: reference_runtime().load(Job(exact, "cpu")).run(picture).tobytes()
    )
    # A CUDA graph that is stuck on one input would pass if the first picture were the test.
    backend.run(np.zeros_like(picture))
    reference = np.frombuffer(expected, np.float32).reshape(plan.output_shape)
    return compare(plan.split(backend.run(picture))[0], plan.split(reference)[0], plan.precision)


def compare(found: Floats, expected: Floats, precision: Precision) -> Agreement:
    """Compare two sets of candidates for one image, in whatever order each comes."""
    if not np.isfinite(found).all():
        return Agreement(0.0, 1.0, precision)
    overlaps, errors = zip(_worst(found, expected), _worst(expected, found), strict=True)
    best_score = max(float(expected[:, 4:].max()), 1e-30)
    return Agreement(min(overlaps), max(errors) / best_score, precision)


def _worst(some: Floats, others: Floats) -> tuple[float, float]:
    best = some[np.argsort(-some[:, 4:].max(axis=1))[:_COMPARED]].astype(float)
    best = best[best[:, 4:].any(axis=1)]  # Rows that only fill the output up have no box.
    if not len(best):
        return 1.0, 0.0
    overlaps = iou(corners(best), corners(others))
    errors = abs(best[:, None, 4:] - others[:, 4:]).max(axis=2)
    # Neighbouring cells predict nearly the same box, so the scores help to tell which is meant.
    pairs = np.arange(len(best)), (overlaps - errors / max(best[0, 4:].max(), 1e-30)).argmax(axis=1)
    return float(overlaps[pairs].min()), float(errors[pairs].max())


def drawn_street(size: Size) -> Image:
    """Return a plain, seeded picture of cars from behind, to which a road detector responds."""
    random = np.random.default_rng(0)
    picture = np.full((540, 960, 3), (230, 200, 170), np.uint8)
    picture[270:] = 110, 105, 105
    for left, width in ((400, 70), (520, 110), (90, 230), (680, 250)):
        _draw_car(picture, left, width, tuple(random.integers(30, 220, 3).tolist()))
    grainy = cv2.GaussianBlur(picture, (0, 0), 1.5) + random.normal(0, 4, picture.shape)
    return np.asarray(cv2.resize(grainy.clip(0, 255).astype(np.uint8), size), np.uint8)


def _draw_car(picture: Image, left: int, width: int, paint: tuple[int, ...]) -> None:
    def patch(colour: tuple[int, ...], top: float, bottom: float, *sides: float) -> None:
        """Fill a symmetric trapezium, in car widths: its sides are insets at top and bottom."""
        upper, lower = sides
        corners = [(upper, top), (1 - upper, top), (1 - lower, bottom), (lower, bottom)]
        cv2.fillConvexPoly(
            picture, (np.array(corners) * width + (left, 260)).astype(np.int32), colour
        )

    patch((15, 15, 15), 0.55, 0.8, 0.02, 0.02)  # Tyres.
    patch((45, 45, 45), 0.7, 0.8, 0.18, 0.18)  # The shadow between them.
    patch(paint, 0.0, 0.28, 0.18, 0.03)  # Cabin.
    patch((50, 40, 35), 0.04, 0.24, 0.22, 0.13)  # Rear window.
    patch(paint, 0.28, 0.68, 0.02, 0.0)  # Body.
    patch((30, 30, 200), 0.33, 0.42, 0.03, 0.03)  # Lights.
    patch(paint, 0.33, 0.42, 0.24, 0.24)
    patch((235, 235, 235), 0.44, 0.52, 0.36, 0.36)  # Number plate.
    patch((35, 35, 35), 0.6, 0.68, 0.04, 0.06)  # Bumper.
