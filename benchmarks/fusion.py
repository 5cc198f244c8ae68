"""The fusion beside a full-frame pyramid, and the whole overlay. CPU time, on one thread."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median

import cv2
import numpy as np

from benchmarks.figures import figure
from benchmarks.fixtures.full_pyramid import disc_mask, fused
from benchmarks.fixtures.scene import (
    BASE_FROM_OPTICAL,
    CAMERA,
    INTRINSICS,
    Body,
    Scene,
    detections,
    watching,
)
from gaze_fusion_ros.display.fusion import Disc, fuse
from gaze_fusion_ros.display.gaze import patch_shape
from gaze_fusion_ros.display.overlay import draw_overlay
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import Frame, SceneView

ROUNDS = 15
FULL_HD = 1920, 1080


def main() -> None:
    """Print every figure."""
    cv2.setNumThreads(1)
    middle = np.array([951.3, 533.7])
    compare("the paper's patch", Disc(*middle, 35), 3)
    long_intrinsics = replace(INTRINSICS.resized(*FULL_HD), matrix=np.diag([5000.0, 5000.0, 1.0]))
    compare("the overlay's largest patch", *patch_shape(long_intrinsics, middle))
    for size in (640, 360), (1280, 720), FULL_HD, (3840, 2160):
        overlay(*size)


def compare(name: str, disc: Disc, levels: int) -> None:
    """Time both in turns on noise, which is the hardest case for their agreement."""
    image, other = noise(*FULL_HD, seed=0), noise(*FULL_HD, seed=1)
    mask = disc_mask(image.shape, disc)
    ours_ms, full_ms = [], []
    for _ in range(ROUNDS):
        ours = image.copy()
        full_ms.append(cpu_ms(partial(fused, image, other, mask, levels)))
        ours_ms.append(cpu_ms(partial(fuse, ours, other.__getitem__, disc, levels)))
    difference = cv2.absdiff(ours, fused(image, other, mask, levels)).max()
    print(
        f"1080p, {name} (radius {disc.radius:.0f} px, {levels} halvings): "
        f"{median(ours_ms):.2f} ms against {median(full_ms):.0f} ms"
    )
    figure(
        f"Fusion, {name}: speed over a full pyramid", median(full_ms) / median(ours_ms), least=20
    )
    figure(f"Fusion, {name}: grey levels from it", difference, most=1)


def overlay(width: int, height: int) -> None:
    """Time a picture with eight moving cars, gaze and a scene image."""
    camera = Camera(INTRINSICS.resized(width, height), CAMERA.base_from_camera)
    cars = tuple(Body(16 + 4 * n, 3 * (n - 4), speed=8) for n in range(8))
    result = Scene(Body(speed=8), cars, duration=1, gaze=watching(4), camera=camera).run()[-1]
    frame = Frame(result.stamp_ns, camera, detections(), noise(width, height, seed=0))
    frame = replace(frame, scene=SceneView(noise(1280, 720, seed=1), INTRINSICS, BASE_FROM_OPTICAL))
    times_ms = [cpu_ms(partial(draw_overlay, frame, result)) for _ in range(ROUNDS)]
    print(f"Overlay at {width}x{height}, {len(result.objects)} cars: {median(times_ms):.1f} ms")


def noise(width: int, height: int, seed: int) -> np.ndarray:
    """Return a random image."""
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def cpu_ms(work: Callable[[], object]) -> float:
    """Return the CPU time of one call."""
    started_s = time.thread_time()
    work()
    return 1e3 * (time.thread_time() - started_s)


if __name__ == "__main__":
    main()
