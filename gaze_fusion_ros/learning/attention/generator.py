"""The attention phases paper's generator of pseudo human attention, in torch."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.detection.attention.features import GRID, onto_grid
from gaze_fusion_ros.detection.attention.model_file import MEMORY_CHANNELS
from gaze_fusion_ros.samples import ImageFeatures

READOUT_GAIN = 10.0
"""A hidden state lies within -1 and 1, and a peaked map needs logits far beyond that."""
_WIDTHS = (32, 16, 8)
_DROPOUT = 0.1
_SIGMA_CELLS = 1.5


class Generator(nn.Module):
    """Three 1x1 convolutions, a 3x3 ConvLSTM, Gaussian smoothing and a softmax.

    `mean` and `spread` are those of each channel of the features.
    """

    def __init__(self, mean: Floats, spread: Floats) -> None:
        super().__init__()
        self.mean, self.spread = (torch.tensor(x, dtype=torch.float32) for x in (mean, spread))
        self.smoothing = [_smoothing(GRID.height), _smoothing(GRID.width).T]
        # With channels last, a 1x1 convolution is a linear layer.
        self.first = nn.Linear(len(mean), _WIDTHS[0])
        self.second = nn.Linear(*_WIDTHS[:2])
        self.third = nn.Linear(*_WIDTHS[1:])
        self.gates = nn.Conv2d(_WIDTHS[-1] + MEMORY_CHANNELS, 4 * MEMORY_CHANNELS, 3, padding=1)
        self.readout = nn.Conv2d(MEMORY_CHANNELS, 1, 1, bias=False)

    def standardising(self) -> tuple[Tensor, Tensor]:
        """Return the first layer's weights and biases, for features as the detector gives them."""
        weights = self.first.weight / self.spread
        return weights, self.first.bias - weights @ self.mean

    def reduced(self, features: ImageFeatures) -> Tensor:
        """Return steps x 8 x 36 x 64, for a clip's features.

        The paper interpolates first. That commutes with the first layer, and costs less after it.
        """
        rows, columns = map(torch.from_numpy, onto_grid(features))
        x = functional.linear(torch.from_numpy(features.cells).float(), *self.standardising())
        x = (rows @ (columns @ x).flatten(2)).view(len(x), GRID.height, GRID.width, -1)
        for layer in (self.second, self.third):
            x = layer(self._dropped(x.relu()))
        return self._dropped(x).permute(0, 3, 1, 2)

    def forward(self, reduced: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Take one step for a batch. Return the logarithms of the maps, and the next memory."""
        hidden, cell = memory.chunk(2, dim=1)
        gates = self.gates(torch.cat([reduced, hidden], dim=1)).contiguous()
        let_in, keep, let_out, new = gates.chunk(4, dim=1)
        cell = keep.sigmoid() * cell + let_in.sigmoid() * new.tanh()
        hidden = let_out.sigmoid() * cell.tanh()
        logits = (hidden * self.readout.weight).sum(dim=1) * READOUT_GAIN
        smooth = self.smoothing[0] @ logits @ self.smoothing[1]
        return smooth.flatten(1).log_softmax(1).view_as(smooth), torch.cat([hidden, cell], dim=1)

    def _dropped(self, x: Tensor) -> Tensor:
        """Drop whole channels, since smoothing would average single cells out."""
        return x * functional.dropout(torch.ones_like(x[:, :1, :1]), _DROPOUT, self.training)


def _smoothing(count: int) -> Tensor:
    cells = np.arange(count)
    weights = np.exp(-(((cells[:, None] - cells) / _SIGMA_CELLS) ** 2) / 2)
    weights[weights < 1e-6] = 0  # Subnormal numbers would slow every product down.
    return torch.tensor(weights / weights.sum(axis=1, keepdims=True), dtype=torch.float32)
