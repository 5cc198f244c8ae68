"""A street, and the picture of it with its road users."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.pictures.mesh import Mesh, joined
from gaze_fusion_ros.simulation.pictures.painter import Light, View, mottle
from gaze_fusion_ros.simulation.pictures.road_users import Outfit, car, cyclist, person
from gaze_fusion_ros.simulation.pictures.roads import Layout
from gaze_fusion_ros.simulation.pictures.roadside import (
    BUILT,
    LONGEST_HOUSE_M,
    Plan,
    buildings,
    furniture,
)
from gaze_fusion_ros.support.arrays import Floats, Image

# Edges are smoothed by drawing larger. OpenCV's own smoothing fattens every face by a pixel.
_OVERSAMPLING = 2
_POSES, _STRIDE_M, _PEDAL_TURN_M = 12, 1.5, 4.0
_TEXEL_M, _WEAR, _UNSHADED = 0.06, 5.0, 235


class Figure:
    """One road user's looks."""

    def __init__(self, rng: Generator, label: Label, size_m: Floats) -> None:
        self.label, self._size_m = label, size_m
        self._outfit = Outfit.any(rng)
        self._is_human = label in (Label.PERSON, Label.CYCLIST)
        self._poses = {} if self._is_human else {0: car(rng, size_m)}

    def after(self, travelled_m: float) -> Mesh:
        """Return the shape at the origin, with its legs where they are after this distance."""
        shape, cycle_m = (
            (person, _STRIDE_M) if self.label == Label.PERSON else (cyclist, _PEDAL_TURN_M)
        )
        pose = round(travelled_m / cycle_m * _POSES) % _POSES if self._is_human else 0
        if pose not in self._poses:
            self._poses[pose] = shape(self._outfit, self._size_m, pose / _POSES * math.tau)
        return self._poses[pose]


class Street:
    """Everything that stands still."""

    def __init__(self, rng: Generator, layout: Layout, light: Light, sight_lines_m: Floats) -> None:
        """Nothing is built across the sight lines, each of which is a pair of places."""
        self._light, plan = light, Plan(layout, sight_lines_m)
        self._plan = plan
        self._surface = layout.surface(rng)
        self._buildings = buildings(rng, layout, plan)
        self._furniture = furniture(rng, layout, plan)
        self._shadows = light.shadows(joined(self._buildings, self._furniture))
        self._wear = (_UNSHADED + _WEAR * mottle(rng, 256, 1.1)).clip(0, 255).astype(np.uint8)

    def hides(self, eye_m: Floats, place_m: Floats) -> bool:
        """Say whether a building stands between two places."""
        return not self._plan.is_free(np.array([eye_m, place_m]), BUILT)

    def picture(self, view: View, road_users: Sequence[Mesh]) -> Image:
        """Return what a perfect sensor would see."""
        large = view.resized(_OVERSAMPLING)
        image = self._light.backdrop(large)
        self._draw(image, large, view.seen(self._surface))
        self._shade_ground(image, view, road_users)
        near = joined(view.seen(self._furniture), *map(large.seen, road_users))
        # What stands before the far end of a house is further off than its middle.
        walls = view.seen(self._buildings)
        further_m = np.repeat([LONGEST_HOUSE_M / 2, 0], [len(walls.quads), len(near.quads)])
        self._draw(image, large, view.far_to_near(joined(walls, near), further_m))
        return np.asarray(cv2.resize(image, view.size, interpolation=cv2.INTER_AREA), np.uint8)

    def _draw(self, image: Image, view: View, faces: Mesh) -> None:
        view.fill(image, faces.quads, self._light.colours(faces, view))

    def _shade_ground(self, image: Image, view: View, road_users: Sequence[Mesh]) -> None:
        """Multiply the ground by its stains and its shadows, which are both soft."""
        small = view.resized(0.5)
        camera_from_world = view.world_from_camera.inverse()
        ground = np.column_stack(
            [camera_from_world.rotation[:, :2] * _TEXEL_M, camera_from_world.translation]
        )
        # Further off the stains would only flicker, and OpenCV is slow to wrap that far.
        horizon, stains = (_first_row(small, within_m) for within_m in (1e4, 25))
        light = np.full(small.size[::-1], _UNSHADED, np.uint8)
        if stains < len(light):
            tile_m = len(self._wear) * _TEXEL_M
            corner_m = view.world_from_camera.translation[:2] // tile_m * tile_m
            ground[:, 2] += camera_from_world.rotation[:, :2] @ corner_m
            warp = (
                np.array([[1, 0, 0], [0, 1, -stains], [0, 0, 1]]) @ small.intrinsics.matrix @ ground
            )
            size = light[stains:].shape[::-1]
            light[stains:] = cv2.warpPerspective(self._wear, warp, size, borderMode=cv2.BORDER_WRAP)
        shadows = [self._shadows, *map(self._light.shadows, road_users)]
        quads = np.concatenate([small.seen(each).quads for each in shadows])
        shade = np.full_like(light, 255)
        small.fill(shade, quads, np.full((len(quads), 1), 255 * self._light.shade))
        light = np.asarray(cv2.multiply(light, cv2.blur(shade, (3, 1)), scale=1 / 255), np.uint8)
        below = image[round(horizon * len(image) / len(light)) :]
        if len(below):
            gain = cv2.resize(light[horizon:], below.shape[1::-1])
            cv2.multiply(below, cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR), below, 1 / _UNSHADED)


def _first_row(view: View, within_m: float) -> int:
    """Return the row from which the middle of the image shows ground that is this near."""
    rows = np.arange(view.intrinsics.height)
    rays = view.intrinsics.rays(
        np.column_stack([np.full(len(rows), view.intrinsics.width / 2), rows])
    )
    drops = -rays @ view.world_from_camera.rotation[2]
    return int((drops * within_m < view.world_from_camera.translation[2]).sum())
