"""An explanation of the detector, over the picture that it explains."""

import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.display.canvas import Canvas, Label
from gaze_fusion_ros.display.style import INK, WHITE
from gaze_fusion_ros.display.tint import tinted

_MAX_OPACITY = 0.65
"""What lies under the peak must stay visible, as it is the answer."""


def title_of(method: str, subject: int | str, blank: int) -> str:
    """Name one road user or a number of objects, and how many of them the map does not show."""
    if isinstance(subject, int):
        subject = f"{subject} object{'' if subject == 1 else 's'}"
    return f"{method}: {subject}{f', {blank} left blank' if blank else ''}"


def draw_explanation(image: Image, heat: Floats, boxes: Floats, title: str) -> Image:
    """Return a map of the image's size, from 0 to 1, with the explained boxes outlined."""
    canvas = Canvas(tinted(image, heat, _MAX_OPACITY))
    outlines = [np.reshape(box[[0, 1, 2, 1, 2, 3, 0, 3, 0, 1]], (-1, 2)) for box in boxes]
    canvas.strokes(outlines, WHITE, 1, halo=False)
    canvas.place(Label(title, INK, size=16), [(8, 8)])
    return canvas.finish()
