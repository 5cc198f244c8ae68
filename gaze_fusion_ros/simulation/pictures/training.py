"""Varied road images with labels, to train a detector on."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.pictures.mesh import Mesh
from gaze_fusion_ros.simulation.pictures.painter import Light, Sensor, View
from gaze_fusion_ros.simulation.pictures.roads import STEP_M, Layout, Road
from gaze_fusion_ros.simulation.pictures.street import Figure, Street
from gaze_fusion_ros.simulation.scenarios import TRAINING_SCENARIOS
from gaze_fusion_ros.simulation.scene import LANE_M
from gaze_fusion_ros.simulation.vehicle import PICTURE_CAMERA
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.feedback import Progress
from gaze_fusion_ros.support.staging import contents, staged_files
from gaze_fusion_ros.tracking.state import SIZES_M

CLASSES = (Label.PERSON, Label.CYCLIST, Label.CAR)
_IMAGES_A_STREET, _JPEG_QUALITY = 8, 88
_CAST = (Label.PERSON,) * 6 + (Label.CYCLIST,) * 4 + (Label.CAR,) * 8
_RANGES_M = {Label.PERSON: (4, 60), Label.CYCLIST: (4, 60), Label.CAR: (5, 90)}
_LEAST_VISIBLE, _NARROWEST_PX = 0.25, 3


@dataclass(frozen=True, slots=True, eq=False)
class LabelledImage:
    """An image, with a box round the whole silhouette of each road user that shows in it."""

    jpeg: bytes
    labels: list[Label]
    boxes: Floats


def labelled_images(seed: int) -> Iterator[LabelledImage]:
    """Yield images without end."""
    rng = np.random.default_rng(seed)
    sensors = [Sensor(rng, sigma) for sigma in (1.5, 2.5, 4)]
    while True:
        layout = Layout.of(TRAINING_SCENARIOS[rng.integers(len(TRAINING_SCENARIOS))](rng))
        # Some streets have an open corner, as those do where somebody crosses.
        clearing_m = rng.uniform((0, -40), (120, 40), (rng.choice([0, 12]), 2, 2))
        street = Street(rng, layout, Light.any(rng), clearing_m)
        cast = [(label, SIZES_M[label] * rng.uniform(0.88, 1.12, 3)) for label in _CAST]
        shapes = [Figure(rng, *each).after(rng.uniform(0, 12)) for each in cast]
        road = layout.roads[0]
        for _ in range(_IMAGES_A_STREET):
            step = int(np.linalg.norm(road.points_m, axis=1).argmin() + rng.integers(-5, 25))
            view = _view(rng, road, step)
            placed = _crowd(rng, road, step, shapes)
            eye_m = view.world_from_camera.translation[:2]
            placed = {k: v for k, v in placed.items() if not street.hides(eye_m, v.origins[0, :2])}
            picture = street.picture(view, list(placed.values()))
            boxes = _boxes(view, placed)
            noisy = sensors[rng.integers(len(sensors))].expose(picture)
            yield LabelledImage(
                jpeg(noisy),
                [_CAST[index] for index in boxes],
                np.reshape(list(boxes.values()), (-1, 4)),
            )


def write_training_images(out: Path, count: int, seed: int, progress: Progress) -> int:
    """Write images, YOLO labels and the classes' names, and return the number of labels."""
    check_empty(out)
    # A stopped run would otherwise pass for a smaller set.
    with staged_files(out, ("classes.txt", "labels", "images")) as scratch:
        return _write_set(scratch, count, seed, progress)


def check_empty(out: Path) -> None:
    """Refuse a folder where a new set of images would mix with other files."""
    if out.exists() and (not out.is_dir() or contents(out)):
        raise GazeFusionError(f"{out} is not an empty folder. Choose another --out.")


def jpeg(image: Image) -> bytes:
    """Return the image as a camera would compress it."""
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes()


def _write_set(out: Path, count: int, seed: int, progress: Progress) -> int:
    for folder in ("images", "labels"):
        (out / folder).mkdir()
    (out / "classes.txt").write_text("".join(f"{label.text}\n" for label in CLASSES), "utf-8")
    size_px, total = (PICTURE_CAMERA.lens.width, PICTURE_CAMERA.lens.height), 0
    for number, image in enumerate(itertools.islice(labelled_images(seed), count)):
        low, high = image.boxes[:, :2] / size_px, image.boxes[:, 2:] / size_px
        lines = [
            f"{CLASSES.index(label)} {x:.5f} {y:.5f} {width:.5f} {height:.5f}\n"
            for label, (x, y), (width, height) in zip(
                image.labels, (low + high) / 2, high - low, strict=True
            )
        ]
        (out / "labels" / f"{number:06}.txt").write_text("".join(lines), "utf-8")
        (out / "images" / f"{number:06}.jpg").write_bytes(image.jpeg)
        total += len(lines)
        progress(number + 1, count)
    return total


def _view(rng: Generator, road: Road, step: int) -> View:
    heading = math.atan2(*road.forward[step, ::-1])
    turn = Rotation.from_euler("ZYX", rng.normal((heading, 0, 0), (0.12, 0.02, 0.01))).as_matrix()
    place_m = np.array([*road.beside(rng.uniform(-0.6, 1))[step], rng.uniform(1.3, 1.7)])
    rotation = turn @ PICTURE_CAMERA.base_from_camera.rotation
    return View(PICTURE_CAMERA.lens, Rigid(rotation, place_m))


def _crowd(rng: Generator, road: Road, step: int, shapes: Sequence[Mesh]) -> dict[int, Mesh]:
    """Place some of the cast ahead of this step of the road, clear of each other."""
    placed: dict[int, Mesh] = {}
    taken = [(road.points_m[step], 1.5)]
    for index in rng.permutation(len(shapes))[: rng.integers(2, 14)].tolist():
        is_car = _CAST[index] == Label.CAR
        near_m, far_m = _RANGES_M[_CAST[index]]
        ahead, part = divmod(near_m + (far_m - near_m) * rng.random() ** 1.6, STEP_M)
        at = min(step + int(ahead), len(road.points_m) - 1)
        heading = math.atan2(*road.forward[at, ::-1])
        if is_car and rng.random() < 0.7:
            offset_m = rng.choice([-3, 0, LANE_M, LANE_M + 3]) + rng.normal(0, 0.3)
            heading += math.pi * (offset_m > LANE_M / 2) + rng.normal(0, 0.05)
        else:
            offset_m = rng.uniform(road.right_m - 3, road.left_m + 3)
            heading += rng.integers(4) * math.pi / 2 + rng.normal(0, 0.35)
        place_m, radius_m = road.beside(offset_m)[at] + part * road.forward[at], 0.7 + 1.5 * is_car
        if all(math.dist(place_m, other) > radius_m + reach_m for other, reach_m in taken):
            taken.append((place_m, radius_m))
            placed[index] = shapes[index].placed(place_m[0], place_m[1], heading)
    return placed


def _boxes(view: View, placed: dict[int, Mesh]) -> dict[int, Floats]:
    """Return the box of each that is not almost hidden by nearer ones."""
    eye_m = view.world_from_camera.translation
    covered = np.zeros(view.size[::-1], np.uint8)
    boxes = {}
    for index in sorted(placed, key=lambda each: math.dist(placed[each].origins[0], eye_m)):
        box = view.box(placed[index])
        if box is None:
            continue
        alone, quads = np.zeros_like(covered), view.seen(placed[index]).quads
        view.fill(alone, quads, np.ones((len(quads), 1)))
        shows = np.count_nonzero(alone > covered) > _LEAST_VISIBLE * np.count_nonzero(alone)
        if shows and (box[2:] - box[:2]).min() >= _NARROWEST_PX:
            boxes[index] = box
        covered |= alone
    return boxes
