"""The settings of one training run."""

from __future__ import annotations

import math
from dataclasses import dataclass

_WARM_UP_SHARE = 0.05
_FINAL_RATE_SHARE = 0.01
_MOSAIC_SHARE, _MOSAIC_UNTIL = 0.6, 0.85


@dataclass(frozen=True, slots=True)
class TrainingRecipe:
    """The defaults fine-tune. Label smoothing and weight decay are the paper's (Table 1)."""

    steps: int = 800
    batch: int = 16
    learning_rate: float = 5e-4
    frozen_stride: int = 4
    """Layers before the first with coarser cells than this stay fixed. They are the dearest."""
    seed: int = 0
    label_smoothing: float = 0.005
    weight_decay: float = 1e-4

    def rate_at(self, step: int) -> float:
        """Return the learning rate: a short ramp, then half a cosine."""
        ramp = min((step + 1) / (_WARM_UP_SHARE * self.steps), 1)
        cosine = (1 + math.cos(math.pi * step / self.steps)) / 2
        return self.learning_rate * ramp * (_FINAL_RATE_SHARE + (1 - _FINAL_RATE_SHARE) * cosine)

    def mosaic_share_at(self, step: int) -> float:
        """Return the share of mosaics. The last steps see only what a camera could."""
        return _MOSAIC_SHARE if step < _MOSAIC_UNTIL * self.steps else 0


FINE_TUNING = TrainingRecipe()
FROM_SCRATCH = TrainingRecipe(steps=9000, learning_rate=4e-3, frozen_stride=0)
