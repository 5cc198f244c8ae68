"""A whole training run, from labelled images through gradient descent to a model on disk."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import fmean

import numpy as np
import torch

from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.model import weights_bytes
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.images.dataset import LabelledImage
from gaze_fusion_ros.learning.detector.loss import Loss, TrainableNetwork, fastest_hardware
from gaze_fusion_ros.learning.detector.mosaic import TrainingPictures
from gaze_fusion_ros.learning.detector.outputs import FORMAT_VERSION, Outputs, Start
from gaze_fusion_ros.learning.detector.recipe import TrainingRecipe
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.cache import digest
from gaze_fusion_ros.support.feedback import Note, Progress

_MAX_GRADIENT_NORM = 10.0
_BETAS = (0.9, 0.99)
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")

_CHECKPOINT_EVERY_S = 30
_REPORTS = 20
_ROAD_USERS = (Kind.PERSON, Kind.CYCLIST, Kind.MOTORCYCLIST, Kind.CAR, Kind.TRUCK, Kind.BUS)
_FEW_BOXES = 100


class Trainer:
    """Adam, with weight decay as a term of the loss and on the kernels alone."""

    def __init__(
        self, start: Start, images: Sequence[LabelledImage], recipe: TrainingRecipe
    ) -> None:
        self.network = TrainableNetwork(
            start.network, start.stored, recipe.frozen_stride, fastest_hardware()
        )
        self.losses: list[float] = []
        """One for each step taken."""
        self._recipe, self._pictures = recipe, TrainingPictures(images, start.network)
        self._loss = Loss(self.network, start.kinds, self._pictures.size, recipe.label_smoothing)
        self._learning = [tensor for tensor in self.network.tensors if tensor.requires_grad]
        kernels, vectors = ([t for t in self._learning if t.ndim == ndim] for ndim in (4, 1))
        self._optimiser = torch.optim.Adam(vectors, betas=_BETAS, fused=True)
        self._optimiser.add_param_group({"params": kernels, "weight_decay": recipe.weight_decay})

    def step(self) -> None:
        """Learn from one batch."""
        recipe, step = self._recipe, len(self.losses)
        random, mosaics = np.random.default_rng([recipe.seed, step]), recipe.mosaic_share_at(step)
        pictures = [self._pictures.draw(random, mosaics) for _ in range(recipe.batch)]
        rows = self.network.predict(np.stack([picture.pixels for picture in pictures]))
        loss = self._loss(rows, pictures)
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        if not torch.nn.utils.clip_grad_norm_(self._learning, _MAX_GRADIENT_NORM).isfinite():
            raise GazeFusionError(
                f"training diverged at step {step + 1}. Start again with --force and a "
                f"--learning-rate below {recipe.learning_rate:g}."
            )
        for group in self._optimiser.param_groups:
            group["lr"] = recipe.rate_at(step)
        self._optimiser.step()
        self.losses.append(loss.item())

    def state(self) -> dict[str, Floats]:
        """Return all that the next step depends on."""
        tensors = {name: tensor.numpy(force=True) for name, tensor in self._named().items()}
        return tensors | {"losses": np.array(self.losses)}

    @torch.no_grad()
    def restore(self, state: Mapping[str, Floats]) -> None:
        """Go on from an earlier `state`."""
        for tensor in self._learning:
            moments = {name: torch.zeros_like(tensor) for name in _MOMENTS[1:]}
            self._optimiser.state[tensor] = {"step": torch.tensor(0.0), **moments}
        for name, tensor in self._named().items():
            tensor.copy_(torch.from_numpy(state[name]))
        self.losses = state["losses"].tolist()

    def _named(self) -> dict[str, torch.Tensor]:
        named = {f"weights{n}": tensor for n, tensor in enumerate(self.network.tensors)}
        for n, tensor in enumerate(self._learning):
            named |= {f"{name}{n}": self._optimiser.state[tensor][name] for name in _MOMENTS}
        return named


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
    recipe: TrainingRecipe,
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


def _identity(
    start: Start, images: Sequence[LabelledImage], recipe: TrainingRecipe
) -> dict[str, object]:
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
