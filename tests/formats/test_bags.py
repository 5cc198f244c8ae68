import json
import shutil
import sqlite3
import tracemalloc
from collections import Counter
from contextlib import closing
from operator import attrgetter

import numpy as np
import pytest
import zstandard
from mcap.writer import CompressionType, Writer

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.codec import Decoder
from gaze_fusion_ros.formats.bags.storage import Topic
from tests.cli.test_inspect import inspected

POINT = "geometry_msgs/msg/PointStamped"
NO_IDENTIFIER = "rosbag2_bagfile_information:\n  storage_identifier: ''\n  message_count: 5\n"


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
    """Return all that writing would change, even a file that was made and removed again."""
    return {
        path: (path.is_file() and path.read_bytes(), path.stat().st_mtime_ns)
        for path in [folder, *folder.rglob("*")]
    }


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
def test_bags_from_ros_own_tools_give_their_true_counts_and_stay_untouched(tmp_path, name, count):
    """The counts are those of sqlite3, of mcap's stream reader, and of rosbags for ROS 1."""
    source = DATA / "bags" / name
    # A copy, since the reference data's permissions would hide an attempt to write.
    folder = source if source.is_dir() else source.parent
    copy = shutil.copytree(folder, tmp_path / "bag", copy_function=shutil.copyfile)
    copy.chmod(0o755)
    path, before = copy / source.relative_to(folder), contents(copy)
    report = json.loads(inspected(path, "--json"))
    with Bag(path) as bag:
        records = list(bag.records(bag.topics))
    assert len(records) == count
    shown = Counter({topic["name"]: topic["messages"] for topic in report["topics"]})
    assert shown == Counter(record.topic for record in records)
    assert records == sorted(records, key=attrgetter("recorded_ns"))
    assert report["losses"] == bag.losses == []
    assert contents(copy) == before


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("compression", ["none", "file", "message"])
@pytest.mark.parametrize(
    "metadata", [None, "", "{{{", "rosbag2_bagfile_information: 3", NO_IDENTIFIER]
)
def test_metadata_is_not_needed(tmp_path, cache, storage, compression, metadata):
    folder = build.write_bag(tmp_path / "bag", points(range(5)), storage, compression)
    (folder / "metadata.yaml").unlink()
    if metadata is not None:
        (folder / "metadata.yaml").write_text(metadata)
    assert read(folder) == ([0, 1, 2, 3, 4], 5, [])
    assert not [path for path in cache.rglob("*") if path.is_file()]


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
    numbers, count, losses = read(folder)
    assert (numbers, count) == ([0, 1, 2, 3], 4)
    assert ("not closed by its recorder" in " ".join(losses)) == recorder_died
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


def test_a_whole_file_serves_where_its_packing_was_broken_off(tmp_path):
    folder = build.write_bag(tmp_path / "bag", points(range(3)), "sqlite3")
    (folder / "bag.db3.zstd").write_bytes(
        zstandard.compress((folder / "bag.db3").read_bytes())[:99]
    )
    assert read(folder) == ([0, 1, 2], 3, [])


def test_a_message_that_damage_made_an_unknown_record_is_missed(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", range(3), use_chunking=False)
    content = bytearray(path.read_bytes())
    content[content.index(build.serialized(points([1])[0][1])) - 31] = 0x80
    path.write_bytes(content)
    assert read(path) == ([0, 2], 2, ["a.mcap counts 3 messages, and holds 2."])


def test_damage_all_over_a_file_is_told_in_a_few_sentences(tmp_path):
    path = write_mcap(
        tmp_path / "a.mcap", range(50), chunk_size=1, compression=CompressionType.NONE
    )
    path.write_bytes(path.read_bytes().replace(b"optical", b"OPTICAL"))
    *_, losses = read(path)
    assert len(losses) == 21
    assert "There are 31 more such losses." in losses
    assert losses[-1] == "50 of the 50 messages on /gaze could not be read."


def test_a_gap_in_the_parts_numbers_is_stated_without_metadata(tmp_path):
    for part in (0, 1, 3):
        write_mcap(tmp_path / f"drive_{part}.mcap", [part])
    loss = "The folder has no part between numbers 1 and 3. Those messages are lost."
    assert read(tmp_path) == ([0, 1, 3], 3, [loss])


def test_a_sound_file_with_fewer_messages_than_were_recorded_is_stated(tmp_path):
    folder = build.write_bag(tmp_path / "bag", points(range(5)), "sqlite3")
    shutil.copy(build.write_bag(tmp_path / "a/bag", points([0]), "sqlite3") / "bag.db3", folder)
    assert read(folder) == ([0], 1, ["metadata.yaml counts 5 messages, and the files hold 1."])


@pytest.mark.parametrize("write", [build.write_bag, build.write_ros1_bag])
def test_memory_does_not_grow_with_the_bag(tmp_path, write):
    image = build.raw_image(0, np.zeros((360, 640, 3), np.uint8))
    folder = write(tmp_path / "bag", [("/image", image)] * 60)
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
        ({"a.bag": b"#ROSBAG V2.0\n"}, "a.bag", "its ROS 1 header is cut"),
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


@pytest.mark.parametrize("stray", ["other_5.db3", "bag.db3", "copy of bag.mcap"])
def test_a_file_that_the_metadata_does_not_list_is_left_out_and_named(tmp_path, stray):
    folder = build.write_bag(tmp_path / "bag", [("/gaze", build.gaze(0, 10.0, 20.0))])
    other = build.write_bag(tmp_path / "other", [("/twist", build.twist(0))], "sqlite3")
    next(other.glob("*.db3")).rename(folder / stray)
    with Bag(folder) as bag:
        assert list(bag.topics) == ["/gaze"]
        (loss,) = bag.losses
        assert loss.startswith(f"{stray} is left out, as metadata.yaml does not list it")
