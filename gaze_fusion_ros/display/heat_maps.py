"""The attention phases' heat maps as one picture."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from gaze_fusion_ros.adapters.replay import Output
from gaze_fusion_ros.adapters.replay_folder import HEAT_MAPS
from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.awareness.phase_maps import PHASES, PhaseMapper, PhaseMaps
from gaze_fusion_ros.display.backdrop import backdrop
from gaze_fusion_ros.display.canvas import Canvas, Label
from gaze_fusion_ros.display.style import INK, WHITE
from gaze_fusion_ros.results import FrameResult, Phase
from gaze_fusion_ros.samples import Frame


def tinted(background: Image, level: Floats, max_opacity: float = 0.9) -> Image:
    """Return levels from 0 to 1 in colour, over a dimmed grey picture of the same size."""
    colours = cv2.applyColorMap((255 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)
    opacity = np.minimum(3 * level, max_opacity)[..., None]
    grey = 0.6 * background.mean(axis=2, keepdims=True)
    return np.asarray(grey + (colours - grey) * opacity, np.uint8)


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


@contextmanager
def _drawing(path: Path) -> Iterator[Callable[[Frame, FrameResult], None]]:
    mapper, backgrounds = PhaseMapper(), list[Image]()

    def add(frame: Frame, result: FrameResult) -> None:
        mapper.add(frame.camera.lens, result)
        if not backgrounds:
            backgrounds.append(backdrop(frame)[0])

    yield add
    if maps := mapper.maps():
        path.write_bytes(cv2.imencode(".png", draw_heat_maps(maps, backgrounds[0]))[1].tobytes())


HEAT_MAP_PICTURE = Output(HEAT_MAPS, _drawing)
"""For the `outputs` of `replay`."""
