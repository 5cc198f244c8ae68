"""The gaze in the picture: the fused patch, and a ring or an arrow at the border."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gaze_fusion_ros.display.canvas import GAZE, Canvas, TextLabel, at_each_pixel
from gaze_fusion_ros.display.fusion import Disc, Window, fuse
from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.geometry.camera import Camera, Intrinsics
from gaze_fusion_ros.results import Gaze
from gaze_fusion_ros.samples import SceneView
from gaze_fusion_ros.support.arrays import Floats, Image

_RADIUS_DEG = 4.0  # The parafovea, within which the eye still resolves much.
_LARGEST_SHARE = 0.05  # Of the width. In a long lens the patch would fill the picture.
_LIT = (255 * np.linspace(0.03, 1, 256) ** 0.55).astype(np.uint8)

_SIGMAS = 2  # The ring then holds the true gaze 86% of the time.
_AROUND = np.linspace(0, math.tau, 49)
_ARROW = np.array([[-14, -13], [0, 0], [-14, 13]])
_ARROW_INSET = np.array([10, 34])  # Clear of the status line.


def patch_shape(intrinsics: Intrinsics, pixel: Floats) -> tuple[Disc, int]:
    """Return the mask, and as many levels as soften its rim and leave its middle to the patch."""
    radius_px = float(
        min(
            intrinsics.matrix[0, 0] * math.tan(math.radians(_RADIUS_DEG)),
            intrinsics.width * _LARGEST_SHARE,
        )
    )
    return Disc(pixel[0], pixel[1], radius_px), int(math.log2(max(radius_px / 3.5, 2)))


def fuse_gaze_patch(picture: Image, camera: Camera, pixel: Floats, scene: SceneView | None) -> None:
    """Fuse in what the glasses see there. Where they give no image, light the picture up."""

    def patch(window: Window) -> Image:
        lit = np.asarray(cv2.LUT(picture[window], _LIT), np.uint8)
        return _warped(scene, camera, window, lit) if scene else lit

    fuse(picture, patch, *patch_shape(camera.lens, pixel))


def draw_gaze(canvas: Canvas, camera: Camera, gaze: Gaze, pixel: Floats | None) -> None:
    """Draw the gaze, whose pixel in the picture is given where it has one."""
    if pixel is not None and canvas.shows(pixel):
        ring = _ring(camera, pixel, math.radians(_SIGMAS * gaze.sigma_deg))
        canvas.curve(ring, GAZE, 2)
        canvas.dot(pixel, GAZE, 4)
        if gaze.region:
            _name(canvas, gaze.region, pixel, np.array([0, 1]))
    elif (outward := _outward(camera, gaze, pixel)) is not None:
        middle = np.array([canvas.width, canvas.height]) / 2
        room = np.maximum(middle - _ARROW_INSET * canvas.point_px, 1)
        tip = middle + outward / np.abs(outward / room).max()
        turned = _ARROW @ np.array([outward, [-outward[1], outward[0]]])
        arrows = [tip + (turned - outward * back) * canvas.point_px for back in (0, 13)]
        canvas.strokes(arrows, GAZE, 4)
        _name(canvas, gaze.region or "looking away", tip, -outward)


def _warped(scene: SceneView, camera: Camera, window: Window, otherwise: Image) -> Image:
    """Return the scene image as the road camera would see it. The road is far, so no parallax."""
    height, width = scene.image.shape[:2]
    intrinsics = scene.intrinsics.resized(width, height)
    sources = at_each_pixel(
        window, lambda pixels: intrinsics.pixels(camera.directions(pixels) @ scene.base_from_scene)
    )
    x, y = (np.nan_to_num(sources[..., axis], nan=-1) for axis in (0, 1))
    is_seen = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
    warped = cv2.remap(scene.image, x, y, cv2.INTER_LINEAR)
    return np.asarray(cv2.copyTo(warped, is_seen.astype(np.uint8), otherwise), np.uint8)


def _ring(camera: Camera, pixel: Floats, radius_rad: float) -> Floats:
    """Return the pixels of a cone round the gaze, which a lens stretches towards its edges."""
    ray = camera.lens.rays(pixel[None])[0]
    ray /= np.linalg.norm(ray)
    right = np.array([ray[2], 0, -ray[0]]) / math.hypot(ray[0], ray[2])
    sideways = np.outer(np.cos(_AROUND), right) + np.outer(np.sin(_AROUND), np.cross(ray, right))
    return camera.lens.pixels(ray * math.cos(radius_rad) + sideways * math.sin(radius_rad))


def _outward(camera: Camera, gaze: Gaze, pixel: Floats | None) -> Floats | None:
    """Return the unit vector from the picture's middle towards the gaze, or None in a blink."""
    if pixel is not None:
        x, y = pixel - np.array([camera.lens.width, camera.lens.height]) / 2
    elif gaze.direction_deg:
        x, y, _ = unit_vector(*np.radians(gaze.direction_deg)) @ camera.base_from_camera.rotation
    else:
        return None
    angle = math.atan2(y, x)
    return np.array([math.cos(angle), math.sin(angle)])


def _name(canvas: Canvas, text: str, pixel: Floats, side: Floats) -> None:
    label = TextLabel(text, GAZE)
    size = np.array(canvas.measure(label))
    x, y = pixel + side * (36 * canvas.point_px + size / 2) - size / 2
    canvas.place(label, [(x, y + rows * size[1]) for rows in (0, 1, -1, 2, -2, 3, -3, 4, -4)])
