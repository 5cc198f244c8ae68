"""Places in an image that is turned by quarter turns, anticlockwise as `numpy.rot90` turns it."""

import numpy as np

from gaze_fusion_ros.arrays import Floats


def turned_size(size: tuple[int, int], quarter_turns: int) -> tuple[int, int]:
    """Return the width and height after the turn."""
    return (size[1], size[0]) if quarter_turns % 2 else size


def turned_points(points: Floats, size: tuple[int, int], quarter_turns: int) -> Floats:
    """Return where each row of pixels comes to lie. `size` is the image's before the turn."""
    for turn in range(quarter_turns % 4):
        points = np.column_stack([points[:, 1], size[turn % 2] - points[:, 0]])
    return points


def turned_boxes(boxes: Floats, size: tuple[int, int], quarter_turns: int) -> Floats:
    """Return the same for boxes."""
    corners = turned_points(boxes.reshape(-1, 2), size, quarter_turns).reshape(-1, 2, 2)
    return np.sort(corners, axis=1).reshape(-1, 4)
