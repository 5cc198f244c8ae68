"""What the scene camera of a driver's glasses would show, made from a road image."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.eye.calibration.model import direction_of
from gaze_fusion_ros.geometry.camera import Intrinsics
from tests.scene import BASE_FROM_OPTICAL


def pinhole(width, height, focal_px):
    matrix = np.array([[focal_px, 0, width / 2], [0, focal_px, height / 2], [0, 0, 1.0]])
    return Intrinsics(width, height, matrix, "plumb_bob", np.zeros(5))


SCENE_INTRINSICS = pinhole(960, 540, 520)
_CABIN_INTRINSICS = pinhole(1400, 800, 250)


def head(yaw_deg=0.0, pitch_deg=0.0, roll_deg=0.0):
    """Return `base_from_scene` for a head that is turned left, down and to the right shoulder."""
    turn = Rotation.from_euler("ZYX", [yaw_deg, pitch_deg, roll_deg], degrees=True)
    return turn.as_matrix() @ BASE_FROM_OPTICAL


def patchwork(seed, size=(1280, 720), count=500):
    """Return a picture of overlapping blocks, with about as many corners as a town."""
    rng = np.random.default_rng(seed)
    picture = np.full((size[1], size[0], 3), 120, np.uint8)
    for corner, sides in zip(
        rng.random((count, 2)) * size, rng.uniform(8, 90, (count, 2)), strict=True
    ):
        box = np.hstack([corner - sides / 2, sides]).astype(int).tolist()
        cv2.rectangle(picture, box, rng.integers(20, 235, 3).tolist(), -1)
    return picture


class Headset:
    """The cabin is dim and textured, and has pillars, a mirror and a dashboard before the road."""

    def __init__(self, seed=0, intrinsics=SCENE_INTRINSICS, gamma=0.6, gain=1.25, shutter_s=0.012):
        self.intrinsics, self._shutter_s = intrinsics, shutter_s
        self._rng = np.random.default_rng(seed)
        self._exposure = (
            (255 * gain * np.linspace(0, 1, 256) ** gamma).clip(0, 255).astype(np.uint8)
        )
        size = _CABIN_INTRINSICS.width, _CABIN_INTRINSICS.height
        self._cabin = patchwork(seed + 99, size, count=1500) // 4
        self._glass = np.zeros(size[::-1], np.uint8)
        cv2.fillConvexPoly(
            self._glass, np.array([[570, 330], [880, 330], [920, 440], [530, 440]]), 255
        )
        cv2.rectangle(self._glass, (745, 335, 60, 40), 0, -1)
        cv2.line(self._glass, (620, 330), (590, 440), 0, 16)

    def see(self, road_image, road_camera, pose_at, time_s):
        """Return the image at a time, blurred by the turn of `pose_at` within the exposure."""
        moments_s = time_s + self._shutter_s * np.linspace(-0.5, 0.5, 5)
        sharp = [self._sharp(road_image, road_camera, pose_at(t)) for t in moments_s]
        blurred = cv2.GaussianBlur(np.mean(sharp, axis=0, dtype=np.float32), (0, 0), 0.8)
        noisy = blurred + 2 * self._rng.standard_normal((*blurred.shape[:2], 1), np.float32)
        return cv2.LUT(noisy.clip(0, 255).astype(np.uint8), self._exposure)

    def _sharp(self, road_image, road_camera, base_from_scene):
        def warped(image, intrinsics, base_from_source):
            to_source = intrinsics.matrix @ base_from_source.T @ base_from_scene
            homography = to_source @ np.linalg.inv(self.intrinsics.matrix)
            size, flags = (
                (self.intrinsics.width, self.intrinsics.height),
                cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            )
            return cv2.warpPerspective(image, homography, size, flags=flags)

        road = warped(road_image, road_camera.lens, road_camera.base_from_camera.rotation)
        cabin = warped(self._cabin, _CABIN_INTRINSICS, BASE_FROM_OPTICAL)
        return cv2.copyTo(road, warped(self._glass, _CABIN_INTRINSICS, BASE_FROM_OPTICAL), cabin)


def sweep_deg(share):
    """Return where the marker is in the scene camera, as the head spirals outwards."""
    return np.array([19 * np.cos(6 * np.pi * share), 13 * np.sin(6 * np.pi * share)]) * share**0.5


def pupil_px(angles_deg, eye=0):
    """Return the pupil on an eyeball that a tilted camera sees from below and from the side."""
    camera = Rotation.from_euler("xyz", [15, (12, -12)[eye], (170, 8)[eye]], degrees=True)
    x, y, z = camera.apply(direction_of(angles_deg))
    return 96 + 330 * x / (4.5 - z) - 10 * (2 * eye - 1), 96 + 330 * y / (4.5 - z) + 15 * (
        2 * eye - 1
    )
