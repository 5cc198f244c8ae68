"""The part of AxANet that is trained: gaze encoder, aggregation, decoder and heads.

The paper regresses a box from the learnt token alone, which on some twenty clips does little
better than a constant box. Here the token picks a cell, and the head corrects the box that DETR
has found in it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.research.axanet.boxes import iou
from gaze_fusion_ros.research.axanet.encoder import GRID
from gaze_fusion_ros.research.axanet.examples import Inputs
from gaze_fusion_ros.research.branch import AttentionEncoder, grid_positions

NO_ATTENTION = "none"
AGGREGATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": lambda image, gaze: (image + gaze) / 2,
    "max": torch.maximum,
    "log-sum": torch.logaddexp,
    "dot-product": torch.mul,
    "concatenation": lambda image, gaze: torch.cat([image, gaze], -1),
}
"""Each joins a cell's image and gaze tokens, channel by channel. The paper only names them."""
CHOICES = (NO_ATTENTION, *AGGREGATIONS)
_WIDTH, _HEADS = 32, 2
"""With one layer, where the paper has six of 256: a few hundred pictures and two cores train it."""
_DROPOUT = 0.3
"""Of the channels of DETR's tokens, which would let the network learn a few clips by heart."""


@dataclass(frozen=True, eq=False)
class Answer:
    """One task's, with a row a picture."""

    logits: Tensor
    """Of the classes, or of no and yes."""
    log_weights: Tensor
    """The log of the probability that each cell holds the target."""
    boxes: Tensor
    """The target's, if that cell holds it."""

    def box(self) -> Tensor:
        """Return the box that overlaps most of the weight, since an object spans many cells."""
        support = (
            iou(self.boxes[:, :, None], self.boxes[:, None]) @ self.log_weights.exp()[..., None]
        )
        return self.boxes[torch.arange(len(support)), support[..., 0].argmax(1)]


class Answers(NamedTuple):
    """By task."""

    hazard: Answer
    affordance: Answer
    anomaly: Answer


class AxANet(nn.Module):
    """Takes what the frozen `ImageEncoder` gives.

    Args:
        channels: The size of that encoder's tokens.
        classes: How many classes of hazard there are.
        aggregation: One of `CHOICES`.
    """

    def __init__(self, channels: int, classes: int, aggregation: str) -> None:
        super().__init__()
        self.aggregation = aggregation
        self.from_tokens = nn.Linear(channels, _WIDTH)
        self.from_objects = _mlp(len(Kind) + 1 + 6, _WIDTH)
        self.token = nn.Parameter(torch.randn(1, 1, _WIDTH))
        self.decoder = nn.Sequential(
            nn.TransformerEncoderLayer(
                _WIDTH, _HEADS, 2 * _WIDTH, dropout=0.0, batch_first=True, norm_first=True
            ),
            nn.LayerNorm(_WIDTH),
        )
        self.heads = nn.ModuleList(_Head(count) for count in (max(classes, 1), 2, 2))
        # These come last, so that one seed starts the rest alike with and without them.
        if aggregation != NO_ATTENTION:
            self.gaze_encoder = AttentionEncoder(_WIDTH, GRID, heads=_HEADS)
            is_wider = aggregation == "concatenation"
            self.narrow = nn.Linear(2 * _WIDTH, _WIDTH) if is_wider else nn.Identity()

    def forward(self, inputs: Inputs) -> Answers:
        """Answer all three tasks."""
        tokens = nn.functional.dropout1d(inputs.tokens.float().mT, _DROPOUT, self.training).mT
        cells = self.from_tokens(tokens) + self.from_objects(_object_cues(inputs))
        cells = cells + grid_positions(*GRID, _WIDTH)
        if self.aggregation != NO_ATTENTION:
            gaze = self.gaze_encoder(inputs.maps)
            cells = self.narrow(AGGREGATIONS[self.aggregation](cells, gaze))
        decoded = self.decoder(torch.cat([self.token.expand(len(cells), 1, -1), cells], 1))
        return Answers(*(head(decoded[:, 0], decoded[:, 1:], inputs.boxes) for head in self.heads))


class _Head(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.query = nn.Linear(_WIDTH, _WIDTH)
        self.classify = _mlp(2 * _WIDTH, classes)
        self.correct = _mlp(_WIDTH, 4)
        for parameter in self.correct[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, token: Tensor, cells: Tensor, boxes: Tensor) -> Answer:
        log_weights = ((cells @ self.query(token)[..., None])[..., 0] / _WIDTH**0.5).log_softmax(1)
        picked = (log_weights.exp()[:, None] @ cells)[:, 0]
        shift, growth = self.correct(cells).tanh().chunk(2, -1)
        centres, sizes = boxes.chunk(2, -1)
        return Answer(
            self.classify(torch.cat([token, picked], 1)),
            log_weights,
            torch.cat([centres + shift * sizes / 2, sizes * growth.exp()], -1),
        )


def _mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, outputs))


def _object_cues(inputs: Inputs) -> Tensor:
    """Return each cell's scores, and its box's place and size, all with a spread of about 1."""
    x, y, _, height = inputs.boxes.unbind(-1)
    places = 4 * torch.stack([x - 0.5, (x - 0.5).abs(), y - 0.5, y + height / 2 - 0.5], -1)
    return torch.cat([3 * inputs.scores, places, (10 * inputs.boxes[..., 2:]).log()], -1)
