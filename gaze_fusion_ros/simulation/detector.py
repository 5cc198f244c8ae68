"""Boxes with the errors, scores and misses of a real detector on real drives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.samples import Detections, Label
from gaze_fusion_ros.simulation.noise import lasting_noise
from gaze_fusion_ros.simulation.truth import FRAME_S, FrameTruth
from gaze_fusion_ros.simulation.vehicle import CAMERA
from gaze_fusion_ros.support.arrays import Floats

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
class _DetectorFit:
    """What `benchmarks/detector_noise.py` prints. A persistence is as in `lasting_noise`."""

    errors: BoxErrors
    logit_line: tuple[float, float]
    """The score's logit: its intercept, and its slope in log(box height / image width).

    The network's views span the image's width, so this size holds at any resolution.
    """
    logit_sigma: float
    logit_persistence: tuple[float, float]
    lapse_share: float
    """Of the frames in which a road user is missed whatever its score."""
    least_height: float = 0.0
    """As a share of the image's width, for scores that do not fall by themselves. Under 1% of
    that detector's boxes are lower."""


DETECTORS = {
    "tiny": (
        _DetectorFit(
            BoxErrors(
                (-0.017, 0.018, -0.083, -0.049),
                (0.03, 0.034, 0.054, 0.059),
                2.352,
                0.891,
                1.343,
                4.378,
            ),
            logit_line=(6.696, 1.195),
            logit_sigma=1.826,
            logit_persistence=(0.817, 1.312),
            lapse_share=0.0,
        ),
        _DetectorFit(
            BoxErrors(
                (0.007, 0.022, -0.415, -0.038),
                (0.04, 0.039, 0.071, 0.071),
                0.819,
                0.903,
                1.629,
                3.908,
            ),
            logit_line=(6.22, 2.147),
            logit_sigma=1.172,
            logit_persistence=(0.828, 0.15),
            lapse_share=0.0,
        ),
    ),
    "large": (
        _DetectorFit(
            BoxErrors(
                (0.006, 0.011, -0.01, 0.006), (0.013, 0.019, 0.022, 0.02), 2.51, 0.94, 0.96, 3.7
            ),
            logit_line=(5.272, -0.001),
            logit_sigma=0.279,
            logit_persistence=(1.0, 0.038),
            lapse_share=0.054,
            least_height=0.0114,
        ),
        _DetectorFit(
            BoxErrors(
                (-0.003, -0.007, 0.037, -0.003),
                (0.014, 0.004, 0.023, 0.008),
                26.91,
                0.92,
                0.56,
                4.4,
            ),
            logit_line=(1.908, 0.109),
            logit_sigma=0.379,
            logit_persistence=(0.731, 1.994),
            lapse_share=0.106,
            least_height=0.0167,
        ),
    ),
}
"""YOLOv4-tiny and RRC, each for vehicles and then for people."""


def detections(
    truth: FrameTruth,
    labels: Sequence[Label],
    detector: str,
    missed_s: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[list[Detections], Floats]:
    """Return each frame's detections, and their boxes by frame and actor, with NaN for a miss.

    The first actor has none between the two `missed_s`.
    """
    fits = (DETECTORS[detector][label in (Label.PERSON, Label.CYCLIST)] for label in labels)
    columns = [_detect(truth.boxes[:, actor], fit, rng) for actor, fit in enumerate(fits)]
    boxes, scores = (np.stack(column, axis=1) for column in zip(*columns, strict=True))
    found = (scores >= _LEAST_SCORE) & (truth.visible >= _LEAST_VISIBLE)
    found &= (boxes[..., 2:] - boxes[..., :2] >= _LEAST_SIDE_PX).all(axis=2)
    found[(truth.times_s >= missed_s[0]) & (truth.times_s < missed_s[1]), 0] = False
    by_frame = [
        Detections(boxes[frame], scores[frame], np.array(labels, np.int64))[rows]
        for frame, rows in enumerate(found)
    ]
    return by_frame, np.where(found[..., None], boxes, np.nan)


def _detect(true: Floats, fit: _DetectorFit, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return one actor's box and score in each frame."""
    intrinsics = CAMERA.lens
    sides, limits = (
        np.tile(true[:, 2:] - true[:, :2], 2),
        np.array([intrinsics.width, intrinsics.height] * 2),
    )
    logits = fit.logit_line[0] + fit.logit_line[1] * np.log(sides[:, 1] / intrinsics.width)
    logits += fit.logit_sigma * lasting_noise(rng, logits.shape, FRAME_S, *fit.logit_persistence)
    scores, errors = expit(logits), fit.errors
    new = errors.sigma * rng.standard_t(errors.tails, true.shape)
    shares = errors.bias + errors.factor(np.arange(len(true)) * FRAME_S, scores) @ new
    boxes = (true + sides * (shares @ np.linalg.inv(MIDDLE_AND_SIDES))).clip(0, limits)
    scores[
        (rng.random(len(true)) < fit.lapse_share)
        | (sides[:, 1] < fit.least_height * intrinsics.width)
    ] = 0
    # The fit is of whole road users, and says nothing of an edge that the border cuts.
    return np.where((true == 0) | (true == limits), true, boxes), scores
