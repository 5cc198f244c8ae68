"""Detector training: the gain on `street`, and the bundled `demo` model on unseen renders.

The gain takes minutes. `--demo` leaves it out, and `--targets` all else and the further seeds.
"""

import json
import resource
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.figures import figure
from benchmarks.fixtures.reference_data import DATA
from benchmarks.reference import GAZE_FUSION, run
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.evaluation.images.dataset import read_dataset
from gaze_fusion_ros.evaluation.images.labels import ClassMap
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.samples import Label

HEIGHTS_PX = (12, 16, 24, 32, 64, np.inf)


def split_street(scratch: Path) -> tuple[Path, Path]:
    """Return folders of the first two thirds and of the last. Neighbouring frames are alike."""
    frames = sorted((DATA / "street/images").iterdir())
    cut = round(len(frames) * 2 / 3)
    for name, part in {"first": frames[:cut], "last": frames[cut:]}.items():
        (scratch / name).mkdir()
        for frame in part:
            for path in (frame, DATA / f"street/labels/{frame.stem}.txt"):
                (scratch / name / path.name).symlink_to(path.resolve())
    return scratch / "first", scratch / "last"


def show(title: str, folder: Path, *options: object) -> float:
    """Print what `evaluate` finds, and return the mean AP50 in points."""
    scores = json.loads(run(*GAZE_FUSION, "evaluate", folder, "--json", *options).output)
    print(f"{title}: AP50, AP50-95, precision, recall and F1 at a score of {scores['min_score']}")
    for name, row in (scores["classes"] | {"mean": scores["mean"]}).items():
        boxes = row.pop("boxes")
        print(f"  {name} ({boxes}): {', '.join(f'{100 * each:.1f}' for each in row.values())}")
    return 100 * scores["mean"]["ap50"]


def gain_on_street(scratch: Path) -> None:
    """Fine-tune with the defaults. The stock model is scored in fp32 too, and as leniently."""
    first, last = split_street(scratch)
    stock = ("--model", "yolov4-tiny", "--set", "detector.precision=fp32")
    stock_points = max(
        show("stock", last, *stock),
        show("stock, with trucks and buses as cars", last, *stock, "--map", "truck,bus=car"),
    )
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    process = run(*GAZE_FUSION, "train", "detector", first, "--out", scratch / "street")
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s
    print(f"training: {process.wall_s:.0f} s, {cpu_s:.0f} s of CPU, {process.peak_mb:.0f} MB")
    gain = show("fine-tuned", last, "--model", scratch / "street") - stock_points
    figure("Fine-tuning on `street`: points of mAP50 gained", gain, least=15)
    figure("Fine-tuning on `street`: minutes", process.wall_s / 60, most=30)
    if "--targets" in sys.argv:
        return
    for options in ("--seed 1", "--seed 1 --side-px 608"):
        other = ("--out", scratch / "other", "--force", *options.split())
        run(*GAZE_FUSION, "train", "detector", first, *other)
        show(f"fine-tuned with {options}", last, "--model", scratch / "other")
    for name, model in {"stock": stock, "fine-tuned": ("--model", scratch / "street")}.items():
        others = ("--classes", "coco", "--map", "truck,bus=car", "--map", "traffic light=ignore")
        show(f"{name}, on the stills of other roads", DATA / "stills", *model, *others)


def demo_on_unseen_renders(scratch: Path) -> None:
    """Score the demo's model on a seed that served neither its training nor its design."""
    renders = scratch / "renders"
    run(*GAZE_FUSION, "simulate", "--training-images", 400, "--seed", 1, "--out", renders)
    show("demo", renders, "--model", "demo")
    detector, hits, cpu_ms = Detector(DetectorSettings(model="demo")), defaultdict(list), []
    for image in read_dataset(renders, None, ClassMap(), print, lambda *_: None):
        pixels, started = read_image(image.path), time.process_time()
        found = detector.detect(pixels)
        cpu_ms.append((time.process_time() - started) * 1e3)
        for box, kind in zip(image.boxes, image.kinds, strict=True):
            under_px = min(limit for limit in HEIGHTS_PX if box[3] - box[1] < limit)
            overlap = iou(box[None], found.boxes[found.labels == kind]).max(initial=0)
            hits[Label(kind).text, under_px].append(overlap >= 0.5)
    print(f"demo: a median of {np.median(cpu_ms):.1f} ms of CPU an image. Recall by height:")
    for (name, under_px), outcomes in sorted(hits.items()):
        print(f"  {name} under {under_px} px: {np.mean(outcomes):.2f} of {len(outcomes)}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        if "--targets" not in sys.argv:
            demo_on_unseen_renders(Path(folder))
        if "--demo" not in sys.argv:
            gain_on_street(Path(folder))
