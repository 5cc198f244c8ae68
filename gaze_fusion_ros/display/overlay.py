"""A frame and its result as one picture: road users, gaze, warnings and the inputs' state."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gaze_fusion_ros.display.above import ViewFromAbove
from gaze_fusion_ros.display.canvas import (
    COLOURS,
    INK,
    WHITE,
    Canvas,
    Colour,
    TextLabel,
    backdrop,
    ground_pixels,
)
from gaze_fusion_ros.display.gaze import draw_gaze, fuse_gaze_patch
from gaze_fusion_ros.formats.summary import DriveClock
from gaze_fusion_ros.geometry.boxes import area, intersection
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.results import FrameResult, Noticing, RoadUser
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Bools, Floats, Image

UNCLASSIFIED = "object"

_MOST_WARNINGS = 3  # More would hide the road. The others' boxes still show them.
_MARGIN = 6
_WARNING_SIGN = [np.array([[0.5, 0], [1.05, 1], [-0.05, 1], [0.5, 0]])]

_SIGNS: dict[Noticing, list[Floats]] = {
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
_NO_BOXES = np.empty((0, 4))


@dataclass(frozen=True, slots=True)
class Timecode:
    """Finds a frame in a replay's other files."""

    time_s: float
    """As in the study's tables."""
    number: int
    """Its line of `frames.jsonl`, from 1."""


class Timecodes:
    """Counts a replay's frames."""

    def __init__(self) -> None:
        self._clock: DriveClock | None = None
        self._count = 0

    def add(self, frame: Frame) -> Timecode:
        """Take the next frame."""
        self._clock = self._clock or DriveClock(frame.drive_start_s)
        self._count += 1
        return Timecode(self._clock.time_s(frame.stamp_ns), self._count)


def class_name(user: RoadUser) -> str:
    """Return what people are told that it is."""
    return user.label.text if user.is_classified else UNCLASSIFIED


def draw_overlay(frame: Frame, result: FrameResult, timecode: Timecode | None = None) -> Image:
    """Return a new picture. What comes first here has first claim to room for its labels."""
    picture, declared = backdrop(frame)
    camera = Camera(declared.lens, result.base_from_camera or declared.base_from_camera)
    canvas, gaze, intrinsics = Canvas(picture), result.gaze, frame.camera.lens
    zoom = np.array([canvas.width / intrinsics.width, canvas.height / intrinsics.height])
    pixel = (np.array(gaze.pixel) + 0.5) * zoom - 0.5 if gaze and gaze.pixel else None
    if pixel is not None and canvas.shows(pixel):
        fuse_gaze_patch(picture, declared, pixel, frame.scene)
    _draw_warnings(canvas, result)
    _draw_status(canvas, result)
    _draw_timecode(canvas, result, timecode)
    above = _place_view_from_above(canvas) if result.status.sources else None
    figures = list(_figures(result, zoom, (canvas.width - 1, canvas.height - 1)))
    # The path of one that is out of sight, such as a follower's, would cross the whole picture.
    pictured = [f for f in figures if f.is_warned_of or f.user.box is not None]
    _draw_road_users(canvas, camera, pictured if above else figures)
    if gaze:
        draw_gaze(canvas, camera, gaze, pixel)
    if above:
        above.draw([(figure.user, figure.colour, figure.is_warned_of) for figure in figures])
    return canvas.finish()


def _draw_warnings(canvas: Canvas, result: FrameResult) -> None:
    """List the most urgent warnings."""
    names = {user.id: f"{class_name(user)} {user.id}" for user in result.objects}
    top = margin = _MARGIN * canvas.point_px
    for rank, warning in enumerate(result.warnings[:_MOST_WARNINGS]):
        name = names.get(warning.id, warning.id)
        text = f"{warning.level.upper()}   TTC {warning.ttc_s:.1f} s   {name}: {warning.reason}"
        label = TextLabel(text, COLOURS[warning.level], _WARNING_SIGN, 14 if rank else 18)
        fit = min((canvas.width - 4 * margin) / canvas.measure(label)[0], 1)
        label = replace(label, size=label.size * fit)
        width, height = canvas.measure(label)
        canvas.place(label, [((canvas.width - width) / 2, top)])
        top += height + margin / 2


def _draw_status(canvas: Canvas, result: FrameResult) -> None:
    """Give the inputs' state from the left, and the key from the right as far as it has room."""
    left = margin = _MARGIN * canvas.point_px
    for label in _states(result):
        width, height = canvas.measure(label)
        canvas.place(label, [(left, canvas.height - height - margin)])
        left += width + margin / 2
    right = canvas.width - margin
    key: list[Noticing] = ["not noticed", "noticed"] if result.gaze else ["unknown"]
    for noticing in key:
        text = noticing if result.gaze else "awareness unknown"
        label = TextLabel(text, COLOURS[noticing], _SIGNS[noticing])
        width, height = canvas.measure(label)
        canvas.place(label, [(right - width, canvas.height - height - margin)])
        right -= width + margin / 2


def _draw_timecode(canvas: Canvas, result: FrameResult, timecode: Timecode | None) -> None:
    """Give it and the speed, above the inputs' state."""
    parts = [f"{timecode.time_s:.2f} s", f"frame {timecode.number}"] if timecode else []
    parts.append(f"{round(3.6 * result.ego.velocity_mps[0])} km/h" if result.ego else "no speed")
    label, margin = TextLabel("    ".join(parts), INK, size=15), _MARGIN * canvas.point_px
    below = canvas.measure(TextLabel("", INK))[1] + 1.5 * margin
    canvas.place(label, [(margin, canvas.height - below - canvas.measure(label)[1])])


def _place_view_from_above(canvas: Canvas) -> ViewFromAbove:
    """Put it on the right, above the key."""
    margin = _MARGIN * canvas.point_px
    below = canvas.measure(TextLabel("", INK))[1] + 1.5 * margin
    return ViewFromAbove(canvas, canvas.width - margin, canvas.height - below)


def _states(result: FrameResult) -> Iterator[TextLabel]:
    """An input that is not ok stands out in white."""
    gaze, ego = result.gaze, result.ego
    if result.status.camera != "ok":
        yield TextLabel(f"camera {result.status.camera}", WHITE)
    sources = result.status.sources
    yield from (TextLabel(f"{role} {state}", WHITE) for role, state in sources if state != "ok")
    if gaze is None:
        yield TextLabel(f"gaze {result.status.gaze}", WHITE)
    else:
        event = "blink" if gaze.event == "lost" else gaze.event
        yield TextLabel(f"gaze ok: {event}", INK)
    if ego is None:
        yield TextLabel(f"ego {result.status.ego}: paths are relative", WHITE)
    else:
        yield TextLabel(f"ego ok: {ego.source}, {round(math.degrees(ego.yaw_rate_rps))} deg/s", INK)
    if working := [role for role, state in sources if state == "ok"]:
        yield TextLabel(f"{', '.join(working)} ok", INK)


@dataclass(frozen=True, slots=True, eq=False)
class _Figure:
    """A road user as it is drawn."""

    user: RoadUser
    colour: Colour
    is_warned_of: bool
    box: Floats
    """NaN outside the picture."""
    covers: Floats
    """The boxes in front of it."""
    is_hidden: bool
    """Its box is mostly behind another, where a whole label would be clutter."""


def _draw_road_users(canvas: Canvas, camera: Camera, figures: list[_Figure]) -> None:
    """Draw the first on top, and with first claim to a label."""
    boxed = [figure for figure in figures if figure.user.box is not None]
    for figure in reversed(figures):
        _path(canvas, camera, figure)
    for figure in reversed(boxed):
        weight = 4 if figure.is_warned_of else 1 if figure.is_hidden else 2
        dash_px = (_DASH + 2 * weight) * canvas.point_px
        canvas.strokes(_outline(figure.box, figure.user.noticing, dash_px), figure.colour, weight)
    middles = np.tile(np.reshape([figure.box for figure in boxed], (-1, 2, 2)).mean(axis=1), 2)
    for figure in boxed:
        user, kept_clear = figure.user, _NO_BOXES if figure.is_warned_of else middles
        name = f"{class_name(user)} {user.id}, {'' if user.seen else '~'}{_range_m(user):.0f} m"
        label = TextLabel(name, figure.colour, _SIGNS[user.noticing])
        with_covers = np.concatenate([kept_clear, figure.covers])
        if figure.is_hidden or not _place(canvas, label, figure.box, with_covers):
            _place(canvas, replace(label, text=str(user.id)), figure.box, kept_clear)


def _figures(result: FrameResult, zoom: Floats, last_pixel: tuple[int, int]) -> Iterator[_Figure]:
    """Yield those that are warned of, then the nearest. `zoom` scales the full image's x and y."""
    levels = {warning.id: warning.level for warning in result.warnings}
    users = sorted(result.objects, key=lambda user: (user.id not in levels, _range_m(user)))
    corners = np.reshape([[np.nan] * 4 if u.box is None else u.box for u in users], (-1, 2, 2))
    boxes = (corners * zoom).clip(0, last_pixel).reshape(-1, 4)
    hides = intersection(boxes, boxes) > _HIDDEN_SHARE * area(boxes)[:, None]
    for row, user in enumerate(users):
        level = levels.get(user.id)
        front = slice(0 if level else row)
        colour, is_hidden = COLOURS[level or user.noticing], bool(hides[row, front].any())
        yield _Figure(user, colour, bool(level), boxes[row], boxes[front], is_hidden)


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
    pixels[_is_within(pixels, figure.covers)] = np.nan
    canvas.curve(pixels[:_PATH_POINTS], figure.colour, 2)
    for second in pixels[_PATH_POINTS:]:
        canvas.dot(second, figure.colour, 6)


def _outline(box: Floats, state: Noticing, dash_px: float) -> list[Floats]:
    """Return a whole frame if noticed, only its corners if not, and dashes if that is unknown."""
    left, top, right, bottom = box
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


def _place(canvas: Canvas, label: TextLabel, box: Floats, kept_clear: Floats) -> bool:
    """Put a label beside its box and off some others, if it has room."""
    left, top, right, bottom = box.tolist()
    (width, height), gap = canvas.measure(label), 3 * canvas.point_px
    tops = top - height - gap, bottom + gap, top - 2 * height - gap - 1
    corners = np.array([(x, y) for y in tops for x in (left, right - width)])
    is_free = ~_is_within(corners, kept_clear - (width, height, 0, 0))
    return canvas.place(label, corners[is_free].tolist()) is not None


def _is_within(pixels: Floats, boxes: Floats) -> Bools:
    """Return which pixels lie in any of the boxes."""
    (x, y), (left, top, right, bottom) = pixels.T[..., None], boxes.T
    is_within: Bools = ((left < x) & (x < right) & (top < y) & (y < bottom)).any(axis=1)
    return is_within
