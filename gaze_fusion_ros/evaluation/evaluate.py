"""The evaluation of a bag from start to end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.inputs import Input
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.comparison import compare
from gaze_fusion_ros.evaluation.figures import Errors, GazePlace, errors_by_case, gaze_places
from gaze_fusion_ros.evaluation.paired import Pair, paired_results
from gaze_fusion_ros.evaluation.reference import Trajectory
from gaze_fusion_ros.evaluation.target_rtk import TargetRtk
from gaze_fusion_ros.evaluation.truth_table import read_truth

Progress = Callable[[int, int | None], None]


@dataclass(frozen=True, slots=True)
class Evaluation:
    """What `--json` prints."""

    frames: int
    true_samples: int
    """Scored road users, counted in each frame. The errors cover those that were tracked."""
    errors: dict[str, Errors]
    gaze_place: list[GazePlace]
    losses: list[str]
    format_version: int = 1


def against_table(bag: Path, table: Path, settings: Settings, progress: Progress) -> Evaluation:
    """Replay the bag, and compare it with a truth table."""
    notes: list[str] = []
    truths = read_truth(table, notes.append)
    with Drive(bag, settings) as drive:
        pairs = _replay(drive, drive, progress)
        stamps_ns = np.array([pair.fused.stamp_ns for pair in pairs])
        evaluation = _evaluate(drive, pairs, [truth.at(stamps_ns) for truth in truths])
    return replace(evaluation, losses=notes + evaluation.losses)


def against_target(
    bag: Path, topic: str, antenna_m: tuple[float, float], settings: Settings, progress: Progress
) -> Evaluation:
    """Replay the bag, and compare it with the RTK of a target vehicle."""
    target = TargetRtk(bag, topic, antenna_m)
    others = [name for name in target.topics if name != topic]
    if not settings.topics.fix and len(others) == 1:
        topics = settings.topics.model_copy(update={"fix": others[0]})
        settings = settings.model_copy(update={"topics": topics})
    with Drive(bag, settings) as drive:
        if drive.topics.get("fix") == topic:
            raise GazeFusionError(
                f"{topic} is our own vehicle's fix. Give --target-topic the other vehicle's."
            )
        pairs = _replay(drive, target.listening(drive), progress)
        stamps_ns = np.array([pair.fused.stamp_ns for pair in pairs])
        return _evaluate(drive, pairs, [target.trajectory(stamps_ns)])


def _replay(drive: Drive, inputs: Iterable[Input], progress: Progress) -> list[Pair]:
    pairs = []
    for pair in paired_results(drive.settings, inputs):
        pairs.append(pair)
        progress(len(pairs), drive.frames)
    if not pairs:
        raise GazeFusionError("No frame of the bag could be used. `gaze-fusion replay` says why.")
    return pairs


def _evaluate(drive: Drive, pairs: Sequence[Pair], truths: Sequence[Trajectory]) -> Evaluation:
    known = sum(int((each.scored & np.isfinite(each.positions_m[:, 0])).sum()) for each in truths)
    if not known:
        raise GazeFusionError(
            f"The truth scores nothing between the camera's stamps {pairs[0].fused.stamp_ns} and "
            f"{pairs[-1].fused.stamp_ns}. Check that it is of this drive, in nanoseconds on the "
            "camera's clock, and has 4 or more samples a second."
        )
    rows = list(compare(pairs, truths, drive.settings.vehicle.front_m))
    if not rows:
        raise GazeFusionError(
            "No track lies near the truth. Check that its positions are in metres in base_link "
            "(x forward, y left), and that any boxes are in pixels of the full image."
        )
    return Evaluation(len(pairs), known, errors_by_case(rows), gaze_places(rows), drive.losses)
