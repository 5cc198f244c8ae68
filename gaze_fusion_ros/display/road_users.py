"""Each road user's path, box and label. Line and sign tell the awareness, as the colour does."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.display.canvas import Canvas, Label, Point
from gaze_fusion_ros.display.style import COLOURS, Attention, Colour
from gaze_fusion_ros.display.view import ground_pixels
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.hazards.policy import AWARE
from gaze_fusion_ros.results import FrameResult, RoadUser

SIGNS: dict[Attention, list[Floats]] = {
    "noticed": [np.array([[0, 0.55], [0.35, 0.95], [1, 0.1]])],
    "not noticed": [np.array([[0.1, 0.1], [0.9, 0.9]]), np.array([[0.1, 0.9], [0.9, 0.1]])],
    "unknown": [
        np.array([[0.2, 0.2], [0.35, 0], [0.65, 0], [0.8, 0.25], [0.5, 0.5], [0.5, 0.62]]),
        np.array([[0.5, 0.97], [0.5, 1]]),
    ],
}
"""A tick, a cross and a question mark."""
_SHORTEST_PATH_M = 2.0  # Less is the noise of a road user that stands.
_PATH_POINTS = 41  # A straight path is curved in a wide lens.
_DASH = 16
_HIDDEN_SHARE = 0.6


@dataclass(frozen=True, slots=True, eq=False)
class _Figure:
    """A road user as it is drawn. A box is two rows: its top left and bottom right pixels."""

    user: RoadUser
    box: Floats | None
    colour: Colour
    is_warned_of: bool
    covers: Floats
    """The boxes in front of it."""

    @property
    def is_hidden(self) -> bool:
        """Whether its box is mostly behind another, where a whole label would be clutter."""
        if self.box is None:
            return True
        overlaps = np.diff(self.covers.clip(*self.box), axis=1).prod(axis=2)
        return bool((overlaps > _HIDDEN_SHARE * np.diff(self.box, axis=0).prod()).any())


def draw_road_users(canvas: Canvas, camera: Camera, result: FrameResult, zoom: Floats) -> None:
    """Draw those that are warned of, then the nearest, on top and with first claim to a label.

    `zoom` takes x and y from the full image to the picture.
    """
    figures = list(_figures(result, zoom, (canvas.width - 1, canvas.height - 1)))
    boxed = [(each, each.box, each.is_hidden) for each in figures if each.box is not None]
    for figure in reversed(figures):
        _path(canvas, camera, figure)
    for figure, box, is_hidden in reversed(boxed):
        weight = 4 if figure.is_warned_of else 1 if is_hidden else 2
        dash_px = (_DASH + 2 * weight) * canvas.point_px
        canvas.strokes(_outline(box, attention(figure.user), dash_px), figure.colour, weight)
    middles = [[box.mean(axis=0).tolist()] * 2 for _, box, _ in boxed]
    for figure, box, is_hidden in boxed:
        user, kept_clear = figure.user, [] if figure.is_warned_of else middles
        name = f"{user.label.text} {user.id}, {'' if user.seen else '~'}{_range_m(user):.0f} m"
        label = Label(name, figure.colour, SIGNS[attention(user)])
        if is_hidden or not _place(canvas, label, box, kept_clear + figure.covers.tolist()):
            _place(canvas, replace(label, text=str(user.id)), box, kept_clear)


def _figures(result: FrameResult, zoom: Floats, last_pixel: tuple[int, int]) -> Iterator[_Figure]:
    levels = {warning.id: warning.level for warning in result.warnings}
    covers = nothing = np.empty((0, 2, 2))
    for user in sorted(result.objects, key=lambda user: (user.id not in levels, _range_m(user))):
        box = None if user.box is None else (user.box.reshape(2, 2) * zoom).clip(0, last_pixel)
        level = levels.get(user.id)
        colour = COLOURS[level or attention(user)]
        yield _Figure(user, box, colour, bool(level), nothing if level else covers)
        if box is not None:
            covers = np.concatenate([covers, box[None]])


def attention(user: RoadUser) -> Attention:
    """Return whether the driver has noticed a road user."""
    if user.awareness is None:
        return "unknown"
    return "noticed" if user.awareness >= AWARE else "not noticed"


def _range_m(user: RoadUser) -> float:
    return math.hypot(*user.position_m)


def _path(canvas: Canvas, camera: Camera, figure: _Figure) -> None:
    """Draw a dot a second, and nothing behind the boxes that cover the path."""
    times_s, x, y = figure.user.path.T
    if math.hypot(x[-1] - x[0], y[-1] - y[0]) < _SHORTEST_PATH_M:
        return
    at_s = np.concatenate(
        [np.linspace(0, times_s[-1], _PATH_POINTS), np.arange(1, math.floor(times_s[-1]) + 1)]
    )
    places_m = np.column_stack([np.interp(at_s, times_s, x), np.interp(at_s, times_s, y)])
    pixels = ground_pixels(camera, places_m)
    low, high = figure.covers[:, :1], figure.covers[:, 1:]
    pixels[((low < pixels) & (pixels < high)).all(axis=2).any(axis=0)] = np.nan
    canvas.curve(pixels[:_PATH_POINTS], figure.colour, 2)
    for second in pixels[_PATH_POINTS:]:
        canvas.dot(second, figure.colour, 6)


def _outline(box: Floats, state: Attention, dash_px: float) -> list[Floats]:
    """Return a whole frame if noticed, only its corners if not, and dashes if that is unknown."""
    (left, top), (right, bottom) = box
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    before, after = corners[[3, 0, 1, 2]] - corners, corners[[1, 2, 3, 0]] - corners
    if state == "noticed":
        return [corners[[0, 1, 2, 3, 0]]]
    if state == "not noticed":
        return list(np.stack([corners + before / 4, corners, corners + after / 4], axis=1))
    dashes: list[Floats] = []
    for corner, side in zip(corners, after, strict=True):
        count = max(round(math.hypot(*side) / dash_px), 2)
        shares = ((np.arange(count + 1)[:, None] + [-0.2, 0.2]) / count).clip(0, 1)
        dashes += list(corner + shares[..., None] * side)
    return dashes


def _place(canvas: Canvas, label: Label, box: Floats, kept_clear: list[list[Point]]) -> bool:
    """Put a label beside its box and off some others, if it has room."""
    (left, top), (right, bottom) = box.tolist()
    (width, height), gap = canvas.measure(label), 3 * canvas.point_px
    corners = [
        (x, y)
        for y in (top - height - gap, bottom + gap, top - 2 * height - gap - 1)
        for x in (left, right - width)
        if not any(
            x1 - width < x < x2 and y1 - height < y < y2 for (x1, y1), (x2, y2) in kept_clear
        )
    ]
    return canvas.place(label, corners) is not None
