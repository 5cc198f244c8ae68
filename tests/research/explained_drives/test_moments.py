"""Which frames are explained, and the gaze map around each."""

import weakref
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.report_drives import approach, in_turn
from benchmarks.fixtures.scene import CAMERA, Body, Scene, at, detections, person, seconds, watching
from gaze_fusion_ros.research.explanation.moments import Choice, GazeMap, WaitingRoom
from gaze_fusion_ros.samples import Frame


def gaze_map(results, time_s):
    room, ready = WaitingRoom(), []
    for result in results:
        ready += room.add(seconds(result), Frame(result.stamp_ns, CAMERA, detections()), result)
        if result is at(results, time_s):
            room.hold(None)
    ((moment, _),) = ready + room.release()
    return moment.gaze


def looks_px(gaze):
    return gaze.centres * (1280, 720) - 0.5


def picked(choice, results):
    return [(round(seconds(r), 1), w) for r in results for w in choice.pick(seconds(r), r)]


def test_looks_at_a_crossing_pedestrian_move_with_them():
    walker = person(12, -3, speed=2.0, heading=np.pi / 2)
    scene = Scene(Body(), (walker,), 3.0, gaze=watching(0), box_noise=0)
    results = scene.run()
    assert abs(at(results, 2.5).gaze.pixel[0] - at(results, 1.5).gaze.pixel[0]) > 120
    looks = looks_px(gaze_map(results, 2.0))
    assert len(looks) == 11
    assert np.abs(looks - scene.centre_px(0, 2.0)).max() < 12


def test_looks_at_a_landmark_stay_on_it_while_the_vehicle_turns():
    def landmark(scene, t):
        return CAMERA.pixels((scene.ego.pose(t).rotation.T @ (1, 0.4, 0.1))[None])[0]

    scene = Scene(Body(speed=10, curvature=0.015), duration=3.0, gaze=landmark)
    assert abs(landmark(scene, 2.5)[0] - landmark(scene, 1.5)[0]) > 100
    assert np.abs(looks_px(gaze_map(scene.run(), 2.0)) - landmark(scene, 2.0)).max() < 12


@pytest.mark.parametrize(
    "change", [{"event": "saccade"}, {"event": "lost", "pixel": None}, {"region": "left mirror"}]
)
def test_saccades_blinks_and_mirrors_are_no_looks(change):
    results = [replace(r, gaze=replace(r.gaze, **change)) for r in approach("attentive")]
    assert gaze_map(approach("attentive"), 2.0).seconds == pytest.approx(1.1)
    assert gaze_map(results, 2.0) is None


@pytest.mark.parametrize("gaze", [None, lambda _scene, _t: np.array([640.0, 900])])
def test_there_is_no_map_without_a_look_within_the_image(gaze):
    assert gaze_map(Scene(Body(), duration=2.0, gaze=gaze).run(), 1.0) is None


def test_a_look_twice_as_vague_is_a_quarter_as_high():
    centres, sigmas = np.array([[0.255, 0.505], [0.755, 0.505]]), np.array([[0.02] * 2, [0.04] * 2])
    heat = GazeMap(centres, sigmas, np.array([0.1, 0.1])).heat(100, 100)
    assert (heat[50, 25], heat[50, 75]) == pytest.approx((1, 0.25), rel=1e-3)
    assert heat[:, :50].sum() == pytest.approx(heat[:, 50:].sum(), rel=1e-3)


def test_each_warning_is_picked_once_at_its_first_frame():
    results = approach("distracted")
    onsets = picked(Choice(), results)
    assert [warning.level for _, warning in onsets] == ["advisory", "alert"]
    for time_s, warning in onsets:
        first = next(r for r in results if r.warnings and r.warnings[0].level == warning.level)
        assert time_s == pytest.approx(seconds(first))


def test_times_are_picked_once_and_those_beyond_the_drive_are_left():
    choice = Choice([3.25, 0.7, 2.0, 9.0], every_s=2.0)
    assert [time_s for time_s, _ in picked(choice, approach(None))] == [0, 0.7, 2, 3.3, 4]
    assert list(choice.unreached_s) == [9.0]


def test_only_the_images_of_the_last_half_second_are_kept():
    room, images = WaitingRoom(), []
    for result in in_turn([approach("attentive")], 3):
        frame = Frame(result.stamp_ns, CAMERA, detections(), np.zeros((2, 2, 3), np.uint8))
        images.append(weakref.ref(frame.image))
        room.add(seconds(result), frame, result)
        room.hold(None)
    assert sum(image() is not None for image in images) == 6
