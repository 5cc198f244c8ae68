"""The output bag is read back with the mcap project's decoder, which shares no code with ours."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from scipy.spatial.transform import Rotation

from gaze_fusion_ros import results
from gaze_fusion_ros.config import CAMERAS, Settings, StudyMode
from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.bags.writer import ResultBag
from gaze_fusion_ros.formats.ros.outputs import OutputConverter, bag_parts
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import Label

CYCLIST = results.RoadUser(
    id=7,
    label=Label.CYCLIST,
    score=0.8,
    seen=True,
    box=np.array([836, 156, 935, 340], np.float32),
    position_m=np.array([8.9, -3.0]),
    velocity_mps=np.array([3.9, -1.8]),
    covariance=np.arange(16.0).reshape(4, 4),
    size_m=np.array([1.8, 0.6, 1.7]),
    heading_rad=-0.4,
    path=np.array([[0, 8.9, -3.0], [0.5, 10.8, -3.9]]),
    path_covariance=np.arange(8.0).reshape(2, 2, 2),
    ttc_s=3.4,
    awareness=0.0,
    phase="re-evaluating",
    collision_probability=0.7,
)
TURN = Rotation.from_euler("xyz", [2, -3, 170], degrees=True)
FULL = results.FrameResult(
    stamp_ns=1_317_042_272_345_808_896,
    status=results.Status("ok", "ok"),
    gaze=results.Gaze(
        (640.2, 180.9), 1.2, "pursuit", off_road=results.OffRoad(True, 3.5, 4.5, "long")
    ),
    ego=results.EgoState(
        Rigid(TURN.as_matrix(), np.array([1.0, 2, 3])), np.array([9.0, 0]), 0.1, -2, np.eye(6)
    ),
    objects=(CYCLIST,),
    warnings=(
        results.DriverWarning(
            7, "advisory", 3.4, "not looked at", Label.CYCLIST, -0.3, "right", 12.0
        ),
    ),
)
EMPTY = results.FrameResult(5, results.Status("unsynchronised", "lost"), None, None, (), ())


def read_back(tmp_path, *frames):
    """Return each topic's messages, by the topic's last name."""
    with ResultBag(tmp_path / "bag", Settings(), "camera_optical") as bag:
        for frame in frames:
            bag.write(frame)
    messages = {}
    with (tmp_path / "bag/bag.mcap").open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        for _, channel, _, message in reader.iter_decoded_messages(log_time_order=False):
            messages.setdefault(channel.topic.removeprefix("/gaze_fusion/"), []).append(message)
    return messages


def constants(name):
    """Return a message's constants as {number: name} for each group, such as LABEL."""
    groups = {}
    for constant, _, number in standard_types().fielddefs[f"gaze_fusion_msgs/msg/{name}"][0]:
        group, _, meaning = constant.partition("_")
        groups.setdefault(group, {})[number] = meaning.lower().replace("_", "-")
    return groups


def test_a_road_user_arrives_whole(tmp_path):
    (array,) = read_back(tmp_path, FULL)["road_users"]
    stamp, (user,) = array.header.stamp, array.road_users
    assert (stamp.sec, stamp.nanosec, array.header.frame_id) == (1317042272, 345808896, "base_link")
    assert not array.velocities_are_relative
    assert (user.id, user.score, user.seen, user.heading_rad) == (7, 0.8, True, -0.4)
    assert (user.has_box, user.box_px) == (True, [836, 156, 935, 340])
    assert (user.position_m, user.velocity_mps) == ([8.9, -3.0], [3.9, -1.8])
    assert (user.covariance, user.size_m) == (list(range(16)), [1.8, 0.6, 1.7])
    assert (user.path_step_s, user.path_m) == (0.5, [8.9, -3.0, 10.8, -3.9])
    assert user.path_covariance_m2 == list(range(8))
    assert (user.has_ttc, user.ttc_s, user.has_awareness, user.awareness) == (True, 3.4, True, 0)
    assert user.collision_probability == 0.7


def test_warnings_gaze_and_ego_arrive_whole(tmp_path):
    messages = read_back(tmp_path, FULL)
    (warning,), (gaze,), (ego,) = (
        messages["warnings"][0].warnings,
        messages["gaze"],
        messages["ego"],
    )
    assert (warning.road_user_id, warning.ttc_s, warning.reason) == (7, 3.4, "not looked at")
    assert (gaze.header.frame_id, gaze.has_pixel) == ("camera_optical", True)
    assert (gaze.pixel, gaze.sigma_deg) == ([640.2, 180.9], 1.2)
    assert (gaze.off_road, gaze.look_away_s, gaze.off_road_in_30_s) == (True, 3.5, 4.5)
    assert gaze.distraction == 1
    assert (ego.velocity_mps, ego.yaw_rate_rps, ego.acceleration_mps2) == ([9, 0], 0.1, -2)
    place, turn = ego.pose.position, ego.pose.orientation
    assert (place.x, place.y, place.z) == (1, 2, 3)
    assert [turn.x, turn.y, turn.z, turn.w] == pytest.approx(TURN.as_quat())


def test_a_warning_says_what_is_where(tmp_path):
    messages = read_back(tmp_path, FULL)
    (warning,), (user,) = messages["warnings"][0].warnings, messages["road_users"][0].road_users
    assert (warning.bearing_rad, warning.range_m) == (-0.3, 12)
    assert constants("DriverWarning")["SIDE"][warning.side] == "right"
    assert (warning.label, warning.uuid.uuid) == (user.label, user.uuid.uuid)


def test_a_road_user_takes_the_uuid_of_the_list_that_finds_it_and_keeps_its_id(tmp_path):
    found = replace(CYCLIST, uuid=bytes(range(16)), sources=("camera", "objects"))
    arrays = read_back(tmp_path, FULL, replace(FULL, objects=(found,)))["road_users"]
    (before,), (after,) = (array.road_users for array in arrays)
    assert (before.id, before.uuid_is_from_source, before.sources) == (7, False, 1)
    assert (after.id, after.uuid_is_from_source, after.sources) == (7, True, 17)
    assert bytes(after.uuid.uuid) == found.uuid != bytes(before.uuid.uuid)


def test_an_object_of_no_known_class_is_not_given_one(tmp_path):
    messages = read_back(tmp_path, replace(FULL, objects=(replace(CYCLIST, is_classified=False),)))
    (warning,), (user,) = messages["warnings"][0].warnings, messages["road_users"][0].road_users
    assert constants("RoadUser")["LABEL"][user.label] == "unknown"
    assert warning.label == user.label


def test_each_further_source_has_its_state(tmp_path):
    sources = ("objects", "unsynchronised"), ("radar", "contradicted"), ("camera2", "dark")
    result = replace(EMPTY, status=results.Status("ok", "ok", "absent", sources))
    (status,) = read_back(tmp_path, result)["status"]
    names = constants("InputStatus")["CAMERA"] | constants("InputStatus")["STATE"]
    assert names[status.camera] == "absent"
    assert tuple((each.role, names[each.state]) for each in status.sources) == sources


def test_unknown_is_a_flag_and_never_nan(tmp_path):
    unknown = replace(CYCLIST, box=None, ttc_s=None, awareness=None, phase=None)
    (user,) = read_back(tmp_path, replace(FULL, objects=(unknown,)))["road_users"][0].road_users
    assert not any([user.has_box, user.has_ttc, user.has_awareness])
    assert (user.box_px, user.ttc_s, user.awareness, user.phase) == ([0] * 4, 0, 0, 0)


def test_an_empty_frame_is_still_published(tmp_path):
    messages = read_back(tmp_path, EMPTY)
    assert list(messages) == ["warnings", "road_users", "gaze", "status"]
    assert messages["road_users"][0].velocities_are_relative
    assert not messages["gaze"][0].has_pixel
    states, (status,) = constants("InputStatus")["STATE"], messages["status"]
    assert (states[status.gaze], states[status.ego]) == ("unsynchronised", "lost")


@pytest.mark.parametrize(
    ("name", "group", "values"),
    [
        ("RoadUser", "LABEL", ["unknown", *(k.text for k in Label if k < Label.TRAFFIC_LIGHT)]),
        ("RoadUser", "SOURCE", [*CAMERAS, "objects", "radar"]),
        ("ObjectAwareness", "PHASE", ["none", *get_args(results.Phase)]),
        ("DriverWarning", "SIDE", get_args(results.Side)),
        ("RoadUser", "PHASE", ["none", *get_args(results.Phase)]),
        ("DriverWarning", "LEVEL", get_args(results.Level)),
        ("DriverWarningArray", "MODE", get_args(StudyMode)),
        ("Gaze", "EVENT", get_args(results.GazeEvent)),
        ("Gaze", "DISTRACTION", ["none", *get_args(results.Distraction)]),
        ("InputStatus", "STATE", ["contradicted", *get_args(results.InputState)]),
        ("InputStatus", "CAMERA", get_args(results.CameraState)),
        ("EgoState", "SOURCE", get_args(results.EgoSource)),
    ],
)
def test_each_value_of_the_core_has_its_own_constant(name, group, values):
    assert sorted(constants(name)[group].values()) == sorted(values)


def test_the_study_mode_is_stamped_on_the_warnings():
    converter = OutputConverter(bag_parts(), Settings())
    topic, message = next(converter.convert(replace(FULL, mode="shadow"), ""))
    assert topic == "/gaze_fusion/warnings"
    assert message.mode == message.MODE_SHADOW
    assert message.warnings[0].level == message.warnings[0].LEVEL_ADVISORY


def test_an_interrupted_bag_does_not_look_complete(tmp_path):
    with pytest.raises(KeyboardInterrupt), ResultBag(tmp_path / "bag", Settings()):
        raise KeyboardInterrupt
    assert not (tmp_path / "bag/metadata.yaml").exists()
