import math
from dataclasses import replace

import numpy as np
import pytest
from numba.core.event import install_recorder

from benchmarks.fixtures.scene import (
    Body,
    Scene,
    at,
    car_ahead,
    missed,
    person,
    play,
    seconds,
    stamp,
    without,
)
from benchmarks.fixtures.sources import DashboardTracker, Lister, stream_of, uuid_of
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import Label, ObjectList, TurnSignal, Twist
from tests.hazards.test_warnings import STOPPED_CAR, first, levels

LIDAR, TRACKER = Lister(), Lister(is_tracked=True)
RADAR = Lister("radar", is_classified=False, hz=15, delay_s=0.03)
STREET = Scene(
    Body(speed=8), (car_ahead(20, speed=8), Body(48, -3.6), person(44, 5), Body(60, 4)), duration=3
)
UNSEEN = missed(0, math.inf)
RIDER = Body(24, -32, 8, math.pi / 2, label=Label.CYCLIST, size=(1.8, 0.6, 1.7))


def drive(scene, *sources, **options):
    return play(stream_of(scene, *sources, **options))


def nearest(result, scene, index):
    place_m = scene.position(index, seconds(result))
    return min(result.objects, key=lambda user: np.linalg.norm(user.position_m - place_m))


def ids(results):
    return {user.id for result in results for user in result.objects}


def warned(results):
    return [warning for result in results for warning in result.warnings]


@pytest.mark.parametrize("sources", [(LIDAR,), (TRACKER,), (TRACKER, RADAR)])
def test_each_road_user_has_one_id_and_the_lists_range(sources):
    results = drive(STREET, *sources)
    assert len(ids(results)) == 4
    assert [seconds(r) for r in results] == [seconds(r) for r in STREET.run()]
    for index in range(4):
        errors_m = [
            nearest(r, STREET, index).position_m - STREET.position(index, seconds(r))
            for r in results[10:]
        ]
        assert np.median(np.linalg.norm(errors_m, axis=1)) < 0.25
    assert {"camera", "objects"} <= {role for u in results[-1].objects for role in u.sources}
    assert all(state == "ok" for r in results[2:] for _, state in r.status.sources)


def test_a_late_list_is_placed_by_the_ego_motion_and_its_covariance_is_true():
    others = tuple(Body(x, y, speed=x % 3) for x in range(-20, 60, 10) for y in (-12, 40))
    scene = Scene(Body(speed=14, curvature=0.02), tuple(replace(o, score=UNSEEN) for o in others))
    distances = []
    for result in drive(scene, Lister(delay_s=0.25, noise_m=0.3))[10:]:
        for index in range(len(others)):
            user = nearest(result, scene, index)
            error_m = user.position_m - scene.position(index, seconds(result))
            distances.append(error_m @ np.linalg.solve(user.covariance[:2, :2], error_m))
    assert 0.9 < np.mean(np.less(distances, 5.99)) <= 1
    assert 0.4 < np.mean(np.less(distances, 1.39)) < 0.85


def test_when_the_list_stops_the_camera_goes_on_with_the_ids_and_uuids():
    stream = stream_of(STREET, TRACKER)
    results = play([s for s in stream if not (isinstance(s, ObjectList) and seconds(s) > 1.5)])
    before, after = nearest(at(results, 1.5), STREET, 0), nearest(results[-1], STREET, 0)
    assert (after.id, after.uuid, after.sources) == (before.id, uuid_of(0), ("camera",))
    assert len(ids(results)) == 4
    assert results[-1].status.sources == (("objects", "lost"),)
    assert "objects input has stopped" in results[-1].input_faults[0]


def test_when_the_camera_stops_the_list_goes_on_with_the_ids_and_the_warning():
    results = drive(STOPPED_CAR, LIDAR, camera_until_s=3)
    assert len(ids(results)) == 1
    assert levels(results) == [None, "advisory", "alert"]
    assert results[-1].status.camera == "lost"
    assert max(np.diff([seconds(r) for r in results])) < 0.45


def test_a_slow_camera_keeps_the_pace():
    results = drive(STREET.but(frame_hz=2), replace(LIDAR, hz=20, delay_s=0.01))
    assert [seconds(r) for r in results if seconds(r) >= 0.5] == [0.5, 1, 1.5, 2, 2.5, 3]


def test_a_camera_that_comes_late_takes_the_pace_over_and_keeps_the_ids():
    stream = stream_of(STREET, LIDAR)
    results = play([s for s in stream if seconds(s) > 1 or not hasattr(s, "detections")])
    assert [at(results, t).status.camera for t in (0.5, 2)] == ["absent", "ok"]
    assert len(ids(results)) == 4
    assert len([r for r in results if seconds(r) > 1.95]) == 11


@pytest.mark.parametrize("sources", [(LIDAR,), (TRACKER,), (LIDAR, RADAR)])
def test_with_no_camera_a_list_warns_of_a_stopped_car(sources):
    results = drive(STOPPED_CAR.but(gaze=None), *sources, camera_until_s=0)
    assert levels(results) == [None, "advisory", "alert"]
    assert 6 - first(results, "alert") == pytest.approx(2.05, abs=0.25)
    assert len(ids(results)) == 1


def test_with_no_camera_a_dashboard_tracker_tells_which_object_was_seen():
    scene = Scene(Body(speed=3), (person(12, -9), person(12, 9), Body(-12, 0, speed=3)), duration=3)
    gaze = DashboardTracker(lambda t: 0 if 1 < t < 2.2 else None)
    last = drive(scene, TRACKER, gaze, camera_until_s=0)[-1]
    noticed = {user.uuid: user.noticing for user in last.objects}
    assert [noticed[uuid_of(i)] for i in range(3)] == ["noticed", "not noticed", "not noticed"]


def test_a_cyclist_from_outside_the_cameras_view_is_warned_of():
    scene = Scene(Body(speed=5), (RIDER,), duration=3.4)
    results = drive(scene, LIDAR)
    assert not warned(scene.run())
    assert first(results, "advisory") < 1.5
    assert first(results, "alert") < 2.8
    assert (warned(results)[0].side, at(results, 2).objects[0].box) == ("right", None)


@pytest.mark.parametrize("source", [LIDAR, TRACKER, RADAR])
def test_a_follower_and_neighbours_that_keep_their_lanes_raise_no_warning(source):
    others = Body(-20, 0, 17), Body(2, 3.3, 14), Body(-12, -3.3, 20), Body(90, 6.6, 14, math.pi)
    results = drive(Scene(Body(speed=14), others), source)
    assert len(results[-1].objects) == 4
    assert not warned(results)


@pytest.mark.parametrize(("side", "reasons"), [(1, {"alongside on the left"}), (-1, set())])
def test_a_signal_towards_a_car_in_the_blind_spot_brings_an_advisory(side, reasons):
    stream = stream_of(Scene(Body(speed=20), (Body(-4, 3.4, 21),), duration=2), TRACKER)
    signals = [TurnSignal(stamp(t), side) for t in np.arange(1, 2, 0.1)]
    results = play([*signals, *stream])
    assert {warning.reason for warning in warned(results)} == reasons
    assert not warned(results[:10])


def test_a_car_alongside_that_swerves_into_us_is_warned_of_and_one_that_pulls_in_behind_is_not():
    def swerving_from(x_m):
        return drive(Scene(Body(speed=15), (Body(x_m, -4.5, 15, 0.07),), duration=2.2), TRACKER)

    assert first(swerving_from(-1), "alert") < 1.6
    assert not warned(swerving_from(-12))


def test_weak_clutter_that_the_list_lacks_is_held_back_unless_it_is_warned_of():
    weak = Body(40, 8, score=lambda _: 0.52), car_ahead(30, score=lambda _: 0.52)
    scene = Scene(Body(speed=8), (Body(36, -3.6), Body(60, -9), *weak), duration=2.6)
    last, alone = drive(scene, replace(LIDAR, sees=lambda i, _: i < 2))[-1], scene.run()[-1]
    assert (len(last.objects), len(alone.objects)) == (3, 4)
    assert [w.level for w in last.warnings] == [w.level for w in alone.warnings] == ["alert"]


@pytest.mark.parametrize("is_classified", [False, True])
def test_a_radars_bridge_and_guard_rail_raise_no_warning_and_are_not_published(is_classified):
    def with_rail(found, _t):
        found.positions_m[-1, :2] = 15, 1.0  # Its reflection travels with us.
        return found

    others = tuple(Body(x, 0, score=UNSEEN) for x in (50, 80, 400))
    radar = replace(RADAR, spoil=with_rail, missed=0, is_classified=is_classified)
    assert not ids(drive(Scene(Body(speed=20), others), radar))


@pytest.mark.parametrize("other", [car_ahead(45), person(48.6, -6.3, speed=1.4, heading=1.57)])
def test_what_a_radar_alone_sees_not_closing_brings_an_advisory_if_it_has_a_class(other):
    scene, radar = Scene(Body(speed=10), (other,), 3.6), replace(RADAR, is_classified=True)
    results = drive(scene, radar, camera_until_s=0)
    assert levels(results) == [None, "advisory"]
    assert first(results, "advisory") < 2.5
    assert first(drive(scene, radar), "alert") <= first(drive(scene, RADAR), "alert")


def test_a_slow_vehicle_that_only_the_radar_has_is_warned_of_even_once_it_has_stopped():
    lead = car_ahead(55, speed=6, braking=4, brakes_at=1, score=UNSEEN)
    results = drive(Scene(Body(speed=14), (lead,), duration=4.2), RADAR)
    assert levels(results) == [None, "advisory", "alert"]
    assert not results[-1].objects[0].is_classified


def test_a_standing_return_that_the_camera_sees_too_gives_its_range():
    scene = STOPPED_CAR.but(others=(replace(STOPPED_CAR.others[0], size=(4.4, 1.9, 1.8)),))
    (user,), (alone,) = (at(each, 2.5).objects for each in (drive(scene, RADAR), scene.run()))
    assert (user.label, user.is_classified) == (Label.CAR, True)
    true_m = scene.position(0, 2.5)[0]
    assert abs(user.position_m[0] - true_m) < 0.6 < abs(alone.position_m[0] - true_m)


@pytest.mark.parametrize(("height_m", "is_warned"), [(1.0, True), (0.1, False)])
def test_an_unclassified_object_is_published_and_warned_of_unless_flat(height_m, is_warned):
    scene = Scene(Body(speed=12), (Body(45, 0, size=(0.8, 0.8, height_m), score=UNSEEN),), 2.5)
    results = drive(scene, Lister(is_classified=False))
    assert not results[-1].objects[0].is_classified
    assert bool(warned(results)) == is_warned


def test_a_person_that_only_the_camera_sees_stays_and_is_warned_of():
    scene = STREET.but(others=(*STREET.others[1:], person(34, -4.5, speed=1.2, heading=1.57)))
    results = drive(scene, replace(LIDAR, sees=lambda index, _: index < 3))
    assert first(results, "alert") <= first(scene.run(), "alert") < 3
    assert results[-1].status.sources == (("objects", "ok"),)


def test_a_detector_that_numbers_its_objects_anew_starts_no_tracks():
    def renumbered(found, _t):
        return replace(found, uuids=tuple(map(uuid_of, range(len(found)))))

    results = drive(STREET, replace(LIDAR, spoil=renumbered, missed=0.2))
    assert len(ids(results)) == 4
    for result in results:
        uuids = [user.uuid for user in result.objects if user.uuid]
        assert len(set(uuids)) == len(uuids)


def test_without_ego_motion_a_lists_velocities_are_relative():
    results = drive(STOPPED_CAR.but(inputs=(), gaze=None), TRACKER, camera_until_s=0)
    assert at(results, 3).objects[0].velocity_mps == pytest.approx([-12, 0], abs=0.5)
    assert 1.5 < 6 - first(results, "alert") < 2.5


def test_a_late_list_keeps_its_road_users_while_ego_motion_is_lost_and_found():
    scene = STREET.but(ego=Body(speed=12), others=STREET.others[1:], duration=3.6)
    results = play(without(stream_of(scene, LIDAR), Twist, 1, 2.6))
    assert (at(results, 2.4).ego, bool(results[-1].ego)) == (None, True)
    assert len(ids(results)) == 3


@pytest.mark.parametrize("label", [Label.CAR, Label.CYCLIST])
def test_a_jolt_in_a_list_does_not_make_two_road_users_of_one(label):
    def jolted(found, t):
        return replace(found, positions_m=found.positions_m + np.array([t > 2, 0, 0]) * 1.2)

    scene = Scene(Body(speed=8), (Body(40, 4, label=label),), duration=2.6)
    results = drive(scene, replace(LIDAR, noise_m=0.05, spoil=jolted), camera_until_s=0)
    assert len(ids(results)) == 1


def test_an_overtaking_car_that_the_images_border_cuts_is_one_road_user():
    others = RIDER, Body(-15, 0, 5), Body(2, 3.3, 7), Body(35, 4), person(25, 7)
    scene = Scene(Body(speed=5), others, duration=2.2)
    assert {len(result.objects) for result in drive(scene, LIDAR)[2:]} == {5}


def test_a_radar_does_not_make_a_crossing_person_stand():
    scene = Scene(Body(speed=10), (person(48.6, -6.3, speed=1.4, heading=math.pi / 2),), 2)
    assert first(drive(scene, RADAR), "advisory") <= first(scene.run(), "advisory") + 0.11 < 1.2


@pytest.mark.parametrize(
    ("unlisted", "listed"),
    [
        ((Body(25, 0, 5),), (Body(-25, 0, 5),)),
        ((person(35, 5), person(38, -5)), tuple(Body(x, 0, 5, score=UNSEEN) for x in (75, 90))),
    ],
    ids=["a follower at the lead's distance", "vehicles only"],
)
def test_a_list_that_covers_other_things_than_the_camera_is_not_contradicted(unlisted, listed):
    scene = Scene(Body(speed=5), (*unlisted, *listed, RIDER), duration=3)
    results = drive(scene, replace(LIDAR, sees=lambda index, _: index >= len(unlisted)))
    assert results[-1].status.sources == (("objects", "ok"),)
    assert first(results, "alert") < 2.8


def test_no_list_waits_for_compiled_code():
    stream, pipeline = stream_of(STREET, LIDAR, RADAR, camera_until_s=2), Pipeline(Settings())
    with install_recorder("numba:compiler_lock") as loads:
        assert len(play(stream, pipeline)[-1].objects) == 4
    assert not loads.buffer
