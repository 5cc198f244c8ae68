"""One moment's explanation beside its gaze."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.display.backdrop import backdrop
from gaze_fusion_ros.display.explanation import draw_explanation, title_of
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.learning.explanation.choices import INITIAL, HagParameters, Method
from gaze_fusion_ros.learning.explanation.drives.moments import Moment
from gaze_fusion_ros.learning.explanation.drives.plausibility import Plausibility, plausibility
from gaze_fusion_ros.learning.explanation.evidence import Evidence, Explainer
from gaze_fusion_ros.learning.explanation.methods import blank_objects, heat_map
from gaze_fusion_ros.samples import Detections, Frame


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """The maps and the pictures have one size, at which their labels are legible."""

    evidence: Evidence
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
        evidence = evidence_in(self._explainer, moment.frame, found)
        picture = backdrop(moment.frame)[0]
        size = Size(picture.shape[1], picture.shape[0])
        heat = heat_map(evidence, self.method, self.parameters, size)
        blank = blank_objects(evidence, self.method, self.parameters)
        boxes = _scaled(found, moment.frame, picture).boxes
        gaze, scores, title = np.zeros_like(heat), None, f"Gaze: {why_no_gaze(moment)}"
        if moment.gaze:
            gaze = moment.gaze.heat(size.height, size.width)
            scores = plausibility(heat, gaze) if len(found) else None
            title = f"Gaze: PCC {scores.pcc:.2f}" if scores else "Gaze"
        return Comparison(
            evidence,
            heat,
            blank,
            scores,
            draw_explanation(picture, heat, boxes, title_of(self.method.value, subject, blank)),
            draw_explanation(picture, gaze, boxes, title),
        )


def evidence_in(explainer: Explainer, frame: Frame, found: Detections) -> Evidence:
    """Return the evidence for some of a frame's detections."""
    image = backdrop(frame)[0] if frame.image is None else frame.image
    return explainer.evidence(image, _scaled(found, frame, image))


def why_no_gaze(moment: Moment) -> str:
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
    """Boxes are in the lens's pixels, and an image may have been shrunk as it was decoded."""
    lens = frame.camera.lens
    zoom = image.shape[1] / lens.width, image.shape[0] / lens.height
    return replace(found, boxes=found.boxes * np.tile(zoom, 2))
