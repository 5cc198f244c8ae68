"""The patch that is fused into the road image where the driver looks."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.display.fusion import Disc, Window, fuse
from gaze_fusion_ros.display.view import at_each_pixel
from gaze_fusion_ros.geometry.camera import Camera, Lens
from gaze_fusion_ros.samples import SceneView

_RADIUS_DEG = 4.0  # The parafovea, within which the eye still resolves much.
_LARGEST_SHARE = 0.05  # Of the width. In a long lens the patch would fill the picture.
_LIT = (255 * np.linspace(0.03, 1, 256) ** 0.55).astype(np.uint8)


def patch_shape(lens: Lens, pixel: Floats) -> tuple[Disc, int]:
    """Return the mask, and as many levels as soften its rim and leave its middle to the patch."""
    radius_px = float(
        min(lens.matrix[0, 0] * math.tan(math.radians(_RADIUS_DEG)), lens.width * _LARGEST_SHARE)
    )
    return Disc(pixel[0], pixel[1], radius_px), int(math.log2(max(radius_px / 3.5, 2)))


def fuse_gaze_patch(picture: Image, camera: Camera, pixel: Floats, scene: SceneView | None) -> None:
    """Fuse in what the glasses see there. Where they give no image, light the picture up."""

    def patch(window: Window) -> Image:
        lit = np.asarray(cv2.LUT(picture[window], _LIT), np.uint8)
        return _warped(scene, camera, window, lit) if scene else lit

    fuse(picture, patch, *patch_shape(camera.lens, pixel))


def _warped(scene: SceneView, camera: Camera, window: Window, otherwise: Image) -> Image:
    """Return the scene image as the road camera would see it. The road is far, so no parallax."""
    height, width = scene.image.shape[:2]
    lens = scene.lens.resized(width, height)
    sources = at_each_pixel(
        window, lambda pixels: lens.pixels(camera.directions(pixels) @ scene.base_from_scene)
    )
    x, y = (np.nan_to_num(sources[..., axis], nan=-1) for axis in (0, 1))
    is_seen = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
    warped = cv2.remap(scene.image, x, y, cv2.INTER_LINEAR)
    return np.asarray(cv2.copyTo(warped, is_seen.astype(np.uint8), otherwise), np.uint8)
