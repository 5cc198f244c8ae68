"""Boxes with the errors, scores and misses of YOLOv4-tiny on a real drive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.samples import Detections, Label
from gaze_fusion_ros.simulation.noise import lasting_noise
from gaze_fusion_ros.simulation.truth import FRAME_S, Truth
from gaze_fusion_ros.simulation.vehicle import CAMERA

_LEAST_VISIBLE, _LEAST_SIDE_PX = 0.4, 2.0
_LEAST_SCORE = DetectorSettings().min_score


@dataclass(frozen=True, slots=True)
class _Fit:
    """What `benchmarks/detector_noise.py` prints. A persistence is as in `lasting_noise`."""

    edge_bias: tuple[float, float, float, float]
    """Of left, top, right and bottom, as shares of the box's width or height."""
    edge_sigma: tuple[float, float, float, float]
    edge_persistence: tuple[float, float]
    logit_line: tuple[float, float]
    """The score's logit: its intercept, and its slope in log(box height / image width)."""
    logit_sigma: float
    logit_persistence: tuple[float, float]


_VEHICLES = _Fit(
    edge_bias=(0.04, 0.027, -0.047, 0.006),
    edge_sigma=(0.081, 0.072, 0.101, 0.09),
    edge_persistence=(0.741, 1.143),
    logit_line=(7.494, 1.804),
    logit_sigma=1.958,
    logit_persistence=(0.792, 1.363),
)
_PEOPLE = _Fit(
    edge_bias=(0.173, 0.052, -0.179, -0.049),
    edge_sigma=(0.069, 0.038, 0.079, 0.064),
    edge_persistence=(0.742, 0.645),
    logit_line=(7.486, 2.722),
    logit_sigma=0.981,
    logit_persistence=(0.535, 1.006),
)


def detections(
    truth: Truth, labels: Sequence[Label], missed_s: tuple[float, float], rng: np.random.Generator
) -> list[Detections]:
    """Return each frame's boxes. The first actor has none between the two `missed_s`."""
    columns = [_detect(truth.boxes[:, actor], label, rng) for actor, label in enumerate(labels)]
    boxes, scores = (np.stack(column, axis=1) for column in zip(*columns, strict=True))
    found = (scores >= _LEAST_SCORE) & (truth.visible >= _LEAST_VISIBLE)
    found &= (boxes[..., 2:] - boxes[..., :2] >= _LEAST_SIDE_PX).all(axis=2)
    found[(truth.times_s >= missed_s[0]) & (truth.times_s < missed_s[1]), 0] = False
    return [
        Detections(boxes[frame], scores[frame], np.array(labels, np.int64))[rows]
        for frame, rows in enumerate(found)
    ]


def _detect(true: Floats, label: Label, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return one actor's box and score in each frame."""
    fit, lens = _PEOPLE if label in (Label.PERSON, Label.CYCLIST) else _VEHICLES, CAMERA.lens
    sides, limits = np.tile(true[:, 2:] - true[:, :2], 2), np.array([lens.width, lens.height] * 2)
    noise = lasting_noise(rng, true.shape, FRAME_S, *fit.edge_persistence)
    boxes = (true + sides * (noise * fit.edge_sigma + fit.edge_bias)).clip(0, limits)
    # The fit is of whole road users, and says nothing of an edge that the border cuts.
    boxes = np.where((true == 0) | (true == limits), true, boxes)
    logits = fit.logit_line[0] + fit.logit_line[1] * np.log(sides[:, 1] / lens.width)
    logits += fit.logit_sigma * lasting_noise(rng, logits.shape, FRAME_S, *fit.logit_persistence)
    return boxes, expit(logits)
