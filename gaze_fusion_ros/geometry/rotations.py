"""Rotation matrices and rigid transforms. One named `a_from_b` takes frame b to frame a."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from gaze_fusion_ros.support.arrays import Floats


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


def unit(vectors: Floats) -> Floats:
    """Return each vector along the last axis at length 1."""
    scaled: Floats = vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return scaled


def angle_between(a: Floats, b: Floats) -> float:
    """Return the angle of the turn from one rotation to the other."""
    return float(np.arccos(min(max((np.vdot(a, b) - 1) / 2, -1), 1)))


def quaternion_of(rotation: Floats) -> tuple[float, float, float, float]:
    """Return x, y, z and a w that is not negative (Shepperd, 1978)."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    # Each row is the quaternion times four times one of its parts. The largest is the most exact.
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    diagonal = xx, yy, zz, xx + yy + zz
    x, y, z, w = rows[diagonal.index(max(diagonal))]
    length = math.copysign(math.hypot(x, y, z, w), w)
    return x / length, y / length, z / length, w / length


def partway(a: Floats, b: Floats, share: float) -> Floats:
    """Return the rotation this share of the way from a to b. Beyond 1, the turn goes on."""
    turned: Floats = a @ cv2.Rodrigues(cv2.Rodrigues(a.T @ b)[0] * share)[0]
    return turned


def best_rotation(targets: Floats, sources: Floats, weights: Floats) -> Floats:
    """Return the rotation that takes each source row nearest to its target (Kabsch, 1976)."""
    left, _, right = np.linalg.svd((targets.T * weights) @ sources)
    left[:, 2] *= np.linalg.det(left @ right)
    rotation: Floats = left @ right
    return rotation
