"""Leaves clips out of the training, and scores maps against their gaze."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.detection.attention.predictor import AttentionPredictor
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.attention.clips import Clip
from gaze_fusion_ros.samples import ImageFeatures

_HELD_OUT_SHARE = 0.2
_LEAST_CLIPS = 3


@dataclass(frozen=True, slots=True)
class Split:
    """Neighbouring frames are nearly the same, so only whole drives or an end are held out."""

    training: list[Clip]
    held_out: list[Clip]
    by: Literal["drives", "time"]

    @staticmethod
    def of(clips: Sequence[Clip], phase: str) -> Split:
        """Hold out the last fifth of the drives, or of the only drive."""
        clips = sorted(clips, key=attrgetter("number"))
        if len(clips) < _LEAST_CLIPS:
            raise GazeFusionError(
                f"The gaze was {phase} in {len(clips)} stretches of a second, and training needs "
                f"{_LEAST_CLIPS} or more. Give longer drives with gaze, or another --phase. "
                "`gaze-fusion replay --heat-maps` shows what a drive has."
            )
        drives = sorted({clip.drive for clip in clips})
        if len(drives) == 1:
            count = max(round(len(clips) * _HELD_OUT_SHARE), 1)
            return Split(clips[: -count - 1], clips[-count:], "time")  # One clip keeps them apart.
        first = drives[-max(round(len(drives) * _HELD_OUT_SHARE), 1)]
        count = sum(clip.drive >= first for clip in clips)
        return Split(clips[:-count], clips[-count:], "drives")


def mean_map(clips: Sequence[Clip]) -> Floats:
    """Return the best guess of one who sees no image."""
    total = np.asarray(sum(target for clip in clips for target in clip.targets()))
    return np.asarray(total / total.sum())


def correlation(predicted: Floats, target: Floats) -> float:
    """Return Pearson's coefficient over the cells. An even map has none, and scores 0."""
    if not np.ptp(predicted):
        return 0.0
    return float(np.corrcoef(predicted.ravel(), target.ravel())[0, 1])


def held_out_correlations(predictor: AttentionPredictor, split: Split) -> tuple[float, float]:
    """Return the means over the held-out looks: the generator's, then the mean map's."""
    mean, scores = mean_map(split.training), []
    for clip in split.held_out:
        all_cells = clip.features().cells.astype(np.float32)
        for stamp_ns, cells, look in zip(clip.stamps_ns, all_cells, clip.looks, strict=True):
            predicted = predictor.predict(stamp_ns, ImageFeatures(cells, clip.row_places))
            if look:
                ours = 0.0 if predicted is None else correlation(predicted, look.target())
                scores.append((ours, correlation(mean, look.target())))
    ours, theirs = np.mean(scores, axis=0).tolist()
    return ours, theirs
