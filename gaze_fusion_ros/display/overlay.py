"""A frame and its result as one picture, with the warnings and the inputs' state in panels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gaze_fusion_ros.display.canvas import COLOURS, INK, WHITE, Canvas, Label
from gaze_fusion_ros.display.gaze import draw_gaze, fuse_gaze_patch
from gaze_fusion_ros.display.road_users import SIGNS, draw_road_users
from gaze_fusion_ros.display.view import backdrop
from gaze_fusion_ros.results import FrameResult, Noticing
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Image

_MOST_WARNINGS = 3  # More would hide the road. The others' boxes still show them.
_MARGIN = 6
_WARNING_SIGN = [np.array([[0.5, 0], [1.05, 1], [-0.05, 1], [0.5, 0]])]


def draw_warnings(canvas: Canvas, result: FrameResult) -> None:
    """List the most urgent warnings."""
    names = {user.id: f"{user.label.text} {user.id}" for user in result.objects}
    top = margin = _MARGIN * canvas.point_px
    for rank, warning in enumerate(result.warnings[:_MOST_WARNINGS]):
        name = names.get(warning.id, warning.id)
        text = f"{warning.level.upper()}   TTC {warning.ttc_s:.1f} s   {name}: {warning.reason}"
        label = Label(text, COLOURS[warning.level], _WARNING_SIGN, 14 if rank else 18)
        fit = min((canvas.width - 4 * margin) / canvas.measure(label)[0], 1)
        label = replace(label, size=label.size * fit)
        width, height = canvas.measure(label)
        canvas.place(label, [((canvas.width - width) / 2, top)])
        top += height + margin / 2


def draw_status(canvas: Canvas, result: FrameResult) -> None:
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
        label = Label(text, COLOURS[noticing], SIGNS[noticing])
        width, height = canvas.measure(label)
        canvas.place(label, [(right - width, canvas.height - height - margin)])
        right -= width + margin / 2


def _states(result: FrameResult) -> Iterator[Label]:
    """An input that is not ok stands out in white."""
    gaze, ego = result.gaze, result.ego
    if result.status.camera != "ok":
        yield Label(f"camera {result.status.camera}", WHITE)
    if gaze is None:
        yield Label(f"gaze {result.status.gaze}", WHITE)
    else:
        event = "blink" if gaze.event == "lost" else gaze.event
        yield Label(f"gaze ok: {event}", INK)
    if ego is None:
        yield Label(f"ego {result.status.ego}: paths are relative", WHITE)
    else:
        speed_kmh, turn_dps = (
            round(3.6 * ego.velocity_mps[0]),
            round(math.degrees(ego.yaw_rate_rps)),
        )
        yield Label(f"{ego.source}: {speed_kmh} km/h, {turn_dps} deg/s", INK)


def draw_overlay(frame: Frame, result: FrameResult) -> Image:
    """Return a new picture. What comes first here has first claim to room for its labels."""
    picture, camera = backdrop(frame)
    canvas, gaze, intrinsics = Canvas(picture), result.gaze, frame.camera.lens
    zoom = np.array([canvas.width / intrinsics.width, canvas.height / intrinsics.height])
    pixel = (np.array(gaze.pixel) + 0.5) * zoom - 0.5 if gaze and gaze.pixel else None
    if pixel is not None and canvas.shows(pixel):
        fuse_gaze_patch(picture, camera, pixel, frame.scene)
    draw_warnings(canvas, result)
    draw_status(canvas, result)
    draw_road_users(canvas, camera, result, zoom)
    if gaze:
        draw_gaze(canvas, camera, gaze, pixel)
    return canvas.finish()
