"""Time the full YOLOv4 from a 1080p image to boxes: each GPU back end, and eager PyTorch.

    python -m benchmarks.gpu MODELS_FOLDER IMAGES_FOLDER

The folder needs yolov4.cfg. Without yolov4.weights, random ones stand in, which cost the same.
"""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import torch

from benchmarks.fixtures.networks import write_random_weights
from gaze_fusion_ros.detection.agreement import check_against_reference
from gaze_fusion_ros.detection.backends import Backend, Job
from gaze_fusion_ros.detection.backends.choice import RUNTIMES
from gaze_fusion_ros.detection.backends.pytorch import EagerBackend
from gaze_fusion_ros.detection.darknet.model import Model, load_model
from gaze_fusion_ros.detection.plan import Plan, Size, input_size_for
from gaze_fusion_ros.detection.suppression import suppress
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.support.arrays import Image

CAMERA = Size(1920, 1080)
ROUNDS = 10
CANDIDATES = 100
"""About what a busy street draws. The threshold is set to pass as many, whatever the weights."""


def main(models: Path, pictures: Path) -> None:
    """Print a table for the square input, and one for the default input of this camera."""
    images = [cv2.resize(read_image(path), CAMERA) for path in sorted(pictures.iterdir())[:40]]
    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with TemporaryDirectory() as scratch:
        weights = models / "yolov4.weights"
        if not weights.exists():
            weights = write_random_weights(Path(shutil.copy(models / "yolov4.cfg", scratch)))
        model = load_model(str(weights))
        for input_size in (Size(608, 608), input_size_for(model, CAMERA)):
            compare(model, input_size, images)


def compare(model: Model, input_size: Size, images: list[Image]) -> None:
    """Time all contenders in turns, so that they share whatever else the machine does."""
    plan = Plan(model, CAMERA, input_size, "fp16")
    job = Job(plan, "gpu")
    backends: dict[str, Backend] = {"eager PyTorch": EagerBackend(job)}
    print(f"\nInput {input_size.width}x{input_size.height}, FP16")
    for runtime in RUNTIMES:
        if runtime.device == "gpu" and not runtime.obstacle():
            started = time.perf_counter()
            backends[runtime.name] = backend = runtime.load(job)
            loaded_s = time.perf_counter() - started
            print(f"{runtime.name} in {loaded_s:.0f} s; {check_against_reference(backend, plan)}")

    kinds = list(model.kinds.values())
    scores = [backends["eager PyTorch"].run(image)[:, 4:].max(axis=1) for image in images]
    thresholds = [float(np.sort(found)[-CANDIDATES]) for found in scores]
    times_ms: dict[str, list[float]] = {name: [] for name in backends}
    for _ in range(ROUNDS):
        for name, backend in backends.items():
            for image, threshold in zip(images, thresholds, strict=True):
                started = time.perf_counter()
                suppress(backend.run(image), kinds, CAMERA, threshold)
                times_ms[name].append((time.perf_counter() - started) * 1e3)

    eager_ms = np.median(times_ms["eager PyTorch"])
    for name, times in times_ms.items():
        p50, p99 = np.percentile(times, [50, 99])
        print(f"{name:14} p50 {p50:5.2f} ms   p99 {p99:5.2f} ms   {eager_ms / p50:.1f}x")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
