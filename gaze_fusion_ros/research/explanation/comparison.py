"""A moment's explanation beside the driver's gaze: its scores, its files and its report entry."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.display.canvas import WHITE, backdrop
from gaze_fusion_ros.display.heat_maps import draw_explanation, title_of
from gaze_fusion_ros.display.report.pictures import SMALL_PX, Explained, Picture, shrunk
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.research.explanation.gradients import BackwardPass, Explainer
from gaze_fusion_ros.research.explanation.methods import (
    blank_objects,
    faithfulness,
    heat_map,
    json_fields,
)
from gaze_fusion_ros.research.explanation.moments import WINDOW_S, Moment, WaitingRoom
from gaze_fusion_ros.research.explanation.outputs import write_explanation
from gaze_fusion_ros.research.explanation.parameters import INITIAL, HagParameters
from gaze_fusion_ros.results import DriverWarning, FrameResult
from gaze_fusion_ros.samples import Detections, Frame
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.explanation_method import Method
from gaze_fusion_ros.support.torch_threads import one_thread

_TINY = 1e-12

_Question: TypeAlias = tuple[int, Callable[[Explained], None]]


@dataclass(frozen=True, slots=True)
class Plausibility:
    """Both maps are scaled to a peak of 1 first."""

    pcc: float
    """Pearson's correlation. An empty explanation has 0."""
    rmse: float


@one_thread()
def plausibility(heat: Floats, gaze: Floats) -> Plausibility:
    """Compare two maps of one size."""
    pcc, rmse = pcc_and_rmse(torch.from_numpy(heat), torch.from_numpy(gaze))
    return Plausibility(float(pcc), float(rmse))


def pcc_and_rmse(heat: Tensor, gaze: Tensor) -> tuple[Tensor, Tensor]:
    """Return the same two, with gradients that are finite for empty and for equal maps."""
    heat, gaze = (each.flatten() / each.max().clamp(min=_TINY) for each in (heat, gaze))
    pcc = torch.cosine_similarity(heat - heat.mean(), gaze - gaze.mean(), dim=0)
    return pcc, ((heat - gaze).square().mean() + _TINY).sqrt()


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """The maps and the pictures have one size, at which their labels are legible."""

    backward: BackwardPass
    heat: Floats
    blank_objects: int
    plausibility: Plausibility | None
    """None without gaze, or with nothing to explain."""
    explanation_picture: Image
    gaze_picture: Image


class Comparer:
    """Explains moments by one method."""

    def __init__(
        self, detector: Detector, method: Method, parameters: HagParameters = INITIAL
    ) -> None:
        self.detector, self.method, self.parameters = detector, method, parameters
        self._explainer = Explainer(detector)

    def compare(self, moment: Moment, user_id: int | None) -> Comparison:
        """Explain one road user, or with None all that the replay detected in the frame."""
        found, subject = _subject(moment, user_id)
        backward = backpropagate_frame(self._explainer, moment.frame, found)
        picture = backdrop(moment.frame)[0]
        size = Size(picture.shape[1], picture.shape[0])
        heat = heat_map(backward, self.method, self.parameters, size)
        blank = blank_objects(backward, self.method, self.parameters)
        boxes = _scaled(found, moment.frame, picture).boxes
        gaze, scores, title = np.zeros_like(heat), None, f"Gaze: {_why_no_gaze(moment)}"
        if moment.gaze:
            gaze = moment.gaze.heat(size.height, size.width)
            scores = plausibility(heat, gaze) if len(found) else None
            title = f"Gaze: PCC {scores.pcc:.2f}" if scores else "Gaze"
        return Comparison(
            backward,
            heat,
            blank,
            scores,
            draw_explanation(picture, heat, boxes, title_of(self.method.value, subject, blank)),
            draw_explanation(picture, gaze, boxes, title),
        )


def backpropagate_frame(explainer: Explainer, frame: Frame, found: Detections) -> BackwardPass:
    """Return the backward pass for some of a frame's detections."""
    image = backdrop(frame)[0] if frame.image is None else frame.image
    return explainer.backpropagate(image, _scaled(found, frame, image))


def write_moment(
    out: Path,
    comparer: Comparer,
    moment: Moment,
    warning: DriverWarning | None,
    user_id: int | None,
    *,
    with_faithfulness: bool,
) -> dict[str, object]:
    """Write the explanation beside the gaze, and return what to tell of it."""
    compared, method = comparer.compare(moment, user_id), comparer.method.value
    occasion = f"-{warning.level}-{warning.id}" if warning else ""
    subject = "" if user_id is None else f".object-{user_id}"
    picture = out / f"{moment.time_s:08.3f}s{occasion}{subject}.{method}.png"
    left, right = compared.explanation_picture, compared.gaze_picture
    both = np.hstack([left, np.full_like(left[:, :4], WHITE), right])
    scores = compared.plausibility
    line: dict[str, object] = {
        "time_s": round(moment.time_s, 3),
        "stamp_ns": moment.result.stamp_ns,
        "warning": warning and {"id": warning.id, "level": warning.level, "reason": warning.reason},
        "road_user": user_id,
        "method": method,
        "objects": len(compared.backward.found),
        "blank_objects": compared.blank_objects,
        "gaze_s": round(moment.gaze.seconds, 3) if moment.gaze else 0.0,
        "pcc": scores and round(scores.pcc, 4),
        "rmse": scores and round(scores.rmse, 4),
        **write_explanation(picture, both, compared.heat),
    }
    if with_faithfulness and (image := moment.frame.image) is not None:
        areas = faithfulness(comparer.detector, image, compared.backward, compared.heat)
        line |= json_fields(areas)
    return line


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
        if not len(compared.backward.found):
            return f"{caption} The road user was tracked but not detected in this frame."
        return f"{caption} No look is known within the image."


def _why_no_gaze(moment: Moment) -> str:
    """Say in a few words why a moment has no gaze map."""
    state = moment.result.status.gaze
    return "no look within the image" if state == "ok" else state


def _subject(moment: Moment, user_id: int | None) -> tuple[Detections, int | str]:
    found = moment.frame.detections
    none = found[np.zeros(len(found), bool)]
    if moment.frame.image is None:
        return none, "this image was not recorded"
    if user_id is None:
        return found, len(found)
    user = next((user for user in moment.result.objects if user.id == user_id), None)
    name = f"{user.label.text if user else 'road user'} {user_id}"
    if not (user and user.seen and user.box is not None and len(found)):
        return none, f"{name} is not detected in this frame"
    return found[iou(user.box[None], found.boxes).argmax(axis=1)], name


def _scaled(found: Detections, frame: Frame, image: Image) -> Detections:
    """Boxes are in the camera's pixels, and an image may have been shrunk as it was decoded."""
    intrinsics = frame.camera.lens
    zoom = image.shape[1] / intrinsics.width, image.shape[0] / intrinsics.height
    return replace(found, boxes=found.boxes * np.tile(zoom, 2))
