"""The picture to draw on, where things lie in it, and lines and labels that stay legible on it.

Places are in pixels. Weights and sizes are in points, which are pixels at 1280x720.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from gaze_fusion_ros.display.fusion import Window
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.vision.blur import blur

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

_GRID_PX = 8  # A lens bends so little over this distance that interpolation does not show.

_TALLEST_PX = 4096  # A narrow image is enlarged no further, or no encoder would take it.
_LEGIBLE_WIDTH_PX = 640
_RESTORED_WIDTH_PX = 1280  # An image that was shrunk for the detector grows back as far as this.
_AMPLE_WIDTH_PX = 1920  # A multiple of this shows no more, and takes far longer to encode.
_SKY, _GROUND, _RING, _HORIZON = (84, 66, 52), (44, 42, 42), (70, 66, 66), (140, 124, 112)
_RINGS_M = (10, 20, 40)


@dataclass(frozen=True, slots=True)
class TextLabel:
    """A line of text on a plate, after a sign made of strokes in the unit square."""

    text: str
    fill: Colour
    sign: Sequence[Floats] = ()
    size: float = 12
    """The height of a capital."""


class _Plate(NamedTuple):
    """The pixels that a label covers."""

    left: int
    top: int
    right: int
    bottom: int

    def overlaps(self, other: _Plate) -> bool:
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
        self._labels: list[tuple[TextLabel, _Plate]] = []
        self._taken: list[_Plate] = []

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

    def measure(self, label: TextLabel) -> tuple[int, int]:
        """Return the width and height of a label's plate."""
        capital_px = label.size * self.point_px
        (text_px, _), _ = cv2.getTextSize(label.text, _FONT, *self._font(label))
        margins = 2.3 if label.sign else 0.9
        return round(text_px + margins * capital_px), round(1.8 * capital_px)

    def place(self, label: TextLabel, corners: Sequence[Point]) -> _Plate | None:
        """Put a label at the first free one of these top left corners, moved into the picture."""
        width, height = self.measure(label)
        for x, y in corners:
            left = round(max(min(x, self.width - width), 0))
            top = round(max(min(y, self.height - height), 0))
            plate = _Plate(left, top, left + width, top + height)
            if not any(map(plate.overlaps, self._taken)):
                self._taken.append(plate)
                self._labels.append((label, plate))
                return plate
        return None

    def reserve(self, left: int, top: int, right: int, bottom: int) -> None:
        """Keep these pixels free of the labels that are placed from now on."""
        self._taken.append(_Plate(left, top, right, bottom))

    def finish(self) -> Image:
        """Paint the labels, and return the picture."""
        for label, (left, top, right, bottom) in self._labels:
            cv2.rectangle(self.picture, (left, top), (right - 1, bottom - 1), label.fill, -1)
            capital_px, ink = label.size * self.point_px, _text_on(label.fill)
            corner = np.array([left, top]) + np.array([0.45, 0.4]) * capital_px
            sign = [corner + stroke * (capital_px - 1) for stroke in label.sign]
            self.strokes(sign, ink, label.size / 10, halo=False)
            x, y = corner + np.array([1.4 if sign else 0, 1]) * capital_px
            scale, thickness = self._font(label)
            origin = round(x), round(y)
            cv2.putText(self.picture, label.text, origin, _FONT, scale, ink, thickness, cv2.LINE_AA)
        return self.picture

    def _font(self, label: TextLabel) -> tuple[float, int]:
        capital_px = label.size * self.point_px
        return capital_px / _FONT_CAPITAL_PX, max(round(capital_px / 10), 1)


def ground_pixels(camera: Camera, positions_m: Floats) -> Floats:
    """Return the pixel of each place on the ground, or NaN."""
    points = np.column_stack([positions_m, np.zeros(len(positions_m))])
    return camera.pixels(points - camera.base_from_camera.translation)


def at_each_pixel(window: Window, function: Callable[[Floats], Floats]) -> Floats:
    """Return a smooth function of rows of pixels for the whole window, from a coarse grid."""
    height, width = (span.stop - span.start for span in window)
    rows, columns = (
        span.start - 0.5 + _GRID_PX * (np.arange(math.ceil(size / _GRID_PX) + 2) - 0.5)
        for span, size in zip(window, (height, width), strict=True)
    )
    values = function(np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2))
    coarse = values.astype(np.float32).reshape(len(rows), len(columns), -1)
    fine = np.asarray(cv2.resize(coarse, None, fx=_GRID_PX, fy=_GRID_PX), np.float32)
    return fine[_GRID_PX : _GRID_PX + height, _GRID_PX : _GRID_PX + width]


def backdrop(frame: Frame) -> tuple[Image, Camera]:
    """Return a picture that may be drawn on, and the camera as it would be at that size.

    Every picture of a frame begins here, so that the blur holds for all.
    """
    intrinsics, image = frame.camera.lens, frame.image
    width = max(min(intrinsics.width, _RESTORED_WIDTH_PX), _LEGIBLE_WIDTH_PX)
    width = max(min(width, _TALLEST_PX * intrinsics.width // intrinsics.height), 1)
    height = max(round(intrinsics.height * width / intrinsics.width), 1)
    if image is None:
        picture = _plain(frame.camera, width, height).copy()
    elif image.shape[1] < width:
        picture = np.asarray(cv2.resize(image, (width, height)), np.uint8)
    else:
        # OpenCV averages quickly only by a whole factor.
        scale = 1 / max(image.shape[1] // _AMPLE_WIDTH_PX, 1)
        shrunk = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        picture = np.asarray(shrunk, np.uint8)
    if image is not None and frame.to_blur is not None:
        zoom = picture.shape[1] / intrinsics.width, picture.shape[0] / intrinsics.height
        blur(picture, frame.to_blur * np.tile(zoom, 2))
    return picture, _at_size(frame.camera, picture.shape[1], picture.shape[0])


def _text_on(fill: Colour) -> Colour:
    """Return whichever of ink and white is legible on this colour."""
    blue, green, red = fill
    return INK if 0.114 * blue + 0.587 * green + 0.299 * red > 128 else WHITE


def _at_size(camera: Camera, width: int, height: int) -> Camera:
    return Camera(camera.lens.resized(width, height), camera.base_from_camera)


@lru_cache(maxsize=1)
def _plain(full_camera: Camera, width: int, height: int) -> Image:
    camera = _at_size(full_camera, width, height)
    whole = slice(0, height), slice(0, width)
    is_sky = at_each_pixel(whole, lambda pixels: camera.directions(pixels)[:, 2]) > 0
    canvas = Canvas(np.array([_GROUND, _SKY], np.uint8)[is_sky.astype(np.uint8)])
    azimuths = np.radians(np.arange(361))
    around = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.zeros_like(azimuths)])
    for range_m in _RINGS_M:
        canvas.curve(ground_pixels(camera, around[:, :2] * range_m), _RING, 1, halo=False)
    canvas.curve(camera.pixels(around), _HORIZON, 1.5, halo=False)
    return canvas.picture
