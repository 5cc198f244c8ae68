import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.config import CameraSettings, GazeSettings, Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.samples import CameraImage, Frame, GazePoint, GnssFix, Skipped, Twist
from tests.formats.test_lens import CALIBRATOR

IMAGE = "/camera/image/compressed"
TF_STATIC, CAMERA_INFO = build.rig()
ONE_IMAGE = (IMAGE, build.compressed_image(0))
MOUNTED = CameraSettings(height_m=1.2)


def edit_database(folder, *statements):
    with closing(sqlite3.connect(folder / "bag.db3", isolation_level=None)) as database:
        for statement in statements:
            database.execute(statement)
    return folder


@pytest.mark.parametrize("write", [build.write_bag, build.write_ros1_bag])
def test_inputs_come_in_recorded_order_even_before_the_camera_is_described(tmp_path, write):
    entries = [
        ("/gaze", build.gaze(0.2, 10.0, 20.0)),
        (IMAGE, build.compressed_image(0.1)),
        ("/fix", build.fix(0.0)),
        ("/camera/camera_info", build.camera_info(k=np.zeros(9))),
        ("/twist", build.twist(0.3)),
        *build.rig(),
    ]
    with Drive(write(tmp_path / "a.bag", entries), Settings()) as drive:
        assert (drive.needs_detector, drive.frames, drive.topics["camera"]) == (True, 1, IMAGE)
        inputs = list(drive)
        assert [type(each) for each in inputs] == [GazePoint, CameraImage, GnssFix, Skipped, Twist]
        assert inputs[1].stamp_ns == build.stamp_ns(0.1)
        assert inputs[1].decode(2).shape == (180, 320, 3)
        assert tuple(inputs[1].camera.base_from_camera.translation) == build.CAMERA_PLACE
        assert drive.assumptions == [
            "/tf_static does not place gnss, so it is taken to be at base_link, with the same axes."
        ]


def test_a_humble_bag_needs_no_definitions_and_unused_types_are_ignored(tmp_path):
    entries = [
        *build.rig(),
        ("/boxes", build.detections(0, [("car", [1, 2, 30, 40])])),
        ("/radar", build.fix(0)),
    ]
    folder = edit_database(
        build.write_bag(tmp_path / "bag", entries, "sqlite3"),
        "DROP TABLE message_definitions",
        "UPDATE topics SET type = 'acme/msg/Radar' WHERE name = '/radar'",
    )
    with Drive(folder, Settings()) as drive:
        (frame,) = drive
        assert not drive.needs_detector
    assert frame.detections.boxes.tolist() == [[1, 2, 30, 40]]


def test_an_unparsable_definition_on_an_unused_topic_is_ignored(tmp_path):
    folder = edit_database(
        build.write_bag(
            tmp_path / "bag", [*build.rig(), ONE_IMAGE, ("/a", build.fix(0))], "sqlite3"
        ),
        "UPDATE topics SET type = 'acme/msg/Radar', serialization_format = '?' WHERE name = '/a'",
        "UPDATE message_definitions SET topic_type = 'acme/msg/Radar', "
        "encoded_message_definition = '[[ ==' WHERE topic_type LIKE '%NavSatFix'",
    )
    with Drive(folder, Settings()) as drive:
        assert [type(each) for each in drive] == [CameraImage]
        assert not drive.losses


def test_a_wrong_definition_of_a_standard_type_does_no_harm(tmp_path):
    folder = edit_database(
        build.write_bag(tmp_path / "bag", [*build.rig(), ONE_IMAGE], "sqlite3"),
        "UPDATE message_definitions SET encoded_message_definition = 'int8 other'",
    )
    with Drive(folder, Settings()) as drive:
        assert [type(each) for each in drive] == [CameraImage]


def test_an_unreadable_message_is_skipped_and_the_rest_goes_on(tmp_path):
    folder = edit_database(
        build.write_bag(tmp_path / "bag", [ONE_IMAGE, ONE_IMAGE, *build.rig()], "sqlite3"),
        "UPDATE messages SET data = substr(data, 1, 60) WHERE id = 1",
    )
    with Drive(folder, Settings()) as drive:
        skipped, image = drive
    assert skipped.cause == "unreadable message"
    assert isinstance(image, CameraImage)


def test_the_settings_overrule_the_bags_camera(tmp_path):
    (tmp_path / "camera.yaml").write_text(CALIBRATOR)
    camera = CameraSettings(height_m=1.2, calibration_file=str(tmp_path / "camera.yaml"))
    folder = build.write_bag(tmp_path / "bag", [*build.rig(), ONE_IMAGE])
    with Drive(folder, Settings(camera=camera)) as drive:
        (image,) = drive
    assert image.camera.lens.distortion[0] == -0.2
    assert image.camera.base_from_camera.translation[2] == 1.2


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (
            build.rig(),
            r"bag\. There is no road camera\. It needs a topic of type Image or [\w ]+\.$",
        ),
        ([TF_STATIC, ONE_IMAGE], "no camera model for .* has no CameraInfo.*calibration_file=FILE"),
        (
            [TF_STATIC, ("/camera/camera_info", build.camera_info(k=np.zeros(9))), ONE_IMAGE],
            "/camera/camera_info is unusable.*uncalibrated.*calibration_file=FILE",
        ),
        ([CAMERA_INFO, ONE_IMAGE], "mounting is unknown.*camera_optical.*camera.height_m=METRES"),
        ([*build.rig(1280, 720), ONE_IMAGE], "is 640x360 and the camera model is for 1280x720"),
        (
            [TF_STATIC, ("/a/info", CAMERA_INFO[1]), ("/b/info", CAMERA_INFO[1]), ONE_IMAGE],
            r"could be the camera_info: /a/info, /b/info\. .*topics.camera_info=TOPIC\.$",
        ),
    ],
)
def test_a_bag_that_cannot_give_metres_is_refused_with_the_remedy(tmp_path, entries, message):
    with pytest.raises(GazeFusionError, match=message):
        Drive(build.write_bag(tmp_path / "bag", entries), Settings())


def test_a_drive_cut_by_power_loss_gives_its_whole_frames_and_the_loss(tmp_path):
    frames = [("/boxes", build.detections(number / 10)) for number in range(20)]
    path = build.write_bag(tmp_path / "bag", [*build.rig(), *frames]) / "bag.mcap"
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(build.serialized(frames[15][1])) + 5])
    with Drive(path.parent, Settings()) as drive:
        assert [type(each) for each in drive] == [Frame] * 15
        cut, count = drive.losses
    assert "cut short" in cut
    assert count == "metadata.yaml counts 22 messages, and the files hold 17."


@needs_reference_data
def test_every_message_of_a_real_drive_is_used():
    with Drive(DATA / "drives/town/bag", Settings()) as drive:
        kinds = Counter(type(each).__name__ for each in drive)
    each_frame = dict.fromkeys(["CameraImage", "GnssFix", "ImuReading", "Twist"], 154)
    assert kinds == {"GazePoint": 948, **each_frame}


@needs_reference_data
def test_a_real_ros_1_camera_gives_its_lens_and_image():
    with Drive(DATA / "bags/camera/aruco_images.bag", Settings(camera=MOUNTED)) as drive:
        (image,) = drive
    assert image.camera.lens.matrix[0, 0] == pytest.approx(1014.3431)
    assert image.decode(4).shape == (240, 320, 3)


@pytest.mark.parametrize("write", [build.write_bag, build.write_ros1_bag])
def test_a_repeated_camera_model_hides_neither_a_change_nor_a_fault(tmp_path, write):
    entries = [TF_STATIC]
    for time_s, width in enumerate([640, 640, 320, 0, 0, 320, 640]):
        entries.append(("/camera/camera_info", build.camera_info(time_s, width)))
        entries.append((IMAGE, build.compressed_image(time_s)))
    with Drive(write(tmp_path / "a.bag", entries), Settings()) as drive:
        seen = [each.camera.lens.width if isinstance(each, CameraImage) else "!" for each in drive]
    assert seen == [640, 640, 320, "!", 320, "!", 320, 320, 640]


@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize(("name", "k1"), [("image_raw", -0.2), ("image_rect", 0)])
def test_a_rectified_scene_camera_is_not_undistorted_again(tmp_path, in_file, name, k1):
    (tmp_path / "scene.yaml").write_text(CALIBRATOR)
    gaze = GazeSettings(scene_calibration_file=str(tmp_path / "scene.yaml") if in_file else "")
    info = build.camera_info(d=np.array([-0.2, 0, 0, 0, 0]))
    entries = [*build.rig(), ("/scene/camera_info", info), (f"/scene/{name}", ONE_IMAGE[1])]
    with Drive(
        build.write_bag(tmp_path / "a", [*entries, ONE_IMAGE]), Settings(gaze=gaze)
    ) as drive:
        scene, _ = drive
    assert scene.intrinsics.distortion[0] == k1
