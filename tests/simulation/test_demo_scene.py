import numpy as np

from gaze_fusion_ros.simulation.demo import demo_scene
from gaze_fusion_ros.tracking.state import SIZES_M


def test_no_road_user_has_the_size_that_the_tracker_assumes_or_that_of_another():
    actors = demo_scene(np.random.default_rng(0)).actors
    errors = np.array([actor.size_m / SIZES_M[actor.label] - 1 for actor in actors])

    assert (abs(errors).max(axis=1) > 0.05).all()
    assert len({tuple(actor.size_m) for actor in actors}) == len(actors)
