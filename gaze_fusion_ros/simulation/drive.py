"""One simulated drive, as the samples that the core takes and the truth behind them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import get_args

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.samples import EgoSample, Frame, GazePoint, GnssFix, Label
from gaze_fusion_ros.simulation.detector import DETECTORS, detections
from gaze_fusion_ros.simulation.driver import Driver, Glances, glances
from gaze_fusion_ros.simulation.flow import flows
from gaze_fusion_ros.simulation.scenarios import SCENARIOS
from gaze_fusion_ros.simulation.scene import Scene
from gaze_fusion_ros.simulation.truth import FrameTruth
from gaze_fusion_ros.simulation.vehicle import CAMERA, SimulatedVehicle, rtk_fixes, stamps_ns
from gaze_fusion_ros.support.arrays import Floats

_ROOF_ANTENNA_FORWARD_M = -0.8
_DRIVERS: dict[str, Driver] = {name: name for name in get_args(Driver)}


@dataclass(frozen=True, slots=True, eq=False)
class SimulatedDrive:
    """What the sensors gave, and what really happened."""

    scene: Scene
    vehicle: SimulatedVehicle
    truth: FrameTruth
    glances: Glances
    inputs: list[Frame | GazePoint | EgoSample]
    """In order of time, for `Pipeline.process` and `Pipeline.add`, or for `Run.results`."""
    target_fixes: list[GnssFix]
    """The target's own RTK. Its `antenna_m` is measured from the target's centre."""


def simulate(
    scenario: str,
    seed: int,
    driver: str = "attentive",
    missed_s: tuple[float, float] = (0, 0),
    detector: str = "tiny",
    *,
    with_flow: bool = True,
) -> SimulatedDrive:
    """Return a drive in which the detector also misses the target between the two `missed_s`.

    Without `with_flow` the frames hold boxes alone, as those of a user's own detector do.
    """
    for kind, name, known in (
        ("scenario", scenario, SCENARIOS),
        ("driver", driver, _DRIVERS),
        ("detector", detector, DETECTORS),
    ):
        if name not in known:
            raise GazeFusionError(f"There is no {kind} {name!r}. Choose one of {', '.join(known)}.")
    return drive_through(
        SCENARIOS[scenario], seed, _DRIVERS[driver], missed_s, detector, with_flow=with_flow
    )


def drive_through(
    scenario: Callable[[np.random.Generator], Scene],
    seed: int,
    driver: Driver | Callable[[Scene, SimulatedVehicle, np.random.Generator], Glances],
    missed_s: tuple[float, float] = (0, 0),
    detector: str = "tiny",
    *,
    with_flow: bool = False,
) -> SimulatedDrive:
    """Each part has its own random numbers, so another driver or gap changes nothing else."""
    streams = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(6))
    scene_rng, body_rng, box_rng, gaze_rng, target_rng, flow_rng = streams
    scene = scenario(scene_rng)
    vehicle = SimulatedVehicle(scene.ego, body_rng)
    truth = FrameTruth.of(scene, vehicle)
    if callable(driver):
        looks = driver(scene, vehicle, gaze_rng)
    else:
        looks = glances(scene, vehicle, driver, gaze_rng)
    labels = [actor.label for actor in scene.actors]
    boxes, by_actor = detections(truth, labels, detector, missed_s, box_rng)
    motions = flows(truth, labels, by_actor, flow_rng) if with_flow else [None] * len(boxes)
    inputs: list[Frame | GazePoint | EgoSample] = [
        *vehicle.samples(scene.duration_s, body_rng),
        *map(_gaze_point, stamps_ns(looks.times_s), looks.pixels),
        *(
            Frame(at, CAMERA, found, flow=flow)
            for at, found, flow in zip(stamps_ns(truth.times_s), boxes, motions, strict=True)
        ),
    ]
    inputs.sort(key=attrgetter("stamp_ns"))
    target = scene.actors[0]
    antenna_m = np.array([_ROOF_ANTENNA_FORWARD_M if target.label == Label.CAR else 0, 0, 1.5])
    fixes = rtk_fixes(target.motion, antenna_m, scene.duration_s, target_rng)
    return SimulatedDrive(scene, vehicle, truth, looks, inputs, fixes)


def _gaze_point(stamp_ns: int, pixel: Floats) -> GazePoint:
    x, y = pixel.tolist()
    return GazePoint(stamp_ns, None if math.isnan(x) else (x, y))
