"""Whose turn it is, among several cameras, videos and lists. Times are in milliseconds."""

import time
from itertools import islice, pairwise

import pytest

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.ros.inputs import PACKET_BACKLOG, ROLES
from gaze_fusion_ros.live.inbox import Arrival, Inbox

TOPIC = Topic("/any", "", 0, "cdr", "")


def message(role, time_ms, **flags):
    return Arrival(ROLES[role], TOPIC, b"", round(time_ms * 1e6), **flags)


def filled(*messages):
    inbox = Inbox()
    for each in messages:
        inbox.put(each)
    return inbox


def test_a_further_camera_waits_for_all_else():
    inbox = filled(*map(message, ("camera2", "imu", "objects", "camera"), range(4)))
    assert [each.role.name for each in islice(inbox, 4)] == ["imu", "objects", "camera", "camera2"]


def test_an_overloaded_node_serves_every_camera_but_never_two_ahead_of_the_main_one():
    inbox, taken = Inbox(), []
    turns = iter(inbox)
    for step in range(120):
        for number, role in enumerate(("camera2", "camera3", "camera4", "camera")):
            inbox.put(message(role, 33 * step + number))
        taken.append(next(turns).role.name)
    assert all("camera" in taken[step : step + 2] for step in range(119))
    assert min(map(taken.count, ("camera2", "camera3", "camera4"))) >= 15


def test_an_image_that_comes_just_ahead_of_the_main_cameras_waits_for_it_but_not_for_ever():
    now_ms = time.monotonic_ns() / 1e6
    inbox = filled(message("camera", now_ms - 200), message("camera", now_ms - 100))
    turns = iter(inbox)
    next(turns)
    inbox.put(message("camera2", now_ms - 1))
    assert next(turns).role.name == "camera2"
    assert time.monotonic_ns() / 1e6 >= now_ms + 49


@pytest.mark.parametrize("role", ["camera", "camera2"])
def test_every_packet_is_handed_out_and_only_the_newest_is_to_be_searched(role):
    inbox = filled(*(message(role, 33 * n, is_packet=True) for n in range(4)))
    assert [each.is_superseded for each in islice(inbox, 4)] == [True, True, True, False]
    assert inbox.dropped == {role: 3}


def test_a_video_that_comes_faster_than_it_is_decoded_stays_bounded_and_still_gives_frames():
    inbox, taken, lags_ms = Inbox(), [], []
    turns = iter(inbox)
    for step in range(400):
        for time_ms in (2 * step, 2 * step + 1):
            inbox.put(message("camera", time_ms, is_packet=True))
        taken.append(next(turns))
        lags_ms.append(time_ms - taken[-1].arrived_ns / 1e6)
    assert max(lags_ms) < PACKET_BACKLOG
    assert not all(each.is_superseded for each in taken[-PACKET_BACKLOG:])
    steps_ms = [(b.arrived_ns - a.arrived_ns) / 1e6 for a, b in pairwise(taken)]
    assert [each.follows_gap for each in taken[1:]] == [step_ms > 1 for step_ms in steps_ms]


@pytest.mark.parametrize(("camera_ms", "kept"), [(1000, 3), (100, 1)])
def test_only_the_newest_list_waits_once_the_camera_has_stopped(camera_ms, kept):
    lists = [message("objects", 1000 + 50 * n) for n in range(3)]
    assert filled(message("camera", camera_ms), *lists).dropped["objects"] == 3 - kept


def test_lists_get_their_turn_behind_a_flood_of_samples():
    inbox, taken = Inbox(), []
    turns = iter(inbox)
    for step in range(300):
        for role in ("imu", "imu", *["objects"] * (step % 5 == 0)):
            inbox.put(message(role, 10 * step + (role == "objects")))
        taken.append(next(turns).role.name)
    longest_wait = max(map(len, " ".join(taken).replace("imu", "").split("objects")))
    assert longest_wait * 0.01 < Settings().live.timeout_s


@pytest.mark.parametrize("is_packet", [False, True])
@pytest.mark.parametrize(
    "roles", [["camera"], ["camera", "camera2", "objects"], ["camera2", "camera3", "objects"]]
)
def test_a_slow_detector_never_keeps_the_samples_from_a_result(roles, is_packet):
    """An image takes 400 ms, and all else no time. Every input has 10 Hz."""
    inbox, images = Inbox(), []
    turns, sample_ms = iter(inbox), 0
    for start_ms in range(0, 8000, 400):
        for time_ms in range(start_ms, start_ms + 400, 100):
            for number, role in enumerate(("imu", *roles)):
                inbox.put(message(role, time_ms + number, is_packet=is_packet and "camera" in role))
        for each in turns:
            if each.role.name == "imu":
                sample_ms = each.arrived_ns / 1e6
            elif each.role.name == ("camera" if "camera" in roles else "objects"):
                assert each.arrived_ns / 1e6 - sample_ms < 100
            if each.role.informs == "camera" and not each.is_superseded:
                images.append(each.role.name)
                break
    assert all(images.count(role) >= 6 for role in roles if "camera" in role)
