"""Colours, lines and labels that stay legible on any background and at any size.

Places are in pixels. Weights and sizes are in points, which are pixels at 1280x720.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from gaze_fusion_ros.support.arrays import Floats, Image

Colour: TypeAlias = tuple[int, int, int]

WHITE: Colour = (255, 255, 255)
INK: Colour = (28, 24, 22)
GAZE: Colour = (255, 150, 255)
COLOURS: dict[str, Colour] = {
    "alert": (40, 40, 225),
    "advisory": (0, 175, 255),
    "noticed": (120, 225, 80),
    "not noticed": (255, 175, 95),
    "unknown": (205, 205, 205),
}

Point: TypeAlias = tuple[float, float]

_SMALLEST_POINT_PX = 0.75  # Keeps capitals 9 px high.
_FONT, _FONT_CAPITAL_PX = cv2.FONT_HERSHEY_SIMPLEX, 21
_FRACTION_BITS = 4
_FARTHEST_PX = 30_000  # OpenCV's fixed-point coordinates overflow beyond this.


def text_on(fill: Colour) -> Colour:
    """Return whichever of ink and white is legible on this colour."""
    blue, green, red = fill
    return INK if 0.114 * blue + 0.587 * green + 0.299 * red > 128 else WHITE


@dataclass(frozen=True, slots=True)
class Label:
    """A line of text on a plate, after a sign made of strokes in the unit square."""

    text: str
    fill: Colour
    sign: Sequence[Floats] = ()
    size: float = 12
    """The height of a capital."""


class Plate(NamedTuple):
    """The pixels that a label covers."""

    left: int
    top: int
    right: int
    bottom: int

    def overlaps(self, other: Plate) -> bool:
        """Tell whether the two share a pixel."""
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


class Canvas:
    """Draws on a picture. Labels are painted by `finish`, so that no line crosses one."""

    def __init__(self, picture: Image) -> None:
        self.picture = picture
        self.height: int = picture.shape[0]
        self.width: int = picture.shape[1]
        self.point_px = max(math.sqrt(self.width * self.height / (1280 * 720)), _SMALLEST_POINT_PX)
        self._labels: list[tuple[Label, Plate]] = []

    def strokes(
        self, strokes: Sequence[Floats], colour: Colour, weight: float, *, halo: bool = True
    ) -> None:
        """Draw each array of pixels as a line. A halo sets it off from a like background."""
        lines = [(stroke * 2**_FRACTION_BITS).astype(np.int32) for stroke in strokes]
        thickness = max(round(weight * self.point_px), 1)
        layers = [(INK, thickness + 2 * round(self.point_px))] * halo + [(colour, thickness)]
        for paint, width_px in layers if lines else ():
            cv2.polylines(self.picture, lines, False, paint, width_px, cv2.LINE_AA, _FRACTION_BITS)  # noqa: FBT003

    def curve(self, pixels: Floats, colour: Colour, weight: float, *, halo: bool = True) -> None:
        """Draw a line through projected points, broken where the lens does not see them."""
        is_seen = np.concatenate([[False], np.abs(pixels).max(axis=1) < _FARTHEST_PX, [False]])
        ends = np.flatnonzero(is_seen[1:] != is_seen[:-1]).reshape(-1, 2)
        self.strokes([pixels[start:stop] for start, stop in ends], colour, weight, halo=halo)

    def dot(self, pixel: Floats, colour: Colour, diameter: float) -> None:
        """Draw a dot, if it is in the picture."""
        if self.shows(pixel):
            self.strokes([np.array([pixel, pixel])], colour, diameter)

    def shows(self, pixel: Floats) -> bool:
        """Tell whether a pixel, which may be NaN, is in the picture."""
        return bool(0 <= pixel[0] < self.width and 0 <= pixel[1] < self.height)

    def measure(self, label: Label) -> tuple[int, int]:
        """Return the width and height of a label's plate."""
        capital_px = label.size * self.point_px
        (text_px, _), _ = cv2.getTextSize(label.text, _FONT, *self._font(label))
        margins = 2.3 if label.sign else 0.9
        return round(text_px + margins * capital_px), round(1.8 * capital_px)

    def place(self, label: Label, corners: Sequence[Point]) -> Plate | None:
        """Put a label at the first free one of these top left corners, moved into the picture."""
        width, height = self.measure(label)
        for x, y in corners:
            left = round(max(min(x, self.width - width), 0))
            top = round(max(min(y, self.height - height), 0))
            plate = Plate(left, top, left + width, top + height)
            if not any(plate.overlaps(other) for _, other in self._labels):
                self._labels.append((label, plate))
                return plate
        return None

    def finish(self) -> Image:
        """Paint the labels, and return the picture."""
        for label, (left, top, right, bottom) in self._labels:
            cv2.rectangle(self.picture, (left, top), (right - 1, bottom - 1), label.fill, -1)
            capital_px, ink = label.size * self.point_px, text_on(label.fill)
            corner = np.array([left, top]) + np.array([0.45, 0.4]) * capital_px
            sign = [corner + stroke * (capital_px - 1) for stroke in label.sign]
            self.strokes(sign, ink, label.size / 10, halo=False)
            x, y = corner + np.array([1.4 if sign else 0, 1]) * capital_px
            scale, thickness = self._font(label)
            origin = round(x), round(y)
            cv2.putText(self.picture, label.text, origin, _FONT, scale, ink, thickness, cv2.LINE_AA)
        return self.picture

    def _font(self, label: Label) -> tuple[float, int]:
        capital_px = label.size * self.point_px
        return capital_px / _FONT_CAPITAL_PX, max(round(capital_px / 10), 1)
