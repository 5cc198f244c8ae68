"""Boxes in an image: their overlap, and quarter turns. A box is a row [x1, y1, x2, y2]."""

import numpy as np

from gaze_fusion_ros.support.arrays import Floats


def area(boxes: Floats) -> Floats:
    """Return each box's area."""
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersection(a: Floats, b: Floats) -> Floats:
    """Return the area that each of `a` (rows) shares with each of `b` (columns)."""
    # x and y go on the first axis, since NumPy is slow over a short last one.
    rows, columns = a.T[:, :, None], b.T.copy()[:, None]
    sides = np.minimum(rows[2:], columns[2:], order="C")
    sides -= np.maximum(rows[:2], columns[:2], order="C")
    np.maximum(sides, 0, out=sides)
    shared: Floats = sides[0] * sides[1]
    return shared


def iou(a: Floats, b: Floats) -> Floats:
    """Return the intersection over union of each of `a` (rows) with each of `b` (columns)."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a)[:, None] + area(b) - shared, 1e-9)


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
