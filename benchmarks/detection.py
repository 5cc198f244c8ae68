"""The detector alone: average precision, recall by range, and time by image size.

`--targets` measures only the first.
"""

import csv
import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.figures import figure
from benchmarks.fixtures.reference_data import DATA, MODELS
from benchmarks.reference import DRIVES, GAZE_FUSION, STOCK, run, score
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.config import DetectorSettings, Settings
from gaze_fusion_ros.detection.aim import Focus
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import corners
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.samples import CameraImage, Detections, Label
from gaze_fusion_ros.support.arrays import Floats, Image

STILLS = sorted((DATA / "stills/images").iterdir())
TINY = str(MODELS / "yolov4-tiny")
RANGES_M = (10, 20, 30, 50, math.inf)
ON_FOOT_OR_RIDING = (Label.PERSON, Label.CYCLIST, Label.MOTORCYCLIST)
VEHICLES = (Label.CAR, Label.TRUCK, Label.BUS)


def average_precision(scratch: Path) -> None:
    """Score `detect` on the stills."""
    detect = [*GAZE_FUSION, "detect", "--min-score", 0.01]
    print("stills, minimum score 0.01")
    for name, command in {
        "ours, default": detect,
        "ours, fp32": [*detect, "--set", "detector.precision=fp32"],
        "stock": [*STOCK, "detect"],
    }.items():
        run(*command, STILLS[0])
        process = run(*command, *STILLS)
        (scratch / "found.jsonl").write_text(process.output)
        figures = score("detect", scratch / "found.jsonl", DATA / "stills/labels")
        print(f"  {name}: {figures}, {process.wall_s:.1f} s for the command")
        if command is detect:
            figure("`stills`: AP50 of vehicles", figures["ap50_vehicle"], least=0.42)
            figure("`stills`: AP50 of people", figures["ap50_person"], least=0.14)


def recall_by_range() -> None:
    """Count the labelled people and cyclists of `town`, hidden ones too, that get a box."""
    detector, truths = Detector(DetectorSettings(model=TINY)), defaultdict(list)
    for row in csv.DictReader((DRIVES / "town/truth.csv").read_text().splitlines()):
        if row["class"] in ("person", "cyclist"):
            truths[int(row["stamp_ns"])].append(row)
    hits = defaultdict(list)
    with Drive(DRIVES / "town/bag", Settings()) as drive:
        for image in (item for item in drive if isinstance(item, CameraImage)):
            found = detector.detect(image.decode(1))
            boxes = found.boxes[np.isin(found.labels, ON_FOOT_OR_RIDING)]
            for row in truths[image.stamp_ns]:
                box = np.array([[float(row[key]) for key in ("x1", "y1", "x2", "y2")]])
                range_m = math.hypot(float(row["x"]), float(row["y"]))
                within_m = min(limit for limit in RANGES_M if range_m < limit)
                hits[row["class"], within_m].append(iou(box, boxes).max(initial=0))
    print("town, recall of single frames at IoU 0.5 (and 0.3)")
    for (name, within_m), overlaps in sorted(hits.items()):
        tight, loose = (np.mean(np.array(overlaps) >= least) for least in (0.5, 0.3))
        print(f"  {name} under {within_m} m: {tight:.2f} ({loose:.2f}) of {len(overlaps)}")


def recall_by_height() -> None:
    """Count the people in the stills that get a box. These have no range, but a height."""
    detector, hits = Detector(DetectorSettings(model=TINY)), defaultdict(list)
    for path in STILLS:
        found = detector.detect(read_image(path))
        boxes = found.boxes[np.isin(found.labels, ON_FOOT_OR_RIDING)]
        labels = np.loadtxt(DATA / f"stills/labels/{path.stem}.txt", ndmin=2)
        for centre, size in (labels[labels[:, 0] == 0, 1:] * ([1280, 720] * 2)).reshape(-1, 2, 2):
            box = np.hstack([centre - size / 2, centre + size / 2])[None]
            under_px = min(limit for limit in (35, 60, 90, math.inf) if size[1] < limit)
            hits[under_px].append(iou(box, boxes).max(initial=0) >= 0.5)
    print("stills, recall of people at the default minimum score")
    for under_px, outcomes in sorted(hits.items()):
        print(f"  under {under_px} px high: {np.mean(outcomes):.2f} of {len(outcomes)}")


def gain_of_the_focus() -> None:
    """Count the labelled vehicles that get a box, in a single view and with the band."""
    detectors = [Detector(DetectorSettings(model=TINY, focus=focus)) for focus in (False, True)]
    print("recall of vehicles by height: a single view, the coarse view and the band")
    for name, (horizon, labelled) in {
        "street": (0.48, _street_vehicles()),
        "stills": (0.5, _stills_vehicles()),
    }.items():
        hits, counts = defaultdict(list), []
        for image, boxes in labelled:
            both = [detector.detect(image, focus=Focus(horizon)) for detector in detectors]
            counts.append([np.isin(found.labels, VEHICLES).sum() for found in both])
            for box in boxes:
                under_px = min(limit for limit in (25, 40, 80, math.inf) if box[3] - box[1] < limit)
                hits[under_px].append([_has_vehicle(found, box) for found in both])
        for under_px, outcomes in sorted(hits.items()):
            print(
                f"  {name} under {under_px} px: {np.mean(outcomes, 0).round(2)} of {len(outcomes)}"
            )
        print(f"  {name}, vehicle boxes in all: {np.sum(counts, 0)}")


def _has_vehicle(found: Detections, box: Floats) -> bool:
    return iou(box[None], found.boxes[np.isin(found.labels, VEHICLES)]).max(initial=0) >= 0.5


def _street_vehicles() -> Iterator[tuple[Image, Floats]]:
    """Yield those that are at most half cut off and at most partly hidden."""
    for path in sorted((DATA / "street/images").iterdir()):
        rows = map(str.split, (DATA / f"street/labels/{path.stem}.txt").read_text().splitlines())
        boxes = [
            row[4:8]
            for row in rows
            if row[0] in ("Car", "Van", "Truck") and float(row[1]) < 0.5 and int(row[2]) < 2
        ]
        yield read_image(path), np.array(boxes, float)


def _stills_vehicles() -> Iterator[tuple[Image, Floats]]:
    for path in STILLS:
        labels = np.loadtxt(DATA / f"stills/labels/{path.stem}.txt", ndmin=2)
        vehicles = labels[np.isin(labels[:, 0], (2, 5, 7)), 1:]
        yield read_image(path), corners(vehicles) * ([1280, 720] * 2)


def latency() -> None:
    """Time `Detector.detect` on one image after another."""
    print("Detector.detect, median ms")
    images = [read_image(path) for path in STILLS[:20]]
    for backend, precision in (
        ("openvino", "int8"),
        ("openvino", "fp32"),
        ("onnxruntime", "fp32"),
        ("torch", "fp32"),
    ):
        detector = Detector(
            DetectorSettings(model=TINY, backend=backend, precision=precision, device="cpu")
        )
        figures = {}
        for size in ((640, 480), (1242, 375), (1920, 1080), (3840, 2160)):
            times_ms = []
            for image in [cv2.resize(image, size) for image in images]:
                started = time.perf_counter()
                detector.detect(image)
                times_ms.append((time.perf_counter() - started) * 1e3)
            figures[size] = round(median(times_ms), 1)
        print(f"  {backend} {precision}: {figures}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        average_precision(Path(folder))
    if "--targets" not in sys.argv:
        recall_by_range()
        recall_by_height()
        gain_of_the_focus()
        latency()
