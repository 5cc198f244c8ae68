"""The scenarios. Traffic keeps right, and each seed gives other sizes, speeds and timing."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.scene import LANE_M, VEHICLE, Actor, Leg, Motion, Scene
from gaze_fusion_ros.tracking.state import SIZES_M

_KERB_M = 3.0
"""From the middle of our lane to the middle of a parked car."""
_MEETING_S = 6.0
_NHTSA_MPS = 72 / 3.6
_GRAVITY_MPS2 = 9.81
_SIZES_M = {
    Label.CAR: (4.2, 1.75, 1.52),
    Label.PERSON: (0.6, 0.6, 1.72),
    Label.CYCLIST: (1.75, 0.6, 1.75),
}
_SIZE_SPREAD = 0.06
_CHILD_M = 1.15

_TRIP_S = 10.0


def straight(rng: Generator) -> Scene:
    """Straight on, past oncoming and parked cars."""
    oncoming = Motion.of(rng.uniform(8, 12)).turned(math.pi).through(110, LANE_M)
    parked = [Motion.of(0).through(x + rng.uniform(-4, 4), -_KERB_M) for x in (35, 60, 85, 110)]
    return Scene(Motion.of(rng.uniform(9, 13)), _cars(rng, oncoming, *parked))


def turning(rng: Generator) -> Scene:
    """A turn to the left or right with a free road, and a car parked beyond the junction."""
    speed_mps, side = rng.uniform(4.5, 6), rng.choice([-1, 1])
    ego = Motion.of(speed_mps, *_quarter_turn(3, speed_mps, side * rng.uniform(9, 13)))
    return Scene(ego, _cars(rng, _standing_by(ego, 11, -_KERB_M)))


def left_turn(rng: Generator) -> Scene:
    """An oncoming car suddenly turns left across our lane."""
    ego = Motion.of(rng.uniform(7, 10))
    speed_mps, radius_m = rng.uniform(4, 5.5), rng.uniform(11, 14)
    onset_s = _MEETING_S - math.acos(1 - LANE_M / radius_m) * radius_m / speed_mps
    other = Motion.of(speed_mps, *_quarter_turn(onset_s, speed_mps, radius_m)).turned(math.pi)
    return Scene(ego, _cars(rng, _meeting(ego, other)), onset_s)


def following(rng: Generator) -> Scene:
    """Behind one or two cars, which slow down and speed up as we do a moment later."""
    speed_mps, gap_m, change_mps2 = rng.uniform(9, 13), rng.uniform(20, 26), rng.uniform(0.6, 1.2)

    def vehicle(place: int) -> Motion:
        start_s = 3 - 0.8 * place
        legs = Leg(start_s, -change_mps2), Leg(start_s + 3, change_mps2), Leg(start_s + 6)
        return Motion.of(speed_mps, *legs).through(place * gap_m, place * rng.uniform(-0.3, 0.3))

    return Scene(vehicle(0), _cars(rng, *map(vehicle, range(1, rng.integers(2, 4)))))


def pedestrian(rng: Generator) -> Scene:
    """A pedestrian waits at the kerb, and then steps out."""
    ego, onset_s = Motion.of(rng.uniform(7, 10)), _MEETING_S - rng.uniform(2.5, 3)
    walk = Motion.of(0, Leg(onset_s, rng.uniform(2.4, 3.2)), Leg(onset_s + 0.5)).turned(math.pi / 2)
    return Scene(ego, (_actor(rng, Label.PERSON, _meeting(ego, walk)),), onset_s)


def cyclist(rng: Generator) -> Scene:
    """A cyclist crosses from the right."""
    ego, ride = Motion.of(rng.uniform(7, 10)), Motion.of(rng.uniform(3, 4.5)).turned(math.pi / 2)
    return Scene(ego, (_actor(rng, Label.CYCLIST, _meeting(ego, ride)),))


def stopped_lead(rng: Generator) -> Scene:
    """NHTSA: at 72 km/h towards a stopped car."""
    return _lead(rng, Motion.of(0), rng.uniform(140, 150))


def braking_lead(rng: Generator) -> Scene:
    """NHTSA: both at 72 km/h and 30 m apart, until the lead brakes at 0.3 g."""
    onset_s = rng.uniform(3, 4)
    return _lead(rng, Motion.of(_NHTSA_MPS, Leg(onset_s, -0.3 * _GRAVITY_MPS2)), 30, onset_s)


def slower_lead(rng: Generator) -> Scene:
    """NHTSA: at 72 km/h towards a car at 32 km/h."""
    return _lead(rng, Motion.of(32 / 3.6), rng.uniform(90, 100))


def crossing_pedestrian(rng: Generator) -> Scene:
    """A pedestrian crosses at a steady pace, from either side."""
    ego = Motion.of(rng.uniform(8, 13))
    walk = Motion.of(rng.uniform(1.2, 1.7)).turned(rng.choice([-1, 1]) * math.pi / 2)
    return Scene(ego, (_actor(rng, Label.PERSON, _meeting(ego, walk)),))


def child(rng: Generator) -> Scene:
    """The same seed's crossing pedestrian, but as small as a child of six."""
    scene = crossing_pedestrian(rng)
    (adult,) = scene.actors
    return replace(scene, actors=(replace(adult, size_m=np.append(adult.size_m[:2], _CHILD_M)),))


def cut_in(rng: Generator) -> Scene:
    """A slower car changes into our lane."""
    ego_mps, onset_s, half_s = rng.uniform(15, 19), rng.uniform(2, 2.6), rng.uniform(1.3, 1.6)
    ego, speed_mps = Motion.of(ego_mps), ego_mps - rng.uniform(4, 6)
    curvature = rng.choice([-1, 1]) * LANE_M / (speed_mps * half_s) ** 2
    legs = Leg(onset_s, 0, curvature), Leg(onset_s + half_s, 0, -curvature)
    other = Motion.of(speed_mps, *legs, Leg(onset_s + 2 * half_s))
    return Scene(ego, _cars(rng, _meeting(ego, other, _MEETING_S + 1)), onset_s)


def bend_parked(rng: Generator) -> Scene:
    """A bend to the left, with cars parked along its outside."""
    ego = _bend(rng, 1)
    return Scene(ego, _cars(rng, *(_standing_by(ego, s, -_KERB_M) for s in range(4, 11))))


def bend_stopped(rng: Generator) -> Scene:
    """A car has stopped in our lane, on a bend to either side."""
    ego = _bend(rng, rng.choice([-1, 1]))
    return Scene(ego, _cars(rng, _standing_by(ego, _MEETING_S + 1, rng.uniform(-0.3, 0.3))))


TRAINING_SCENARIOS: tuple[Callable[[Generator], Scene], ...] = (
    *(straight, turning, left_turn, following, pedestrian, cyclist),
    *(stopped_lead, braking_lead, slower_lead),
    *(crossing_pedestrian, cut_in, bend_parked, bend_stopped),
)
"""Training data is drawn from these. The first six are the cooperative perception paper's."""
SCENARIOS = {each.__name__.replace("_", "-"): each for each in (*TRAINING_SCENARIOS, child)}


def busy_street(rng: Generator) -> Scene:
    """Return a drive without a conflict, at anything from a standstill to 50 km/h."""
    speed_mps = max(rng.uniform(-3, 14), 0.0)
    crowd = (_anyone(rng, speed_mps) for _ in range(rng.integers(2, 30)))
    # The first is never hit, so the drive takes its whole time.
    return Scene(Motion.of(speed_mps), (_oncoming(rng, 40 + _TRIP_S * speed_mps), *crowd))


def _actor(rng: Generator, label: Label, motion: Motion) -> Actor:
    return Actor(
        label, _SIZES_M[label] * (1 + _SIZE_SPREAD * rng.normal(size=3).clip(-2, 2)), motion
    )


def _cars(rng: Generator, *motions: Motion) -> tuple[Actor, ...]:
    return tuple(_actor(rng, Label.CAR, motion) for motion in motions)


def _quarter_turn(start_s: float, speed_mps: float, radius_m: float) -> tuple[Leg, Leg]:
    return Leg(start_s, 0, 1 / radius_m), Leg(start_s + math.pi / 2 * abs(radius_m) / speed_mps)


def _bend(rng: Generator, side: int) -> Motion:
    return Motion.of(rng.uniform(9, 12), Leg(rng.uniform(1, 2), 0, side / rng.uniform(60, 110)))


def _meeting(ego: Motion, other: Motion, time_s: float = _MEETING_S) -> Motion:
    """Shift the other, so that its centre would reach our bumper at this time."""
    x, y, _ = ego.at(np.array([time_s])).points(np.array([[VEHICLE.front_m, 0, 0]]))[0, 0]
    return other.through(x, y, time_s)


def _standing_by(ego: Motion, time_s: float, left_m: float) -> Motion:
    """Stand along our path, beside the place that we pass at this time."""
    passing = ego.at(np.array([time_s]))
    x, y, _ = passing.points(np.array([[0, left_m, 0]]))[0, 0]
    return Motion.of(0).turned(passing.headings_rad[0]).through(x, y)


def _lead(rng: Generator, motion: Motion, gap_m: float, onset_s: float = 0.0) -> Scene:
    size_m = _actor(rng, Label.CAR, motion).size_m
    placed = motion.through(VEHICLE.front_m + gap_m + size_m[0] / 2, rng.uniform(-0.3, 0.3))
    return Scene(Motion.of(_NHTSA_MPS), (Actor(Label.CAR, size_m, placed),), onset_s)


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
