"""Tells a camera that sees nothing from a clear road. It only reports: the boxes are still used.

`measure_quality` reads the pixels ahead of the core, on a thumbnail, so that its cost is the same
at any size. `CameraCheck` turns those numbers into the camera's state, in the core.
"""

from __future__ import annotations

import cv2
import numpy as np

from gaze_fusion_ros.results import CameraState
from gaze_fusion_ros.samples import LATE_S, Frame, ImageQuality
from gaze_fusion_ros.support.arrays import Floats, Image

# Headlights on an unlit road give structure to a fifth of the tiles. A printed date gives less.
_LEAST_TEXTURED_SHARE = 0.05
# A white sky fills half of the image at most.
_MOST_SATURATED_SHARE = 0.6
# Below this, edges are spread over about 1% of the image's width, which is a person at 30 m.
_LEAST_SHARPNESS = 0.75
_DARK, _BRIGHT = 0.15, 0.85
# In the reference clips and stills, no lit scene has a blank strip of over a tenth of the width.
# An unlit roadside has, so a strip is judged only if it, or the rest, is this bright.
_WIDEST_BLANK_SHARE, _LIT = 0.25, 0.25
# Fog takes the contrast from all of the image. A blank strip has under this share of the greatest.
_BLANK_CONTRAST_SHARE = 0.06
# A wiper's pass, a bump and the exposure's change at a tunnel are over sooner.
_SETTLING_S = 0.5
# A driver that pads its rate, or a video's encoder, repeats a picture for less time than this.
_FROZEN_S = 1.0

CAMERA_FAULTS: dict[CameraState, tuple[str, str]] = {
    "dark": ("dark", "Check that nothing covers the lens, and check the exposure and lights."),
    "dazzled": ("dazzled", "Shade the lens, clean the windscreen, and check the exposure."),
    "covered": ("covered", "Clear the lens and the windscreen."),
    "blurred": ("badly blurred", "Clean the lens and the windscreen, and check the focus."),
    "frozen": ("frozen on one picture", "Restart its driver."),
    "late": (
        f"over {LATE_S} s late",
        "Shorten its driver's queue, or synchronise its clock if the stamps are wrong.",
    ),
}
"""What the camera is, in words, and the remedy."""

_WIDTH_PX, _TILE_PX = 320, 16
_TALLEST_PX = 320
# Road users show in the middle rows. This share at the top and at the bottom is not judged, since
# a line of text, a bonnet or a dashboard stays sharp there whatever hides the road.
_MARGIN_SHARE = 0.25
_WHITE = 245
# In grey levels, after smoothing. Sensor noise and vignetting stay below this within a tile.
_LEAST_CONTRAST = 12
# At full gain there is more noise. Its contrast stays below so many times its own slope.
_NOISE_MARGIN = 3
# An edge's slope is compared with its whole height, which is taken over this span.
_EDGE_SPAN = np.ones((9, 9), np.uint8)
_NEIGHBOURS = np.ones((2, 2), np.uint8)


def measure_quality(image: Image) -> ImageQuality:
    """Return the quality of a BGR or grey image."""
    grey = _thumbnail(image)
    smooth = np.asarray(cv2.blur(grey, (3, 3)), np.uint8)
    heights, slopes = _tile_contrasts(smooth, _EDGE_SPAN), _tile_contrasts(smooth, _NEIGHBOURS)
    noise = np.sort(slopes, axis=None)[slopes.size // 10]
    is_partly_covered = _is_partly_covered(grey, heights, _NOISE_MARGIN * noise)
    margin = round(len(heights) * _MARGIN_SHARE)
    heights, slopes = (each[margin : len(each) - margin] for each in (heights, slopes))
    is_textured = heights >= max(_LEAST_CONTRAST, _NOISE_MARGIN * noise)
    return ImageQuality(
        brightness=cv2.mean(grey)[0] / 255,
        saturated_share=int(np.count_nonzero(grey >= _WHITE)) / grey.size,
        textured_share=0.0 if is_partly_covered else float(is_textured.mean()),
        sharpness=_sharpness(slopes[is_textured], heights[is_textured]),
    )


def image_state(quality: ImageQuality) -> CameraState:
    """Return what one image alone says of the camera."""
    if quality.saturated_share > _MOST_SATURATED_SHARE:
        return "dazzled"
    if quality.textured_share < _LEAST_TEXTURED_SHARE:
        if quality.brightness < _DARK:
            return "dark"
        return "dazzled" if quality.brightness > _BRIGHT else "covered"
    return "blurred" if quality.sharpness < _LEAST_SHARPNESS else "ok"


class CameraCheck:
    """A fault begins and ends only once the change has lasted."""

    def __init__(self) -> None:
        self._state: CameraState | None = None
        self._changed_ns: int | None = None
        self._new_picture_ns: int | None = None

    def update(self, frame: Frame) -> CameraState:
        """Return the camera's state at this frame."""
        stamp_ns, quality = frame.stamp_ns, frame.quality
        if self._new_picture_ns is None or not (quality and quality.is_repeat):
            self._new_picture_ns = stamp_ns
        state = image_state(quality) if quality else "ok"
        # A camera that has shown nothing yet has no claim to be trusted meanwhile.
        self._state = self._state or state
        if state == "ok" and (stamp_ns - self._new_picture_ns) / 1e9 >= _FROZEN_S:
            self._state = state = "frozen"
        elif state == "ok" and frame.delay_s > LATE_S:
            state = "late"

        if (state == "ok") == (self._state == "ok"):
            self._state, self._changed_ns = state, None
        elif self._changed_ns is None:
            self._changed_ns = stamp_ns
        elif (stamp_ns - self._changed_ns) / 1e9 >= _SETTLING_S:
            self._state, self._changed_ns = state, None
        return self._state


def _thumbnail(image: Image) -> Image:
    """Sample it without averaging, which would have to read every pixel."""
    height_px = min(_WIDTH_PX * image.shape[0] / image.shape[1], _TALLEST_PX)
    size = _WIDTH_PX, _TILE_PX * max(round(height_px / _TILE_PX), 1)
    small = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
    return np.asarray(
        cv2.cvtColor(small, cv2.COLOR_BGR2GRAY) if small.ndim == 3 else small, np.uint8
    )


def _tile_contrasts(grey: Image, window: Image) -> Floats:
    """Return each tile's greatest difference of grey within such a window."""
    contrasts = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, window)
    rows = contrasts.reshape(-1, _TILE_PX, _WIDTH_PX).max(axis=1)
    return np.asarray(rows.reshape(len(rows), -1, _TILE_PX).max(axis=2), float)


def _is_partly_covered(grey: Image, heights: Floats, noise: float) -> bool:
    """Tell whether a wide strip shows nothing from top to bottom, but for a line of text.

    A blank wall or a lorry's side fills the middle rows too, but the road shows beneath it.
    """
    least = max(min(_LEAST_CONTRAST, _BLANK_CONTRAST_SHARE * heights.max()), noise)
    is_textured, columns = heights[1:-1] >= least, heights.shape[1]
    # The strips lie between these columns of tiles.
    borders = np.r_[-1, np.flatnonzero(is_textured.any(axis=0)), columns]
    widths = np.diff(borders) - 1
    # What both sides lack alike is a black border, a fisheye's corners or fog.
    widths[[0, -1]] -= min(widths[0], widths[-1])
    if widths[widest := widths.argmax()] < _WIDEST_BLANK_SHARE * columns:
        return False
    strip = np.s_[(borders[widest] + 1) * _TILE_PX : borders[widest + 1] * _TILE_PX]
    return bool(max(grey[:, strip].mean(), np.delete(grey, strip, axis=1).mean()) > 255 * _LIT)


def _sharpness(slopes: Floats, heights: Floats) -> float:
    """Return the slope over the height of the strongest edges, which noise alters least."""
    if not len(heights):
        return 0.0
    strongest = np.argsort(heights, kind="stable")[len(heights) // 2 :]
    # Smoothing has spread a perfect step over three pixels.
    return float(3 * slopes[strongest].sum() / heights[strongest].sum())
