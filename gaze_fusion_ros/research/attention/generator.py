"""The attention phases paper's generator of pseudo human attention, its fitting and ONNX export."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from onnx import TensorProto, ValueInfoProto, helper
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from gaze_fusion_ros.detection.attention.features import GRID, onto_grid
from gaze_fusion_ros.detection.attention.predictor import (
    CARD_KEY,
    INPUTS,
    MEMORY_CHANNELS,
    MEMORY_SHAPE,
    OUTPUTS,
    Card,
)
from gaze_fusion_ros.detection.onnx.nodes import IR_VERSION, OnnxNodes
from gaze_fusion_ros.research.attention.clips import Clip
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Progress
from gaze_fusion_ros.support.torch_threads import one_thread

_BATCH_CLIPS = 4
_LEARNING_RATE, _WEIGHT_DECAY = 5e-3, 0.05
_CLIPS_FOR_STATISTICS = 50
_READOUT_GAIN = 10.0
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

    def reduced(self, features: Floats) -> Tensor:
        """Return steps x 8 x 36 x 64, for a clip's features.

        The paper interpolates first. That commutes with the first layer, and costs less after it.
        """
        rows, columns = map(torch.from_numpy, onto_grid(features))
        x = functional.linear(torch.from_numpy(features).float(), *self.standardising())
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
        logits = (hidden * self.readout.weight).sum(dim=1) * _READOUT_GAIN
        smooth = self.smoothing[0] @ logits @ self.smoothing[1]
        return smooth.flatten(1).log_softmax(1).view_as(smooth), torch.cat([hidden, cell], dim=1)

    def _dropped(self, x: Tensor) -> Tensor:
        """Drop whole channels, since smoothing would average single cells out."""
        return x * functional.dropout(torch.ones_like(x[:, :1, :1]), _DROPOUT, self.training)


def export(generator: Generator, card: Card) -> bytes:
    """Return the file's content. torch's own exporter would need a further package."""
    step = _Step(generator)
    inputs = ("rows", "columns", card.channels), (GRID.height, "rows"), (GRID.width, "columns")

    def described(names: tuple[str, ...], *shapes: tuple[int | str, ...]) -> list[ValueInfoProto]:
        pairs = zip(names, shapes, strict=True)
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n, shape in pairs]

    graph = helper.make_graph(
        step.nodes,
        "attention",
        described(INPUTS, *inputs, MEMORY_SHAPE),
        described(OUTPUTS, GRID[::-1], MEMORY_SHAPE),
        step.constants,
    )
    opsets = [helper.make_opsetid("", step.opset)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    helper.set_model_props(model, {CARD_KEY: card.model_dump_json()})
    return bytes(model.SerializeToString())


def _smoothing(count: int) -> Tensor:
    cells = np.arange(count)
    weights = np.exp(-(((cells[:, None] - cells) / _SIGMA_CELLS) ** 2) / 2)
    weights[weights < 1e-6] = 0  # Subnormal numbers would slow every product down.
    return torch.tensor(weights / weights.sum(axis=1, keepdims=True), dtype=torch.float32)


class _Step(OnnxNodes):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self._generator = generator
        cells, onto_rows, onto_columns, memory = INPUTS
        hidden, cell = self._remembered(self._reduced(cells, onto_rows, onto_columns), memory)
        self.node("Identity", self._map(hidden), name=OUTPUTS[0])
        self.node("Concat", hidden, cell, axis=1, name=OUTPUTS[1])

    def _reduced(self, cells: str, onto_rows: str, onto_columns: str) -> str:
        weights, biases = self._generator.standardising()
        x = self.node("MatMul", onto_columns, self.node("MatMul", cells, self._values(weights.T)))
        x = self.node("MatMul", onto_rows, self._shaped(x, -1, GRID.width * len(biases)))
        x = self.add(self._shaped(x, 1, *GRID[::-1], len(biases)), self._values(biases))
        for layer in (self._generator.second, self._generator.third):
            x = self.node("MatMul", self.node("Relu", x), self._values(layer.weight.T))
            x = self.add(x, self._values(layer.bias))
        return self.node("Transpose", x, perm=(0, 3, 1, 2))

    def _remembered(self, x: str, memory: str) -> tuple[str, str]:
        layer, (hidden, cell) = self._generator.gates, self._chunks(memory, 2)
        assert layer.bias is not None
        weights = self._values(layer.weight), self._values(layer.bias)
        gates = self.node("Conv", self.join([x, hidden], axis=1), *weights, pads=[1] * 4)
        let_in, keep, let_out, new = self._chunks(gates, 4)
        added = self.multiply(self.sigmoid(let_in), self.node("Tanh", new))
        cell = self.add(self.multiply(self.sigmoid(keep), cell), added)
        return self.multiply(self.sigmoid(let_out), self.node("Tanh", cell)), cell

    def _map(self, hidden: str) -> str:
        down, across = map(self._values, self._generator.smoothing)
        x = self.node("Conv", hidden, self._values(self._generator.readout.weight * _READOUT_GAIN))
        x = self.node("MatMul", self.node("MatMul", down, self._shaped(x, *GRID[::-1])), across)
        return self._shaped(self.node("Softmax", self.flatten(x), axis=1), *GRID[::-1])

    def _chunks(self, x: str, count: int) -> list[str]:
        return [self.part(x, i * MEMORY_CHANNELS, (i + 1) * MEMORY_CHANNELS) for i in range(count)]

    def _shaped(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.array(shape))

    def _values(self, tensor: Tensor) -> str:
        return self.constant(tensor.detach().numpy())


@one_thread()
def fit(clips: Sequence[Clip], steps: int, seed: int, progress: Progress) -> Generator:
    """Return the generator after so many batches."""
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    generator = Generator(*_channel_statistics(clips))
    optimiser = torch.optim.AdamW(
        generator.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    memory = torch.zeros(_BATCH_CLIPS, *MEMORY_SHAPE[1:])
    for done in range(1, steps + 1):
        batch = [clips[i] for i in random.integers(len(clips), size=_BATCH_CLIPS)]
        # Half of the clips inherit another's memory. A generator that always began afresh would
        # never meet the states of a long drive, nor learn to let go of a stale one.
        inherits = torch.from_numpy(random.random((_BATCH_CLIPS, 1, 1, 1)) < 0.5)
        loss, memory = _cross_entropy(generator, batch, memory.detach() * inherits)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(generator.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        progress(done, steps)
    return generator.eval()


def _cross_entropy(
    generator: Generator, batch: Sequence[Clip], memory: Tensor
) -> tuple[Tensor, Tensor]:
    """A step without a look has a target of zeros, and so only feeds the memory."""
    inputs = pad_sequence([generator.reduced(clip.features()) for clip in batch])
    targets = pad_sequence([_targets(clip) for clip in batch])
    loss = torch.zeros(())
    for reduced, target in zip(inputs, targets, strict=True):
        log_maps, memory = generator(reduced, memory)
        loss = loss - (target * log_maps).sum()
    return loss / targets.sum(), memory


def _targets(clip: Clip) -> Tensor:
    maps = [look.target() if look else np.zeros(GRID[::-1]) for look in clip.looks]
    # Rounded, since a Gaussian's subnormal tails would slow the arithmetic down.
    return torch.tensor(np.round(maps, 9), dtype=torch.float32)


def _channel_statistics(clips: Sequence[Clip]) -> tuple[Floats, Floats]:
    some = clips[:: len(clips) // _CLIPS_FOR_STATISTICS + 1]
    frames = (clip.features()[0].astype(float) for clip in some)
    mean, square = np.mean([(x.mean((0, 1)), (x**2).mean((0, 1))) for x in frames], axis=0)
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    # A channel that was silent in training must not be amplified when it first speaks.
    return mean, np.maximum(spread, 0.1 * spread.mean() + 1e-6)
