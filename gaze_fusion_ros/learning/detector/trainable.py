"""The detector's own forward pass, over weights that learn."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gaze_fusion_ros.detection.darknet.forward import run_network
from gaze_fusion_ros.detection.darknet.layers import (
    BATCH_NORM_EPSILON,
    BOX_FIELDS,
    Convolution,
    Network,
)
from gaze_fusion_ros.detection.darknet.model import StoredFilters
from gaze_fusion_ros.detection.darknet.torch_network import TorchOps
from gaze_fusion_ros.support.arrays import Image

_STATISTICS_MOMENTUM = 0.03


def fastest_hardware() -> tuple[torch.device, torch.dtype]:
    """Return where to train, and in bfloat16 where the hardware has it: emulation is slower."""
    if torch.cuda.is_available():
        device, is_native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # torch has no public way to ask this in all the releases that we allow.
        device, is_native = "cpu", getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.device(device), torch.bfloat16 if is_native else torch.float32


class TrainableNetwork(TorchOps):
    """Carries out `Ops` with batch normalisation unfolded. Weights and heads stay in float32."""

    def __init__(
        self,
        layout: Network,
        stored: dict[int, StoredFilters],
        frozen_stride: int,
        hardware: tuple[torch.device, torch.dtype],
    ) -> None:
        super().__init__(*hardware)
        self.layout = layout
        self.is_learning = True
        """If so, batch normalisation uses each batch's statistics, and updates its own."""
        coarser = (i for i, stride in enumerate(layout.strides) if stride > frozen_stride)
        self._before_heads = {index - 1 for index in layout.heads}
        self._first_learning = min(next(coarser, len(layout.layers)), *self._before_heads)
        self._kernels: dict[int, Tensor] = {}
        self._vectors: dict[int, list[Tensor]] = {}
        for index, filters in stored.items():
            kernels = self.constant(filters.kernels).contiguous(memory_format=torch.channels_last)
            self._kernels[index] = kernels
            self._vectors[index] = [self.constant(row) for row in filters.vectors]
            for tensor in (kernels, *self._vectors[index][:2]):
                tensor.requires_grad_(index >= self._first_learning)

    @property
    def tensors(self) -> list[Tensor]:
        """Every number of the network, learning or not."""
        return [*self._kernels.values(), *(row for rows in self._vectors.values() for row in rows)]

    def predict(self, pictures: Image) -> Tensor:
        """Map a batch of BGR pictures to raw rows: pictures x predictions x fields."""
        rgb = torch.from_numpy(np.take(pictures, (2, 1, 0), axis=-1)).to(self.device)
        heads = run_network(self, self.layout, self.to_features(rgb))
        fields = BOX_FIELDS + next(iter(self.layout.heads.values())).classes
        return self.join([self.to_rows(x, fields).view(len(rgb), -1, fields) for x in heads], 1)

    def convolve(self, x: Tensor, index: int, layer: Convolution) -> Tensor:
        """Apply the convolution with this layer number, its normalisation and its activation."""
        x = x.to(torch.float32 if index in self._before_heads else self.dtype)
        shifts, *normalisation = self._vectors[index]
        kernels, biases = self._kernels[index], None if normalisation else shifts.to(x.dtype)
        x = functional.conv2d(
            x, kernels.to(x.dtype), biases, layer.stride, layer.padding, groups=layer.groups
        )
        if normalisation:
            scales, means, variances = normalisation
            learns = self.is_learning and index >= self._first_learning
            x = functional.batch_norm(
                x,
                means,
                variances,
                scales,
                shifts,
                learns,
                _STATISTICS_MOMENTUM,
                BATCH_NORM_EPSILON,
            )
        return self.activate(x, layer)

    def stored(self) -> dict[int, StoredFilters]:
        """Return the weights as a file has them."""
        return {
            index: StoredFilters(
                kernels.numpy(force=True), torch.stack(self._vectors[index]).numpy(force=True)
            )
            for index, kernels in self._kernels.items()
        }
