"""Projects faces through a pinhole camera, and fills them."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats, Image, Ints
from gaze_fusion_ros.geometry.camera import Lens
from gaze_fusion_ros.geometry.rigid import Rigid
from gaze_fusion_ros.simulation.pictures.mesh import Mesh

_NEAREST_M = 0.2
_FRACTION_BITS = 4
_SMALLEST_RADIUS_PX = 1.2


def resized(lens: Lens, factor: float) -> Lens:
    """Return the same view with this many times the pixels each way."""
    matrix = lens.matrix * [[factor], [factor], [1]]
    matrix[:2, 2] += (factor - 1) / 2  # The first pixel's centre stays at zero.
    size = round(lens.width * factor), round(lens.height * factor)
    return Lens(*size, matrix, lens.model, lens.distortion)


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """A camera without distortion, somewhere in the world."""

    lens: Lens
    world_from_camera: Rigid

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.lens.width, self.lens.height

    def resized(self, factor: float) -> View:
        """Return the same view with this many times the pixels each way."""
        return View(resized(self.lens, factor), self.world_from_camera)

    def seen(self, mesh: Mesh) -> Mesh:
        """Return the faces that are in view, turned to the camera and large enough to show."""
        centres, radii = mesh.spheres
        offsets = centres - self.world_from_camera.translation
        x, y, z = (offsets @ self.world_from_camera.rotation).T
        focal_px = self.lens.matrix[0, 0]
        shows = (np.einsum("ij,ij->i", offsets, mesh.normals) < 0) & (z + radii > _NEAREST_M)
        shows &= radii * focal_px > _SMALLEST_RADIUS_PX * z
        for across, length_px in zip((x, y), self.size, strict=True):
            slope = length_px / 2 / focal_px
            shows &= np.abs(across) - slope * z < radii * np.hypot(1, slope)
        return mesh[np.flatnonzero(shows)]

    def far_to_near(self, mesh: Mesh, further_m: Floats) -> Mesh:
        """Return the faces in the order of drawing, each counting as this much further off."""
        eye = self.world_from_camera.translation
        parts_m, things_m = (
            np.linalg.norm(at - eye, axis=1) for at in (mesh.anchors, mesh.origins)
        )
        return mesh[np.lexsort([-parts_m, -things_m - further_m])]

    def outlines(self, quads: Floats) -> list[Ints]:
        """Return the corners of what is ahead of the camera, in fixed-point pixels."""
        points = self.world_from_camera.inverse().apply(quads.reshape(-1, 3)).reshape(-1, 4, 3)
        outlines = list(self._fixed_point(points))
        for row in np.flatnonzero((points[..., 2] < _NEAREST_M).any(axis=1)):
            outlines[row] = self._fixed_point(_ahead(points[row]))
        return outlines

    def fill(self, image: Image, quads: Floats, colours: Floats) -> None:
        """Draw the faces in their order."""
        for outline, colour in zip(self.outlines(quads), colours.tolist(), strict=True):
            if len(outline):
                cv2.fillConvexPoly(image, outline, colour, cv2.LINE_8, _FRACTION_BITS)

    def box(self, mesh: Mesh) -> Floats | None:
        """Return the box round a shape's silhouette, cut to the image, or None outside it."""
        outlines = self.outlines(self.seen(mesh).quads)
        corners = np.concatenate([np.empty((0, 2)), *outlines]) / 2**_FRACTION_BITS
        if not len(corners):
            return None
        box: Floats = np.hstack([corners.min(axis=0), corners.max(axis=0)]).clip(0, self.size * 2)
        return box if (box[2:] > box[:2]).all() else None

    def _fixed_point(self, points: Floats) -> Ints:
        plane = points[..., :2] / np.maximum(points[..., 2:], _NEAREST_M)
        pixels = plane * self.lens.matrix.diagonal()[:2] + self.lens.matrix[:2, 2]
        fixed: Ints = np.rint(pixels * 2**_FRACTION_BITS).astype(np.int32)
        return fixed


def _ahead(corners: Floats) -> Floats:
    """Cut off what is behind the nearest plane (Sutherland and Hodgman, 1974)."""
    kept = []
    for start, end in zip(corners[[-1, 0, 1, 2]], corners, strict=True):
        if (start[2] < _NEAREST_M) != (end[2] < _NEAREST_M):
            kept.append(start + (end - start) * (_NEAREST_M - start[2]) / (end[2] - start[2]))
        if end[2] >= _NEAREST_M:
            kept.append(end)
    return np.reshape(kept, (-1, 3))
