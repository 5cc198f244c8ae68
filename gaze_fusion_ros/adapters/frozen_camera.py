"""Notices a road camera that repeats one picture under new stamps."""

from __future__ import annotations

from gaze_fusion_ros.eye.frozen import Repeats, is_same_picture
from gaze_fusion_ros.samples import Frame

# A driver that pads its rate, or a video's encoder, repeats a picture for less time than this.
_FROZEN_S = 1.0
_MEANING = "Nothing new is seen meanwhile. Check that it is not covered, and restart its driver."


class FrozenCamera:
    """It only reports, as a simulator's camera repeats too while everything stands."""

    def __init__(self) -> None:
        self._repeats = Repeats(is_same_picture)
        self._longest_s = 0.0

    def observe(self, frame: Frame) -> None:
        """Take a frame that has been processed."""
        if frame.image is not None:
            self._longest_s = max(self._longest_s, self._repeats.take(frame.stamp_ns, frame.image))

    @property
    def fault(self) -> str | None:
        """The cause and the remedy, while it lasts."""
        is_frozen = self._repeats.held_s >= _FROZEN_S
        return f"The road camera repeats one picture. {_MEANING}" if is_frozen else None

    @property
    def advice(self) -> list[str]:
        """The same, if it has ever happened."""
        text = f"The road camera repeated one picture for up to {self._longest_s:.1f} s. {_MEANING}"
        return [text] if self._longest_s >= _FROZEN_S else []
