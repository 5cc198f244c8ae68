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
MIDDLE_AND_SIDES = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
"""Takes a box's edges to its middle, width and height, whose errors are nearly independent."""


@dataclass(frozen=True, slots=True)
class BoxErrors:
    """The errors of a box's middle and sides, as shares of its width or height."""

    bias: tuple[float, ...]
    sigma: tuple[float, ...]
    growth: float
    """A box that scores 0 errs this many times as much, on top, as one that scores 1."""
    lasting_share: float
    lasting_s: float
    """As in `lasting_noise`."""
    tails: float
    """The degrees of freedom of Student's t. Now and then a box is far off."""

    def factor(self, times_s: Floats, scores: Floats) -> Floats:
        """Return the matrix that turns what is new in each frame into the errors."""
        lasting = self.lasting_share * np.exp(-np.abs(times_s[:, None] - times_s) / self.lasting_s)
        np.fill_diagonal(lasting, 1)
        factor: Floats = np.linalg.cholesky(lasting) * (1 + self.growth * (1 - scores))[:, None]
        return factor


@dataclass(frozen=True, slots=True)
class _Fit:
    """What `benchmarks/detector_noise.py` prints. A persistence is as in `lasting_noise`."""

    errors: BoxErrors
    logit_line: tuple[float, float]
    """The score's logit: its intercept, and its slope in log(box height / image width)."""
    logit_sigma: float
    logit_persistence: tuple[float, float]


_VEHICLES = _Fit(
    BoxErrors((-0.004, 0.019, -0.065, -0.018), (0.033, 0.029, 0.06, 0.059), 1.97, 0.87, 1.02, 3.6),
    logit_line=(7.528, 1.815),
    logit_sigma=1.953,
    logit_persistence=(0.786, 1.369),
)
_PEOPLE = _Fit(
    BoxErrors((0.0, 0.0, -0.376, -0.086), (0.037, 0.029, 0.07, 0.062), 0.43, 0.84, 0.81, 4.3),
    logit_line=(7.546, 2.756),
    logit_sigma=1.001,
    logit_persistence=(0.511, 0.938),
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
    logits = fit.logit_line[0] + fit.logit_line[1] * np.log(sides[:, 1] / lens.width)
    logits += fit.logit_sigma * lasting_noise(rng, logits.shape, FRAME_S, *fit.logit_persistence)
    scores, errors = expit(logits), fit.errors
    new = errors.sigma * rng.standard_t(errors.tails, true.shape)
    shares = errors.bias + errors.factor(np.arange(len(true)) * FRAME_S, scores) @ new
    boxes = (true + sides * (shares @ np.linalg.inv(MIDDLE_AND_SIDES))).clip(0, limits)
    # The fit is of whole road users, and says nothing of an edge that the border cuts.
    return np.where((true == 0) | (true == limits), true, boxes), scores
