"""The moments that HAG-XAI is trained on, and their folds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.learning.explanation.choices import Method
from gaze_fusion_ros.learning.explanation.drives.fit import Pair
from gaze_fusion_ros.learning.explanation.drives.gaze_maps import GazeMap
from gaze_fusion_ros.learning.explanation.drives.plausibility import Plausibility, plausibility
from gaze_fusion_ros.learning.explanation.evidence import Evidence
from gaze_fusion_ros.learning.explanation.hag_xai import HagTerms
from gaze_fusion_ros.learning.explanation.methods import heat_map

FOLDS = 5
GAP_S = 2.0
"""No moment this near to a held-out one is trained on: they share looks, and much of the scene."""
_BUDGET_BYTES = 256 * 2**20
# The paper trains on 160 images. More than this would only make the fits slower.
_MOST_EXAMPLES = 400


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """What is kept of a moment. The image and the activations are not."""

    drive: int
    time_s: float
    pair: Pair
    untrained: dict[Method, Plausibility]

    @staticmethod
    def of(drive: int, time_s: float, evidence: Evidence, gaze: GazeMap) -> Example:
        """Score the methods that need no training now, on HAG-XAI's grid."""
        terms = HagTerms.of(evidence)
        rows, columns = terms.cells.shape[1:]
        heat, grid = gaze.heat(rows, columns), Size(columns, rows)
        scores = {m: plausibility(heat_map(evidence, m, size=grid), heat) for m in Method}
        return Example(drive, time_s, Pair(terms, torch.from_numpy(heat)), scores)

    @property
    def size_bytes(self) -> int:
        """What it takes of the budget."""
        pair = self.pair
        return pair.terms.products.nbytes + pair.terms.cells.nbytes + pair.gaze.nbytes


class Examples:
    """Spreads a bounded memory evenly over all that is offered, by dropping every other one."""

    def __init__(self, budget_bytes: int = _BUDGET_BYTES) -> None:
        self.kept: list[Example] = []
        self.offered = 0
        self._budget_bytes, self._stride = budget_bytes, 1

    def offer(self, make: Callable[[], Example]) -> None:
        """Make the example only if it is to be kept."""
        if self.offered % self._stride == 0:
            self.kept.append(make())
            while len(self.kept) > 1 and self._is_overfull():
                self.kept, self._stride = self.kept[::2], 2 * self._stride
        self.offered += 1

    def _is_overfull(self) -> bool:
        size_bytes = sum(example.size_bytes for example in self.kept)
        return size_bytes > self._budget_bytes or len(self.kept) > _MOST_EXAMPLES


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """One round of the cross-validation."""

    training: list[Example]
    held_out: list[Example]


def folds_of(examples: Sequence[Example]) -> tuple[Literal["drive", "time"], list[Fold]]:
    """Hold out whole drives if there are enough, and else blocks of time. Give them in order."""
    counts = Counter(example.drive for example in examples)
    if len(counts) < FOLDS:
        blocks = np.array_split(np.arange(len(examples)), FOLDS)
        return "time", [_fold(examples, [examples[i] for i in block]) for block in blocks]
    groups: list[list[Example]] = [[] for _ in range(FOLDS)]
    for drive, _ in counts.most_common():
        min(groups, key=len).extend(example for example in examples if example.drive == drive)
    return "drive", [_fold(examples, group) for group in groups]


def _fold(examples: Sequence[Example], held_out: list[Example]) -> Fold:
    first_s = {example.drive: example.time_s - GAP_S for example in reversed(held_out)}
    last_s = {example.drive: example.time_s + GAP_S for example in held_out}
    training = [
        example
        for example in examples
        if example.drive not in first_s
        or not first_s[example.drive] <= example.time_s <= last_s[example.drive]
    ]
    return Fold(training, held_out)
