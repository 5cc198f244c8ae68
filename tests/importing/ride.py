"""Videos of one ride: the road camera's, and what the driver's glasses see of it."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.geometry.camera import Intrinsics

SIZE, FOCAL_PX = (320, 180), 240.0
SCENE_FOCAL_SHARE = 0.6
"""Of the width, which makes 80 degrees across."""


def texture(seed, size):
    width, height = size
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 10, width // 10, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def shaking(times_s, seed, sigma_deg, smooth_s):
    """Return pitch, yaw and roll that wander. One seed gives one course at any frame rate."""
    grid_s = np.arange(0, 100, 0.005)
    noise = np.random.default_rng(seed).normal(size=(3, len(grid_s)))
    course = gaussian_filter1d(noise, smooth_s / 0.005)
    return np.column_stack([np.interp(times_s, grid_s, c * sigma_deg / c.std()) for c in course])


def head_turns(times_s, seed):
    """Return a glance of up to 30 degrees every few seconds, each turn with minimum jerk."""
    random, angles = np.random.default_rng(seed), np.zeros((len(times_s), 3))
    start_s = times_s[0] + random.uniform(0, 2)
    while start_s < times_s[-1]:
        target, held_s = random.uniform(-1, 1, 3) * [6, 30, 3], random.uniform(0.7, 1.4)
        for sign, from_s in ((1, start_s), (-1, start_s + held_s)):
            part = np.clip((times_s - from_s) / 0.45, 0, 1)[:, None]
            angles += sign * target * part**3 * (10 - 15 * part + 6 * part**2)
        start_s += held_s + random.uniform(1, 3)
    return angles


def turned(image, focal_px, angles_deg, size, new_focal_px):
    rotation = Rotation.from_euler("xyz", angles_deg, degrees=True).as_matrix()
    source, target = pinhole(image.shape[1::-1], focal_px), pinhole(size, new_focal_px)
    return cv2.warpPerspective(image, target.matrix @ rotation @ np.linalg.inv(source.matrix), size)


def street(times_s, seed=0, speed_mps=6.0):
    """Return the road camera's frames of a drive between patterned walls, 10 m apart."""
    walls = cv2.threshold(texture(seed, (4000, 600)), 127, 200, cv2.THRESH_BINARY)[1] + 30
    x, y = (np.indices(SIZE).T - np.divide(SIZE, 2) + 0.5).transpose(2, 0, 1) / FOCAL_PX
    depth_m = np.minimum(np.minimum(5 / np.abs(x), 2.5 / np.abs(y)), 25)
    around = (np.arctan2(y, x) + np.pi) * 95
    frames = []
    for time_s in times_s:
        along = (depth_m + speed_mps * time_s) * 10
        image = cv2.remap(walls, np.float32(along), np.float32(around), cv2.INTER_LINEAR)
        frames.append(np.where(depth_m[..., None] < 25, image, 128).astype(np.uint8))
    return frames


def pinhole(size, focal_px):
    matrix = np.array([[focal_px, 0, size[0] / 2], [0, focal_px, size[1] / 2], [0, 0, 1]])
    return Intrinsics(*size, matrix, "plumb_bob", np.zeros(5))


def through_glasses(frames, times_s, focal_px, seed, size=SIZE):
    """Yield road frames as seen from a turning head in a cabin, darker, blurred and noisy."""
    angles = head_turns(times_s, seed) + shaking(times_s, seed + 1000, 0.3, 0.1)
    angles += shaking(times_s, seed + 2000, 1.0, 0.5)
    cabin, random = texture(seed + 3000, (1600, 700)) // 5 + 1, np.random.default_rng(seed)
    cabin[230:410, 590:1010] = 0  # The windscreen, 70 degrees wide.
    own_focal_px = size[0] * SCENE_FOCAL_SHARE
    for frame, head in zip(frames, angles, strict=True):
        outside = turned(frame, focal_px, head, size, own_focal_px)
        inside = turned(cabin, 300, head, size, own_focal_px)
        image = cv2.GaussianBlur(np.where(inside > 0, inside, outside * 0.8), (0, 0), 0.7)
        yield np.clip(image + random.normal(0, 2, (*size[::-1], 1)), 0, 255).astype(np.uint8)
