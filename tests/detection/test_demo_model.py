"""The bundled model `demo`, on renders that it was not trained on."""

from itertools import islice

import cv2
import numpy as np
import pytest

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.darknet.model import load_model
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.simulation.pictures.training import labelled_images


def test_it_is_small_and_never_stands_in_for_a_missing_model():
    assert load_model("demo").weights.stat().st_size < 3e6
    with pytest.raises(GazeFusionError, match="no model at"):
        Detector(DetectorSettings(device="cpu"))


def test_it_still_knows_what_the_renderer_draws():
    """If this fails after a change to the renderer, train it again:

    gaze-fusion simulate --training-images 2000 --seed 0 --out renders
    gaze-fusion train detector renders --from-scratch --model models/demo.cfg --out out/demo
    cp out/demo.* models/
    """
    detector, hits, claims = Detector(DetectorSettings(model="demo", min_score=0.4)), [], 0
    for image in islice(labelled_images(seed=3), 16):
        found = detector.detect(cv2.imdecode(np.frombuffer(image.jpeg, np.uint8), cv2.IMREAD_COLOR))
        overlaps = iou(image.boxes, found.boxes) * np.equal.outer(image.labels, found.labels)
        hits.extend(overlaps.max(axis=1, initial=0) >= 0.5)
        claims += len(found)
    assert np.mean(hits) > 0.7
    assert sum(hits) > 0.8 * claims
