import pytest

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.live.subscriptions import TopicChoice
from tests import bag_builder as build
from tests.formats.test_ego_reader import gps_fix
from tests.formats.test_roles import FIX, GPS, IMU, INFO, POINT, RAW
from tests.live.bench import arrival, drive, working
from tests.live.test_worker import CAMERA, settled

DEBUG = ("/lanes/debug/image", RAW)


def test_a_debug_image_that_comes_first_does_not_become_the_camera():
    feeds = TopicChoice(Settings())
    assert settled(feeds, DEBUG) == []
    settled(feeds, DEBUG, CAMERA)
    assert (feeds.topics, feeds.problems) == ({"camera": CAMERA[0]}, {})


def test_a_debug_image_is_taken_when_chosen():
    feeds = TopicChoice(settings_from({"topics.camera": "lanes/debug/image"}))
    settled(feeds, DEBUG, CAMERA)
    assert feeds.topics == {"camera": DEBUG[0]}


def test_a_second_candidate_displaces_nothing_at_the_next_activation():
    graph = [CAMERA, ("/camera/camera_info", INFO), ("/imu", IMU)]
    first = TopicChoice(Settings())
    settled(first, *graph)
    second = TopicChoice(Settings(), earlier=first.topics)
    new = settled(second, *graph, ("/birdview", RAW), ("/another_imu", IMU))
    assert [feed.topic.name for feed in new] == [name for name, _ in graph]
    assert second.problems.keys() == {"camera", "imu"}


def test_a_new_choice_of_camera_overrules_the_last_activation():
    earlier = {"camera": CAMERA[0], "camera_info": "/camera/camera_info"}
    feeds = TopicChoice(settings_from({"topics.camera": "/b/image"}), earlier=earlier)
    settled(feeds, CAMERA, ("/camera/camera_info", INFO), ("/b/image", RAW), ("/b/info", INFO))
    assert feeds.topics == {"camera": "/b/image", "camera_info": "/b/info"}


def test_an_optional_input_in_doubt_leaves_the_camera_alone():
    feeds = TopicChoice(Settings())
    new = settled(feeds, CAMERA, ("/a", IMU), ("/b", IMU))
    assert ([feed.role for feed in new], list(feeds.problems)) == (["camera"], ["imu"])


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
    feeds = TopicChoice(Settings())
    feeds.in_camera_frame = {name} if in_camera_frame else set()
    settled(feeds, CAMERA, (name, POINT))
    assert ("gaze" in feeds.by_role) == is_gaze


def test_no_topic_gets_two_roles():
    feeds = TopicChoice(Settings())
    settled(feeds, ("/gps", GPS))
    assert settled(feeds, ("/gps", GPS), ("/fix", FIX)) == []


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
    with working({"recording.folder": str(tmp_path)}) as (worker, wire):
        for role, topic, message in inputs:
            worker.receive(arrival(topic, message)._replace(role=role))
        drive(worker, wire, [*build.rig(), ("/boxes", build.detections(0.1))])
    with Drive(worker.log.recorder.path, Settings()) as recorded:
        ego = {r: name for r, name in recorded.topics.items() if r in ("fix", "velocity", "twist")}
    assert ego == {role: topic for role, topic, _ in inputs}
