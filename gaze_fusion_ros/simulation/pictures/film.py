"""Every image of a simulated drive: the road camera's, the scene camera's and the eye's."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

import numpy as np

from gaze_fusion_ros.geometry.angles import azimuth_elevation, unit_vector
from gaze_fusion_ros.geometry.rotations import Rigid, unit
from gaze_fusion_ros.simulation.drive import SimulatedDrive
from gaze_fusion_ros.simulation.driver import NOBODY
from gaze_fusion_ros.simulation.pictures.headset import (
    HEAD_M,
    SCENE_INTRINSICS,
    Eye,
    MarkerWall,
    base_from_scene,
    cabin,
    head_angles,
    marker_looks,
)
from gaze_fusion_ros.simulation.pictures.mesh import Mesh
from gaze_fusion_ros.simulation.pictures.painter import Light, Sensor, View
from gaze_fusion_ros.simulation.pictures.roads import Layout
from gaze_fusion_ros.simulation.pictures.street import Figure, Street
from gaze_fusion_ros.simulation.vehicle import PICTURE_CAMERA
from gaze_fusion_ros.support.arrays import Floats, Image

CameraName = Literal["road", "scene", "eye"]
# One scene image for this many of the eye: 20 a second in a drive, and 10 before the marker.
_SCENE_EVERY, _MARKER_EVERY = 3, 6
_NOISE_SIGMA = 2.0
_EMPTY_LOOK_M, _IN_SIGHT_M = 40.0, 70.0


@dataclass(frozen=True, slots=True, eq=False)
class Shot:
    """One image."""

    camera: CameraName
    time_s: float
    image: Image


class Film:
    """Draws the images one by one, in order of time."""

    def __init__(self, drive: SimulatedDrive, seed: int) -> None:
        rng, scene = np.random.default_rng(seed), drive.scene
        self.drive = drive
        self._street = Street(rng, Layout.of(scene), Light.fair(rng), _sight_lines(drive))
        self._figures = [Figure(rng, actor.label, actor.size_m) for actor in scene.actors]
        self._eye = Eye(rng)
        self._sensors = {name: Sensor(rng, _NOISE_SIGMA) for name in ("road", "scene", "eye")}
        self._looks = _looks_from_head(drive)
        self.base_from_scene = base_from_scene(head_angles(azimuth_elevation(self._looks)))
        """The truth about the head, at each sample of the gaze."""

    def shots(self) -> Iterator[Shot]:
        """Yield the drive's images."""
        return heapq.merge(self._glasses(), self.road_shots(), key=attrgetter("time_s"))

    def marker_shots(self) -> Iterator[Shot]:
        """Yield the glasses' images of a calibration."""
        wall = MarkerWall()
        for row, (time_s, rotation) in enumerate(marker_looks()):
            if row % _MARKER_EVERY == 0:
                yield self._shot("scene", time_s, wall.picture(rotation))
            yield self._shot("eye", time_s, self._eye.picture(rotation[0], 0))

    def road_shots(self) -> Iterator[Shot]:
        """Yield only the road camera's images."""
        for time_s in self.drive.truth.times_s.tolist():
            view = View(PICTURE_CAMERA.lens, self._pose(time_s) @ PICTURE_CAMERA.base_from_camera)
            yield self._shot("road", time_s, self._street.picture(view, self._road_users(time_s)))

    def _glasses(self) -> Iterator[Shot]:
        glances = self.drive.glances
        is_shut = np.isnan(glances.pixels[:, 0])
        closures = np.maximum(is_shut, np.convolve(is_shut, [0.25, 0.4, 0, 0.4, 0.25], "same"))
        for row, time_s in enumerate(glances.times_s.tolist()):
            rotation = self.base_from_scene[row]
            if row % _SCENE_EVERY == _SCENE_EVERY - 1:
                yield self._shot("scene", time_s, self._scene_picture(time_s, rotation))
            eye = self._eye.picture(self._looks[row] @ rotation, min(closures[row], 1))
            yield self._shot("eye", time_s, eye)

    def _scene_picture(self, time_s: float, rotation: Floats) -> Image:
        inside = View(SCENE_INTRINSICS, Rigid(rotation, HEAD_M))
        view = View(SCENE_INTRINSICS, self._pose(time_s) @ inside.world_from_camera)
        image = self._street.picture(view, self._road_users(time_s))
        inside.fill(image, cabin().quads, cabin().colours)
        return image

    def _shot(self, camera: CameraName, time_s: float, image: Image) -> Shot:
        return Shot(camera, time_s, self._sensors[camera].expose(image))

    def _pose(self, time_s: float) -> Rigid:
        at = np.array([time_s])
        place_m = self.drive.scene.ego.at(at).points(np.zeros((1, 3)))[0, 0]
        return Rigid(self.drive.vehicle.rotations(at)[0], place_m)

    def _road_users(self, time_s: float) -> list[Mesh]:
        shapes = []
        for actor, figure in zip(self.drive.scene.actors, self._figures, strict=True):
            state = actor.motion.at(np.array([0, time_s]))
            start_m, (x, y) = state.positions_m
            shape = figure.after(float(np.linalg.norm(start_m - (x, y))))
            shapes.append(shape.placed(x, y, state.headings_rad[1]))
        return shapes


def _sight_lines(drive: SimulatedDrive) -> Floats:
    """The truth knows of no buildings, so none may stand before a near road user."""
    truth, scene = drive.truth, drive.scene
    ours_m = scene.ego.at(truth.times_s).positions_m
    theirs_m = np.stack([actor.motion.at(truth.times_s).positions_m for actor in scene.actors], 1)
    is_near = np.linalg.norm(truth.positions_m, axis=2) < _IN_SIGHT_M
    frames, actors = np.nonzero(is_near & np.isfinite(truth.boxes[..., 0]))
    return np.stack([ours_m[frames], theirs_m[frames, actors]], axis=1)


def _looks_from_head(drive: SimulatedDrive) -> Floats:
    """Return the direction in which the eyes see what the road camera sees at each gaze angle."""
    glances, camera_m = drive.glances, PICTURE_CAMERA.base_from_camera.translation
    frames = drive.truth.times_s.searchsorted(glances.times_s).clip(max=len(drive.truth.boxes) - 1)
    ranges_m = np.linalg.norm(
        drive.truth.positions_m[frames, glances.attended] - camera_m[:2], axis=1
    )
    ranges_m[glances.attended == NOBODY] = _EMPTY_LOOK_M
    directions = np.array([unit_vector(*angles) for angles in glances.angles.tolist()])
    return unit(camera_m + ranges_m[:, None] * directions - HEAD_M)
