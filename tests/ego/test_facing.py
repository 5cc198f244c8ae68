import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, car_ahead, play
from gaze_fusion_ros.config import CameraSettings
from gaze_fusion_ros.ego.facing import Facing
from gaze_fusion_ros.ego.visual_odometry import CameraMotion, Travel
from gaze_fusion_ros.formats.video.road_camera import head_camera
from gaze_fusion_ros.samples import Frame
from tests.importing import ride

CAMERA = head_camera(ride.pinhole(ride.SIZE, ride.FOCAL_PX), CameraSettings())
TIMES_S = np.arange(1, 80) / 10


def ahead_s(head_deg, vehicle_deg=lambda _: 0, *, is_moving):
    facing = Facing()
    for time_s in TIMES_S:
        before, now = (math.radians(head_deg(t) + vehicle_deg(t)) for t in (time_s - 0.1, time_s))
        aside = math.radians(head_deg(time_s))
        travel = Travel(np.array([math.sin(aside), 0, math.cos(aside)]), 0.01, 0.01)
        stamp_ns, turn = round(time_s * 1e9), np.array([0, 0, now - before])
        motion = CameraMotion(
            stamp_ns - 10**8, stamp_ns, turn, 0, travel=travel if is_moving else None
        )
        if facing.is_ahead(stamp_ns, CAMERA, motion):
            yield time_s


@pytest.mark.parametrize("is_moving", [True, False])
def test_a_look_aside_is_not_ahead_from_its_start_until_after_its_end(is_moving):
    found = set(
        ahead_s(lambda t: np.interp(t, (2, 2.4, 4, 4.4), (0, 25, 25, 0)), is_moving=is_moving)
    )
    assert found >= {t for t in TIMES_S if not 2 < t < 6}
    assert not [t for t in found if 2 < t < 5.3]


def test_a_head_that_drifts_aside_is_found_and_a_bend_is_not_taken_for_one():
    assert max(ahead_s(lambda t: 3 * t, is_moving=True)) < 2
    assert len(list(ahead_s(lambda _: 0, lambda t: 3 * t, is_moving=True))) == len(TIMES_S)


def test_a_head_whose_turns_are_unknown_gives_tracks_and_no_conflict():
    stream = list(Scene(Body(speed=12), (car_ahead(40),), duration=3).stream())
    worn = [
        replace(each, camera=replace(each.camera, is_head_worn=True))
        if isinstance(each, Frame)
        else each
        for each in stream
    ]
    assert play(stream)[-1].warnings
    last = play(worn)[-1]
    assert ([each.ttc_s for each in last.objects], last.warnings) == ([None], ())
