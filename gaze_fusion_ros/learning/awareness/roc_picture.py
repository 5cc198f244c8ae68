"""The ROC curves as a picture. It uses the overlay's canvas, so it needs no plotting library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.display.canvas import Canvas, Label
from gaze_fusion_ros.display.style import INK, WHITE
from gaze_fusion_ros.learning.awareness.validation import Row

_WIDTH, _HEIGHT = 760, 1010
_ORIGIN_PX, _SIDE_PX = np.array([80, 720]), 630
_GRID = (228, 228, 228)
# Okabe and Ito's colours, which stay apart for the colour-blind, in OpenCV's order.
_COLOURS = (
    *((140, 140, 140), (195, 195, 195), (233, 180, 86), (178, 114, 0)),
    *((0, 159, 230), (167, 121, 204), (115, 158, 0), (0, 70, 213)),
)


def draw_roc(tables: Mapping[str, Sequence[Row]]) -> Image:
    """Return a panel under each title, side by side."""
    return np.concatenate([_panel(title, rows) for title, rows in tables.items()], axis=1)


def _panel(title: str, rows: Sequence[Row]) -> Image:
    canvas = Canvas(np.full((_HEIGHT, _WIDTH, 3), 255, np.uint8))

    def write(text: str, left: float, top: float, size: float = 12) -> None:
        canvas.place(Label(text, WHITE, size=size), [(left, top)])

    write(title, 20, 14, 17)
    write("Aware, and called aware (true positive rate)", 20, 54)
    write("Unaware, but called aware (false positive rate)", 220, 752)
    for share in np.linspace(0, 1, 6).tolist():
        lines = _pixels([(share, 0), (share, 1)]), _pixels([(0, share), (1, share)])
        canvas.strokes(lines, _GRID if share else INK, 1, halo=False)
        write(f"{share:.1f}", *(lines[0][0] + (-16, 6)))
        write(f"{share:.1f}", *(lines[1][0] + (-44, -11)))
    canvas.strokes([_pixels([(0, 0), (1, 1)])], _GRID, 1, halo=False)
    curves = [row for row in rows if row.roc]
    for number, (row, colour) in enumerate(zip(curves, _COLOURS, strict=True)):
        top = 792 + 26 * number
        key = np.array([[80.0, top + 10], [120, top + 10]])
        canvas.strokes([_pixels(row.roc), key], colour, 2, halo=False)
        write(row.method, 128, top)
        write(f"AUC {row.auc:.3f}", 480, top)
    return canvas.finish()


def _pixels(rates: Sequence[tuple[float, float]]) -> Floats:
    pixels: Floats = _ORIGIN_PX + np.array(rates, float) * (_SIDE_PX, -_SIDE_PX)
    return pixels
