"""The explainer that the report is handed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from gaze_fusion_ros.display.report.explainer import Explained
from gaze_fusion_ros.display.report.pictures import SMALL_PX, Picture, shrunk
from gaze_fusion_ros.learning.explanation.choices import INITIAL, Method
from gaze_fusion_ros.learning.explanation.drives.comparison import Comparer, Comparison
from gaze_fusion_ros.learning.explanation.drives.gaze_maps import WINDOW_S
from gaze_fusion_ros.learning.explanation.drives.moments import Moment, WaitingRoom
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame

_Question: TypeAlias = tuple[int, Callable[[Explained], None]]


class EntryExplainer:
    """See `display.report.explainer.Explainer`."""

    def __init__(self, comparer: Comparer) -> None:
        self._comparer = comparer
        self._room = WaitingRoom[_Question]()

    def add(self, time_s: float, frame: Frame, result: FrameResult) -> None:
        """Take the next frame."""
        self._answer(self._room.add(time_s, frame, result))

    def ask(self, user_id: int, answer: Callable[[Explained], None]) -> None:
        """Explain a road user in the latest frame."""
        self._room.hold((user_id, answer))

    def close(self) -> None:
        """Give the answers that are still owed."""
        self._answer(self._room.release())

    def _answer(self, ready: Iterable[tuple[Moment, _Question]]) -> None:
        for moment, (user_id, answer) in ready:
            compared = self._comparer.compare(moment, user_id)
            images = {
                "What the detector responded to": compared.explanation_picture,
                "Where the driver looked": compared.gaze_picture,
            }
            pictures = {name: Picture.of(shrunk(image, SMALL_PX)) for name, image in images.items()}
            answer(Explained(self._caption(moment, compared), pictures))

    def _caption(self, moment: Moment, compared: Comparison) -> str:
        method = self._comparer.method.value
        if self._comparer.method is Method.HAG_XAI:
            is_trained = self._comparer.parameters != INITIAL
            method += ", trained" if is_trained else ", with the paper's initial values"
        caption = (
            f"What the detector responded to ({method}), and where the driver looked from "
            f"{WINDOW_S} s before to {WINDOW_S} s after."
        )
        if moment.frame.image is None:
            return f"{caption} This frame's image was not recorded."
        if compared.blank_objects:
            return f"{caption} The road user was detected, but this method leaves its map blank."
        if scores := compared.plausibility:
            return f"{caption} Correlation (PCC) {scores.pcc:.2f}, RMSE {scores.rmse:.3f}."
        if not len(compared.evidence.found):
            return f"{caption} The road user was tracked but not detected in this frame."
        return f"{caption} No look is known within the image."
