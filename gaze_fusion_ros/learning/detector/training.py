"""A whole training run, from labelled images to a model on disk."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean

import torch

from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.model import weights_bytes
from gaze_fusion_ros.evaluation.images.dataset import LabelledImage
from gaze_fusion_ros.learning.detector.outputs import FORMAT_VERSION, Outputs
from gaze_fusion_ros.learning.detector.recipe import Recipe
from gaze_fusion_ros.learning.detector.start import Start
from gaze_fusion_ros.learning.detector.trainer import Trainer
from gaze_fusion_ros.support.cache import digest
from gaze_fusion_ros.support.feedback import Note, Progress

_CHECKPOINT_EVERY_S = 30
_REPORTS = 20
_ROAD_USERS = (Kind.PERSON, Kind.CYCLIST, Kind.MOTORCYCLIST, Kind.CAR, Kind.TRUCK, Kind.BUS)
_FEW_BOXES = 100


def boxes_by_kind(images: Sequence[LabelledImage]) -> dict[Kind, int]:
    """Count the labels. Their kinds, in this order, are the classes of the new model."""
    return dict(sorted(Counter(Kind(kind) for image in images for kind in image.kinds).items()))


def describe_classes(start: Start, counts: dict[Kind, int]) -> Iterator[str]:
    """Say what each class starts from, and which road users the model will be poor at."""
    for kind, count in counts.items():
        sources = " and ".join(source.name.lower() for source in start.sources.get(kind, []))
        warning = ", too few to rely on" if count < _FEW_BOXES else ""
        yield f"{kind.name.lower()}: {count} boxes{warning}; starts from {sources or 'nothing'}"
    riders = {Kind.BICYCLE: Kind.CYCLIST, Kind.MOTORCYCLE: Kind.MOTORCYCLIST}
    learnt = {riders.get(kind, kind) for kind in counts}
    if lacking := [kind.name.lower() for kind in _ROAD_USERS if kind not in learnt]:
        yield f"warning: the labels have no {', '.join(lacking)}, so the model will report none"


def train(
    start: Start,
    images: Sequence[LabelledImage],
    recipe: Recipe,
    outputs: Outputs,
    *,
    resume: bool,
    report: Note,
    progress: Progress,
) -> None:
    """Train, and write the model. A resumed run ends with the same weights as an unbroken one."""
    # Weight decay drives idle weights to denormal numbers, which are many times slower.
    torch.set_flush_denormal(True)
    run = _identity(start, images, recipe)
    trainer, saved_at = Trainer(start, images, recipe), time.monotonic()
    if resume:
        trainer.restore(outputs.load_checkpoint(run))
    network, every = trainer.network, max(recipe.steps // _REPORTS, 1)
    hardware = f"{network.device.type} in {str(network.dtype).removeprefix('torch.')}"
    report(f"Training on {hardware}, from step {len(trainer.losses) + 1} of {recipe.steps}")
    for step in range(len(trainer.losses) + 1, recipe.steps + 1):
        trainer.step()
        if time.monotonic() - saved_at >= _CHECKPOINT_EVERY_S or step % every == 0:
            outputs.save_checkpoint(run, trainer.state())
            saved_at = time.monotonic()
        if step % every == 0:
            report(f"step {step} of {recipe.steps}: loss {fmean(trainer.losses[-every:]):.3f}")
        progress(step, recipe.steps)
    losses = [round(fmean(trainer.losses[n : n + every]), 3) for n in range(0, recipe.steps, every)]
    record = run | {"torch": torch.__version__, "hardware": hardware, "losses": losses}
    outputs.finish(start, network.stored(), record)


def _identity(start: Start, images: Sequence[LabelledImage], recipe: Recipe) -> dict[str, object]:
    """Return all that the result depends on, the images and first weights as checksums."""
    labels = b"".join(
        part.tobytes() for each in images for part in (each.boxes, each.kinds, each.unjudged)
    )
    return {
        "format_version": FORMAT_VERSION,
        **asdict(recipe),
        "images": len(images),
        "boxes": {kind.name.lower(): count for kind, count in boxes_by_kind(images).items()},
        "labels_checksum": digest(labels),
        "images_checksum": digest("".join(digest(e.path.read_bytes()) for e in images).encode()),
        "start_checksum": digest(start.description.encode() + weights_bytes(start.stored)),
    }
