"""Gives a model of your own a driver's attention: the attention phases paper's auxiliary branch.

An attention map is `(batch, height, width)`, or `(batch, cameras, height, width)`, of any size
and scale. A map of zeros says nothing, so it makes a control with the very same parameters.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_PATCH = 4
"""The side of a token, in cells of the resized map."""


def grid_positions(rows: int, columns: int, width: int) -> Tensor:
    """Return sine and cosine codes of a grid's cells, row by row: `(rows * columns, width)`."""
    centres = torch.cartesian_prod(*((torch.arange(n) + 0.5) / n for n in (rows, columns)))
    angles = centres[..., None] * torch.pi * torch.logspace(0, 4, width // 4, base=2)
    return torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(1)


class AttentionEncoder(nn.Module):
    """Turns attention maps into tokens, by a small convolutional network and a transformer.

    Args:
        width: The size of a token, a multiple of 4 and of `heads`.
        grid: The rows and columns of tokens for each camera.
        cameras: How many maps a sample has.
        layers: The depth of the transformer.
        heads: Its attention heads.
    """

    def __init__(
        self,
        width: int = 64,
        grid: tuple[int, int] = (5, 8),
        cameras: int = 1,
        layers: int = 1,
        heads: int = 4,
    ) -> None:
        super().__init__()
        self.grid = grid
        self.patches = nn.Sequential(
            nn.Conv2d(1, 16, 2, stride=2), nn.GELU(), nn.Conv2d(16, width, 2, stride=2)
        )
        self.camera_codes = nn.Parameter(0.02 * torch.randn(cameras, 1, width))
        self.transformer = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, heads, 2 * width, dropout=0.0, batch_first=True, norm_first=True
                )
                for _ in range(layers)
            ),
            nn.LayerNorm(width),
        )

    def forward(self, maps: Tensor) -> Tensor:
        """Return `(batch, cameras * rows * columns, width)`, camera by camera and row by row."""
        cameras, _, width = self.camera_codes.shape
        if maps.ndim < 3 or maps.shape[1:-2].numel() != cameras:
            raise ValueError(
                f"expected maps of (batch, {cameras}, height, width), not {tuple(maps.shape)}"
            )
        rows, columns = self.grid
        cells = nn.functional.adaptive_avg_pool2d(
            # Half precision could not hold every scale.
            maps.to(self.camera_codes.device, torch.float32).reshape(-1, 1, *maps.shape[-2:]),
            (_PATCH * rows, _PATCH * columns),
        )
        peaks = cells.amax(dim=(2, 3), keepdim=True)
        cells = cells / torch.where(peaks > 0, peaks, 1)
        tokens = self.patches(cells.to(self.camera_codes)).flatten(2).mT
        tokens = tokens + grid_positions(rows, columns, width).to(tokens)
        tokens = tokens.unflatten(0, (-1, cameras)) + self.camera_codes
        encoded: Tensor = self.transformer(tokens.flatten(1, 2))
        return encoded


class CrossAttention(nn.Module):
    """Adds to features what they find in tokens. Until it is trained, it adds exactly nothing.

    Only the last projection starts at zero. It has a gradient at the first step, and all that
    lies before it has one from the second.

    Args:
        channels: The size of a feature.
        width: The size of a token.
        heads: The attention heads.
    """

    def __init__(self, channels: int, width: int = 64, heads: int = 4) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, width))
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.output = nn.Linear(width, channels)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, features: Tensor, tokens: Tensor) -> Tensor:
        """Return new features of the same shape and precision.

        They are `(batch, channels)`, a sequence `(batch, length, channels)`, or a grid such as a
        bird's-eye view, `(batch, channels, rows, columns)`.
        """
        is_grid = features.ndim == 4
        sequence = features.flatten(2).mT if is_grid else features.unsqueeze(1).flatten(1, -2)
        queries = self.query(sequence.to(self.output.weight.dtype))
        if is_grid:  # Unlike a transformer's tokens, its cells do not know where they are.
            rows, columns = features.shape[2:]
            queries = queries + grid_positions(rows, columns, queries.shape[-1]).to(queries)
        found: Tensor = self.output(self.attention(queries, tokens, tokens, need_weights=False)[0])
        return features + (found.mT if is_grid else found).reshape_as(features).to(features)


class AttentionBranch(nn.Module):
    """The encoder and the cross-attention together: `features = branch(features, maps)`.

    It starts as the identity, so a trained model loses nothing by it. Train it with the model's
    own loss, with the model or with the model frozen.

    Args:
        channels: The size of the model's features. `CrossAttention` lists their shapes.
        width: The size of the branch's own tokens.
        cameras: How many maps a sample has.
        batch_first: False for sequences of `(length, batch, channels)`, torch's own default.
    """

    def __init__(
        self, channels: int, width: int = 64, cameras: int = 1, *, batch_first: bool = True
    ) -> None:
        super().__init__()
        self.encoder = AttentionEncoder(width, cameras=cameras)
        self.cross_attention = CrossAttention(channels, width)
        self._batch_axis = 0 if batch_first else 1

    def forward(self, features: Tensor, maps: Tensor) -> Tensor:
        """Return the features, fused with the maps."""
        if features.shape[self._batch_axis] != len(maps):
            raise ValueError(
                f"got features of {tuple(features.shape)} for {len(maps)} maps: check batch_first"
            )
        fused: Tensor = self.cross_attention(
            features.transpose(0, self._batch_axis), self.encoder(maps)
        )
        return fused.transpose(0, self._batch_axis)

    @contextmanager
    def after(self, layer: nn.Module, maps: Tensor) -> Iterator[None]:
        """Within this block, fuse what `layer` returns, with no edit to its model.

        That is a tensor, or the first of a tuple. Under gradient checkpointing the layer runs
        again, so call `backward` within the block too.
        """
        name, has_run = type(layer).__name__, False

        def fuse(_layer: nn.Module, _inputs: object, output: object) -> object:
            nonlocal has_run
            has_run = True
            if isinstance(output, Tensor):
                return self(output, maps)
            if type(output) is tuple:
                return (self(output[0], maps), *output[1:])
            raise TypeError(f"{name} returns a {type(output).__name__}: give a layer within it")

        with layer.register_forward_hook(fuse):
            yield
        if not has_run:
            raise RuntimeError(f"{name} was never called, so nothing was fused: give another layer")
