"""The live node on `town`, with publisher, node and subscriber in three processes.

Name the parts to run, or none for all but `memory`, which takes twenty minutes.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import scale_inputs
from benchmarks.clips import TIMED_CLIP
from benchmarks.figures import figure
from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import MODELS
from benchmarks.fixtures.ros_graph import Probe, Process, private_graph, probing
from benchmarks.live_objects import OBJECTS, RATE_HZ, write_street
from benchmarks.live_sensors import CAMERA, LAP_FRAMES
from benchmarks.reference import GAZE_FUSION
from benchmarks.replay import TOWN, ours, rate, stock
from benchmarks.scale import camera_options
from gaze_fusion_ros.formats.ros.outputs import ROAD_USERS, STATUS, WARNINGS
from gaze_fusion_ros.formats.ros.standard_outputs import DETECTIONS, MARKERS, ODOMETRY
from gaze_fusion_ros.formats.video.reader import Video

LAPS = 7
"""For more than 1,000 frames."""


@dataclass(frozen=True)
class Timing:
    """From an image or a list to its warnings, and how many got none."""

    p50_ms: float
    p95_ms: float
    dropped: int


@contextmanager
def live(*options: object) -> Iterator[tuple[Probe, Process]]:
    """Start the node and a subscriber to its warnings."""
    with probing() as probe, Process(*GAZE_FUSION, "run", *options) as node:
        probe.listen(WARNINGS)
        probe.until(lambda: probe.reports, patience_s=600)  # It may have to compile.
        yield probe, node


def feed(
    probe: Probe,
    scratch: Path,
    *arguments: object,
    meanwhile: Callable[[], None] = lambda: None,
) -> list[list[int]]:
    """Run the publisher to its end. Return each image's stamp and the time at which it left."""
    log = scratch / "sent.json"
    with Process(sys.executable, "-m", "benchmarks.live_sensors", *arguments, log) as sensors:
        probe.until(lambda: sensors.exit_code is not None, meanwhile, patience_s=1500)
        assert sensors.exit_code == 0
    return json.loads(log.read_text())


def agreement(scratch: Path) -> None:
    """Compare `run` and `play` with a replay of the bag, and with a replay of their recording."""
    with live("--record", scratch / "recorded") as (probe, _):
        probe.listen(ROAD_USERS)
        with Process(*GAZE_FUSION, "play", TOWN / "bag") as player:
            probe.until(lambda: player.exit_code is not None)
    heard = list(zip(probe.heard[ROAD_USERS], probe.heard[WARNINGS], strict=True))
    print(f"agreement: {len(heard)} of {LAP_FRAMES} frames heard")
    for name, bag in ("the bag", TOWN / "bag"), ("the recording", scratch / "recorded"):
        lines = ours(bag, scratch / name).lines.read_text().splitlines()
        frames = {frame["stamp_ns"]: frame for frame in map(json.loads, lines)}
        same_ids = same_warnings = farthest_m = 0
        for stamp_ns, (users, warnings) in zip(probe.stamps(), heard, strict=True):
            places = {user["id"]: user["position"] for user in frames[stamp_ns]["objects"]}
            same_ids += list(places) == [user.id for user in users.road_users]
            same_warnings += [(w["id"], w["reason"]) for w in frames[stamp_ns]["warnings"]] == [
                (w.road_user_id, w.reason) for w in warnings.warnings
            ]
            gaps_m = [np.hypot(*u.position_m - places.get(u.id, np.inf)) for u in users.road_users]
            farthest_m = max([farthest_m, *gaps_m])
        print(
            f"  with {name}: ids in {same_ids} frames, warnings in {same_warnings}, "
            f"positions within {farthest_m:.4f} m"
        )
        differing = LAP_FRAMES - min(same_ids, same_warnings)
        figure(f"Live: frames with other ids or warnings than {name}", differing, most=0)
        figure(f"Live: farthest position from that of {name}, m", farthest_m, most=0.1)


def latency(scratch: Path) -> None:
    """Time image to warning at the camera's own rate, beside the stock baseline."""
    runs = [stock(TOWN / "bag", scratch / f"stock{n}") for n in range(3)]
    stock_ms = median(1e3 / rate(each) for each in runs)
    print(f"stock: {stock_ms:.1f} ms a frame")
    timing = _time(scratch, 10, LAPS)
    figure("Live: p95 over stock's time a frame", timing.p95_ms / stock_ms, most=1)
    figure("Live: p95 over p50", timing.p95_ms / timing.p50_ms, most=1.5)


def full_hd(scratch: Path) -> None:
    """Time image to warning for a dash camera's 1080p at 30 frames/s, sent as JPEG."""
    runs = [stock(TIMED_CLIP, scratch / f"stock{n}") for n in range(3)]
    stock_ms = median(1e3 / rate(each) for each in runs)
    print(f"stock: {stock_ms:.1f} ms a frame")
    matrix = np.array([[960.0, 0, 960], [0, 960, 540], [0, 0, 1]])
    projection = np.column_stack([matrix, np.zeros(3)]).ravel()
    info = build.camera_info(0, 1920, 1080, k=matrix.ravel(), p=projection)
    entries = [
        ("/tf_static", build.tf_static(build.camera_transform())),
        ("/camera/camera_info", info),
    ]
    for number, convert in Video(TIMED_CLIP).unconverted_frames():
        entries.append((CAMERA, build.compressed_image(number / 30, convert((1920, 1080)))))
    timing = _time(scratch, 30, 4, "--recording", build.write_bag(scratch / "bag", entries))
    figure("Live, 1080p at 30 frames/s: frames dropped", timing.dropped, most=0)
    figure("Live, 1080p at 30 frames/s: p95 over stock's time", timing.p95_ms / stock_ms, most=1)


def load(scratch: Path) -> None:
    """Time image to warning at a rate that must be held, and at one that cannot be."""
    held, flooded = _time(scratch, 25, LAPS), _time(scratch, 100, 2 * LAPS)
    figure("Live: frames dropped at 25 frames/s", held.dropped, most=0)
    figure("Live: p95 at 100 frames/s over p50 at 25", flooded.p95_ms / held.p50_ms, most=2)


def objects(scratch: Path) -> None:
    """Time message to warning for a simulated list of 100 objects at 20 Hz, with no camera."""
    bag = write_street(scratch / "bag", duration_s=30)
    timing = _time(scratch, RATE_HZ, 1, "--recording", bag, "--timed", OBJECTS, role="objects")
    figure("Live, 100 objects at 20 Hz: message to warning, p50 in ms", timing.p50_ms, most=5)
    figure("Live, 100 objects at 20 Hz: lists dropped", timing.dropped, most=0)


def cameras(scratch: Path) -> None:
    """Time the main camera's image to warning, alone and beside three more at 10 frames/s."""
    timings = []
    for count in 1, 4:
        scale_inputs.cameras(bag := scratch / f"bag{count}", count, seconds=15)
        feeding = "--recording", bag, "--timed", "/front/compressed"
        timings.append(_time(scratch, 10, 2, *feeding, settings=camera_options(count)))
    alone, among_four = timings
    figure("Live, four cameras: p95 over that of one", among_four.p95_ms / alone.p95_ms, most=2)
    figure("Live, four cameras: the main one's frames dropped", among_four.dropped, most=0)


def _time(
    scratch: Path,
    frames_per_s: int,
    laps: int,
    *options: object,
    role: str = "camera",
    settings: Sequence[str] = (),
) -> Timing:
    with live(*settings) as (probe, _):
        sent = dict(feed(probe, scratch, frames_per_s, laps, *options))
        probe.until(probe.says(role, "ERROR", "has gone"))
    heard_ns = np.array(probe.heard_ns[WARNINGS])
    delays_ms = (heard_ns - [sent[stamp] for stamp in probe.stamps()]) / 1e6
    p50, p95, p99 = np.percentile(delays_ms, [50, 95, 99])
    answered_per_s = (len(heard_ns) - 1) / np.ptp(heard_ns) * 1e9
    stages = {k: v for k, v in probe.reports["results"][2].items() if k.endswith("p50_ms")}
    print(
        f"fed at {frames_per_s} frames/s: {len(sent)} sent, {len(heard_ns)} answered, "
        f"{probe.value(role, 'dropped')} counted as dropped, {answered_per_s:.1f} frames/s, "
        f"{sum(bool(each.warnings) for each in probe.heard[WARNINGS])} with a warning\n"
        f"  message to warning: p50 {p50:.1f} ms, p95 {p95:.1f} ms ({p95 / p50:.2f}x), "
        f"p99 {p99:.1f} ms, longest {delays_ms.max():.1f} ms\n  {stages}"
    )
    return Timing(p50, p95, len(sent) - len(heard_ns))


def recovery(scratch: Path) -> None:
    """Cut the camera, gaze and GNSS for 2 s each, then loop the bag."""
    with live() as (probe, _):
        probe.listen(STATUS, ROAD_USERS)
        sent_ns = np.array(feed(probe, scratch, 10, 2, "--faults"))[:, 1]
    cut = np.diff(sent_ns).argmax()
    error_ns = next(
        t for t, *said in probe.levels if said == ["camera", "ERROR"] and t > sent_ns[cut]
    )
    back_ns = next(t for t in probe.heard_ns[WARNINGS] if t > sent_ns[cut + 1])
    print(
        f"recovery: {len(sent_ns)} sent, {len(probe.heard[WARNINGS])} answered, "
        f"{probe.value('results', 'resets')} reset\n"
        f"  camera: ERROR {(error_ns - sent_ns[cut]) / 1e9:.2f} s after its last image, "
        f"warnings {(back_ns - sent_ns[cut + 1]) / 1e9:.2f} s after its next"
    )
    times_s = (np.array(probe.heard_ns[STATUS]) - sent_ns[0]) / 1e9
    for name in ("gaze", "ego"):
        states = zip((getattr(m, name) for m in probe.heard[STATUS]), times_s, strict=True)
        spells = groupby(states, key=lambda state: state[0] == 1)
        changes = (f"{'ok' if ok else 'not'} at {next(spell)[1]:.1f} s" for ok, spell in spells)
        print(f"  {name}: {', '.join(changes)}")
    print(f"  road users in the last frame: {len(probe.heard[ROAD_USERS][-1].road_users)}")


def memory(scratch: Path) -> None:
    """Watch the node's resident memory for 20 minutes, while it records and draws."""
    options = "--record", scratch / "long", "--set", "recording.images=false"
    with live(*options, "--set", "outputs.zeromq=true") as (probe, node):
        probe.listen(MARKERS, DETECTIONS, ODOMETRY, keep=False)
        started_s, by_minute = time.monotonic(), {}

        def weigh() -> None:
            pages = int(Path(f"/proc/{node.pid}/statm").read_text().split()[1])
            minute = int(time.monotonic() - started_s) // 60 + 1
            by_minute[minute] = round(pages * os.sysconf("SC_PAGE_SIZE") / 2**20, 1)

        feed(probe, scratch, 10, 78, meanwhile=weigh)
    print(f"memory, {len(probe.heard[WARNINGS])} frames: MB at each minute's end {by_minute}")


if __name__ == "__main__":
    os.environ.update(private_graph(), GAZE_FUSION_MODELS=str(MODELS))
    every = agreement, latency, full_hd, load, objects, cameras, recovery, memory
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or list(parts)[:-1]:
        with TemporaryDirectory() as folder:
            parts[name](Path(folder))
