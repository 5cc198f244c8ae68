"""The evaluation of a bag from start to end: it is tracked twice, with and without gaze."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.comparison import Pair, compare
from gaze_fusion_ros.evaluation.figures import Errors, GazePlace, errors_by_case, gaze_places
from gaze_fusion_ros.evaluation.reference import NO_FRAME, TargetRtk, Truth, read_truth
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame, Input, Sample
from gaze_fusion_ros.support.feedback import Progress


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
    truth = Truth(read_truth(table, notes.append))
    return _evaluate(bag, settings, truth, notes, progress)


def against_target(
    bag: Path, topic: str, antenna_m: tuple[float, float], settings: Settings, progress: Progress
) -> Evaluation:
    """Replay the bag, and compare it with the RTK of a target vehicle."""
    target = TargetRtk(bag, topic, antenna_m)
    if not settings.topics.fix and len(target.other_topics) == 1:
        topics = settings.topics.model_copy(update={"fix": target.other_topics[0]})
        settings = settings.model_copy(update={"topics": topics})
    with Drive(bag, settings) as drive:
        if drive.topics.get("fix") == topic:
            raise GazeFusionError(
                f"{topic} is our own vehicle's fix. Give --target-topic the other vehicle's."
            )
        truth = Truth([target.trajectory(drive)])
    return _evaluate(bag, settings, truth, [], progress)


def paired_results(settings: Settings, inputs: Iterable[Input]) -> Iterator[Pair]:
    """Yield both results for each usable frame, whatever the settings say about fusion."""
    twins = _Twins(settings)
    # Detections that gaze had steered would lend its help to the twin that is to have none.
    run = Run(_fusing(settings, fuse_gaze=False), pipeline=twins)
    for frame, fused in run.frames(inputs):
        if twins.without_gaze:
            yield Pair(frame.camera, twins.without_gaze, fused)


class _Twins(Pipeline):
    """Fuses gaze, and gives all that it takes to a second pipeline that does not."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(_fusing(settings, fuse_gaze=True))
        self._twin = Pipeline(_fusing(settings, fuse_gaze=False))
        self.without_gaze: FrameResult | None = None

    def add(self, sample: Sample) -> None:
        super().add(sample)
        self._twin.add(sample)

    def process(self, frame: Frame) -> FrameResult | None:
        # The frame's own rays reach the twin through `add`.
        fused = super().process(frame)
        self.without_gaze = self._twin.process(replace(frame, rays=()))
        return fused


def _fusing(settings: Settings, *, fuse_gaze: bool) -> Settings:
    changes = {
        "tracking": settings.tracking.model_copy(update={"fuse_gaze": fuse_gaze}),
        "warnings": settings.warnings.model_copy(update={"mode": "gaze-aware"}),
    }
    return settings.model_copy(update=changes)


def _evaluate(
    bag: Path, settings: Settings, truth: Truth, notes: list[str], progress: Progress
) -> Evaluation:
    frames = []
    with Drive(bag, settings) as drive:
        pairs = paired_results(drive.settings, drive)
        for frame in compare(pairs, truth, drive.settings.vehicle.front_m):
            frames.append(frame)
            progress(len(frames), drive.frames)
    if not frames:
        raise GazeFusionError(NO_FRAME)
    known = sum(frame.true_samples for frame in frames)
    if not known:
        raise GazeFusionError(
            f"The truth scores nothing between the camera's stamps {frames[0].stamp_ns} and "
            f"{frames[-1].stamp_ns}. Check that it is of this drive, in nanoseconds on the "
            "camera's clock, and has 4 or more samples a second."
        )
    rows = [row for frame in frames for row in frame.rows]
    if not rows:
        raise GazeFusionError(
            "No track lies near the truth. Check that its positions are in metres in base_link "
            "(x forward, y left), and that any boxes are in pixels of the full image."
        )
    losses = notes + drive.losses
    return Evaluation(len(frames), known, errors_by_case(rows), gaze_places(rows), losses)
