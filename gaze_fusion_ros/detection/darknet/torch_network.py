"""The detector in torch."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from gaze_fusion_ros.detection.darknet.layers import LEAKY_SLOPE, Convolution, MaxPool
from gaze_fusion_ros.detection.plan import Plan, Size
from gaze_fusion_ros.support.arrays import Floats


class TorchOps:
    """Carries out the `Ops` that need no weights on one device, channels last."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype

    def to_features(self, image: Tensor) -> Tensor:
        return image.permute(0, 3, 1, 2).to(self.dtype) / 255

    def resize(self, x: Tensor, size: Size) -> Tensor:
        return functional.interpolate(x, (size.height, size.width), mode="bilinear")

    def activate(self, x: Tensor, layer: Convolution) -> Tensor:
        if layer.activation == "leaky":
            return functional.leaky_relu(x, LEAKY_SLOPE)
        return functional.mish(x) if layer.activation == "mish" else x

    def max_pool(self, x: Tensor, layer: MaxPool) -> Tensor:
        before, after = layer.padding
        if before == after:
            return functional.max_pool2d(x, layer.size, layer.stride, before)
        x = functional.pad(x, (before, after) * 2, value=-torch.inf)
        return functional.max_pool2d(x, layer.size, layer.stride)

    def upsample(self, x: Tensor, factor: int) -> Tensor:
        return functional.interpolate(x, scale_factor=factor)

    def after_layer(self, x: Tensor, _index: int) -> Tensor:
        return x

    def to_rows(self, x: Tensor, width: int) -> Tensor:
        return x.float().permute(0, 2, 3, 1).reshape(-1, width)

    def flatten(self, x: Tensor) -> Tensor:
        return x.reshape(1, -1)

    def part(self, x: Tensor, start: int, stop: int) -> Tensor:
        return x[:, start:stop]

    def join(self, xs: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(list(xs), axis)

    def constant(self, values: Floats) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b

    def multiply(self, a: Tensor, b: Tensor) -> Tensor:
        return a * b

    def sigmoid(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def exp(self, x: Tensor) -> Tensor:
        return x.exp()

    def best_rows(self, rows: Tensor, scores: Tensor, count: int) -> Tensor:
        return rows[scores.amax(dim=1).topk(count, sorted=False).indices]


class TorchNetwork(TorchOps):
    """All the `Ops`, with a model's weights."""

    def __init__(self, plan: Plan, device: torch.device) -> None:
        super().__init__(device, torch.float16 if plan.precision == "fp16" else torch.float32)
        self.kernels: dict[int, Tensor] = {}
        self.biases: dict[int, Tensor] = {}
        for index, filters in plan.darknet.filters().items():
            kernels = torch.tensor(filters.kernels, dtype=self.dtype, device=device)
            self.kernels[index] = kernels.contiguous(memory_format=torch.channels_last)
            self.biases[index] = torch.tensor(filters.biases, dtype=self.dtype, device=device)

    def convolve(self, x: Tensor, index: int, layer: Convolution) -> Tensor:
        kernels, biases = self.kernels[index], self.biases[index]
        x = functional.conv2d(x, kernels, biases, layer.stride, layer.padding, groups=layer.groups)
        return self.activate(x, layer)
