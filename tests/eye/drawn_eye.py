"""Infrared pictures of an eye, drawn, whose pupil is known exactly."""

import cv2
import numpy as np

SKIN, SCLERA, IRIS, PUPIL, LASH, GLINT = 150, 185, 95, 25, 35, 255


def draw_eye(
    center_px,
    size=(192, 192),
    *,
    closed=False,
    seed=0,
    axes_px=None,
    angle_deg=0.0,
    lid=0.0,
    lashes=0,
    iris=IRIS,
):
    """Return a grey image of `size` (width, height). The lids follow the pupil, wherever it is.

    A glint lies on the pupil's edge. `lid` is the share of the pupil's height that the upper lid
    hides, and `lashes` the number that hang across it.
    """
    random = np.random.default_rng(seed)
    width, height = size
    unit = min(size) / 14
    length, breadth = axes_px or (2 * unit, 2 * unit)
    y, x = np.mgrid[:height, :width].astype(np.float32)
    x, y = x - center_px[0], y - center_px[1]
    image = np.full((height, width), SKIN, np.float32)

    def paint(level, depth_px):
        image[:] += (level - image) * np.clip(depth_px + 0.5, 0, 1)

    def stroke(across, top, bottom, slope):
        inside = np.minimum(y - top, bottom - y)
        paint(LASH, np.minimum(unit / 20 - abs(x - across - slope * (y - top)), inside))

    if closed:
        upper = -(x**2) / (30 * unit)
        paint(LASH + 30, unit / 6 - abs(y - upper))
    else:
        cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
        radii = np.hypot((x * cos + y * sin) / length, (y * cos - x * sin) / breadth) * 2
        paint(SCLERA, np.inf)
        paint(iris, max(2.8 * unit, 0.8 * length) - np.hypot(x, y))
        paint(PUPIL, (1 - radii) * breadth / 2)
        paint(GLINT, unit / 6 - np.hypot(x - 0.35 * length, y - 0.35 * breadth))
        reach = max(2.2 * unit, 0.7 * length)
        upper = (length * (lid - 0.5) if lid else -reach) + x**2 / (16 * unit)
        paint(SKIN, np.maximum(upper - y, y - 1.15 * reach + x**2 / (16 * unit)))
        for across in np.linspace(-0.6, 0.6, lashes + 2)[1:-1] * length:
            stroke(across, -reach, 0, 0.1)
    for across in random.uniform(-5, 5, 14) * unit:
        root = upper[0, int(np.clip(across + center_px[0], 0, width - 1))]
        top = root if closed else root - unit
        stroke(across, top, top + unit, across / (12 * unit))
    image = cv2.GaussianBlur(image, (0, 0), 0.7) + random.normal(0, 2, image.shape)
    return np.clip(image, 0, 255).round().astype(np.uint8)
