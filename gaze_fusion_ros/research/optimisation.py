"""The training loop of the small networks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from gaze_fusion_ros.support.feedback import Progress, silent

_WARM_UP = 0.1
"""As a share of the steps."""


def optimise(
    network: nn.Module,
    loss: Callable[[], Tensor],
    steps: int,
    learning_rate: float,
    progress: Progress = silent,
) -> None:
    """Lower a loss that draws its own batch, by AdamW at a rate that rises and falls linearly."""
    optimiser = torch.optim.AdamW(network.parameters(), learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
    )
    network.train()
    for step in range(steps):
        optimiser.zero_grad()
        torch.autograd.backward(loss())
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        progress(step + 1, steps)
    network.eval()
