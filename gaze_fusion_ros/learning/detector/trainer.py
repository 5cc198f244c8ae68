"""Steps of gradient descent. Each depends only on the state before it, the seed and its number."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.images.dataset import LabelledImage
from gaze_fusion_ros.learning.detector.loss import Loss
from gaze_fusion_ros.learning.detector.mosaic import Pictures
from gaze_fusion_ros.learning.detector.recipe import Recipe
from gaze_fusion_ros.learning.detector.start import Start
from gaze_fusion_ros.learning.detector.trainable import TrainableNetwork, fastest_hardware
from gaze_fusion_ros.support.arrays import Floats

_MAX_GRADIENT_NORM = 10.0
_BETAS = (0.9, 0.99)
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Trainer:
    """Adam, with weight decay as a term of the loss and on the kernels alone."""

    def __init__(self, start: Start, images: Sequence[LabelledImage], recipe: Recipe) -> None:
        self.network = TrainableNetwork(
            start.network, start.stored, recipe.frozen_stride, fastest_hardware()
        )
        self.losses: list[float] = []
        """One for each step taken."""
        self._recipe, self._pictures = recipe, Pictures(images, start.network)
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
