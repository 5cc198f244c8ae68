"""Shapes made of flat quadrilaterals. Lengths are in metres, with x forward, y left and z up."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from gaze_fusion_ros.geometry.angles import with_yaw
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

UP: Floats = np.array([0.0, 0, 1])


@dataclass(frozen=True, eq=False)
class Mesh:
    """Parallel arrays, one row a face. Faces that share an anchor are drawn in their order."""

    quads: Floats
    normals: Floats
    colours: Floats
    """Blue, green and red in full light, from 0 to 255."""
    anchors: Floats
    """The middle of the convex part that the face belongs to. The nearer part hides the other."""
    origins: Floats
    """Where the whole thing stands. These are compared before the anchors."""
    solid: Bools
    """False for paint on another face, which casts no shadow of its own."""

    def __getitem__(self, rows: Bools | Ints) -> Mesh:
        return Mesh(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def spheres(self) -> tuple[Floats, Floats]:
        """The centre and radius of a sphere round each face."""
        centres = self.quads.mean(axis=1)
        return centres, np.linalg.norm(self.quads - centres[:, None], axis=2).max(axis=1)

    def placed(self, x: float, y: float, heading_rad: float) -> Mesh:
        """Return the shape turned about its origin, and moved there."""
        turn, shift = with_yaw(np.eye(3), heading_rad).T, np.array([x, y, 0])
        return replace(
            self,
            quads=(self.quads.reshape(-1, 3) @ turn + shift).reshape(-1, 4, 3),
            normals=self.normals @ turn,
            anchors=self.anchors @ turn + shift,
            origins=self.origins @ turn + shift,
        )

    def scaled(self, factors: ArrayLike) -> Mesh:
        """Return the shape stretched along each axis."""
        by = np.asarray(factors, float)
        normals = unit(self.normals / by)
        return replace(self, quads=self.quads * by, normals=normals, anchors=self.anchors * by)

    def as_one_part(self) -> Mesh:
        """Return the shape with its faces always drawn in their order."""
        return replace(self, anchors=self.origins)


def joined(*meshes: Mesh) -> Mesh:
    """Return all the faces as one mesh."""
    return Mesh(*(np.concatenate([getattr(m, f.name) for m in meshes]) for f in fields(Mesh)))


def paint(quads: ArrayLike, normal: ArrayLike, colour: ArrayLike) -> Mesh:
    """Return faces that are seen from one side only."""
    corners = np.asarray(quads, float).reshape(-1, 4, 3)
    zeros = np.zeros((len(corners), 3))
    normals, colours = zeros + np.asarray(normal), zeros + np.asarray(colour)
    return Mesh(corners, normals, colours, zeros, zeros, np.zeros(len(corners), bool))


def patches(mesh: Mesh, face: int, spans: ArrayLike, colour: ArrayLike) -> Mesh:
    """Return paint on a face. A span is from, to along its first edge, then from, to across it."""
    shares = np.asarray(spans, float).reshape(-1, 4)
    u, v = shares[:, [0, 1, 1, 0], None], shares[:, [2, 2, 3, 3], None]
    a, b, c, d = mesh.quads[face]
    return paint((1 - v) * (a + u * (b - a)) + v * (d + u * (c - d)), mesh.normals[face], colour)


def fan(outline: Floats) -> Floats:
    """Return quadrilaterals that fill a convex outline with an even number of corners."""
    corners = [[i, i + 1, -i - 2, -i - 1] for i in range(len(outline) // 2 - 1)]
    quads: Floats = outline[np.array(corners)]
    return quads


def loft(rings: ArrayLike, colour: ArrayLike) -> Mesh:
    """Return the convex solid through these outlines, with one colour or one for each band.

    Face `band * corners + side` runs from corner `side` to the next. The two ends come last.
    """
    points = np.asarray(rings, float)
    bands, corners = len(points) - 1, points.shape[1]
    following = points[:, [*range(1, corners), 0]]
    walls = np.stack([points[:-1], following[:-1], following[1:], points[1:]], axis=2)
    quads = np.concatenate([walls.reshape(-1, 4, 3), fan(points[0]), fan(points[-1])])
    normals = unit(np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]) + 1e-12)
    middle, zeros = points.mean(axis=(0, 1)), np.zeros((len(quads), 3))
    normals[((quads[:, 0] - middle) * normals).sum(axis=1) < 0] *= -1
    in_band = np.repeat([*range(bands), 0, bands - 1], [corners] * bands + [corners // 2 - 1] * 2)
    colours = (np.zeros((bands, 3)) + np.asarray(colour))[in_band]
    return Mesh(quads, normals, colours, zeros + middle, zeros, np.ones(len(quads), bool))


def block(low: ArrayLike, high: ArrayLike, colour: ArrayLike) -> Mesh:
    """Return a cuboid. Its first four faces are its right, front, left and back."""
    (x0, y0, z0), (x1, y1, z1) = np.asarray(low), np.asarray(high)
    return loft([[(x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)] for z in (z0, z1)], colour)


def circle(corners: int) -> Floats:
    """Return points round the unit circle."""
    angles = (np.arange(corners) + 0.5) * math.tau / corners
    return np.column_stack([np.cos(angles), np.sin(angles)])


def rod(start: ArrayLike, end: ArrayLike, radii_m: tuple[float, float], colour: ArrayLike) -> Mesh:
    """Return a cone between two points, with its radius at each."""
    ends = np.array([start, end], float)
    # The singular vectors after the first are at right angles to it, whichever way it points.
    across = circle(6) @ np.linalg.svd(ends[1:] - ends[:1])[2][1:]
    return loft(ends[:, None] + np.reshape(radii_m, (2, 1, 1)) * across, colour)


def turned(levels: ArrayLike, colour: ArrayLike, corners: int = 8) -> Mesh:
    """Return a solid of level ellipses. Each is a centre, then half its length and width."""
    rows = np.asarray(levels, float)
    rings = np.repeat(rows[:, None, :3], corners, axis=1)
    rings[..., :2] += rows[:, None, 3:] * circle(corners)
    return loft(rings, colour)


def ball(centre: ArrayLike, radii_m: ArrayLike, colour: ArrayLike, corners: int = 8) -> Mesh:
    """Return an ellipsoid in four bands, from the bottom up."""
    profile = np.array([(-1, 0.35), (-0.55, 0.85), (0.05, 1), (0.62, 0.8), (1, 0.3)])
    radii = np.asarray(radii_m, float)
    centres = np.asarray(centre) + profile[:, :1] * radii * UP
    return turned(np.hstack([centres, profile[:, 1:] * radii[:2]]), colour, corners)
