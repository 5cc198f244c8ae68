import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, car_ahead, seconds
from gaze_fusion_ros.assessment import Warner
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.hazards.draws import TIMES_S
from gaze_fusion_ros.hazards.slowdowns import Slowdowns
from gaze_fusion_ros.parameters import load_parameters
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import Frame


def perceptions(ego, lead, error_mps=lambda _: 0):
    """Yield tracks with the lead's speed, to 0.8 m/s, and with none of its acceleration."""
    pipeline = Pipeline(Settings())
    for item in Scene(ego, (lead,), duration=4.5, box_noise=0).stream():
        if not isinstance(item, Frame):
            pipeline.add(item)
        elif len((seen := pipeline.perceive(item)).tracks):
            t, paths = seconds(item), seen.tracks.paths.copy()
            velocities = np.array([[lead.speed_at(t) + error_mps(t), 0]])
            paths[0, :, 1:] = seen.tracks.positions_m + TIMES_S[:, None] * velocities
            tracks = replace(
                seen.tracks,
                velocities_mps=velocities,
                accelerations_mps2=np.zeros((1, 2)),
                covariances=np.diag([2, 0.2, 0.8, 0.2])[None] ** 2,
                paths=paths,
            )
            yield seen._replace(tracks=tracks)


def test_a_lead_that_loses_speed_is_alerted_in_time_though_its_track_shows_no_acceleration():
    warner = Warner(Settings(), load_parameters(Settings().tracking).hazards)
    alerts_s = [
        seconds(each.frame)
        for each in perceptions(Body(speed=20), car_ahead(30, speed=20, braking=3, brakes_at=2))
        if any(warning.level == "alert" for warning in warner.update(each, None)[1])
    ]
    impact_s = 2 + math.sqrt(2 * 30 / 3)
    assert impact_s - min(alerts_s, default=math.inf) >= 2.4


@pytest.mark.parametrize(
    ("ego", "lead", "dip_mps"),
    [
        (Body(speed=20), car_ahead(30, speed=20), 3),
        (Body(speed=20), car_ahead(70, speed=9), 2),
        (
            Body(speed=20, braking=3, brakes_at=2.8),
            car_ahead(30, speed=20, braking=3, brakes_at=2),
            0,
        ),
    ],
    ids=["a steady lead", "a slower lead", "a driver who brakes too"],
)
def test_neither_a_dip_of_the_measured_speed_nor_braking_together_is_a_slowdown(ego, lead, dip_mps):
    slowdowns = Slowdowns()
    for each in perceptions(ego, lead, lambda t: -dip_mps * (3 <= t < 3.5)):
        assert not slowdowns.update(each.frame.stamp_ns, each.tracks, each.ego).any()
