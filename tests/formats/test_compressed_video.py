"""H.264 and H.265 as a camera. Each picture shows its own number, so a smeared one is noticed."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import DATA, MODELS, needs_reference_data
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.camera import BagCamera
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.ros.inputs import InputConverter
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.roles import find_roles
from gaze_fusion_ros.formats.ros.topics import CAMERA_INFO_TYPE, COMPRESSED_IMAGE_TYPE, VIDEO_TYPES
from gaze_fusion_ros.formats.video import reader
from gaze_fusion_ros.samples import CameraImage, Skipped

WIDTH, HEIGHT, COUNT = 160, 96, 40
CODECS = pytest.mark.parametrize("codec", ["libx264", "libx265"])
WAITING = "video waits for a key frame"


@cache
def picture(number):
    """A texture that slides along, with a red square in a corner."""
    noise = np.random.default_rng(1).integers(0, 256, (HEIGHT // 8, 60, 1), np.uint8)
    texture = cv2.resize(noise.repeat(3, axis=2), None, fx=8, fy=8)
    pixels = texture[:, 5 * number : 5 * number + WIDTH].copy()
    pixels[:16, :16] = 0, 0, 255
    return pixels


@cache
def packets(*args, **options):
    return build.video_packets([picture(number) for number in range(COUNT)], *args, **options)


def converted(messages):
    rig = Rig(Settings(), rectified=False)
    rig.add_transforms(build.tf_static(build.camera_transform()))
    rig.cameras["camera"].add_info(build.camera_info(0, WIDTH, HEIGHT))
    converter = InputConverter(rig)
    items = [item for message in messages for item in converter.convert("camera", message)]
    return items + converter.flush("camera")


def shown(items):
    """Return the images' numbers, having checked that each is the picture of its stamp."""
    numbers = []
    for image in (item for item in items if isinstance(item, CameraImage)):
        numbers.append((image.stamp_ns - build.START_NS) // 10**8)
        assert cv2.absdiff(image.decode(1), picture(numbers[-1])).mean() < 8, numbers[-1]
    return numbers


def causes(items):
    return [item.cause for item in items if isinstance(item, Skipped)]


def bag_of(folder, messages):
    entries = [*build.rig(WIDTH, HEIGHT), *(("/camera/image/ffmpeg", each) for each in messages)]
    return build.write_bag(folder / "bag", entries)


@CODECS
@pytest.mark.parametrize("kind", ["FFMPEGPacket", "CompressedVideo", "CompressedImage"])
def test_every_packet_of_a_bag_gives_its_picture(tmp_path, kind, codec):
    with Drive(bag_of(tmp_path, packets(kind, codec)), Settings()) as drive:
        assert drive.needs_detector
        items = list(drive)
    assert (shown(items), causes(items)) == (list(range(COUNT)), [])
    np.testing.assert_allclose(items[0].decode(2)[3, 3], [0, 0, 255], atol=12)
    assert items[0].decode(2).shape == (HEIGHT // 2, WIDTH // 2, 3)


@CODECS
def test_a_picture_comes_with_its_own_packet_where_nothing_is_reordered(codec):
    rig = Rig(Settings(), rectified=False)
    converter = InputConverter(rig)
    assert {len(converter.convert("camera", each)) for each in packets(codec=codec)} == {1}


@CODECS
def test_b_frames_keep_their_stamps_and_the_last_are_flushed(codec):
    messages = packets(codec=codec, b_frames=3)
    assert [each.pts for each in messages] != list(range(COUNT))
    assert shown(converted(messages)) == list(range(COUNT))


@CODECS
def test_b_frames_that_were_stamped_as_they_were_sent_come_in_order(codec):
    messages = [
        replace(each, header=build.header(number / 10, build.CAMERA_FRAME))
        for number, each in enumerate(packets(codec=codec, b_frames=3))
    ]
    assert shown(converted(messages)) == list(range(COUNT))


@CODECS
def test_a_start_in_mid_stream_waits_for_the_key_frame_and_is_counted(codec):
    items = converted(packets(codec=codec)[4:])
    assert (shown(items), causes(items)) == (list(range(10, COUNT)), [WAITING] * 6)


@CODECS
@pytest.mark.parametrize(
    ("lost", "next_key"),
    [([13], 20), ([19], 20), ([10], 20), (range(3, 19), 20), (range(8, 24), 30)],
)
def test_after_a_lost_packet_nothing_is_shown_until_the_next_key_frame(codec, lost, next_key):
    messages = [each for each in packets(codec=codec) if each.pts not in lost]
    items = converted(messages)
    assert shown(items) == [*range(lost[0]), *range(next_key, COUNT)]
    assert len(items) == len(messages)


@CODECS
def test_no_single_loss_among_b_frames_gives_a_smeared_picture(codec):
    messages = packets(codec=codec, b_frames=3)
    for lost in range(1, 22):
        items = converted(messages[:lost] + messages[lost + 1 :])
        numbers = shown(items)
        assert numbers == sorted(set(numbers))
        assert numbers[-10:] == list(range(30, COUNT))
        assert len(items) == COUNT - 1


def test_frames_that_the_camera_dropped_before_encoding_are_no_loss():
    messages = [
        replace(each, header=build.header((number + 3 * (number > 14)) / 10, build.CAMERA_FRAME))
        for number, each in enumerate(packets())
    ]
    assert causes(converted(messages)) == []


def test_an_h264_packet_that_is_cut_short_is_not_painted_over():
    messages = list(packets())
    messages[13] = replace(messages[13], data=messages[13].data[: len(messages[13].data) // 2])
    items = converted(messages)
    assert shown(items) == [*range(13), *range(20, COUNT)]
    assert causes(items) == ["undecodable video", *[WAITING] * 6]


@CODECS
def test_parameter_sets_may_come_in_messages_of_their_own(codec):
    first, *rest = packets(codec=codec)
    units = first.data.tobytes().split(b"\0\0\1")[1:]
    apart = [replace(first, data=np.frombuffer(b"\0\0\1" + unit, np.uint8)) for unit in units]
    assert shown(converted(apart + rest)) == list(range(COUNT))


@CODECS
def test_a_picture_over_the_limit_is_refused_before_it_is_decoded(codec, monkeypatch):
    monkeypatch.setitem(reader.DECODER_OPTIONS, "max_pixels", str(WIDTH * HEIGHT // 2))
    items = converted(packets(codec=codec))
    assert shown(items) == []
    assert "undecodable video" in causes(items)


def test_another_codec_is_named_as_such():
    (item,) = converted([replace(packets()[0], data=np.frombuffer(b"\x82\x49\x83B", np.uint8))])
    assert "not H.264 or H.265" in item.detail


def test_a_video_of_another_size_than_the_camera_model_is_refused(tmp_path):
    entries = [*build.rig(), *(("/camera/video", each) for each in packets()[4:])]
    with pytest.raises(GazeFusionError, match="the image is 160x96 and the camera model is for"):
        Drive(build.write_bag(tmp_path / "bag", entries), Settings())


@pytest.mark.parametrize("b_frames", [0, 3])
def test_a_cut_begins_at_its_own_frame_and_not_at_the_next_key_frame(tmp_path, b_frames):
    bag = bag_of(tmp_path, packets(b_frames=b_frames))
    with Drive(DriveFiles((bag,), start_s=2.65, end_s=3.35), Settings()) as drive:
        items = list(drive)
    assert (shown(items), causes(items), drive.start_s) == (list(range(27, 34)), [], 2.7)


def test_the_pictures_to_which_other_files_are_aligned_match_their_stamps(tmp_path):
    with Drive(bag_of(tmp_path, packets(b_frames=3)), Settings()) as drive:
        camera = BagCamera(drive.bag, "/camera/image/ffmpeg")
        stamps_ns = [each.stamp_ns for each in camera.images()]
    assert stamps_ns == camera.stamps_ns[camera.rising()].tolist()
    assert len(stamps_ns) == COUNT


def test_a_video_is_one_camera_with_its_twins_and_the_last_choice_among_them():
    video = [("/front/image/ffmpeg", VIDEO_TYPES[0]), ("/front/image/foxglove", VIDEO_TYPES[1])]
    jpeg = ("/front/image/compressed", COMPRESSED_IMAGE_TYPE)
    assert find_roles(video, Settings()).topics == {"camera": "/front/image/ffmpeg"}
    assert find_roles([*video, jpeg], Settings()).topics == {"camera": jpeg[0]}


def test_a_front_camera_s_video_does_not_lose_unasked_to_a_rear_camera_s_images():
    topics = [("/front/image/ffmpeg", VIDEO_TYPES[0]), ("/rear/image", COMPRESSED_IMAGE_TYPE)]
    infos = [(f"/{side}/camera_info", CAMERA_INFO_TYPE) for side in ("front", "rear")]
    problem = find_roles(topics + infos, Settings()).problems["camera"]
    assert "/front/image/ffmpeg, /rear/image. Choose one" in problem
    assert find_roles(topics + infos[1:], Settings()).topics["camera"] == "/rear/image"


@needs_reference_data
@pytest.mark.parametrize("name", ["ffmpeg", "compressed-image"])
def test_the_reported_h264_bags_give_all_their_frames(tmp_path, name):
    settings = settings_from({"detector.model": str(MODELS / "yolo-fastest-1.1.weights")})
    summary = replay(DATA / "reports/h264-in-bag" / name, tmp_path / "out", settings)
    assert (summary.frames, summary.skipped, summary.losses) == (10, {}, [])
