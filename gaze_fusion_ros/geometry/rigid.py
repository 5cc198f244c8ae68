"""Rigid transforms. One named `a_from_b` takes coordinates in frame b to frame a."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Floats


@dataclass(frozen=True, slots=True, eq=False)
class Rigid:
    """A rotation matrix, then a translation in metres."""

    rotation: Floats
    translation: Floats

    @staticmethod
    def identity() -> Rigid:
        """Return the transform that changes nothing."""
        return Rigid(np.eye(3), np.zeros(3))

    def __matmul__(self, other: Rigid) -> Rigid:
        return Rigid(self.rotation @ other.rotation, self.apply(other.translation))

    def inverse(self) -> Rigid:
        """Return `b_from_a` for this `a_from_b`."""
        return Rigid(self.rotation.T, -self.translation @ self.rotation)

    def apply(self, points: Floats) -> Floats:
        """Transform one point, or one in each row."""
        return points @ self.rotation.T + self.translation
