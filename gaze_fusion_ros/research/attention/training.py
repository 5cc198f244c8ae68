"""From drives with gaze to a generator's file and its held-out scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Literal

import numpy as np

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.attention.features import FeatureSource
from gaze_fusion_ros.detection.attention.predictor import (
    LONGEST_STEP_S,
    AttentionPredictor,
    Card,
)
from gaze_fusion_ros.detection.detector import workers_for_throughput
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.ros.inputs import EYE_ROLES
from gaze_fusion_ros.research.attention.clips import STEP_S, Clip, ClipStore
from gaze_fusion_ros.research.attention.correlation import correlation
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Note, Progress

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


@dataclass(frozen=True, slots=True)
class Trained:
    """A generator's file, and how well it does on what it has not seen."""

    content: bytes
    split: Split
    correlation: float
    mean_map_correlation: float


def gather(
    bags: Sequence[Path],
    settings: Settings,
    store: ClipStore,
    report: Note,
    progress: Progress,
) -> FeatureSource:
    """Replay the bags into the store, through the very detector that runs live."""
    sources: list[FeatureSource] = []
    for bag in bags:  # A fault of the last bag should not wait for the replay of the others.
        with Drive(bag, settings, "detected") as drive:
            sources.append(_source_of(bag, drive))
        if not sources[0].fits(sources[-1]):
            raise GazeFusionError(
                f"{bags[0]} was recorded with {sources[0]}, and {bag} with {sources[-1]}. Choose "
                "for all of them with --model and --set."
            )
    for bag in bags:
        with Drive(bag, settings, "detected") as drive:
            count = store.add_drive(_frames(drive, progress))
            report("\n".join([f"{bag}: {count} clips with {store.phase} gaze", *drive.losses]))
    return sources[0]


def train(
    store: ClipStore, source: FeatureSource, steps: int, seed: int, progress: Progress
) -> Trained:
    """Fit a generator, and score the exported file as the node would run it."""
    split = Split.of(store.clips, store.phase)
    # Only now, so that no error waits for torch to load.
    from gaze_fusion_ros.research.attention.generator import export, fit

    generator = fit(split.training, steps, seed, progress)
    spans_s = np.concatenate([np.diff(clip.stamps_ns) / 1e9 for clip in split.training])
    step_s = min(float(np.median(spans_s)), LONGEST_STEP_S) if len(spans_s) else STEP_S
    card = Card(phase=store.phase, features=source, channels=len(generator.mean), step_s=step_s)
    content = export(generator, card)
    predictor = AttentionPredictor(content, "The new generator")
    return Trained(content, split, *_held_out_correlations(predictor, split))


def _held_out_correlations(predictor: AttentionPredictor, split: Split) -> tuple[float, float]:
    """Return the means over the held-out looks: the generator's, then the mean map's."""
    mean, scores = mean_map(split.training), []
    for clip in split.held_out:
        all_cells = clip.features().astype(np.float32)
        for stamp_ns, cells, look in zip(clip.stamps_ns, all_cells, clip.looks, strict=True):
            predicted = predictor.predict(stamp_ns, cells)
            if look:
                ours = 0.0 if predicted is None else correlation(predicted, look.target())
                scores.append((ours, correlation(mean, look.target())))
    ours, theirs = np.mean(scores, axis=0).tolist()
    return ours, theirs


def _run(drive: Drive) -> Run:
    return Run(drive.settings, workers_for_throughput(), attention="features")


def _source_of(bag: Path, drive: Drive) -> FeatureSource:
    if not drive.needs_detector:
        raise GazeFusionError(
            f"{bag} holds boxes, and the generator learns from images. Give drives with the road "
            "camera's images, or name their topic with --set topics.camera=TOPIC."
        )
    if drive.topics.keys().isdisjoint(("gaze", "pupils", *EYE_ROLES)):
        raise GazeFusionError(
            f"{bag} has no gaze to learn from. Leave it out, or name the topic with "
            "--set topics.gaze=TOPIC."
        )
    source = _run(drive).find_detector().feature_source
    assert source
    return source


def _frames(drive: Drive, progress: Progress) -> Iterator[tuple[Frame, FrameResult]]:
    run = _run(drive)
    run.prepare(drive.camera)
    for done, pair in enumerate(run.frames(drive), 1):
        progress(done, drive.frames)
        yield pair
