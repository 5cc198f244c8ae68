"""Drives that the tests and the benchmark of awareness share."""

import math

import numpy as np

from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.drive import simulate
from tests.scene import CAMERA, CAR_M, FOCAL_PX, PERSON_M, Body, Scene, person, play, seconds

TWO_DEGREES = math.radians(2)


def awareness_of(results, label):
    """Return the awareness of every road user of this kind, frame after frame."""
    users = (user for result in results for user in result.objects if user.label == label)
    return np.array([user.awareness or 0 for user in users])


def beside_a_watched_car(seed, *, between_edges=True, towards=True):
    """Return whether the pedestrian ever counts as noticed, and whether the car does at the end.

    The driver picks a new spot on the car each second. The tracker is 2 degrees off: straight
    towards the pedestrian, or in any direction. The pedestrian is 2 degrees from the car's edge,
    measured to its own edge or to its middle.
    """
    rng = np.random.default_rng(seed)
    range_m, side = rng.uniform(15, 50), rng.choice([-1, 1])
    x = CAMERA.base_from_camera.translation[0] + range_m
    y = CAR_M[1] / 2 + range_m * math.tan(TWO_DEGREES) + between_edges * PERSON_M[1] / 2
    others = Body(x + CAR_M[0] / 2), person(x, side * y)
    turn = 0 if towards else rng.uniform(0, math.tau)
    bias_px = FOCAL_PX * TWO_DEGREES * np.array([-side * math.cos(turn), math.sin(turn)])
    spots = rng.uniform(0.2, 0.8, (6, 2))

    def gaze(scene, t):
        least, most = scene.box(0, t).reshape(2, 2)
        return least + spots[int(t)] * (most - least) + bias_px

    results = Scene(Body(speed=1), others, duration=5, gaze=gaze, seed=seed).run()
    pedestrian, car = awareness_of(results, Label.PERSON), awareness_of(results, Label.CAR)
    return pedestrian.max() >= 0.5, car[-1] >= 0.5


def hazard_is_always_noticed(scenario, seed, driver):
    """Tell whether the hazard counts as noticed wherever an advisory could be due.

    That is in each frame from 4 to 2 s before the impact. None if it is not tracked then.
    """
    drive = simulate(scenario, seed, driver)
    noticed = []
    for result, true_m in zip(play(drive.inputs), drive.truth.positions_m[:, 0], strict=True):
        if 2 <= drive.scene.impact_s - seconds(result) <= 4 and result.objects:
            hazard = min(result.objects, key=lambda user: np.hypot(*user.position_m - true_m))
            noticed.append((hazard.awareness or 0) >= 0.5)
    return all(noticed) if noticed else None
