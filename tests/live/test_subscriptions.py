import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.inputs import ROLES
from gaze_fusion_ros.formats.ros.topics import (
    DETECTED_OBJECTS_TYPES,
    PUPIL_TYPE,
    TRACKED_OBJECTS_TYPES,
)
from gaze_fusion_ros.live.subscriptions import TopicChoice
from tests.formats.test_ego_reader import gps_fix
from tests.formats.test_roles import FIX, GPS, IMU, INFO, POINT, RAW
from tests.live.bench import arrival, drive, working
from tests.live.test_worker import CAMERA, settled

DEBUG = ("/lanes/debug/image", RAW)


def test_a_debug_image_that_comes_first_does_not_become_the_camera():
    choice = TopicChoice(Settings())
    assert settled(choice, DEBUG) == []
    settled(choice, DEBUG, CAMERA)
    assert (choice.topics, choice.problems) == ({"camera": CAMERA[0]}, {})


def test_a_debug_image_is_taken_when_chosen():
    choice = TopicChoice(settings_from({"topics.camera": "lanes/debug/image"}))
    settled(choice, DEBUG, CAMERA)
    assert choice.topics == {"camera": DEBUG[0]}


def test_a_second_candidate_displaces_nothing_at_the_next_activation():
    graph = [CAMERA, ("/camera/camera_info", INFO), ("/imu", IMU)]
    first = TopicChoice(Settings())
    settled(first, *graph)
    second = TopicChoice(Settings(), earlier=first.topics)
    new = settled(second, *graph, ("/birdview", RAW), ("/another_imu", IMU))
    assert [source.topic.name for source in new] == [name for name, _ in graph]
    assert second.problems.keys() == {"camera", "imu"}


def test_a_new_choice_of_camera_overrules_the_last_activation():
    earlier = {"camera": CAMERA[0], "camera_info": "/camera/camera_info"}
    choice = TopicChoice(settings_from({"topics.camera": "/b/image"}), earlier=earlier)
    settled(choice, CAMERA, ("/camera/camera_info", INFO), ("/b/image", RAW), ("/b/info", INFO))
    assert choice.topics == {"camera": "/b/image", "camera_info": "/b/info"}


def test_an_optional_input_in_doubt_leaves_the_camera_alone():
    choice = TopicChoice(Settings())
    new = settled(choice, CAMERA, ("/a", IMU), ("/b", IMU))
    assert ([source.role.name for source in new], list(choice.problems)) == (["camera"], ["imu"])


@pytest.mark.parametrize(
    ("name", "in_camera_frame", "is_gaze"),
    [
        ("/control/debug/lookahead_point", True, False),
        ("/centroid", False, False),
        ("/tracker/point", True, True),
        ("/glasses/gaze", False, True),
    ],
)
def test_a_point_is_gaze_only_by_its_name_or_its_frame(name, in_camera_frame, is_gaze):
    choice = TopicChoice(Settings())
    choice.in_camera_frame = {name} if in_camera_frame else set()
    settled(choice, CAMERA, (name, POINT))
    assert ("gaze" in choice.by_role) == is_gaze


def test_no_topic_gets_two_roles():
    choice = TopicChoice(Settings())
    settled(choice, ("/gps", GPS))
    assert settled(choice, ("/gps", GPS), ("/fix", FIX)) == []


SPEED = ("twist", "/wheels", build.twist(0, (7, 0, 0)))


@pytest.mark.parametrize(
    "inputs",
    [
        [SPEED],
        [("fix", "/fix", build.fix(0)), ("velocity", "/vel", build.twist(0, frame="gnss")), SPEED],
        [("fix", "/fix", build.fix(0)), ("velocity", "/gps", gps_fix(0, 7, 90)), SPEED],
        [("fix", "/gps", gps_fix(0, 7, 90))],
    ],
)
def test_a_recorded_drive_gives_each_ego_topic_the_role_that_it_had(tmp_path, inputs):
    with working({"recording.folder": str(tmp_path)}) as (worker, serialiser):
        for role, topic, message in inputs:
            worker.receive(arrival(topic, message)._replace(role=ROLES[role]))
        drive(worker, serialiser, [*build.rig(), ("/boxes", build.detections(0.1))])
    with Drive(worker.status.recording.path, Settings()) as recorded:
        ego = {r: name for r, name in recorded.topics.items() if r in ("fix", "velocity", "twist")}
    assert ego == {role: topic for role, topic, _ in inputs}


@pytest.mark.parametrize(
    ("chosen", "found"),
    [
        ([("velocity", "/odd", build.twist(0))], []),
        ([("velocity", "/odd", build.twist(0))], [SPEED]),
        ([("velocity", "/odd", gps_fix(0, 7, 90))], []),
        ([("twist", "/gnss/vel", build.twist(0))], [("fix", "/gnss/fix", build.fix(0))]),
        ([("twist", "/cmd_vel", build.twist(0))], [("velocity", "/vel", build.twist(0))]),
        ([("twist", "/vel", build.twist(0)), ("velocity", "/wheels", build.twist(0))], []),
        ([("fix", "/odd", gps_fix(0, 7, 90)), ("imu", "/eye/accel", build.imu(0))], []),
    ],
)
def test_a_topic_chosen_by_hand_replays_in_its_role_whatever_its_name(tmp_path, chosen, found):
    values = {f"topics.{role}": topic for role, topic, _ in chosen}
    choice = TopicChoice(settings_from(values))
    settled(choice, *((topic, message.__msgtype__) for _, topic, message in chosen + found))
    assert choice.topics == {role: topic for role, topic, _ in chosen + found}
    with working({"recording.folder": str(tmp_path), **values}) as (worker, serialiser):
        for role, topic, message in chosen + found:
            worker.receive(arrival(topic, message)._replace(role=ROLES[role]))
        drive(worker, serialiser, [*build.rig(), ("/boxes", build.detections(0.1))])
    with Drive(worker.status.recording.path, Settings()) as recorded:
        ego = {role: name for role, name in recorded.topics.items() if ROLES[role].informs == "ego"}
        # A velocity that is named is read as east and north, so a replay must not name more.
        assert (recorded.settings.topics.velocity in ("", "none")) == (
            "topics.velocity" not in values
        )
    assert ego == choice.topics


def test_of_two_vehicles_sensors_a_node_takes_those_in_its_namespace():
    choice = TopicChoice(Settings(), namespace="/car2")
    kinds = {"image": RAW, "camera_info": INFO, "imu": IMU}
    cars = [(f"/car{n}/{name}", kind) for n in (1, 2, 22) for name, kind in kinds.items()]
    settled(choice, *cars, ("/fix", FIX), ("/car2/gaze_fusion/pupils", PUPIL_TYPE))
    own = {f"/car2/{name}" for name in (*kinds, "gaze_fusion/pupils")}
    assert set(choice.topics.values()) == {*own, "/fix"}
    assert not choice.problems


@pytest.mark.parametrize("has_sent", [False, True])
def test_an_early_stage_of_autoware_gives_way_to_its_tracker_unless_it_has_sent(has_sent):
    clusters = "/object_recognition/detection/clustering/objects", DETECTED_OBJECTS_TYPES[0]
    tracks = "/object_recognition/tracking/objects", TRACKED_OBJECTS_TYPES[0]
    choice = TopicChoice(Settings())
    (first,) = settled(choice, clusters)
    if has_sent:
        first.count(0)
    assert len(settled(choice, clusters, tracks)) == (not has_sent)
    assert choice.topics == {"objects": (clusters if has_sent else tracks)[0]}
    assert bool(choice.problems) == has_sent
