"""Pictures that live inside the page, among them those that an explainer hands in."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Image

LARGE_PX, SMALL_PX = 1280, 720
_QUALITY = 70


def shrunk(image: Image, longest_px: int) -> Image:
    """Return the image with no side longer than this."""
    scale = longest_px / max(image.shape[:2])
    if scale >= 1:
        return image
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)


@dataclass(frozen=True, slots=True)
class Picture:
    """WebP, which takes far fewer bytes than JPEG to keep the overlay's text legible."""

    data: bytes
    width: int
    height: int

    @staticmethod
    def of(image: Image) -> Picture:
        """Encode an image."""
        data = cv2.imencode(".webp", image, [cv2.IMWRITE_WEBP_QUALITY, _QUALITY])[1]
        return Picture(data.tobytes(), image.shape[1], image.shape[0])

    @property
    def uri(self) -> str:
        """The value of an image's `src`."""
        return "data:image/webp;base64," + base64.b64encode(self.data).decode()


@dataclass(frozen=True, slots=True)
class Explained:
    """An entry's explanation."""

    caption: str
    pictures: dict[str, Picture]
    """By what each shows."""


class Explainer(Protocol):
    """It answers a few frames late, once it has seen the gaze that follows."""

    def add(self, time_s: float, frame: Frame, result: FrameResult) -> None:
        """Take the next frame."""

    def ask(self, user_id: int, answer: Callable[[Explained], None]) -> None:
        """Explain a road user in the latest frame."""

    def close(self) -> None:
        """Give the answers that are still owed."""
