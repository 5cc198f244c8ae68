"""Maps of attention and of the detector's explanations, as colour over a picture."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np

from gaze_fusion_ros.adapters.replay import Output
from gaze_fusion_ros.awareness.phase_maps import PHASES, PhaseMaps
from gaze_fusion_ros.display.canvas import INK, WHITE, Canvas, TextLabel, backdrop
from gaze_fusion_ros.formats.replay_folder import HEAT_MAPS
from gaze_fusion_ros.formats.summary import Summary
from gaze_fusion_ros.results import FrameResult, Phase
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Floats, Image

_DIMMED = np.full((3, 3), 0.2)
"""Takes a colour to 60% of its grey."""

_MAX_OPACITY = 0.65
"""What lies under the peak must stay visible, as it is the answer."""


def draw_heat_map(maps: PhaseMaps, phase: Phase, background: Image) -> Image:
    """Return one phase's map over a dimmed picture from the road camera, scaled to its own peak."""
    heat = cv2.resize(maps.heat(phase), background.shape[1::-1])
    # Most of the time is spent straight ahead. The root keeps the other looks visible beside it.
    canvas = Canvas(tinted(background, np.sqrt(heat / max(heat.max(), 1e-9))))
    canvas.place(
        TextLabel(f"{phase.capitalize()}: {maps.seconds(phase):.1f} s", INK, size=16), [(8, 8)]
    )
    return canvas.finish()


def tinted(background: Image, level: Floats, max_opacity: float = 0.9) -> Image:
    """Return levels from 0 to 1 in colour, over a dimmed grey picture of the same size."""
    colours = cv2.applyColorMap((255 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)
    opacity = np.minimum(3 * level, max_opacity, dtype=np.float32)
    grey = cv2.transform(background, _DIMMED)
    return np.asarray(cv2.blendLinear(colours, grey, opacity, 1 - opacity), np.uint8)


def _draw_heat_maps(maps: PhaseMaps, background: Image) -> Image:
    """Return the three maps, one below the other."""
    panels = [draw_heat_map(maps, phase, background) for phase in PHASES]
    for panel in panels[1:]:
        panel[:2] = WHITE
    return np.concatenate(panels)


class _Picture:
    """Draws the replay's maps over its first frame."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._background: Image | None = None

    def __call__(self, frame: Frame, _: FrameResult) -> None:
        if self._background is None:
            self._background = backdrop(frame)[0]

    def conclude(self, _: Summary, maps: PhaseMaps | None) -> None:
        if maps and self._background is not None:
            picture = _draw_heat_maps(maps, self._background)
            self._path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())


HEAT_MAP_PICTURE = Output(HEAT_MAPS, lambda path: nullcontext(_Picture(path)))
"""For the `outputs` of `replay`."""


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
    canvas.place(TextLabel(title, INK, size=16), [(8, 8)])
    return canvas.finish()
