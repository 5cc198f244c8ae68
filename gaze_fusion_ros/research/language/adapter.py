"""A small Q-Former, which turns a picture into a few tokens for the language model."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from gaze_fusion_ros.research.branch import AttentionBranch, AttentionEncoder, grid_positions
from gaze_fusion_ros.research.language.pictures import OBJECT_FEATURES, Pictures
from gaze_fusion_ros.research.language.wording import QUESTIONS, Form

_WIDTH, _LAYERS, _HEADS, _DROPOUT = 64, 2, 4, 0.1


class Adapter(nn.Module):
    """Learnt queries, one for each fact, which attend to each other and to the picture.

    For questions, the attention tokens join them. For captions, a query for each detected object
    does, after it has attended to the attention tokens. Without attention, the map is blank.
    """

    def __init__(self, form: Form, model_width: int, *, with_attention: bool) -> None:
        super().__init__()
        self.form, self.with_attention = form, with_attention
        self.picture = nn.Sequential(nn.LayerNorm(model_width), nn.Linear(model_width, _WIDTH))
        self.queries = nn.Parameter(torch.randn(len(QUESTIONS), _WIDTH))
        if form is Form.QUESTIONS:
            self.encoder = AttentionEncoder(_WIDTH)
        else:
            self.objects = nn.Sequential(
                nn.Linear(OBJECT_FEATURES, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH)
            )
            self.branch = AttentionBranch(_WIDTH, _WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(
                _WIDTH, _HEADS, 2 * _WIDTH, _DROPOUT, batch_first=True, norm_first=True
            )
            for _ in range(_LAYERS)
        )
        self.output = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, model_width))
        nn.init.normal_(self.output[1].weight, std=0.01)  # As small as a word's embedding.

    def forward(self, pictures: Pictures) -> Tensor:
        """Return `(pictures, facts, the model's width)`."""
        side, maps = math.isqrt(pictures.tokens.shape[1]), pictures.attention * self.with_attention
        grid = self.picture(pictures.tokens) + grid_positions(side, side, _WIDTH)
        if self.form is Form.QUESTIONS:
            others, is_empty = self.encoder(maps), None
        else:
            others = self.objects(pictures.objects) + _coverage(pictures.objects, side) @ grid
            others = self.branch(others, maps)
            is_empty = nn.functional.pad(~pictures.objects.any(dim=2), (len(self.queries), 0))
        queries = torch.cat([self.queries.expand(len(pictures), -1, -1), others], dim=1)
        for layer in self.layers:
            queries = layer(queries, grid, tgt_key_padding_mask=is_empty)
        tokens: Tensor = self.output(queries[:, : len(self.queries)])
        return tokens


def _coverage(objects: Tensor, side: int) -> Tensor:
    """Return the share of each object's box that lies in each cell of the grid."""
    edges = torch.linspace(0, 1, side + 1)
    across, down = (
        edges.clamp(objects[..., [axis]], objects[..., [axis + 2]]).diff() for axis in (0, 1)
    )
    return nn.functional.normalize((down[..., None] * across[..., None, :]).flatten(2), 1, dim=2)
