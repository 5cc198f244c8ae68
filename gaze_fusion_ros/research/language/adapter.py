"""A small Q-Former, which turns a picture into a few tokens for the language model."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from gaze_fusion_ros.research.branch import AttentionBranch, AttentionEncoder, grid_positions
from gaze_fusion_ros.research.language.pictures import OBJECT_FEATURES, Pictures
from gaze_fusion_ros.research.language.wording import QUESTIONS, Form

_WIDTH, _LAYERS, _HEADS, _DROPOUT = 64, 2, 4, 0.1
_PROMPT_TOKENS = 3


class QFormer(nn.Module):
    """Learnt queries, one for each fact, which attend to each other and to the picture.

    For questions, the attention tokens join them. For captions, a query for each detected object
    does, after it has attended to the attention tokens. Without attention, the map is blank.
    """

    def __init__(self, form: Form, model_width: int, *, with_attention: bool) -> None:
        super().__init__()
        self._form, self._with_attention = form, with_attention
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
        self.norm = nn.LayerNorm(_WIDTH)

    def forward(self, pictures: Pictures) -> Tensor:
        """Return the learnt queries' features, by picture and by fact."""
        side = math.isqrt(pictures.tokens.shape[1])
        maps = pictures.attention * self._with_attention
        grid = self.picture(pictures.tokens) + grid_positions(side, side, _WIDTH)
        if self._form is Form.QUESTIONS:
            others, is_empty = self.encoder(maps), None
        else:
            others = self.objects(pictures.objects) + _coverage(pictures.objects, side) @ grid
            others = self.branch(others, maps)
            is_empty = nn.functional.pad(~pictures.objects.any(dim=2), (len(self.queries), 0))
        queries = torch.cat([self.queries.expand(len(pictures), -1, -1), others], dim=1)
        for layer in self.layers:
            queries = layer(queries, grid, tgt_key_padding_mask=is_empty)
        features: Tensor = self.norm(queries[:, : len(self.queries)])
        return features


class Adapter(nn.Module):
    """The Q-Former, whose features become words' embeddings, and what makes the model use those.

    That is `steering`: a correction of each token, and a learnt prompt, as LLaMA-Adapter has.
    """

    def __init__(self, form: Form, model_width: int, *, with_attention: bool) -> None:
        super().__init__()
        self.form, self.with_attention = form, with_attention
        self.former = QFormer(form, model_width, with_attention=with_attention)
        self.words = nn.Linear(_WIDTH, model_width)
        nn.init.normal_(self.words.weight, std=0.01)  # As small as an embedding.
        self.steering = nn.ParameterDict(
            {
                "weights": torch.zeros(len(QUESTIONS), _WIDTH, model_width),
                "biases": torch.zeros(len(QUESTIONS), model_width),
                "prompt": 0.1 * torch.randn(_PROMPT_TOKENS, model_width),
            }
        )

    def forward(self, pictures: Pictures) -> Tensor:
        """Return the tokens that take each picture's place."""
        return self.tokens(self.former(pictures))

    def tokens(self, features: Tensor) -> Tensor:
        """Return the same from the Q-Former's features."""
        # The mean, so that the weights bear the prompt's high learning rate.
        change = torch.einsum("pfw,fwm->pfm", features, self.steering["weights"]) / _WIDTH
        tokens = self.words(features) + change + self.steering["biases"]
        return torch.cat([tokens, self.steering["prompt"].expand(len(tokens), -1, -1)], dim=1)


def _coverage(objects: Tensor, side: int) -> Tensor:
    """Return the share of each object's box that lies in each cell of the grid."""
    edges = torch.linspace(0, 1, side + 1)
    across, down = (
        edges.clamp(objects[..., [axis]], objects[..., [axis + 2]]).diff() for axis in (0, 1)
    )
    return nn.functional.normalize((down[..., None] * across[..., None, :]).flatten(2), 1, dim=2)
