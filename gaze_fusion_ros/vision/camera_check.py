"""Tells a camera that sees nothing from a clear road. It only reports: the boxes are still used."""

from __future__ import annotations

from gaze_fusion_ros.results import CameraState
from gaze_fusion_ros.samples import LATE_S, Frame, ImageQuality

# Headlights on an unlit road give structure to a fifth of the tiles. A printed date gives less.
_LEAST_TEXTURED_SHARE = 0.05
# A white sky fills half of the image at most.
_MOST_SATURATED_SHARE = 0.6
# Below this, edges are spread over about 1% of the image's width, which is a person at 30 m.
_LEAST_SHARPNESS = 0.75
_DARK, _BRIGHT = 0.15, 0.85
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


def image_state(quality: ImageQuality) -> CameraState:
    """Return what one image alone says of the camera."""
    if quality.saturated_share > _MOST_SATURATED_SHARE:
        return "dazzled"
    if quality.textured_share < _LEAST_TEXTURED_SHARE:
        if quality.brightness < _DARK:
            return "dark"
        return "dazzled" if quality.brightness > _BRIGHT else "covered"
    return "blurred" if quality.sharpness < _LEAST_SHARPNESS else "ok"
