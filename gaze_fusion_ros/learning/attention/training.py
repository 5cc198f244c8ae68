"""From drives with gaze to a generator's file and its held-out scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.roles import EYE_ROLES
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.attention.cadence import LONGEST_STEP_S
from gaze_fusion_ros.detection.attention.features import FeatureSource
from gaze_fusion_ros.detection.attention.model_file import Card
from gaze_fusion_ros.detection.attention.predictor import AttentionPredictor
from gaze_fusion_ros.detection.detector import lanes_for_throughput
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.feedback import Note, Progress
from gaze_fusion_ros.learning.attention.clips import STEP_S, ClipStore
from gaze_fusion_ros.learning.attention.validation import Split, held_out_correlations
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame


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
    from gaze_fusion_ros.learning.attention.export import export
    from gaze_fusion_ros.learning.attention.fit import fit

    generator = fit(split.training, steps, seed, progress)
    spans_s = np.concatenate([np.diff(clip.stamps_ns) / 1e9 for clip in split.training])
    step_s = min(float(np.median(spans_s)), LONGEST_STEP_S) if len(spans_s) else STEP_S
    card = Card(phase=store.phase, features=source, channels=len(generator.mean), step_s=step_s)
    content = export(generator, card)
    predictor = AttentionPredictor(content, "The new generator")
    return Trained(content, split, *held_out_correlations(predictor, split))


def _run(drive: Drive) -> Run:
    return Run(drive.settings, lanes_for_throughput(), attention="features")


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
    run.prepare(drive.camera.lens)
    for done, pair in enumerate(run.frames(drive), 1):
        progress(done, drive.frames)
        yield pair
