"""How much of the simulator's pictures a detector finds that has seen only photographs."""

import itertools
from collections import defaultdict

import cv2
import numpy as np

from benchmarks.fixtures.reference_data import MODELS
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.simulation.pictures.training import CLASSES, labelled_images

IMAGES, SEED = 200, 1000
NEAR_PX, LEAST_IOU, LEAST_SCORE = 40, 0.5, 0.25


def recalls(images: int) -> dict[str, tuple[int, int]]:
    """Return how many near road users of each class stock YOLOv4-tiny finds, and of how many."""
    weights = str(MODELS / "yolov4-tiny.weights")
    detector = Detector(DetectorSettings(model=weights, min_score=LEAST_SCORE))
    hits = defaultdict(list)
    for image in itertools.islice(labelled_images(SEED), images):
        found = detector.detect(cv2.imdecode(np.frombuffer(image.jpeg, np.uint8), cv2.IMREAD_COLOR))
        for label, box in zip(image.labels, image.boxes, strict=True):
            if box[3] - box[1] >= NEAR_PX:
                overlaps = iou(box[None], found.boxes[found.labels == label])
                hits[label].append(bool((overlaps >= LEAST_IOU).any()))
    return {label.text: (sum(hits[label]), len(hits[label])) for label in CLASSES}


def main() -> None:
    """Print every figure."""
    for name, (found, total) in recalls(IMAGES).items():
        print(f"{name}: {found} of {total} ({found / total:.0%})")


if __name__ == "__main__":
    main()
