"""Roads that fit the way that everyone in a scene moves, and their surface."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.pictures.mesh import UP, Mesh, joined, paint
from gaze_fusion_ros.simulation.scene import LANE_M, Motion, Scene
from gaze_fusion_ros.support.arrays import Bools, Floats

PAVEMENT_M, STEP_M = 3.2, 3.0
_KERB_M, _LINE_M, _VERGE_M = 0.25, 0.14, 2.3
_ONWARD_M, _BACK_M = 180.0, 90.0
_JUNCTION_RADIUS_M = 25.0


@dataclass(frozen=True, slots=True, eq=False)
class Road:
    """Two lanes. Offsets are to the left of the middle of the right lane."""

    points_m: Floats
    """Along that lane, `STEP_M` apart."""
    right_m: float = -_VERGE_M
    left_m: float = LANE_M + _VERGE_M

    @property
    def forward(self) -> Floats:
        """The direction at each point."""
        return unit(np.gradient(self.points_m, axis=0))

    def beside(self, offset_m: float) -> Floats:
        """Return the line at this offset."""
        line: Floats = self.points_m + offset_m * self.forward[:, ::-1] * (-1, 1)
        return line

    def locate(self, places_m: Floats) -> tuple[Floats, Floats]:
        """Return each place's offset, and the road's direction there."""
        away = places_m[:, None] - self.points_m
        nearest = np.einsum("ijk,ijk->ij", away, away).argmin(axis=1)
        (x, y), forward = (places_m - self.points_m[nearest]).T, self.forward[nearest]
        return forward[:, 0] * y - forward[:, 1] * x, forward

    def covers(self, places_m: Floats) -> Bools:
        """Say whether each place is on the carriageway, or about to be."""
        offsets_m = self.locate(places_m)[0]
        return (offsets_m > self.right_m - STEP_M) & (offsets_m < self.left_m + STEP_M)

    def strip(self, right_m: float, left_m: float) -> Floats:
        """Return a face for each step, between two offsets."""
        right, left = (np.pad(self.beside(at), ((0, 0), (0, 1))) for at in (right_m, left_m))
        return np.stack([right[:-1], right[1:], left[1:], left[:-1]], axis=1)


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """The roads. The first is ours."""

    roads: list[Road]
    corners: list[Road]
    """Unmarked asphalt, where somebody turns."""

    @staticmethod
    def of(scene: Scene) -> Layout:
        """Lay a road along our path, and another wherever a vehicle crosses or leaves it."""
        riders = [actor.motion for actor in scene.actors if actor.label != Label.PERSON]
        corners = [_path(each) for each in (scene.ego, *riders) if _turns_off(each)]
        ours = _line(scene.ego, 0) if _turns_off(scene.ego) else _extended(scene.ego)
        roads = [Road(ours)]
        for motion in (scene.ego, *riders):
            for row in (0, -1):
                _make_room(roads, motion, row)
        return Layout(roads, [Road(path, -_VERGE_M, _VERGE_M) for path in corners])

    def surface(self, rng: Generator) -> Mesh:
        """Return pavements, kerbs, asphalt and marks, in the order in which to draw them."""
        asphalt = rng.uniform(78, 122) * np.array([1.03, 1, 0.98])
        paving = rng.uniform(140, 175) * np.array([rng.uniform(0.9, 1), 0.98, 1])
        layers = ((PAVEMENT_M, paving, 0.025), (_KERB_M, paving * 1.2, 0.04), (0, asphalt * 0.7, 0))
        faces = [
            _ground(rng, road.strip(road.right_m - extra_m, road.left_m + extra_m), colour, spread)
            for extra_m, colour, spread in (*layers, (-0.12, asphalt, 0))
            for road in self.roads + self.corners
        ]
        return joined(*faces, *(_ground(rng, marks, 222, 0.03) for marks in self._marks()))

    def _marks(self) -> Iterator[Floats]:
        for index, road in enumerate(self.roads):
            steps = np.arange(len(road.points_m) - 1)
            free = np.ones(len(steps), bool)
            for other in self.roads[:index] + self.roads[index + 1 :]:
                free &= ~other.covers((road.points_m[1:] + road.points_m[:-1]) / 2)
            for at_m, every in ((-LANE_M / 2, 1), (LANE_M / 2, 3), (1.5 * LANE_M, 1)):
                line = road.strip(at_m - _LINE_M / 2, at_m + _LINE_M / 2)
                yield line[free & (steps % every == 0)]
            crossings = free & ~(np.roll(free, 1) & np.roll(free, -1))
            for at_m in np.arange(-1.4, 1.4 * LANE_M, 0.95):
                yield road.strip(at_m, at_m + 0.5)[crossings]


def _ground(rng: Generator, quads: Floats, colour: ArrayLike, spread: float) -> Mesh:
    return paint(quads, UP, np.asarray(colour) * rng.normal(1, spread, (len(quads), 1)))


def _turns_off(motion: Motion) -> bool:
    return bool((np.abs(motion.yaw_rates_rps) * _JUNCTION_RADIUS_M > motion.speeds_mps).any())


def _ray(motion: Motion, row: int, distances_m: Floats) -> Floats:
    heading = motion.headings_rad[row]
    ray: Floats = motion.positions_m[row] + np.outer(
        distances_m, (np.cos(heading), np.sin(heading))
    )
    return ray


def _line(motion: Motion, row: int) -> Floats:
    return _ray(motion, row, np.arange(-_ONWARD_M, _ONWARD_M, STEP_M))


def _path(motion: Motion) -> Floats:
    steps_m = np.linalg.norm(np.diff(motion.positions_m, axis=0), axis=1)
    along_m = np.concatenate([[0], steps_m.cumsum()])
    marks_m = np.arange(0, along_m[-1] + 1e-6, STEP_M)
    return np.column_stack([np.interp(marks_m, along_m, axis) for axis in motion.positions_m.T])


def _extended(motion: Motion) -> Floats:
    behind = _ray(motion, 0, np.arange(-_BACK_M, 0, STEP_M))
    return np.vstack([behind, _path(motion), _ray(motion, -1, np.arange(1, _ONWARD_M, STEP_M))])


def _make_room(roads: list[Road], motion: Motion, row: int) -> None:
    """Widen the road that a vehicle follows at this row of its motion, or lay a new one."""
    heading = motion.headings_rad[row]
    for index, road in enumerate(roads):
        (offset_m,), (forward,) = road.locate(motion.positions_m[[row]])
        is_along = abs(forward @ (math.cos(heading), math.sin(heading))) > math.cos(math.pi / 4)
        if is_along and abs(offset_m) < 3 * LANE_M:
            right_m, left_m = min(road.right_m, offset_m - 1.2), max(road.left_m, offset_m + 1.2)
            roads[index] = Road(road.points_m, right_m, left_m)
            return
    roads.append(Road(_line(motion, row)))
