"""Replay beside the stock baseline: speed, accuracy, start-up, repeatability and memory."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer

from benchmarks.reference import DRIVES, GAZE_FUSION, STOCK, run, score

ROUNDS = 5
TOWN = DRIVES / "town"


@dataclass(frozen=True)
class Replay:
    """One run of either program."""

    frames: int
    processing_s: float
    wall_s: float
    peak_mb: float
    lines: Path


def main(scratch: Path) -> None:
    """Print every figure."""
    ours(TOWN / "bag", scratch / "warm-up")
    pairs = [
        (ours(TOWN / "bag", scratch / f"ours{n}"), stock(TOWN / "bag", scratch / f"stock{n}"))
        for n in range(ROUNDS)
    ]
    print(f"town, median of {ROUNDS} alternating runs")
    for name, runs in zip(("ours", "stock"), zip(*pairs, strict=True), strict=True):
        rate = median(r.frames / r.processing_s for r in runs)
        start_up_s = median(r.wall_s - r.processing_s for r in runs)
        print(
            f"  {name}: {runs[0].frames} frames, {rate:.1f} frames/s, start-up {start_up_s:.2f} s"
        )
        print(f"    {score('drive', runs[0].lines, TOWN / 'truth.csv')}")
    ratios = sorted(theirs.processing_s / mine.processing_s for mine, theirs in pairs)
    print(f"  ratio: {median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})")
    print(f"  identical bytes: {len({mine.lines.read_bytes() for mine, _ in pairs}) == 1}")

    print("peak memory")
    for replay in (
        pairs[0][0],
        ours(repeated(TOWN / "bag", scratch / "long", 10), scratch / "10x"),
    ):
        print(f"  {replay.frames} frames: {replay.peak_mb:.0f} MB")

    print("boxes-*, all together")
    drives = sorted(DRIVES.glob("boxes-*"))
    for program in (ours, stock):
        runs = [program(d / "bag", scratch / f"{program.__name__}-{d.name}") for d in drives]
        rate = sum(r.frames for r in runs) / sum(r.processing_s for r in runs)
        files = [f for r, d in zip(runs, drives, strict=True) for f in (r.lines, d / "truth.csv")]
        print(f"  {program.__name__}: {rate:.0f} frames/s\n    {score('drive', *files)}")


def ours(bag: Path, out: Path) -> Replay:
    """Replay with default settings."""
    return _replay(out, *GAZE_FUSION, "replay", bag, "--out", out)


def stock(bag: Path, out: Path) -> Replay:
    """Replay with the baseline."""
    return _replay(out, *STOCK, "replay", bag, out)


def _replay(out: Path, *command: object) -> Replay:
    process = run(*command)
    summary = json.loads((out / "summary.json").read_text())
    lines = out / "frames.jsonl"
    return Replay(
        summary["frames"], summary["processing_s"], process.wall_s, process.peak_mb, lines
    )


def repeated(bag: Path, longer: Path, times: int) -> Path:
    """Write a bag that holds a drive several times over, with stamps that go on."""
    with (
        AnyReader([bag]) as source,
        Writer(longer, version=8, storage_plugin=StoragePlugin.MCAP) as target,
    ):
        types, period_s = source.typestore, source.duration // 10**9 + 1
        topics = {
            c.id: target.add_connection(c.topic, c.msgtype, typestore=types)
            for c in source.connections
        }
        for shift_s in range(0, times * period_s, period_s):
            for connection, time_ns, data in source.messages():
                message = source.deserialize(data, connection.msgtype)
                if hasattr(message, "header"):
                    message.header.stamp.sec += shift_s
                shifted = types.serialize_cdr(message, connection.msgtype)
                target.write(topics[connection.id], time_ns + shift_s * 10**9, shifted)
    return longer


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
