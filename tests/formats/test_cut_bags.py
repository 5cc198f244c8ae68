"""Power is lost while recording: the cut is swept over whole files of each kind."""

import re
import shutil
import sqlite3
import struct
from contextlib import closing
from functools import partial

import numpy as np
import pytest
import zstandard
from mcap.writer import CompressionType

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from tests.formats.test_bags import cache, contents, points, read, write_mcap  # noqa: F401

COUNT = 60


def write_ros1(path, numbers, compression=None):
    return build.write_ros1_bag(path, points(numbers), compression, chunk_bytes=1000)


def write_database(path, numbers):
    return build.write_bag(path, points(numbers), "sqlite3") / f"{path.name}.db3"


PLAIN = {
    "mcap": partial(write_mcap, chunk_size=700, compression=CompressionType.NONE),
    "unchunked mcap": partial(write_mcap, use_chunking=False),
    "ros1": write_ros1,
}
PACKED = {
    "zstd mcap": partial(write_mcap, chunk_size=700, compression=CompressionType.ZSTD),
    "lz4 mcap": partial(write_mcap, chunk_size=700, compression=CompressionType.LZ4),
    "lz4 ros1": partial(write_ros1, compression="lz4"),
    "bz2 ros1": partial(write_ros1, compression="bz2"),
}


def records_of(path):
    """Return all of a bag's records and its losses. A refusal counts as the loss of everything."""
    try:
        with Bag(path) as bag:
            records = list(bag.records(bag.topics))
            assert len(records) == sum(topic.messages for topic in bag.topics.values())
            return records, bag.losses
    except GazeFusionError as error:
        return [], [str(error)]


def sweep(path, steps=150, tail=b"", *, of=None):
    """Cut a file shorter and shorter. Return how many records each size gives, all unaltered."""
    whole, (every, _) = path.read_bytes(), records_of(of or path)
    counts = {}
    for size in np.linspace(len(whole) - 1, 1, steps, dtype=int).tolist():
        path.write_bytes(whole[:size] + tail)
        records, losses = records_of(of or path)
        assert records == every[: len(records)]
        assert losses or records == every
        counts[size] = len(records)
    assert list(counts.values()) == sorted(counts.values(), reverse=True)
    return counts


@pytest.mark.parametrize("write", PLAIN.values(), ids=PLAIN)
def test_a_file_cut_anywhere_gives_exactly_its_whole_messages(tmp_path, write):
    path = write(tmp_path / "a", range(COUNT))
    whole = path.read_bytes()
    ends = [whole.index(record.data) + len(record.data) for record in records_of(path)[0]]
    assert len(ends) == COUNT
    for size, count in sweep(path).items():
        assert count == sum(end <= size for end in ends)


@pytest.mark.parametrize("tail", [b"", bytes(5000)], ids=["cut", "zero-filled"])
@pytest.mark.parametrize("write", (PLAIN | PACKED).values(), ids=PLAIN | PACKED)
def test_a_cut_costs_no_earlier_chunk_and_zeros_complete_no_message(tmp_path, write, tail):
    kept = sorted(set(sweep(write(tmp_path / "a", range(COUNT)), 80, tail).values()))
    assert (kept[0], kept[-1]) == (0, COUNT)
    assert np.diff(kept).max() <= 12  # A chunk


@pytest.mark.parametrize("compression", [None, "lz4"])
def test_a_ros_1_bag_that_was_never_closed_gives_its_open_chunk_too(tmp_path, compression):
    write_ros1(tmp_path / "drive_0.bag", [0], compression)
    path = write_ros1(tmp_path / "drive_1.bag.active", range(1, COUNT), compression)
    # The recorder fills in the index's place and a chunk's two sizes afterwards.
    content = bytearray(path.read_bytes())
    index_at = content.index(b"index_pos=") + 10
    content[index_at : index_at + 8] = bytes(8)
    size_at = list(re.finditer(rb"\x09\0\0\0size=", content))[-1].end()
    _, length = struct.unpack_from("<II", content, size_at)
    content[size_at : size_at + 8] = bytes(8)
    path.write_bytes(content[: size_at + 8 + length])
    numbers, _, (loss,) = read(tmp_path)
    assert sorted(numbers) == list(range(COUNT))
    assert loss.startswith("drive_1.bag.active was cut short")


@pytest.mark.parametrize("tail", [b"", bytes(5000)], ids=["cut", "zero-filled"])
def test_a_cut_database_gives_the_rows_of_all_its_whole_pages(tmp_path, tail):
    path = write_database(tmp_path / "a", range(600))
    whole = path.read_bytes()
    pages = [whole.rindex(record.data) // 4096 for record in records_of(path)[0]]
    for size, count in sweep(path, 40, tail).items():
        assert count >= sum(page < (size - 64 * bool(tail)) // 4096 for page in pages)


def test_a_cut_database_of_images_keeps_those_that_its_tree_no_longer_reaches(tmp_path):
    noise = np.random.default_rng(0).integers(1, 256, (600, 50, 160), dtype=np.uint8)
    images = [("/image", build.raw_image(0, pixels, "mono8")) for pixels in noise]
    path = build.write_bag(tmp_path / "a", images, "sqlite3") / "a.db3"
    whole_size = path.stat().st_size
    for size, count in sweep(path, 9).items():
        assert count == pytest.approx(600 * size / whole_size, abs=4)


def test_a_database_with_a_lost_page_gives_the_rows_behind_it(tmp_path):
    path = write_database(tmp_path / "a", range(600))
    content = bytearray(path.read_bytes())
    page_at = content.rindex(build.serialized(points([300])[0][1])) // 4096 * 4096
    content[page_at : page_at + 4096] = bytes(4096)
    path.write_bytes(content)
    numbers, _, losses = read(path)
    assert 300 not in numbers
    assert numbers[-1] == 599
    assert "a.db3 is damaged" in losses[0]


def test_a_write_ahead_log_cut_anywhere_gives_its_whole_transactions(tmp_path):
    path = write_database(tmp_path / "a", [0])
    with closing(sqlite3.connect(path, isolation_level=None)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        for number in range(1, 9):
            recorder.execute(
                "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)",
                (build.stamp_ns(number), build.serialized(points([number])[0][1])),
            )
        folder = shutil.copytree(path.parent, tmp_path / "dead")
    assert set(sweep(folder / "a.db3-wal", 24, of=folder).values()) == set(range(1, 9))


@pytest.mark.parametrize("write", [PLAIN["mcap"], write_database], ids=["mcap", "sqlite"])
def test_a_cut_zstd_file_gives_its_whole_blocks(tmp_path, write):
    plain, path = write(tmp_path / "a", range(600)).read_bytes(), tmp_path / "a.zstd"
    with zstandard.open(path, "wb") as packer:
        for start in range(0, len(plain), 8192):
            packer.write(plain[start : start + 8192])
            packer.flush()
    assert len(set(sweep(path, 20).values())) > 5


@pytest.mark.parametrize(
    ("suffix", "write"), [("mcap", PLAIN["mcap"]), ("bag", write_ros1), ("db3", write_database)]
)
def test_a_cut_last_part_costs_no_earlier_one(tmp_path, suffix, write):
    folder = tmp_path / "bag"
    folder.mkdir()
    for part in (0, 1):
        path = write(tmp_path / f"p{part}", range(part * 20, part * 20 + 20))
        path = path.rename(folder / f"drive_{part}.{suffix}")
    whole = path.read_bytes()
    for size in range(0, len(whole), len(whole) // 15):
        path.write_bytes(whole[:size])
        before = contents(folder)
        numbers, count, losses = read(folder)
        assert count >= 20
        assert sorted(numbers) == list(range(count))
        assert count == 40 or path.name in losses[0]
        assert contents(folder) == before
