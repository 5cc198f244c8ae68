"""The rotation on which most pairs of directions agree, and how sure it is."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats
from gaze_fusion_ros.geometry.rotations import best_rotation, unit

# The two cameras are some decimetres apart, which moves a point 20 m away by about this much.
_AGREEMENT_RAD = math.radians(1.0)
# Within that, a pair counts half at this error (Cauchy's loss).
_SOFT_RAD = math.radians(0.25)
# Two pairs fix a rotation. These draws are fixed, so that a replay repeats itself.
_DRAWS = np.random.default_rng(0).random((2, 400))


@dataclass(frozen=True, slots=True, eq=False)
class Consensus:
    """A rotation from the sources' axes to the targets'."""

    rotation: Floats
    agreeing: Bools
    sigma_rad: float
    """The pairs' scatter, and the doubt about the axis that they fix least."""


def find_consensus(targets: Floats, sources: Floats, least: int, draws: int) -> Consensus | None:
    """Run RANSAC on unit directions. Return None unless `least` pairs agree."""
    if len(targets) < least:
        return None
    first, second = (_DRAWS[:, :draws] * len(targets)).astype(int)
    second = np.where(first == second, first - 1, second)
    guesses = _axes(targets[first], targets[second]).swapaxes(1, 2) @ _axes(
        sources[first], sources[second]
    )
    cosines = guesses.reshape(-1, 9) @ np.einsum("ni,nj->ijn", targets, sources).reshape(9, -1)
    votes = np.maximum(cosines - math.cos(_AGREEMENT_RAD), 0).sum(axis=1)
    rotation = guesses[votes.argmax()]
    for _ in range(2):
        squares = ((targets - sources @ rotation.T) ** 2).sum(axis=1)
        agreeing = squares < _AGREEMENT_RAD**2
        if np.count_nonzero(agreeing) < least:
            return None
        rotation = best_rotation(targets, sources, agreeing / (1 + squares / _SOFT_RAD**2))
    used = targets[agreeing]
    weakest = len(used) - np.linalg.eigvalsh(used.T @ used)[-1]
    variance = squares[agreeing].mean() / 2 * (1 + 1 / max(weakest, 1e-9))
    return Consensus(rotation, agreeing, math.sqrt(variance))


def _axes(a: Floats, b: Floats) -> Floats:
    """Return three perpendicular rows that each two directions span."""
    middle, apart = unit(a + b), unit(a - b + 1e-12)
    normal = middle[:, [1, 2, 0]] * apart[:, [2, 0, 1]] - middle[:, [2, 0, 1]] * apart[:, [1, 2, 0]]
    return np.stack([middle, apart, normal], axis=1)
