"""Fits the generator to clips, by the cross-entropy of its maps against the gaze."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.detection.attention.features import GRID
from gaze_fusion_ros.detection.attention.model_file import MEMORY_SHAPE
from gaze_fusion_ros.feedback import Progress
from gaze_fusion_ros.learning.attention.clips import Clip
from gaze_fusion_ros.learning.attention.generator import Generator
from gaze_fusion_ros.learning.threads import one_thread

_BATCH_CLIPS = 4
_LEARNING_RATE, _WEIGHT_DECAY = 5e-3, 0.05
_CLIPS_FOR_STATISTICS = 50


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
    frames = (clip.features().cells[0].astype(float) for clip in some)
    mean, square = np.mean([(x.mean((0, 1)), (x**2).mean((0, 1))) for x in frames], axis=0)
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    # A channel that was silent in training must not be amplified when it first speaks.
    return mean, np.maximum(spread, 0.1 * spread.mean() + 1e-6)
