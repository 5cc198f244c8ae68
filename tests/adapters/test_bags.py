import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from mcap.writer import CompressionType, Writer

from gaze_fusion_ros.adapters.bags.bag import Bag
from gaze_fusion_ros.adapters.bags.codec import Decoder
from gaze_fusion_ros.adapters.bags.storage import Topic
from gaze_fusion_ros.errors import GazeFusionError
from tests import bag_builder as build
from tests.reference_data import DATA, needs_reference_data

POINT = "geometry_msgs/msg/PointStamped"


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder


def points(numbers):
    return [("/gaze", build.gaze(number, number, 0.0)) for number in numbers]


def write_mcap(path, numbers, **options):
    """Write points as the mcap library would, each recorded at the time of its number."""
    with path.open("wb") as file:
        writer = Writer(file, **options)
        writer.start("ros2")
        definition = build.STORE.generate_msgdef(POINT, ros_version=2)[0].encode()
        schema = writer.register_schema(POINT, "ros2msg", definition)
        channel = writer.register_channel("/gaze", "cdr", schema)
        for number, (_, message) in zip(numbers, points(numbers), strict=True):
            writer.add_message(channel, number, build.serialized(message), number)
        writer.finish()
    return path


def read(path):
    """Return the numbers of a bag's points, its count of them, and its losses."""
    with Bag(path) as bag:
        numbers = [int(bag.message(record).point.x) for record in bag.records(["/gaze"])]
        return numbers, bag.topics["/gaze"].messages, bag.losses


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@needs_reference_data
@pytest.mark.parametrize(
    ("name", "count"),
    {
        "camera/ait_images": 3,
        "camera/aruco_images.bag": 16,
        "novatel/ros1/bestpos.bag": 58,
        "novatel/ros1/ins1.bag": 51,
        "novatel/ros1/ins2.bag": 1538,
        "novatel/ros2_humble/bestpos.db3": 55,
        "novatel/ros2_humble/ins1.db3": 41,
        "novatel/ros2_humble/ins2.db3": 11,
        "novatel/ros2_old/bestpos.db3": 34,
        "novatel/ros2_old/ins1.db3": 41,
        "novatel/ros2_old/ins2.db3": 11,
        "rosbag2/foxy_cdr_test": 7,
        "rosbag2/foxy_empty": 0,
        "rosbag2/humble_file_compression": 775,
        "rosbag2/humble_message_compression": 1127,
        "rosbag2/humble_multiple_files": 52,
        "rosbag2/humble_split_wbag": 6074,
        "rosbag2/humble_talker": 20,
        "rosbag2/rolling_bare_files/only_services.mcap": 12,
        "rosbag2/rolling_bare_files/only_topics.mcap": 7,
        "rosbag2/rolling_bare_files/topics_and_services.db3": 13,
        "rosbag2/rolling_bare_files/topics_and_services.mcap": 13,
        "rosbag2/rolling_mcap_cdr_test": 7,
        "rosbag2/rolling_mcap_no_metadata": 3177,
        "rosbag2/rolling_mcap_seek": 5,
        "rosbag2/rolling_sqlite3_cdr_test": 7,
        "rosbag2/rolling_sqlite3_service_events": 10,
        "rosbag2/rolling_sqlite3_talker": 20,
    }.items(),
)
def test_bags_from_ros_own_tools_give_all_their_messages_in_order(name, count):
    with Bag(DATA / "bags" / name) as bag:
        times = [record.recorded_ns for record in bag.records(bag.topics)]
        assert len(times) == sum(topic.messages for topic in bag.topics.values()) == count
        assert times == sorted(times)
        assert not bag.losses


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("compression", ["none", "file", "message"])
@pytest.mark.parametrize("metadata", [None, "", "{{{", "rosbag2_bagfile_information: 3"])
def test_metadata_is_not_needed(tmp_path, cache, storage, compression, metadata):
    folder = build.write_bag(tmp_path / "bag", points(range(5)), storage, compression)
    (folder / "metadata.yaml").unlink()
    if metadata is not None:
        (folder / "metadata.yaml").write_text(metadata)
    assert read(folder) == ([0, 1, 2, 3, 4], 5, [])
    assert not contents(cache)


@pytest.mark.parametrize(
    "options",
    [
        {"chunk_size": 300, "compression": CompressionType.LZ4},
        {"chunk_size": 300, "use_statistics": False},
        {"chunk_size": 300, "repeat_channels": False},
        {"use_chunking": False},
    ],
)
def test_any_mcap_layout_is_read_by_recorded_time(tmp_path, options):
    topic_after_topic = [*range(0, 40, 2), *range(1, 40, 2)]
    path = write_mcap(tmp_path / "a.mcap", topic_after_topic, **options)
    assert read(path) == (list(range(40)), 40, [])


def test_split_files_are_joined_by_time_not_by_name(tmp_path):
    for part in range(12):
        write_mcap(tmp_path / f"drive_{part}.mcap", [22 - 2 * part, 23 - 2 * part])
    assert read(tmp_path) == (list(range(24)), 24, [])


def test_an_mcap_cut_anywhere_gives_every_whole_message_and_states_the_loss(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", range(9), compression=CompressionType.NONE)
    whole = path.read_bytes()
    payloads = [build.serialized(message) for _, message in points(range(9))]
    ends = [whole.index(payload) + len(payload) for payload in payloads]
    for size in range(ends[0], ends[-1] + 1, 7):
        path.write_bytes(whole[:size])
        numbers, count, losses = read(path)
        assert numbers == list(range(count))
        assert count == sum(end <= size for end in ends)
        assert "a.mcap was cut short" in losses[0]


@pytest.mark.parametrize("compression", [CompressionType.ZSTD, CompressionType.LZ4])
@pytest.mark.parametrize("tail", [b"", bytes(50_000)], ids=["cut", "zero-filled"])
def test_a_cut_compressed_mcap_keeps_its_earlier_chunks(tmp_path, compression, tail):
    path = write_mcap(tmp_path / "a.mcap", range(400), chunk_size=4000, compression=compression)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2] + tail)
    numbers, count, losses = read(path)
    assert 100 < count < 400
    assert numbers == list(range(count))
    assert "cut short" in " ".join(losses)


@pytest.mark.parametrize("enable_crcs", [True, False])
def test_a_damaged_chunk_is_reported_and_the_later_ones_are_read(tmp_path, enable_crcs):
    options = {"chunk_size": 1000, "compression": CompressionType.NONE, "enable_crcs": enable_crcs}
    path = write_mcap(tmp_path / "a.mcap", range(100), **options)
    whole = path.read_bytes()
    payload = build.serialized(points([50])[0][1])
    record_at = whole.index(payload) - 31
    path.write_bytes(whole[:record_at] + bytes(9) + whole[record_at + 9 :])
    numbers, _, losses = read(path)
    assert 50 not in numbers
    assert numbers[-1] == 99
    assert f"{100 - len(numbers)} of the 100 messages" in " ".join(losses)


@pytest.mark.parametrize("size", [36 * 4096, 36 * 4096 + 100, 37 * 4096 + 3000])
def test_a_cut_database_is_read_up_to_the_damage(tmp_path, size):
    path = build.write_bag(tmp_path / "bag", points(range(3000)), "sqlite3") / "bag.db3"
    path.write_bytes(path.read_bytes()[:size])
    numbers, count, losses = read(path)
    assert 1000 < count < 3000
    assert numbers == list(range(count))
    assert "bag.db3 is damaged" in losses[0]


@pytest.mark.parametrize("recorder_died", [True, False])
def test_a_wal_database_is_read_whole_and_nothing_is_written(tmp_path, recorder_died):
    folder = build.write_bag(tmp_path / "live", points(range(3)), "sqlite3")
    with closing(sqlite3.connect(folder / "live.db3", isolation_level=None)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute(
            "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)",
            (build.stamp_ns(9), build.serialized(points([3])[0][1])),
        )
        if recorder_died:
            folder = shutil.copytree(folder, tmp_path / "what? 100% #1")
    before = contents(folder)
    assert read(folder) == ([0, 1, 2, 3], 4, [])
    assert contents(folder) == before


@pytest.mark.parametrize(
    "listing",
    [
        " {relative_file_paths: [drive_0.mcap, drive_1.mcap]}",
        "\n  relative_file_paths:\n  - drive_0.mcap\n\n# Note\n  - drive_1.mcap\n  version: 8\n",
        "\r\n  relative_file_paths:\r\n    - drive_0.mcap\r\n    - drive_1.mcap\r\n  version: 5",
    ],
)
def test_missing_and_empty_parts_are_stated(tmp_path, listing):
    write_mcap(tmp_path / "drive_0.mcap", [0, 1])
    (tmp_path / "drive_2.mcap").touch()
    (tmp_path / "metadata.yaml").write_text(f"rosbag2_bagfile_information:{listing}")
    numbers, _, (missing, empty) = read(tmp_path)
    assert numbers == [0, 1]
    assert missing.startswith("drive_1.mcap is listed in metadata.yaml but is not in the folder")
    assert empty == "drive_2.mcap is left out: it is empty."


def test_an_unpacked_copy_beside_a_compressed_file_is_not_read_twice(tmp_path):
    folder = build.write_bag(tmp_path / "a" / "bag", points(range(3)), "sqlite3", "file")
    shutil.copy(build.write_bag(tmp_path / "bag", points(range(2)), "sqlite3") / "bag.db3", folder)
    assert read(folder) == ([0, 1, 2], 3, [])


def test_memory_does_not_grow_with_the_bag(tmp_path):
    image = build.raw_image(0, np.zeros((360, 640, 3), np.uint8))
    folder = build.write_bag(tmp_path / "bag", [("/image", image)] * 60)
    tracemalloc.start()
    with Bag(folder) as bag:
        assert sum(1 for _ in bag.records(["/image"])) == 60
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * len(image.data)


@pytest.mark.parametrize(
    ("files", "named", "message"),
    [
        ({}, "gone.mcap", "gone.mcap: No such file or directory. Check the path"),
        ({"a.mcap": b"notes"}, "a.mcap", "it is no MCAP, SQLite or ROS 1 bag. Give a rosbag2"),
        ({"a.mcap": b""}, "", "a.mcap is left out: it is empty"),
        ({"a.db3": b"SQLite format 3\0" * 9}, "a.db3", "it is no rosbag2 database"),
        ({"a.bag": b"#ROSBAG V2.0\n"}, "a.bag", "`rosbag reindex` must mend"),
        ({"a.db3.zstd": b"\x28\xb5\x2f\xfd" + b"\xff" * 30}, "", "does not decompress"),
        ({"notes.txt": b""}, "", "holds no .mcap, .db3 or .bag file"),
        ({"a.mcap": b"", "b.mcap": b""}, "", r"several bags \(a.mcap, b.mcap\). Name one"),
    ],
)
def test_what_is_no_bag_gets_one_clear_message(tmp_path, files, named, message):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(GazeFusionError, match=message):
        Bag(tmp_path / named)


def test_a_big_endian_message_is_read_like_any_other():
    message = build.gaze(0, 10.0, 20.0)
    decode = Decoder(Topic("/gaze", message.__msgtype__, 1, "cdr", ""))
    data = build.STORE.serialize_cdr(message, message.__msgtype__, little_endian=False)
    assert decode(data) == decode(build.serialized(message)) == message
