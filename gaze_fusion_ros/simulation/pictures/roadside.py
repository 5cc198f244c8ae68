"""Buildings, trees and lamps. No building stands where it would hide a road user."""

from __future__ import annotations

import math
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gaze_fusion_ros.simulation.pictures.mesh import (
    Mesh,
    ball,
    block,
    circle,
    joined,
    loft,
    paint,
    patches,
    rod,
)
from gaze_fusion_ros.simulation.pictures.roads import PAVEMENT_M, STEP_M, Layout, Road
from gaze_fusion_ros.support.arrays import Floats

_WALLS = np.array(
    [
        *((92, 112, 176), (84, 98, 146), (176, 206, 224), (206, 214, 218), (150, 184, 214)),
        *((168, 166, 164), (196, 190, 172), (132, 160, 186), (226, 230, 232)),
    ]
)
LONGEST_HOUSE_M = 6 * STEP_M
KEPT_CLEAR, BUILT = 1, 2
_STOREY_M, _BAY_M = 3.1, 2.9
_PLAN_PX, _CELL_M = 2400, 0.5
_DESIGNS = 10
"""Of buildings and of trees in one town. Making a shape takes far longer than placing it."""


class Plan:
    """Which ground is taken, seen from above."""

    def __init__(self, layout: Layout, sight_lines_m: Floats) -> None:
        self._taken = np.zeros((_PLAN_PX, _PLAN_PX), np.uint8)
        for road in layout.roads + layout.corners:
            for quad in road.strip(road.right_m - 0.3, road.left_m + 0.3):
                self.take(quad[:, :2])
        for line in sight_lines_m:
            self.take(line)

    def take(self, outline_m: Floats, use: int = KEPT_CLEAR) -> None:
        """Mark a convex piece of ground."""
        cv2.fillConvexPoly(self._taken, self._cells(outline_m), (use,))

    def is_free(self, outline_m: Floats, of: int = KEPT_CLEAR | BUILT) -> bool:
        """Say whether no such use is within a convex outline."""
        cells = self._cells(outline_m)
        x, y, width, height = cv2.boundingRect(cells)
        inside = np.zeros((height, width), np.uint8)
        cv2.fillConvexPoly(inside, cells - np.array([x, y], np.int32), (of,))
        return not (inside & self._taken[y : y + height, x : x + width]).any()

    @staticmethod
    def _cells(outline_m: Floats) -> NDArray[np.int32]:
        return np.rint(outline_m / _CELL_M + _PLAN_PX / 2).clip(0, _PLAN_PX - 1).astype(np.int32)


def buildings(rng: Generator, layout: Layout, plan: Plan) -> Mesh:
    """Return rows of houses along each road, and a far skyline."""
    designs = [(steps, _house(rng, steps * STEP_M)) for steps in rng.integers(3, 7, _DESIGNS)]
    houses = [_skyline(rng)]
    for road in layout.roads:
        for places_m, headings in _sides(road, PAVEMENT_M + rng.uniform(0, 2.5)):
            step = 0
            while step < len(places_m) - 6:
                steps, design = designs[rng.integers(_DESIGNS)]
                x, y = (places_m[step + steps // 2] + places_m[step + (steps + 1) // 2]) / 2
                house = design.placed(x, y, headings[step + steps // 2])
                ground_m = house.quads[:4, 0, :2]
                core_m = 0.85 * ground_m + 0.15 * ground_m.mean(axis=0)
                if rng.random() < 0.9 and plan.is_free(core_m):
                    plan.take(core_m, BUILT)
                    houses.append(house)
                    step += steps
                else:
                    step += 1
    return joined(*houses)


def furniture(rng: Generator, layout: Layout, plan: Plan) -> Mesh:
    """Return lamps and trees on the pavements, and trees on open ground."""
    trees, lamp = [_tree(rng) for _ in range(_DESIGNS // 2)], _lamp()
    things = [lamp[np.arange(0)]]
    for road in layout.roads:
        for beyond_m, every, lamps in (
            (1.1, 6, 0.5),
            (PAVEMENT_M + 7, 4, 0),
            (PAVEMENT_M + 22, 5, 0),
        ):
            for places_m, headings in _sides(road, beyond_m):
                for step in range(rng.integers(every), len(places_m), every):
                    room_m = places_m[step] + (0.2 if lamps else 4) * circle(4)
                    if rng.random() < 0.75 and plan.is_free(room_m):
                        thing = lamp if rng.random() < lamps else trees[rng.integers(len(trees))]
                        x, y = places_m[step]
                        things.append(thing.placed(x, y, headings[step]))
    return joined(*things)


def _sides(road: Road, beyond_m: float) -> Iterator[tuple[Floats, Floats]]:
    """Yield places beyond each kerb, with the headings that put the road on their right."""
    headings = np.arctan2(*road.forward.T[::-1])
    yield road.beside(road.left_m + beyond_m), headings
    yield road.beside(road.right_m - beyond_m), headings + math.pi


def _house(rng: Generator, length_m: float) -> Mesh:
    """Return a house with the middle of its front at the origin, and its walls first."""
    storeys, depth_m, half_m = int(rng.integers(2, 6)), rng.uniform(9, 12), length_m / 2
    height_m, colour = storeys * _STOREY_M + 0.6, rng.choice(_WALLS) * rng.uniform(0.85, 1.05)
    walls = block((-half_m, 0, 0), (half_m, depth_m, height_m), colour)
    parts = [walls]
    trim = (228, 230, 230) if rng.random() < 0.6 else colour * 0.7
    wide = rng.uniform(0.2, 0.33)
    for face, wall_m in enumerate((length_m, depth_m) * 2):
        bays = int(wall_m / _BAY_M) - face % 2
        scale = np.array([bays, bays, height_m / _STOREY_M, height_m / _STOREY_M])
        cells = np.array([(b, b, s, s) for b in range(bays) for s in range(storeys)], float)
        panes = cells + np.array([0.5 - wide, 0.5 + wide, 0.32, 0.82])
        if face == 0:  # Doors and shop windows
            panes[(cells[:, 2] == 0) & (rng.random(len(cells)) < 0.5), 2] = 0.04
        glass = np.array([84, 68, 54]) * rng.uniform(0.5, 1.5, (len(cells), 1))
        bands = [(0, 1, 0, 0.5 / height_m), (0, 1, 1 - 0.35 / height_m, 1)]
        parts += [
            patches(walls, face, bands, colour * 0.68),
            patches(walls, face, (panes + 0.035 * np.array([-1, 1, -1.5, 1])) / scale, trim),
            patches(walls, face, panes / scale, glass),
        ]
    if storeys < 4:
        gable = ((0, 0), (depth_m / 2 - 0.1, 3), (depth_m / 2 + 0.1, 3), (depth_m, 0))
        ends = [[(x, y, height_m + z) for y, z in gable] for x in (-half_m, half_m)]
        roof = loft(ends, (70, 84, 140) if rng.random() < 0.5 else (88, 82, 80))
        roof.colours[-2:] = colour
        parts.append(roof[np.array([0, 2, 4, 5])])  # Its underside would cover the walls.
    house = joined(*parts)
    house.origins[:, 1] = depth_m / 2
    return house.as_one_part()


def _tree(rng: Generator) -> Mesh:
    height_m, leaves = rng.uniform(4.6, 6), np.array([52, 112, 70]) * rng.uniform(0.8, 1.2, 3)
    parts = [rod((0, 0, 0), (0, 0, height_m - 1), (0.17, 0.11), (54, 68, 84))]
    for _ in range(4):
        centre = rng.uniform(-0.9, 0.9, 3) + np.array([0, 0, height_m])
        crown = ball(centre, rng.uniform(1.1, 1.7, 3), leaves, corners=6)
        crown.colours[:] *= rng.uniform(0.82, 1.18, (len(crown.colours), 1))
        parts.append(crown)
    return joined(*parts)


def _lamp() -> Mesh:
    steel = (112, 110, 108)
    return joined(
        rod((0, 0, 0), (0, 0, 6.6), (0.08, 0.05), steel),
        rod((0, 0, 6.6), (0, -1.3, 7), (0.05, 0.04), steel),
        block((-0.14, -1.9, 6.92), (0.14, -1.2, 7.06), (190, 190, 190)),
    )


def _skyline(rng: Generator) -> Mesh:
    """Return a ring of woods and blocks, which hides the edge of the land."""
    inwards = -np.pad(circle(240), ((0, 0), (0, 1)))
    start = -560 * inwards
    end, is_block = np.roll(start, 1, axis=0), rng.random((240, 1)) < 0.35
    woods_m = rng.uniform(12, 22, (240, 1))
    tops = (
        np.where(is_block, woods_m * 1.8, m) * (0, 0, 1) for m in (np.roll(woods_m, 1), woods_m)
    )
    below = np.array([0, 0, -6])
    quads = np.stack([start + below, end + below, end + next(tops), start + next(tops)], axis=1)
    ring = paint(quads, inwards, np.where(is_block, (130, 130, 134), (40, 84, 52)))
    ring.origins[:] = 10 * start
    return ring
