"""A street with up to thirty road users, more than a driver can keep in mind."""

from __future__ import annotations

import math

from numpy.random import Generator

from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.scene import LANE_M, Actor, Leg, Motion, Scene
from gaze_fusion_ros.tracking.state import SIZES_M

_TRIP_S = 10.0


def busy_street(rng: Generator) -> Scene:
    """Return a drive without a conflict, at anything from a standstill to 50 km/h."""
    speed_mps = max(rng.uniform(-3, 14), 0.0)
    crowd = (_anyone(rng, speed_mps) for _ in range(rng.integers(2, 30)))
    # The first is never hit, so the drive takes its whole time.
    return Scene(Motion.of(speed_mps), (_oncoming(rng, 40 + _TRIP_S * speed_mps), *crowd))


def _anyone(rng: Generator, ego_mps: float) -> Actor:
    reach_m, side = 30 + _TRIP_S * ego_mps, rng.choice([-1, 1])
    x = rng.uniform(12, reach_m)
    match rng.integers(6):
        case 0:
            return _oncoming(rng, reach_m)
        case 1:  # Parked
            return _typical(rng, Label.CAR, Motion.of(0).through(x, side * rng.uniform(6.5, 8)))
        case 2:  # In the next lane, where it may brake
            braking = Leg(rng.uniform(2, 2 * _TRIP_S), -rng.uniform(2, 4))
            motion = Motion.of(max(ego_mps + rng.uniform(-1, 3), 0), braking)
            return _typical(rng, Label.CAR, motion.through(rng.uniform(12, 50), -LANE_M))
        case 3:  # Along the pavement
            walk = Motion.of(rng.uniform(0, 1.7)).turned(rng.choice([0, math.pi]))
            return _typical(rng, Label.PERSON, walk.through(x, side * rng.uniform(5, 11)))
        case _:  # Across the road, well before we get there
            label, pace = ((Label.PERSON, 1.4), (Label.CYCLIST, 4), (Label.CAR, 8))[rng.integers(3)]
            time_s = rng.uniform(1, _TRIP_S)
            across = Motion.of(pace * rng.uniform(0.7, 1.3)).turned(side * math.pi / 2)
            x = ego_mps * (time_s + 2) + rng.uniform(12, 25)
            return _typical(rng, label, across.through(x, 0, time_s))


def _oncoming(rng: Generator, reach_m: float) -> Actor:
    motion = Motion.of(rng.uniform(5, 16)).turned(math.pi)
    return _typical(rng, Label.CAR, motion.through(rng.uniform(30, reach_m + 80), LANE_M))


def _typical(rng: Generator, label: Label, motion: Motion) -> Actor:
    """Sized as the tracker expects. A scenario's are not, since they measure its accuracy."""
    return Actor(label, SIZES_M[label] * rng.uniform(0.92, 1.08, 3), motion)
