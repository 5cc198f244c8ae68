from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from benchmarks.fixtures import bag_builder as ros
from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.config import CameraSettings, Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.survey import Survey
from gaze_fusion_ros.formats.bags.writer import Schema, check_destination, write_bag
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.images import decode_image
from gaze_fusion_ros.formats.intrinsics import Calibration
from gaze_fusion_ros.formats.ros.pictures import Pictures
from gaze_fusion_ros.formats.ros.rig import extrinsics_in_settings
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from gaze_fusion_ros.formats.video.encoder import PacketEncoder
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.importing.importer import import_drive
from tests.formats.eye_trackers import files

GAZE, SCENE = "/glasses/gaze", "/glasses/scene/image/compressed"
CAMERA = "/camera/image/compressed"


@pytest.fixture
def settings(tmp_path):
    calibration = str(files.write_calibration(tmp_path / "road.yaml"))
    camera = CameraSettings(calibration_file=calibration, height_m=1.4, forward_m=2, pitch_deg=3)
    return Settings(camera=camera)


@pytest.fixture
def run(tmp_path):
    def run(road, tracker, settings=None, offset=0.0):
        clock = {"wall clock": {"wall_clock": True}, "motion": {}}.get(offset, {"offset_s": offset})
        drive = DriveFiles((road,), tracker, **clock)
        return import_drive(drive, tmp_path / "out", settings or Settings())

    return run


def contents(path, *topics):
    with Bag(path) as bag:
        return [(each.topic, bag.message(each)) for each in bag.records(topics or bag.topics)]


def road_entries():
    frames = [(CAMERA, ros.compressed_image(n / 20)) for n in range(3)]
    return [*ros.rig(), *frames, ("/speed", ros.twist(0.1, (3, 0, 0)))]


def test_a_video_becomes_a_bag_that_needs_no_settings(tmp_path, run, settings):
    run(files.write_video(tmp_path / "road.mp4"), files.tobii_glasses3(tmp_path), settings)

    with Bag(tmp_path / "out") as bag:
        survey = Survey(bag, Settings())
    assert not survey.problems
    camera, given = survey.rig.camera(), extrinsics_in_settings(settings.camera)
    np.testing.assert_allclose(camera.lens.matrix, files.MATRIX)
    np.testing.assert_allclose(camera.base_from_camera.rotation, given.rotation, atol=1e-9)
    np.testing.assert_allclose(camera.base_from_camera.translation, [2, 0, 1.4])
    messages = contents(tmp_path / "out", GAZE, SCENE, CAMERA)
    assert [topic for topic, _ in messages] == [SCENE, GAZE, CAMERA] * 3
    assert [m.is_valid for topic, m in messages if topic == GAZE] == [True, False, True]


@pytest.mark.parametrize("size", [(320, 192), (321, 191)])
def test_every_picture_survives_a_pause_in_a_bag_of_about_the_videos_size(size):
    rng, encoder, pictures = np.random.default_rng(0), PacketEncoder(size, 10**8, 4000), Pictures()
    street = cv2.resize(rng.integers(0, 255, (24, 80, 3), np.uint8), (2 * size[0], size[1]))
    lens, total = Intrinsics(*size, files.MATRIX, "plumb_bob", np.zeros(5)), 0
    for number in range(40):
        stamp_ns = 10**9 + number * 10**7 * 5 + (number > 25) * 7 * 10**8
        image = np.ascontiguousarray(street[:, 2 * number :][:, : size[0]])
        total += len(packet := encoder.encode(stamp_ns, image))
        message = ros.compressed_image(0)
        message.data = np.frombuffer(packet, np.uint8)
        (picture,) = pictures.read(message, stamp_ns)
        assert picture.stamp_ns == stamp_ns
        assert np.abs(picture.decode(lens, 1).astype(int) - image).mean() < 8
    assert total < 40 * 4000


def test_gaze_keeps_its_place_in_a_scene_image_that_is_scaled_down(tmp_path, run, settings):
    run(files.write_video(tmp_path / "road.mp4"), files.neon(tmp_path), settings)

    topics = "/glasses/scene/camera_info", SCENE, GAZE
    info, image, gaze = (message for _, message in contents(tmp_path / "out", *topics)[:3])
    intrinsics = Calibration.of(info).intrinsics(rectified=False)
    assert decode_image(image, intrinsics, 1).shape == (720, 960, 3)
    ray = np.array([[gaze.direction.x, gaze.direction.y, gaze.direction.z]])
    assert intrinsics.pixels(ray)[0] == pytest.approx((720, 180), abs=0.25)
    assert {each.header.frame_id for each in (info, image, gaze)} == {"scene_camera"}


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_bag_is_copied_whole_with_the_glasses_between_its_frames(tmp_path, run, storage):
    if storage == "ros1":
        road = ros.write_ros1_bag(tmp_path / "road.bag", road_entries())
    else:
        road = ros.write_bag(tmp_path / "road", road_entries(), storage, compression="message")
    run(road, files.pupil_core(tmp_path), offset="wall clock")

    messages = contents(tmp_path / "out")
    copied = [(topic, ros.serialized(m)) for topic, m in messages if "glasses" not in topic]
    assert copied == [(topic, ros.serialized(m)) for topic, m in road_entries()]
    # The bag was recorded a millisecond a message, so only the headers tell the order.
    order = [(t, nanoseconds(m.header.stamp)) for t, m in messages if t in (GAZE, CAMERA)]
    assert order == [(t, ros.stamp_ns(n / 20)) for n in range(3) for t in (GAZE, CAMERA)]
    with AnyReader([tmp_path / "out"]) as reader:
        assert len([reader.deserialize(d, c.msgtype) for c, _, d in reader.messages()]) == 15


def test_a_topic_of_an_unknown_type_is_copied_as_it_is(tmp_path, run):
    with Bag(ros.write_bag(tmp_path / "known", road_entries())) as bag:
        schemas = {name: Schema.of(topic.type, ros.STORE) for name, topic in bag.topics.items()}
        schemas["/speed"] = Schema("vendor/msg/Secret", "")
        write_bag(tmp_path / "road", schemas, bag.records(bag.topics))
        (original,) = bag.records(["/speed"])
    run(tmp_path / "road", files.pupil_core(tmp_path))
    with Bag(tmp_path / "out") as bag:
        assert bag.topics["/speed"].type == "vendor/msg/Secret"
        assert list(bag.records(["/speed"])) == [original]


def test_without_a_scene_video_gaze_is_in_scene_pixels(tmp_path, run):
    (files.pupil_core(tmp_path) / "world.mp4").unlink()
    report = run(ros.write_bag(tmp_path / "road", road_entries()), tmp_path / "gaze.pldata")

    points = [(m.point.x, m.point.y) for _, m in contents(tmp_path / "out", GAZE)]
    np.testing.assert_array_equal(points, [(240, 45), (np.nan, np.nan), (160, 90)])
    assert "gaze.fixed_map=X0,Y0,SCALE" in report[-1]


@pytest.mark.parametrize("offset", [-0.2, 0.2, "wall clock"])
def test_recordings_that_do_not_overlap_are_an_error(tmp_path, run, settings, offset):
    road = files.write_video(tmp_path / "road.mp4", created="2023-11-14T23:13:20.000000Z")
    with pytest.raises(GazeFusionError, match="do not overlap in time"):
        run(road, files.tobii_glasses3(tmp_path), settings, offset)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("write", "times"),
    [(files.pupil_core, "world_timestamps.npy"), (files.pupil_player, "world_timestamps.csv")],
)
def test_a_scene_video_without_its_times_is_named(tmp_path, run, settings, write, times):
    folder = write(tmp_path)
    (folder / times).unlink()
    with pytest.raises(GazeFusionError, match=f"world.mp4 is left out.*{times}"):
        run(files.write_video(tmp_path / "road.mp4"), folder, settings, "motion")


def test_a_bag_of_detections_needs_its_offset_given(tmp_path, run):
    road = ros.write_bag(tmp_path / "road", ros.approach())
    with pytest.raises(GazeFusionError, match=r"road bag has no images.*--offset"):
        run(road, files.pupil_core(tmp_path), offset="motion")


def test_a_bag_whose_clock_steps_back_is_refused(tmp_path, run):
    road = ros.write_bag(tmp_path / "road", [*road_entries(), (CAMERA, ros.compressed_image(-9))])
    with pytest.raises(GazeFusionError, match=r"go back by 9\.1 s"):
        run(road, files.pupil_core(tmp_path))


def test_a_failed_write_leaves_the_earlier_bag_and_nothing_else(tmp_path):
    out = ros.write_bag(tmp_path / "out", road_entries())

    def records():
        yield from ()
        raise OSError(28, "No space left on device")

    with pytest.raises(GazeFusionError, match="No space left"):
        write_bag(out, {}, records())
    assert list(tmp_path.iterdir()) == [out]
    assert len(contents(out)) == 6


def test_a_bag_is_replaced_within_its_folder_where_a_shell_may_stand(tmp_path, monkeypatch):
    write_bag(earlier := tmp_path / "earlier", {}, [])
    out = earlier.rename(tmp_path / "out")
    (out / ".unfinished-killed").mkdir()
    monkeypatch.chdir(out)
    check_destination(Path(), [], force=True)
    write_bag(Path(), {}, [])
    assert sorted(map(str, Path().glob("[!.]*"))) == ["metadata.yaml", "out.mcap"]


def test_force_spares_a_folder_of_loose_recordings(tmp_path):
    for name in ("monday.mcap", "tuesday.mcap"):
        (tmp_path / name).touch()
    with pytest.raises(GazeFusionError, match="not even --force"):
        check_destination(tmp_path, [], force=True)


def test_force_replaces_neither_an_input_nor_other_files(tmp_path):
    road = ros.write_bag(tmp_path / "road", road_entries())
    for out in (road, road / "inside", tmp_path):
        with pytest.raises(GazeFusionError, match="would change"):
            check_destination(out, [road], force=True)
    (road / "notes.txt").touch()
    with pytest.raises(GazeFusionError, match="not just an MCAP bag"):
        check_destination(road, [], force=True)


@needs_reference_data
@pytest.mark.parametrize("name", ["pupil-cloud", "pupil-core", "pupil-player", "tobii-glasses2"])
def test_every_real_recording_imports(tmp_path, run, name):
    report = run(DATA / "drives/town/bag", DATA / "trackers" / name)
    assert len(contents(tmp_path / "out", GAZE)) > 100
    assert "topics.gaze=/glasses/gaze" in report[-1]
