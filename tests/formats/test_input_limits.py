"""Small inputs that claim to be huge are refused before they cost memory."""

import bz2
import resource
import struct
import time
import zlib
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import lz4.frame
import numpy as np
import pytest
import zstandard
from mcap.writer import CompressionType
from rosbags import rosbag2

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.experiment.design import read_design
from gaze_fusion_ros.formats.bags import sqlite_file
from gaze_fusion_ros.formats.bags import storage as unpacking
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.codec import Decoder
from gaze_fusion_ros.formats.bags.mcap_file import MAGIC
from gaze_fusion_ros.formats.bags.storage import Topic, unpacked
from gaze_fusion_ros.formats.eye_trackers.formats import read_recording
from gaze_fusion_ros.formats.images import decode_image, read_image, stated_size
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME, SHEET_ROWS
from tests.formats.test_bags import POINT, points, read, write_mcap
from tests.formats.test_inputs import converter


@contextmanager
def little_memory(spare_mib=100):
    """Cap the address space, so that an attempt to allocate more fails, and bound the time."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before, started_s = resource.getrlimit(resource.RLIMIT_AS), time.thread_time()
    resource.setrlimit(resource.RLIMIT_AS, (used + spare_mib * 2**20, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
    assert time.thread_time() - started_s < 3


def huge_picture(suffix):
    """Return a small picture whose header says 30000x30000, which OpenCV would allocate."""
    content = bytearray(cv2.imencode(suffix, np.zeros((8, 8, 3), np.uint8))[1])
    if suffix == ".jpg":
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, 30000, 30000)
    else:
        struct.pack_into(">II", content, 16, 30000, 30000)
        struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    return bytes(content)


@cache
def zstd_bomb():
    """Return 4 GiB of zeros in 128 KiB: a frame of run-length blocks (RFC 8878)."""
    return zstandard.FRAME_HEADER + b"\0\x38" + b"\2\0\x10\0" * 2**15


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_huge_picture_is_refused_by_its_header_in_a_message_and_in_a_file(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(huge_picture(suffix))
    message = build.compressed_image(0, data=path.read_bytes())
    with little_memory():
        with pytest.raises(BadMessageError, match="image too large: 30000x30000 is over the limit"):
            decode_image(message, None, 1)
        with pytest.raises(GazeFusionError, match=f"{path.name}: 30000x30000 is over the limit"):
            read_image(path)


@pytest.mark.parametrize(
    ("suffix", "at", "extra"),
    [
        (".jpg", 2, b"\xff\xe0\0\7JFIF\0"),
        (".jpg", 2, b"\xff\xe1\0\x15Exif\0\0II*\0\x08\0\0\0\5\0abc"),
        (".jpg", 2, b"\xff\xe1\0\x0b\xff\xc0\0\x11\x08\0\1\0\1"),
        (".jpg", 2, b"\xff\xff\xff\1"),
        (".png", 33, b"\0\0\0\3tEXta\0b\0\0\0\0"),
        (".jp2", 0, b""),
        (".gif", 0, b""),
    ],
    ids=["short JFIF", "cut EXIF", "thumbnail", "padding", "note's checksum", "jp2", "gif"],
)
@pytest.mark.filterwarnings("error")
def test_the_check_of_the_size_costs_no_picture_that_can_be_decoded(suffix, at, extra):
    if not cv2.haveImageWriter(suffix):
        pytest.skip(f"this OpenCV has no {suffix}")
    content = cv2.imencode(suffix, np.zeros((48, 64, 3), np.uint8))[1].tobytes()
    content = content[:at] + extra + content[at:]
    assert stated_size(content) == (64, 48)
    assert decode_image(build.compressed_image(0, data=content), None, 1).shape == (48, 64, 3)


def test_a_webp_of_the_largest_size_is_refused(tmp_path):
    content = bytearray(cv2.imencode(".webp", np.zeros((8, 8, 3), np.uint8))[1])
    content[21:25] = b"\xff\xff\xff\x0f"
    (tmp_path / "a.webp").write_bytes(content)
    with pytest.raises(GazeFusionError, match=r"Give (a )?JPEG or PNG file"):
        read_image(tmp_path / "a.webp")


def test_a_video_of_huge_frames_is_refused(tmp_path):
    (tmp_path / "a.mjpeg").write_bytes(huge_picture(".jpg").replace(b"\x75\x30", b"\x2e\xe0") * 3)
    with little_memory(), pytest.raises(GazeFusionError, match="has over 67,108,864 pixels"):
        Video(tmp_path / "a.mjpeg")


def test_a_camera_model_of_absurd_size_is_refused(tmp_path):
    entries = [*build.rig(60000, 60000), ("/boxes", build.detections(0))]
    path = build.write_bag(tmp_path / "bag", entries)
    with little_memory(), pytest.raises(GazeFusionError, match=r"60000x60000.*pixels"):
        Drive(path, Settings())


def test_a_message_that_unpacks_beyond_the_limit_is_skipped():
    decode = Decoder(Topic("/image", "sensor_msgs/msg/Image", 1, "cdr", ""))
    with little_memory(700), pytest.raises(BadMessageError, match="over the limit of 256 MiB"):
        decode(zstd_bomb())


@pytest.mark.parametrize(
    ("name", "pack"), [("lz4", lz4.frame.compress), ("bz2", bz2.compress), ("zstd", None)]
)
def test_a_chunk_is_unpacked_no_further_than_it_states(name, pack):
    bomb = pack(bytes(2**20)) * 1024 if pack else zstd_bomb()
    with little_memory(), pytest.raises(ValueError, match="more than its stated size"):
        unpacked(name, bomb, 1000)


@pytest.mark.parametrize(("size", "cause"), [(2**32, "over the limit"), (9, "its stated size")])
def test_a_bomb_in_a_chunk_costs_only_that_chunk(tmp_path, size, cause):
    path = write_mcap(tmp_path / "a.mcap", range(5), compression=CompressionType.ZSTD)
    chunk = struct.pack("<16xQII4sQ", size, 0, 4, b"zstd", len(zstd_bomb())) + zstd_bomb()
    path.write_bytes(MAGIC + struct.pack("<BQ", 6, len(chunk)) + chunk + path.read_bytes()[8:])
    with little_memory():
        numbers, _, (loss,) = read(path)
    assert numbers == list(range(5))
    assert cause in loss


@pytest.mark.parametrize(
    ("storage", "compression"), [("MCAP", "NONE"), ("MCAP", "STORAGE"), ("SQLITE3", "NONE")]
)
def test_a_huge_map_that_we_do_not_use_costs_no_other_message(
    tmp_path, monkeypatch, storage, compression
):
    for module in (unpacking, sqlite_file):
        monkeypatch.setattr(module, "MESSAGE_BYTES", 2**20)
    cloud = np.random.default_rng(0).bytes(3 * 2**20)
    writer = rosbag2.Writer(
        tmp_path / "a", version=8, storage_plugin=rosbag2.StoragePlugin[storage]
    )
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        gaze = writer.add_connection("/gaze", POINT, typestore=build.STORE)
        map_ = writer.add_connection("/map", "sensor_msgs/msg/PointCloud2", typestore=build.STORE)
        writer.write(gaze, 1, build.serialized(points([7])[0][1]))
        writer.write(map_, 2, cloud)
    assert read(tmp_path / "a") == ([7], 1, [])


def test_metadata_of_endless_depth_is_passed_over(tmp_path):
    write_mcap(tmp_path / "a.mcap", range(5))
    (tmp_path / "metadata.yaml").write_text("[" * 5000)
    assert read(tmp_path) == (list(range(5)), 5, [])


def test_a_file_that_unpacks_without_end_does_not_fill_the_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(unpacking, "MESSAGE_BYTES", 2**20)
    (tmp_path / "a.db3.zstd").write_bytes(zstd_bomb()[:4006])
    with little_memory(), pytest.raises(GazeFusionError, match="over 1000 times its size"):
        Bag(tmp_path / "a.db3.zstd")
    assert not list((tmp_path / "cache").rglob("*.zstd"))


def test_a_record_of_absurd_length_in_a_large_file_is_not_read(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", range(5))
    content = path.read_bytes()
    with path.open("wb") as file:
        file.write(content[: content.index(b"\x0f\4" + bytes(7))] + struct.pack("<BQ", 5, 2**62))
        file.seek(2**31)  # A hole, which takes no room on the disk.
        file.write(b"end")
    with little_memory():
        numbers, _, losses = read(path)
    assert numbers == list(range(5))
    assert "a record is over the limit of 1,024 MiB" in losses[0]


@pytest.mark.parametrize("count", [10 * OBJECTS_PER_FRAME + 1, 2**32 - 1])
def test_a_list_of_absurd_length_is_refused_before_its_entries_are_made(count):
    message = build.detections(0)
    data = build.serialized(message)[:-4] + struct.pack("<I", count) + bytes(2**20)
    decode = Decoder(Topic("/boxes", message.__msgtype__, 1, "cdr", ""))
    with little_memory(), pytest.raises(BadMessageError, match="may have 10,000 entries"):
        decode(data)


def test_of_thousands_of_riders_and_machines_the_best_are_kept():
    best = build.detections(0, [("car", [1, 2, 30, 40])], score=0.99)
    pair = build.detections(0, [("person", [50, 50, 70, 90]), ("bicycle", [50, 70, 70, 99])])
    message, inputs = (
        replace(best, detections=pair.detections * 4999 + best.detections),
        converter(),
    )
    with little_memory():
        skipped, frame = inputs.convert("camera", message)
    assert skipped.cause == "too many boxes"
    assert frame.detections.scores.max() == 0.99


def test_a_design_of_too_many_rows_is_refused(tmp_path):
    (tmp_path / "study.csv").write_text("participant,condition\n" + "1,a\n" * (SHEET_ROWS + 1))
    with pytest.raises(GazeFusionError, match="over 100,000 rows"):
        read_design(tmp_path / "study.csv", settings_from({}), tmp_path / "out")


def test_an_eye_trackers_export_that_is_faster_than_any_tracker_is_refused(tmp_path):
    rows = "".join(f"{n / 1e5},100,200\n" for n in range(1000))
    (tmp_path / "gaze.csv").write_text(f"time_s,x,y\n{rows}")
    with pytest.raises(GazeFusionError, match=r"limit is 4000 a second\. Check the unit"):
        read_recording(tmp_path / "gaze.csv", min_confidence=0.6)


def test_a_fifth_camera_is_refused():
    with pytest.raises(GazeFusionError, match=r"no setting topics\.camera5"):
        settings_from({"topics.camera5": "/left/image"})
