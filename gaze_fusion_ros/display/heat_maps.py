"""The attention phases' heat maps as one picture."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np

from gaze_fusion_ros.adapters.replay import Output
from gaze_fusion_ros.adapters.replay_folder import HEAT_MAPS
from gaze_fusion_ros.adapters.summary import Summary
from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.awareness.phase_maps import PHASES, PhaseMaps
from gaze_fusion_ros.display.backdrop import backdrop
from gaze_fusion_ros.display.canvas import Canvas, Label
from gaze_fusion_ros.display.style import INK, WHITE
from gaze_fusion_ros.display.tint import tinted
from gaze_fusion_ros.results import FrameResult, Phase
from gaze_fusion_ros.samples import Frame


def draw_heat_map(maps: PhaseMaps, phase: Phase, background: Image) -> Image:
    """Return one phase's map over a dimmed picture from the road camera, scaled to its own peak."""
    heat = cv2.resize(maps.heat(phase), background.shape[1::-1])
    # Most of the time is spent straight ahead. The root keeps the other looks visible beside it.
    canvas = Canvas(tinted(background, np.sqrt(heat / max(heat.max(), 1e-9))))
    canvas.place(
        Label(f"{phase.capitalize()}: {maps.seconds(phase):.1f} s", INK, size=16), [(8, 8)]
    )
    return canvas.finish()


def draw_heat_maps(maps: PhaseMaps, background: Image) -> Image:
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
            picture = draw_heat_maps(maps, self._background)
            self._path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())


HEAT_MAP_PICTURE = Output(HEAT_MAPS, lambda path: nullcontext(_Picture(path)))
"""For the `outputs` of `replay`."""
