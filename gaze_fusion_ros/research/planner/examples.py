"""What the planner is given: the pipeline's tracks of simulated sensors, and a predicted map."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.attention.still import StillGenerator
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.research.planner.expert import WAYPOINTS_S, Future
from gaze_fusion_ros.results import EgoState, RoadUser
from gaze_fusion_ros.samples import Frame, GazePoint, Label
from gaze_fusion_ros.simulation.drive import drive_through
from gaze_fusion_ros.simulation.scenarios import TRAINING_SCENARIOS, busy_street
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Progress, silent

EGO_FEATURES, ROAD_USER_FEATURES = 3, 11
_MOST_ROAD_USERS = 8
_SCENARIOS = (*TRAINING_SCENARIOS, busy_street, busy_street)
_SETTLED_FRAMES, _EVERY_FRAMES = 10, 3
_SCALE_M, _SCALE_MPS = np.array([30, 5]), np.array([10, 3])
"""Forward and left. They bring the features near 1."""


@dataclass(frozen=True, slots=True, eq=False)
class Observation:
    """All that the planner knows of one frame."""

    speed_mps: float
    ego: Floats
    road_users: Floats
    """The nearest, a row each, and then rows of zeros."""
    attention: Floats

    @staticmethod
    def of(ego: EgoState, road_users: Sequence[RoadUser], attention: Floats) -> Observation:
        """Take a `FrameResult`'s `ego` and `objects`, and the frame's attention map."""
        speed_mps = float(ego.velocity_mps[0])
        rows = np.zeros((_MOST_ROAD_USERS, ROAD_USER_FEATURES))
        nearest = sorted(road_users, key=lambda user: float(np.linalg.norm(user.position_m)))
        for row, user in zip(rows, nearest, strict=False):
            row[:] = (
                1,
                *(user.position_m / _SCALE_M),
                *(user.velocity_mps / _SCALE_MPS),
                (user.velocity_mps[0] - speed_mps) / _SCALE_MPS[0],
                *np.log(user.covariance.diagonal()[[0, 2]]) / 4,
                user.score,
                user.label == Label.PERSON,
                user.label == Label.CYCLIST,
            )
        state = speed_mps / _SCALE_MPS[0], 5 * ego.yaw_rate_rps, ego.acceleration_mps2
        return Observation(speed_mps, np.array(state), rows, attention)


@dataclass(frozen=True, slots=True, eq=False)
class Examples:
    """Moments of drives. Only training and scoring see the futures."""

    observations: list[Observation]
    futures: list[Future]


def constant_velocity(observations: Sequence[Observation]) -> Floats:
    """Return the plans that go straight on at the measured speed."""
    return np.array([np.outer(WAYPOINTS_S, (each.speed_mps, 0)) for each in observations])


def simulated_examples(drives: int, progress: Progress = silent) -> tuple[Examples, Examples]:
    """Simulate the scenarios in turn, and then a third as many with other seeds, to hold out."""
    generator, training, held_out = StillGenerator.bundled(), Examples([], []), Examples([], [])
    total = drives + math.ceil(drives / 3)
    for seed in range(total):
        examples = training if seed < drives else held_out
        for observation, future in _moments(seed, generator):
            examples.observations.append(observation)
            examples.futures.append(future)
        progress(seed + 1, total)
    return training, held_out


def _moments(seed: int, generator: StillGenerator) -> Iterator[tuple[Observation, Future]]:
    scenario = _SCENARIOS[seed % len(_SCENARIOS)]
    drive = drive_through(scenario, seed, "attentive", with_flow=True)
    pipeline, times_s = Pipeline(Settings()), enumerate(drive.truth.times_s.tolist())
    for item in drive.inputs:
        if isinstance(item, GazePoint):  # The simulated driver knows which is the hazard.
            continue
        if not isinstance(item, Frame):
            pipeline.add(item)
            continue
        (index, time_s), result = next(times_s), pipeline.process(item)
        is_due = index >= _SETTLED_FRAMES and index % _EVERY_FRAMES == 0
        if is_due and result and result.ego and (future := Future.at(drive.scene, time_s)):
            lens, ((x, y),) = item.camera.lens, item.camera.pixels(np.array([[1.0, 0, 0]]))
            attention = generator.for_scene((lens.width, lens.height), item.detections, (x, y))
            yield Observation.of(result.ego, result.objects, attention), future
