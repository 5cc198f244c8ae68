"""What the report needs of an explainer. It is handed one, as the report must not need torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from gaze_fusion_ros.display.report.pictures import Picture
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame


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
