"""Pictures from the last seconds of conflicts, labelled for the three tasks of AxANet.

The hazard is the road user that we are about to hit. The left lane is afforded while nothing is in
it for `_FREE_LANE_M` ahead. An anomaly is a thing that does not belong in a street.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.formats.tables.picture_labels import (
    LABELS,
    PictureLabels,
    write_picture_labels,
)
from gaze_fusion_ros.geometry.angles import with_yaw
from gaze_fusion_ros.geometry.boxes import area, intersection
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation import scenarios
from gaze_fusion_ros.simulation.pictures.anomalies import anomaly
from gaze_fusion_ros.simulation.pictures.mesh import Mesh
from gaze_fusion_ros.simulation.pictures.painter import Light, Sensor, View
from gaze_fusion_ros.simulation.pictures.roads import STEP_M, Layout, Road
from gaze_fusion_ros.simulation.pictures.street import Figure, Street
from gaze_fusion_ros.simulation.pictures.training import check_empty, jpeg
from gaze_fusion_ros.simulation.scene import LANE_M, VEHICLE, Motion
from gaze_fusion_ros.simulation.vehicle import PICTURE_CAMERA
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.feedback import Progress, silent
from gaze_fusion_ros.support.staging import staged_files
from gaze_fusion_ros.tracking.state import SIZES_M

_IMAGES = "images"
_PICTURES_A_DRIVE = 2
_BEFORE_IMPACT_S, _FURTHEST_M = np.arange(0.5, 2.5, 0.1), 28.0
# People and cyclists have fewer scenarios than cars, so theirs are drawn more often.
_CONFLICTS = (
    *(scenarios.left_turn, scenarios.cut_in, scenarios.bend_stopped),
    *(scenarios.stopped_lead, scenarios.braking_lead, scenarios.slower_lead),
    *(scenarios.pedestrian, scenarios.crossing_pedestrian, scenarios.cyclist) * 2,
    scenarios.cyclist,
)
_BYSTANDERS = (Label.CAR, Label.CAR, Label.PERSON, Label.PERSON)
_FREE_LANE_M, _STANDING_MPS = 30.0, 0.3
_CLEARANCE_M, _MOST_OVERLAP = 3.0, 0.2


def write_hazard_pictures(out: Path, count: int, seed: int, progress: Progress = silent) -> None:
    """Write images and their table. Each drive is a group, and no two seeds share one."""
    check_empty(out)
    drives = (_drive(seed, number) for number in itertools.count())
    pictures = itertools.islice(itertools.chain.from_iterable(drives), count)
    with staged_files(out, (_IMAGES, LABELS)) as scratch:
        (scratch / _IMAGES).mkdir()
        rows = []
        for picture, labels in pictures:
            rows.append(replace(labels, image=scratch / labels.image))
            rows[-1].image.write_bytes(jpeg(picture))
            progress(len(rows), count)
        write_picture_labels(scratch, rows)


class _Stage:
    """What one picture shows. Nothing is added where it would touch or hide something else."""

    def __init__(self, road: Road, ego: Motion) -> None:
        self._road, self._ours_m = road, ego.positions_m[0]
        pose = Rigid(with_yaw(np.eye(3), ego.headings_rad[0]), np.append(self._ours_m, 0))
        self.view = View(PICTURE_CAMERA.lens, pose @ PICTURE_CAMERA.base_from_camera)
        self.shapes: list[Mesh] = []
        self._boxes = np.empty((0, 4))

    def add(self, shape: Mesh) -> tuple[float, ...] | None:
        """Return the shape's box, or None if it is left out."""
        box = self.view.box(shape)
        gaps_m = [math.dist(shape.origins[0], other.origins[0]) for other in self.shapes]
        if box is None or min(gaps_m, default=math.inf) < _CLEARANCE_M:
            return None
        smaller = np.minimum(area(box[None]), area(self._boxes))
        if (intersection(box[None], self._boxes) > _MOST_OVERLAP * smaller).any():
            return None
        self.shapes.append(shape)
        self._boxes = np.vstack([self._boxes, box])
        return tuple(box.tolist())

    def along_road(self, shape: Mesh, ahead_m: float, left_m: float, turn_rad: float = 0) -> Mesh:
        """Return the shape ahead of us, this far from the middle of our lane."""
        road = self._road
        steps, part_m = divmod(ahead_m, STEP_M)
        at = np.linalg.norm(road.points_m - self._ours_m, axis=1).argmin() + int(steps)
        x, y = road.beside(left_m)[at] + part_m * road.forward[at]
        return shape.placed(x, y, math.atan2(*road.forward[at, ::-1]) + turn_rad)

    def is_left_lane_free(self) -> bool:
        """Say whether nothing that shows stands in it nearby."""
        places_m = np.array([shape.origins[0, :2] for shape in self.shapes])
        is_in_lane = np.abs(self._road.locate(places_m)[0] - LANE_M) < LANE_M / 2
        is_near = np.linalg.norm(places_m - self._ours_m, axis=1) < _FREE_LANE_M
        return not (is_in_lane & is_near).any()


def _drive(seed: int, number: int) -> Iterator[tuple[Image, PictureLabels]]:
    rng, group = np.random.default_rng([seed, number]), f"drive-{seed}-{number}"
    scene = _CONFLICTS[rng.integers(len(_CONFLICTS))](rng)
    assert scene.impact_s is not None
    target, layout = scene.actors[0], Layout.of(scene)
    times_s = scene.impact_s - _BEFORE_IMPACT_S
    sight_lines_m = np.stack([m.at(times_s).positions_m for m in (scene.ego, target.motion)], 1)
    is_near = np.linalg.norm(sight_lines_m[:, 0] - sight_lines_m[:, 1], axis=1) < _FURTHEST_M
    times_s = np.sort(rng.choice(times_s[is_near], _PICTURES_A_DRIVE, replace=False))
    street, sensor = Street(rng, layout, Light.any(rng), sight_lines_m), Sensor(rng, 2)
    figure = Figure(rng, target.label, target.size_m)
    bystanders = [Figure(rng, label, SIZES_M[label]) for label in _BYSTANDERS]
    for index, time_s in enumerate(times_s[:, None]):
        ego, state = scene.ego.at(time_s), target.motion.at(time_s)
        (x, y), stage = state.positions_m[0], _Stage(layout.roads[0], ego)
        shape = figure.after(math.dist((x, y), target.motion.positions_m[0]))
        if not (hazard_box := stage.add(shape.placed(x, y, state.headings_rad[0]))):
            continue
        anomaly_box = _add_anomaly(rng, stage, layout.roads[0]) if rng.random() < 0.6 else None
        _add_bystanders(rng, stage, layout.roads[0], bystanders)
        side, range_m, motion = _as_seen(ego, state)
        labels = PictureLabels(
            Path(_IMAGES, f"{group}-{index}.jpg"),
            group,
            target.label.text,
            hazard_box,
            side,
            range_m,
            motion,
            affordance=stage.is_left_lane_free(),
            anomaly=anomaly_box is not None,
            anomaly_box=anomaly_box,
        )
        yield sensor.expose(street.picture(stage.view, stage.shapes)), labels


def _add_anomaly(rng: Generator, stage: _Stage, road: Road) -> tuple[float, ...] | None:
    """Keep it out of our lane, where it would be the hazard."""
    spans_m = (road.right_m - 2, road.right_m), (LANE_M - 1, road.left_m + 2)
    left_m = rng.uniform(*spans_m[rng.integers(2)])
    return stage.add(stage.along_road(anomaly(rng), rng.uniform(8, 20), left_m))


def _add_bystanders(rng: Generator, stage: _Stage, road: Road, figures: list[Figure]) -> None:
    """Add a car in the left lane, a parked one, and people on the pavements, or some of them."""
    offsets_m = (LANE_M, road.right_m - 1, road.right_m - 2.4, road.left_m + 2.4)
    for figure, left_m in zip(figures, offsets_m, strict=True):
        if rng.random() < 0.55:
            shape, turn_rad = figure.after(rng.uniform(0, 12)), math.pi * rng.integers(2)
            stage.add(stage.along_road(shape, rng.uniform(9, 26), left_m, turn_rad))


def _as_seen(ego: Motion, other: Motion) -> tuple[str, float, str]:
    """Return the other's side, its range from our bumper, and its motion, as we would say them."""
    to_ours = with_yaw(np.eye(3), ego.headings_rad[0])[:2, :2]
    ahead_m, left_m = (other.positions_m - ego.positions_m)[0] @ to_ours
    ahead_mps, left_mps = other.velocities_mps[0] @ to_ours
    side = "ahead" if abs(left_m) < VEHICLE.width_m / 2 else "left" if left_m > 0 else "right"
    if other.speeds_mps[0] < _STANDING_MPS:
        motion = "standing"
    elif abs(left_mps) > abs(ahead_mps):
        motion = "crossing to the left" if left_mps > 0 else "crossing to the right"
    else:
        motion = "going our way" if ahead_mps > 0 else "oncoming"
    return side, math.hypot(ahead_m - VEHICLE.front_m, left_m), motion
