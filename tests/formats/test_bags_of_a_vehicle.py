"""Bags with object lists, further cameras, or no camera at all."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.bag_builder import Thing
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.cli.recordings import inspect
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.playback import Playback
from gaze_fusion_ros.formats.dotted_settings import as_stored
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.outages import outage_sentences
from gaze_fusion_ros.formats.ros import topics as types
from gaze_fusion_ros.formats.ros.roles import find_roles
from gaze_fusion_ros.samples import CameraImage, Frame, GazeRay, ObjectList

TRACKED, DETECTED = types.TRACKED_OBJECTS_TYPES[0], types.DETECTED_OBJECTS_TYPES[0]
STAGE = "/perception/object_recognition"
AUTOWARE = {
    f"{STAGE}/detection/centerpoint/objects": DETECTED,
    f"{STAGE}/detection/centerpoint/validation/objects": DETECTED,
    f"{STAGE}/detection/objects": DETECTED,
    f"{STAGE}/tracking/multi_object_tracker/debug/tentative_objects": TRACKED,
    f"{STAGE}/tracking/near_objects": TRACKED,
    f"{STAGE}/tracking/objects": TRACKED,
}
REAR = {"topics.camera2": "/rear/detections"}
REAR_BOXES = "/rear/detections", build.detections(0)


def roles(topics, settings=None):
    return find_roles(topics.items(), settings_from(settings or {}))


def test_of_autowares_many_lists_the_last_stage_is_taken():
    topics, taken = dict(AUTOWARE), []
    while name := roles(topics).topics.get("objects"):
        taken.append(name.removeprefix(STAGE))
        del topics[name]
    assert taken == [
        *("/tracking/objects", "/detection/objects", "/tracking/near_objects"),
        *("/detection/centerpoint/objects", "/detection/centerpoint/validation/objects"),
    ]


@pytest.mark.parametrize("camera", ["", "none"])
def test_a_list_takes_the_cameras_place_and_brings_in_the_moving_transforms(camera):
    found = roles(
        {"/radar": types.RADAR_TRACKS_TYPE, "/tf": types.TRANSFORMS_TYPE}, {"topics.camera": camera}
    )
    assert (found.topics, found.problems) == ({"radar": "/radar", "tf": "/tf"}, {})
    assert "tf" not in roles({"/image": types.RAW_IMAGE_TYPE, "/tf": types.TRANSFORMS_TYPE}).topics


def test_a_camera_that_is_switched_off_is_not_asked_for_while_the_list_is_missing():
    assert roles({}, {"topics.camera": "none", "topics.objects": "/a"}).problems.keys() == {
        "objects"
    }
    assert "no object list" in roles({}, {"topics.camera": "none"}).problems["camera"]


def test_our_outputs_are_passed_over_in_any_namespace():
    ours = {
        "/left/warnings": "gaze_fusion_msgs/msg/DriverWarningArray",
        "/left/detections": types.DETECTIONS_TYPE,
        "/left/odometry": "nav_msgs/msg/Odometry",
        "/car/gaze_fusion/overlay/compressed": types.COMPRESSED_IMAGE_TYPE,
    }
    assert roles({**ours, "/left/image": types.RAW_IMAGE_TYPE}).topics == {"camera": "/left/image"}


def without_a_camera(silent=()):
    """Three seconds at 10 m/s, with a list in the map and a dashboard tracker."""
    entries = [("/tf_static", build.tf_static(build.transform("base_link", "dash", (2, 0, 1))))]
    for tick in range(30):
        time_s = tick / 10
        if tick not in silent:
            entries.append(("/objects", build.tracked_objects(time_s, [Thing(50, 0)], "map")))
        entries.append(("/tf", build.tf(time_s, "map", "base_link", (tick, 0, 0))))
        entries.append(("/dms", build.gaze_sample(time_s, (-0.6, 0.4, 0.2), (1, 0, 0), "dash")))
    return entries


def inspected(bag, capsys, *overrides):
    inspect(bag, as_json=True, overrides=list(overrides))
    return json.loads(capsys.readouterr().out)


def test_a_bag_with_no_camera_gives_its_lists_and_its_looks(tmp_path, capsys):
    bag = build.write_bag(tmp_path / "bag", without_a_camera())
    with Drive(bag, Settings()) as drive:
        items = list(drive)
        assert (drive.frames, drive.needs_detector, drive.has_images) == (30, False, False)
        assert drive.outages == []
    lists, rays = items[::2], items[1::2]
    assert_allclose([each.positions_m[0, 0] for each in lists], 50 - np.arange(30))
    assert {type(each) for each in rays} == {GazeRay}
    assert_allclose(rays[0].origin_m, [1.4, 0.4, 1.2])
    report = inspected(bag, capsys)
    assert [each["role"] for each in report["topics"]] == ["gaze", "objects", "tf", "tf_static"]
    assert report["missing"] == []
    assert "Without a road camera" in report["limits"][0]
    with Bag(bag) as opened:
        assert {record.topic for record in Playback(opened).stream()} == {"/objects", "/tf", "/dms"}


def test_a_bag_with_no_camera_is_cut_by_its_lists(tmp_path):
    bag = build.write_bag(tmp_path / "bag", without_a_camera())
    with Drive(DriveFiles((bag,), start_s=1, end_s=1.45), Settings()) as drive:
        stamps_ns = [each.stamp_ns for each in drive if isinstance(each, ObjectList)]
    assert stamps_ns == [build.stamp_ns(tick / 10) for tick in range(10, 15)]


@pytest.mark.parametrize("is_video", [False, True])
def test_a_cut_holds_no_list_that_would_give_a_result_outside_it(tmp_path, is_video):
    frames = [build.detections(tick / 10) for tick in range(60)]
    if is_video:
        frames = build.video_packets([np.zeros((build.HEIGHT, build.WIDTH, 3), np.uint8)] * 60)
    entries = build.rig()
    for tick, frame in enumerate(frames):
        entries += [("/camera/image", frame), ("/objects", build.tracked_objects(tick / 10))]
    files = DriveFiles.of(build.write_bag(tmp_path / "bag", entries))
    with Drive(replace(files, start_s=3.0, end_s=4.0), Settings()) as drive:
        stamps_ns = [item.stamp_ns for item in drive if isinstance(item, ObjectList)]
    assert len(stamps_ns) >= 9
    assert drive.span_ns[0] <= min(stamps_ns) <= max(stamps_ns) <= drive.span_ns[1]


def test_a_list_that_pauses_is_an_outage(tmp_path):
    entries = without_a_camera(silent=range(10, 20))
    with Drive(build.write_bag(tmp_path / "bag", entries), Settings()) as drive:
        list(drive)
    (sentence,) = outage_sentences(drive.outages, drive.topics)
    assert sentence == (
        "The objects topic /objects gave nothing usable for 1.1 s from 0.9 s. "
        "Nothing was warned of meanwhile."
    )


def test_inspect_names_the_frame_that_no_transform_reaches(tmp_path, capsys):
    bag = build.write_bag(tmp_path / "bag", [e for e in without_a_camera() if e[0] != "/tf"])
    (missing,) = inspected(bag, capsys)["missing"]
    assert "Nothing on /objects can be used" in missing
    assert "'map' to base_link" in missing
    inspect(bag)
    assert capsys.readouterr().out.endswith("Not ready to replay.\n")


def test_a_camera_that_cannot_be_used_points_to_the_list_alone(tmp_path):
    bag = build.write_bag(tmp_path / "bag", [*without_a_camera(), ("/boxes", build.detections(0))])
    with pytest.raises(GazeFusionError, match=r"no camera model.*set topics\.camera to none"):
        Drive(bag, Settings())
    with Drive(bag, settings_from({"topics.camera": "none"})) as drive:
        assert drive.frames == 30


@pytest.mark.parametrize(("offset_s", "missing"), [(-0.08, 0), (37, 1)])
def test_inspect_tells_a_late_list_from_one_on_another_clock(tmp_path, capsys, offset_s, missing):
    entries = build.rig()
    for time_s in np.arange(1, 3, 0.1):
        boxes = build.detections(time_s, [("car", build.box_at(20, 0))])
        entries += [("/camera/boxes", boxes), ("/radar", build.radar_tracks(time_s + offset_s))]
    found = inspected(build.write_bag(tmp_path / "bag", entries), capsys)["missing"]
    assert ["on another clock" in each for each in found] == [True] * missing


def test_two_lists_stand_in_the_way_only_where_there_is_no_camera(tmp_path):
    lists = [(name, build.detections_3d(0, [Thing(9, 0)])) for name in ("/a", "/b")]
    with pytest.raises(GazeFusionError, match=r"be the objects: /a, /b.*topics\.objects=TOPIC.$"):
        Drive(build.write_bag(tmp_path / "lists", lists), Settings())
    entries = [*build.rig(), *lists, ("/camera/detections", build.detections(0))]
    with Drive(build.write_bag(tmp_path / "both", entries), Settings()) as drive:
        assert [type(item) for item in drive] == [Frame]
        assert "/a, /b" in drive.assumptions[0]


@pytest.mark.parametrize(("first_frame", "led_by_lists"), [(3, 0), (9, 0), (20, 20)])
def test_lists_lead_only_where_the_camera_starts_really_late(tmp_path, first_frame, led_by_lists):
    entries = build.rig()
    for tick in range(first_frame + 3):
        if tick >= first_frame:
            entries.append(("/camera/detections", build.detections(tick / 10)))
        entries.append(("/objects", build.tracked_objects(tick / 10)))
    with Drive(build.write_bag(tmp_path / "bag", entries), Settings()) as drive:
        cameras = [result.status.camera for result in Run(drive.settings).results(drive)]
    assert cameras == ["absent"] * led_by_lists + ["ok"] * 3


def two_cameras(*, placed=True, rear=REAR_BOXES):
    """The second has a smaller image, and looks backwards."""
    behind = build.header(0, "rear")
    place = build.transform("base_link", "rear", (-1, 0, 1), (-90, 0, 90))
    return [
        *build.rig(),
        *[("/tf_static", build.tf_static(place))] * placed,
        ("/rear/camera_info", build.camera_info(0, 320, 240, header=behind)),
        ("/camera/detections", build.detections(0)),
        (rear[0], replace(rear[1], header=behind)),
    ]


def test_a_further_camera_has_its_own_intrinsics_and_place(tmp_path):
    with Drive(build.write_bag(tmp_path / "bag", two_cameras()), settings_from(REAR)) as drive:
        front, rear = drive
    assert (front.source, front.camera.lens.width) == ("camera", build.WIDTH)
    assert (rear.source, rear.camera.lens.width) == ("camera2", 320)
    assert_allclose(rear.camera.base_from_camera.rotation[:, 2], [-1, 0, 0], atol=1e-9)


def test_a_further_cameras_section_places_it_and_is_stored_as_given(tmp_path):
    bag = build.write_bag(tmp_path / "bag", two_cameras(placed=False))
    with pytest.raises(GazeFusionError, match=r"camera2's mounting is unknown.*camera2\.height_m"):
        Drive(bag, settings_from(REAR))
    settings = settings_from({**REAR, "camera2.height_m": 0.9, "camera2.yaw_deg": 180.0})
    with Drive(bag, settings) as drive:
        assert [each.camera.base_from_camera.translation[2] for each in drive] == [1.5, 0.9]
    stored = as_stored(settings)
    assert ("camera2.yaw_deg" in stored, "camera2.pitch_deg" in stored) == (True, False)


def test_a_further_camera_may_send_video_beside_the_main_ones_boxes(tmp_path):
    (packet,) = build.video_packets([np.zeros((240, 320, 3), np.uint8)])
    bag = build.write_bag(tmp_path / "bag", two_cameras(rear=("/rear/image/ffmpeg", packet)))
    with Drive(bag, settings_from({"topics.camera3": "/rear/image"})) as drive:
        assert (drive.needs_detector, drive.has_images) == (True, False)
        _, rear = drive
    assert (type(rear), rear.source, rear.decode(1).shape) == (
        CameraImage,
        "camera3",
        (240, 320, 3),
    )


def test_a_further_camera_takes_no_other_cameras_info_or_topic():
    topics = {
        "/front/image": types.RAW_IMAGE_TYPE,
        "/front/camera_info": types.CAMERA_INFO_TYPE,
        "/rear/image": types.RAW_IMAGE_TYPE,
        "/rear/image/compressed": types.COMPRESSED_IMAGE_TYPE,
    }
    assert roles(topics, {"topics.camera2": "/rear/image/compressed"}).topics == {
        "camera": "/front/image",
        "camera_info": "/front/camera_info",
        "camera2": "/rear/image/compressed",
    }
    twice = roles(topics, {"topics.camera": "/rear/image", "topics.camera2": "/rear/image"})
    assert "Give each camera a topic of its own" in twice.problems["camera2"]
