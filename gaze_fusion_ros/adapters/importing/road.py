"""What an import needs of the road camera's recording, be it a video or a bag."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from gaze_fusion_ros.adapters.bags.storage import Record
from gaze_fusion_ros.adapters.importing.bag_writer import Schema
from gaze_fusion_ros.arrays import Image, Ints
from gaze_fusion_ros.geometry.camera import Lens


class Road(Protocol):
    """Opening raises `GazeFusionError` with what is missing."""

    stamps_ns: Ints
    """Of the camera's frames, rising."""
    has_wall_clock: bool
    lens: Lens
    camera_frame: str
    camera_topic: str
    schemas: dict[str, Schema]

    @property
    def notes(self) -> list[str]:
        """A sentence for each loss. Complete once the records are read."""

    def images(self, width: int) -> Iterator[tuple[int, Image]]:
        """Yield the stamp and the pixels of each frame, at most this wide."""

    def records(self) -> Iterator[Record]:
        """Yield everything that goes into the new bag, in order."""

    def recorded_ns(self, stamp_ns: int) -> int:
        """Return the time in the bag at which a frame with this stamp would be recorded."""
