import math

import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, at, play, seconds
from benchmarks.fixtures.sources import FurtherCamera, stream_of
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.samples import Frame, Label
from tests.fusion.test_lists import STREET, drive, ids, warned
from tests.hazards.test_warnings import STOPPED_CAR, first

LEFT, RIGHT = FurtherCamera(60), FurtherCamera(-60)
REAR = FurtherCamera(180, (-0.9, 0, 1.2), "camera3")


@pytest.mark.parametrize("seed", range(2))
def test_a_car_keeps_its_id_into_a_view_that_overlaps(seed):
    scene = Scene(Body(speed=6), (Body(24, 7),), duration=3.6, seed=seed)
    results = drive(scene, LEFT)
    assert len(ids(results)) == 1
    (last,) = results[-1].objects
    assert (last.sources, last.box) == (("camera2",), None)
    assert last.position_m == pytest.approx(scene.position(0, 3.6), abs=1)


@pytest.mark.parametrize(
    ("other", "sources"),
    [(Body(25, -3.5), ("camera3",)), (Body(-22, 3.5, speed=18), ("camera",))],
    ids=["passed", "overtaking"],
)
def test_a_car_keeps_its_id_across_the_gap_between_two_views(other, sources):
    results = drive(Scene(Body(speed=10), (other,), duration=5), REAR)
    assert any(not result.objects for result in results[10:])
    assert [user.sources for user in results[-1].objects] == [sources]
    assert len(ids(results)) == 1
    assert not warned(results)


def test_a_side_camera_warns_of_a_cyclist_that_the_main_one_never_sees():
    rider = Body(20, -28, 7, math.pi / 2, label=Label.CYCLIST, size=(1.75, 0.6, 1.7))
    scene = Scene(Body(speed=4), (rider,), duration=3.3)
    assert not warned(scene.run())
    assert warned(drive(scene, RIGHT))[0].reason == "crossing from the right"


def test_further_cameras_change_neither_ego_motion_nor_the_main_cameras_warnings():
    scene = STOPPED_CAR.but(others=(*STOPPED_CAR.others, Body(-15, 0, speed=12, curvature=0.01)))
    results, alone = drive(scene, LEFT, REAR), scene.run()
    for result, expected in zip(results, alone, strict=True):
        assert np.array_equal(result.ego.covariance, expected.ego.covariance)
        assert [w.ttc_s for w in result.warnings] == [w.ttc_s for w in expected.warnings]
    assert first(results, "alert") < 5


def test_a_camera_that_stops_is_named_and_its_road_users_go():
    scene = Scene(Body(speed=10), (Body(-15, 0, speed=10),), duration=2)
    results = drive(scene, FurtherCamera(180, REAR.place_m, until_s=1))
    assert (at(results, 1).status.sources, len(at(results, 1).objects)) == ((("camera2", "ok"),), 1)
    assert (results[-1].status.sources, results[-1].objects) == ((("camera2", "lost"),), ())


def test_the_data_flow_yields_stand_ins_once_the_main_camera_stops_and_hands_over_the_rest():
    stream, taken = stream_of(STREET, FurtherCamera(10), camera_until_s=1.5), []
    frames, results = zip(*Run(Settings()).frames(stream, took=taken.append), strict=True)
    assert taken == [s for s in stream if isinstance(s, Frame) and s.source == "camera2"]
    assert [(f.source, f.is_stand_in) for f in (frames[0], frames[-1])] == [
        ("camera", False),
        ("camera2", True),
    ]
    assert list(map(seconds, results)) == list(map(seconds, play(stream)))
    assert (results[-1].status.camera, len(ids(results))) == ("lost", 4)
