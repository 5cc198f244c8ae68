"""From stills with fixations to a `StillGenerator`, cross-validated by picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from gaze_fusion_ros.detection.attention.cues import CUE_NAMES, Cues, Given
from gaze_fusion_ros.detection.attention.still import StillGenerator, cues_of, weighed
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.research.attention.correlation import correlation
from gaze_fusion_ros.research.attention.stills import Fixations
from gaze_fusion_ros.results import Phase
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Progress, silent

FOLDS = 5
MEAN_MAP = "mean map"
_CORRELATION_WEIGHT = 4.0
"""Cross-entropy keeps the faint parts of a map true, and the correlation places its peak."""
_RIDGE = 4e-3


@dataclass(frozen=True, slots=True, eq=False)
class TrainedOnStills:
    """The generator, and a map of each still by a fit that has not seen it."""

    generator: StillGenerator
    held_out_maps: list[Floats]


def folds_of(count: int) -> list[tuple[list[int], list[int]]]:
    """Return which stills each fold trains on, and which it holds out: every fifth."""
    if count < FOLDS:
        raise GazeFusionError(f"{count} stills are too few for {FOLDS} folds. Give more.")
    return [
        ([i for i in range(count) if i % FOLDS != fold], list(range(fold, count, FOLDS)))
        for fold in range(FOLDS)
    ]


def train_on_stills(
    stills: Sequence[Fixations],
    detector: Detector,
    *,
    group: str | None = None,
    phase: Phase | None = None,
    credit: str = "",
    progress: Progress = silent,
) -> TrainedOnStills:
    """Score each still by a fit that has not seen it, and then fit to all."""
    folds, cues = folds_of(len(stills)), []
    for still in stills:
        image = read_image(still.picture)
        cues.append(cues_of(image, detector.detect(image)))
        progress(len(cues), len(stills))
    heats = np.array([still.heat() for still in stills], np.float32)
    maps = {name: np.zeros_like(heats) for name in (*CUE_NAMES, MEAN_MAP)}
    for training, held_out in folds:
        maps[MEAN_MAP][held_out] = heats[training].mean(axis=0)
        for given in CUE_NAMES:
            weights = fit([cues[i] for i in training], heats[training], given)
            maps[given][held_out] = [weighed(weights, cues[i]) for i in held_out]
    generator = StillGenerator(
        format_version=1,
        trained_on=f"{len(stills)} stills, seen by {group or 'all viewers'}, with the boxes of "
        f"{detector.model.name}",
        credit=credit,
        phase=phase,
        weights={given: fit(cues, heats, given) for given in CUE_NAMES},
        held_out={
            name: round(fmean(map(correlation, each, heats)), 4) for name, each in maps.items()
        },
    )
    return TrainedOnStills(generator, list(maps["pixels and boxes"]))


def fit(cues: Sequence[Cues], heats: Floats, given: Given) -> dict[str, float]:
    """Return the weights that minimise cross-entropy less correlation, as is usual for saliency."""
    names = CUE_NAMES[given]
    inputs = np.array([[each[name].ravel() for name in names] for each in cues], np.float32)
    inputs -= inputs.mean(axis=2, keepdims=True)  # The softmax takes no notice of that.
    # The floor keeps a cue that is next to absent here from being amplified when it appears.
    spreads = np.maximum(inputs.std(axis=(0, 2)), 0.05)
    inputs /= spreads[:, None]
    targets = heats.reshape(len(heats), -1)
    unit_targets, _ = _centred_to_unit(targets)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        log_maps = log_softmax(weights.astype(np.float32) @ inputs, axis=1)
        maps = np.exp(log_maps)
        unit_maps, lengths = _centred_to_unit(maps)
        r = (unit_maps * unit_targets).sum(axis=1, keepdims=True)
        r_by_map = (unit_targets - r * unit_maps) / lengths
        r_by_logit = maps * (r_by_map - (r_by_map * maps).sum(axis=1, keepdims=True))
        by_logit = maps - targets - _CORRELATION_WEIGHT * r_by_logit
        loss = -(targets * log_maps).sum(axis=1).mean() - _CORRELATION_WEIGHT * r.mean()
        gradient = (inputs @ by_logit[:, :, None]).mean(axis=0)[:, 0]
        return float(loss + _RIDGE * weights @ weights), gradient + 2 * _RIDGE * weights

    # An even map has no correlation to climb, so the start is a spot on the vanishing point.
    start = np.array([-0.5 * (name == "from_vanishing") for name in names])
    best = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True)
    return dict(zip(names, (best.x / spreads).round(4).tolist(), strict=True))


def _centred_to_unit(rows: Floats) -> tuple[Floats, Floats]:
    centred = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
    return centred / lengths, lengths
