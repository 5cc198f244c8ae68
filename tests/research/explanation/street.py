"""A rendered street that the bundled model knows."""

from functools import cache
from itertools import islice

import cv2
import numpy as np

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.research.explanation.gradients import Explainer
from gaze_fusion_ros.simulation.pictures.training import labelled_images


def explainer_of(model, min_score=0.3):
    settings = DetectorSettings(
        model=str(model), device="cpu", precision="fp32", min_score=min_score
    )
    return Explainer(Detector(settings, one_camera=False))


@cache
def demo_explainer():
    return explainer_of("demo")


@cache
def street():
    """Return an image in which every head detects something, and its backward pass."""
    for labelled in islice(labelled_images(seed=3), 16):
        image = cv2.imdecode(np.frombuffer(labelled.jpeg, np.uint8), cv2.IMREAD_COLOR)
        backward = demo_explainer().backpropagate(image)
        if len(backward.heads) > 1 and len(backward.found) > 2:
            return image, backward
    raise AssertionError("no render has both near and far road users")
