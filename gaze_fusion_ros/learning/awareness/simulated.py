"""Trains the default model on a simulated driver. Its accuracy says nothing about people."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaze_fusion_ros.awareness.classifier import Classifier
from gaze_fusion_ros.awareness.features import NAMES
from gaze_fusion_ros.config import AwarenessSettings, Settings
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.learning.awareness.fit import fit
from gaze_fusion_ros.learning.awareness.study import LEAST_IOU, track_boxes
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.simulation.drive import SimulatedDrive, drive_through
from gaze_fusion_ros.simulation.driver import in_mind
from gaze_fusion_ros.simulation.scenarios import TRAINING_SCENARIOS, busy_street
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

TRAINING_SEEDS = range(1_000_000, 1_000_300)
"""Far from those that tests and benchmarks use."""
SIMULATED = "a simulated driver. Its accuracy says nothing about people."

# The simulation has no pixels. Without these, a recording of boxes also replays exactly.
_USED = [name for name in NAMES if not name.startswith(("op_contrast", "op_light"))]
# The features do not depend on the method, and this one needs no model.
_SETTINGS = Settings(awareness=AwarenessSettings(method="fixation_rule"))
_FRAMES_BETWEEN_PAUSES = 10


def train_simulated(seeds: Iterable[int] = TRAINING_SEEDS) -> Classifier:
    """Return the classifier for the simulated driver's answers in these drives."""
    features, scenes, answers = simulated_answers(seeds)
    trained_on = f"{np.isfinite(answers).sum()} answers of {SIMULATED}"
    return fit(features, scenes, answers, trained_on=trained_on, names=_USED)


def simulated_answers(seeds: Iterable[int]) -> tuple[Floats, Ints, Floats]:
    """Pause each drive once a second, and return the features, scenes and answers for `fit`."""
    features, answers = zip(*(pause for seed in seeds for pause in _pauses(seed)), strict=True)
    scenes = np.repeat(np.arange(len(answers)), list(map(len, answers)))
    return np.concatenate(features), scenes, np.concatenate(answers)


def _drive(seed: int) -> SimulatedDrive:
    """Two in three are busy streets. The others add long pursuits, and looks away from the road."""
    if seed % 3:
        return drive_through(
            busy_street, seed, "attentive", detector="large" if seed % 2 else "tiny"
        )
    scenario = TRAINING_SCENARIOS[seed // 3 % len(TRAINING_SCENARIOS)]
    return drive_through(scenario, seed, "attentive" if seed % 5 else "distracted")


def _pauses(seed: int) -> Iterator[tuple[Floats, Floats]]:
    drive, pipeline, frame = _drive(seed), Pipeline(_SETTINGS), -1
    aware = in_mind(drive.truth, drive.glances, np.random.default_rng(seed))
    for item in drive.inputs:
        if not isinstance(item, Frame):
            pipeline.add(item)
            continue
        frame, result = frame + 1, pipeline.process(item)
        if (
            result
            and result.gaze
            and result.objects
            and (frame + seed) % _FRAMES_BETWEEN_PAUSES == 0
        ):
            features = np.array([user.features for user in result.objects])
            yield features, _answers(result, drive.truth.boxes[frame], aware[frame])


def _answers(result: FrameResult, true_boxes: Floats, aware: Bools) -> Floats:
    """Return each track's answer, or NaN where its box is that of no actor."""
    overlaps = iou(track_boxes(result), np.nan_to_num(true_boxes))
    rows, actors = linear_sum_assignment(overlaps, maximize=True)
    answers = np.full(len(overlaps), np.nan)
    answers[rows] = np.where(overlaps[rows, actors] >= LEAST_IOU, aware[actors], np.nan)
    return answers
